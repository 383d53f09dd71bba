"""Inside a user's pytest: tells each test of the unexecuted kernels whose output it may use."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pluggy

from ..virtual.journal import VARIABLE, Event, JournalReader, Kind, append, parse

_hook = pluggy.HookimplMarker("pytest")
_IMPORTS = ""


class UnexecutedKernels:
    """The pytest plugin. Imports and shared fixtures run once, and later tests get their output."""

    def __init__(self) -> None:
        self._events: dict[str, Event] = {}
        """By the name of the fixture, or under `_IMPORTS`."""

    @_hook(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        # A file can import another's results, so these count for every test.
        return (yield from self._watch(_IMPORTS))

    @_hook(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        self._events.pop(fixturedef.argname, None)
        return (yield from self._watch(fixturedef.argname))

    @_hook(wrapper=True)
    def pytest_runtest_setup(self, item: Any) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            for name in (_IMPORTS, *getattr(item, "fixturenames", ())):
                if name in self._events:
                    append(self._events[name])

    def _watch(self, name: str) -> Generator[None, object, object]:
        journal = JournalReader(Path(os.environ[VARIABLE]), from_end=True)
        value = yield
        for event in parse(journal.new_lines()):
            if event.kind is Kind.RECORDED:
                self._events.setdefault(name, msgspec.structs.replace(event, kind=Kind.INHERITED))
        return value
