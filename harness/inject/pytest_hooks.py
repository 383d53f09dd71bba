"""Inside a checked pytest: notes the tests collected, where each starts, and how it ends."""

import os
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pluggy

from ..common.process import changed_environment
from ..common.redaction import Redactor, printable
from ..judge.observation import End
from ..judge.xfail import Xfail
from ..rocm import launch_log
from ..virtual.controls import restart_seeds
from ..virtual.journal import VARIABLE, Kind, note
from .protocol import TestEnd, settings
from .site.sitecustomize import own_line
from .unexecuted import UnexecutedKernels

_hook = pluggy.HookimplMarker("pytest")
_IN_A_TEST = "GFXMATRIX_IN_TEST"


def install() -> None:
    # A pytest that a test starts is part of that test.
    if _IN_A_TEST not in os.environ:
        config: Any = sys.modules["_pytest.config"]
        config.default_plugins += (__name__,)


def pytest_configure(config: Any) -> None:
    if _IN_A_TEST not in os.environ:
        config.pluginmanager.register(_Tests())
        config.pluginmanager.register(UnexecutedKernels())


class _Tests:
    """The pytest plugin. It gives the tests of this process a journal of their own."""

    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        self._launches: launch_log.LogFiles | None = None
        self._end = TestEnd(End.SUCCEEDED)
        # The command may have secrets that the controller lacks, as from a .env file.
        self._redactor = Redactor(os.environ, sys.argv)
        self._names = Redactor(os.environ, sys.argv)
        """It learns nothing once the tests are collected, so that a test keeps its name."""

    @_hook(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        for redactor in self._redactor, self._names:
            redactor.learn(os.environ)  # the tests' files may have set more
        if only := settings().only_test:
            items[:] = [item for item in items if self._name(item) == only]

    def pytest_collectreport(self, report: Any) -> None:
        """Note a file that skips itself, or cannot be imported, as a test of the file's name."""
        if not report.passed:
            self._redactor.learn(os.environ)
        if report.skipped:
            reason = self._redactor.text(report.longrepr[2]).removeprefix("Skipped: ")
            note(Kind.TEST_START, self._name(report))
            note(Kind.TEST_END, "", TestEnd(End.SKIPPED, text=reason))
        elif report.failed:
            text = self._redactor.text(report.longreprtext)
            note(Kind.TEST_START, self._name(report))
            note(Kind.TEST_END, "", TestEnd(End.BROKEN, text=collection_error(text), native=text))

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            note(Kind.COLLECTED, "", [self._name(item) for item in session.items])

    @_hook(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, object, object]:
        self._variables = self._variables or self._start_journal()
        with changed_environment(self._variables):
            self._end, start = TestEnd(End.SUCCEEDED), time.perf_counter()
            if self._launches:
                self._launches.read_new()  # these came before the test
            note(Kind.TEST_START, self._name(item))
            restart_seeds()
            result = yield
            for kernel in self._launches.read_new()[0] if self._launches else ():
                note(Kind.LAUNCHED, kernel, "logged")
            self._end.seconds = round(time.perf_counter() - start, 4)
            note(Kind.TEST_END, "", self._redactor.deep(self._end))
            return result

    @_hook(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if caught := call.excinfo:  # on the report, which pytest-forked makes in another process
            self._redactor.learn(os.environ)  # before a fixture takes its secret back
            texts = caught.typename, caught.value, own_line(caught.tb)
            report.gfxmatrix_error = [printable(text) for text in texts]
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A plugin's "rerun" is a failure too: no retry turns a result green.
        has_failed = self._end.end in (End.FAILED, End.BROKEN) and not self._end.xfail
        if not (report.passed or has_failed):
            self._end = _end_of(report)

    def _name(self, node: Any) -> str:
        return self._names.name(node.nodeid)

    def _start_journal(self) -> dict[str, str]:
        file, journal = tempfile.mkstemp(dir=os.path.dirname(os.environ[VARIABLE]))
        os.close(file)
        variables = {VARIABLE: journal, _IN_A_TEST: "1"}
        if not settings().virtual and (shared := os.environ.get(launch_log.FILE_VARIABLE)):
            # A runtime that started before the first test keeps to the shared name.
            log, own = Path(shared), Path(journal).name
            variables[launch_log.FILE_VARIABLE] = str(log.with_name(own))
            patterns = f"{own}_*", f"{log.name}_{os.getpid()}"
            self._launches = launch_log.LogFiles(log.parent, *patterns)
        return variables


def collection_error(report: str) -> str:
    """Return the line of pytest's report that says why a file cannot be collected."""
    errors = [line[1:].strip() for line in report.splitlines() if line.startswith("E ")]
    return f"it cannot be collected: {(errors or [report])[-1]}"


def _end_of(report: Any) -> TestEnd:
    exception, text, location = getattr(report, "gfxmatrix_error", ("", report.longreprtext, ""))
    is_xfail = hasattr(report, "wasxfail") and exception != "XFailed" and report.when == "call"
    if report.skipped and not is_xfail:
        return TestEnd(End.SKIPPED, text=printable(getattr(report, "wasxfail", text)))
    end = End.FAILED if report.when == "call" else End.BROKEN
    if end is End.BROKEN:
        text = f"{text} (in its {report.when})"
    native = printable(report.longreprtext + report.capstderr)
    xfail = Xfail(printable(report.wasxfail)) if is_xfail else None
    return TestEnd(end, 0, exception, printable(text), native, location, xfail)
