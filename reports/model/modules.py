"""Tests that go unanswered together, because their whole module was skipped."""

import re
from collections.abc import Iterable

from gfxmatrix.matrix.results import Result, unanswered

_SEPARATOR = re.compile(r"::|[./]")  # of pytest's node ids, and of JUnit's class names


class SkippedModules:
    """The unanswered results that can stand for many tests.

    A module that skips itself, as with `pytest.importorskip`, leaves one result under its own
    name. Its tests are not even planned, so they would look as if they had been deleted.
    """

    def __init__(self, results: Iterable[Result]) -> None:
        self._skips = {
            (one.suite, one.target, one.library, one.stack, str(one.params["test"])): one
            for one in results
            if one.cause and "test" in one.params
        }

    def __bool__(self) -> bool:
        return bool(self._skips)

    def module_of(self, test: Result) -> Result | None:
        """Return the result of the skipped module that holds a test, if there is one."""
        name = str(test.params.get("test", ""))
        for found in _SEPARATOR.finditer(name):
            key = test.suite, test.target, test.library, test.stack, name[: found.start()]
            if key in self._skips:
                return self._skips[key]
        return None

    def result_for(self, test: Result) -> Result | None:
        """Return the result of a test that was not asked, if its module was skipped."""
        module = self.module_of(test)
        if module is None or module.cause is None:
            return None
        return unanswered(test, module.cause, module.message, expected=module.expected)
