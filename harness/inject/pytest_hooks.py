"""Inside a checked pytest: notes the tests collected, where each starts, and how it ends."""

import os
import sys
from collections.abc import Generator
from typing import Any

import pluggy

from ..common.process import changed_environment
from ..common.redaction import Redactor, printable
from ..judge.observation import End
from ..judge.xfail import Xfail
from ..virtual.controls import restart_seeds
from ..virtual.journal import Kind, note
from . import pytest_restarts
from .protocol import IN_A_TEST, Runner, TestEnd, TestId, TestStart, settings
from .runner_journal import RunnerJournal
from .site.sitecustomize import own_line
from .unexecuted import UnexecutedKernels

_hook = pluggy.HookimplMarker("pytest")
_TESTS_FAILED, _NO_TESTS = 1, 5  # pytest's exit statuses
_XDIST_CRASH = "???"  # the phase of the report that xdist makes for a worker that has died


def install() -> None:
    if IN_A_TEST not in os.environ:
        config: Any = sys.modules["_pytest.config"]
        config.default_plugins += (__name__,)


@_hook(tryfirst=True)
def pytest_cmdline_parse(pluginmanager: Any) -> None:
    """Start following the tests. It is the first hook, so no plugin has used the GPU yet."""
    if IN_A_TEST not in os.environ:
        journal, restarts = pytest_restarts.begin()
        journal.start_up()
        for plugin in restarts, _Tests(journal, restarts), UnexecutedKernels():
            pluginmanager.register(plugin)


class _Tests:
    """The pytest plugin. It notes the tests of this process in a journal of their own."""

    def __init__(self, journal: RunnerJournal, restarts: pytest_restarts.Restarts) -> None:
        self._journal, self._restarts = journal, restarts
        self._end = TestEnd(End.SUCCEEDED)
        self._has_failure = False
        # The command may have secrets that the controller lacks, as from a .env file.
        self._redactor = Redactor(os.environ, sys.argv)
        self._names = Redactor(os.environ, sys.argv)
        """It learns nothing once the tests are collected, so that a test keeps its name."""

    def pytest_configure(self) -> None:
        """Tell a timeout from a crash where pytest-timeout's thread ends the whole process."""
        plugin: Any = sys.modules.get("pytest_timeout")
        if end_process := getattr(plugin, "timeout_timer", None):

            def note_and_end(*arguments: Any) -> None:
                self._journal.note_overdue(TestEnd(End.TIMED_OUT, text="pytest-timeout ended it"))
                end_process(*arguments)

            plugin.timeout_timer = note_and_end

    @_hook(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        for redactor in self._redactor, self._names:
            redactor.learn(os.environ)  # the tests' files may have set more
        if only := settings().only_test:
            items[:] = [item for item in items if self._id(item).name == only]

    def pytest_collectreport(self, report: Any) -> None:
        """Note a file that skips itself, or cannot be imported, as a test of the file's name."""
        if not report.passed:
            self._redactor.learn(os.environ)
        self._has_failure |= report.failed
        if report.skipped:
            reason = self._redactor.text(report.longrepr[2]).removeprefix("Skipped: ")
            self._note_file(report, TestEnd(End.SKIPPED, text=reason))
        elif report.failed:
            text = self._redactor.text(report.longreprtext)
            self._note_file(report, TestEnd(End.BROKEN, text=collection_error(text), native=text))

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            note(Kind.COLLECTED, "", [self._id(item) for item in session.items])

    @_hook(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, object, object]:
        if self._restarts.has_run(item):
            return (yield)
        with changed_environment(self._journal.variables):
            self._end, test = TestEnd(End.SUCCEEDED), self._id(item)
            self._restarts.note_start(item, test)
            self._journal.start(test, os.getpid())
            restart_seeds()
            try:
                result = yield
            finally:  # `pytest.exit` is meant to end the run
                self._restarts.note_end(item)
            self._end.seconds = self._journal.stop()
            self._journal.end(test, self._redactor.deep(self._end))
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
        self._has_failure |= report.failed
        if report.when == _XDIST_CRASH:
            death = TestEnd(End.DIED, text="its process ended in the test")
            note(Kind.TEST_END, "", (self._id(report), death))
        # A plugin's "rerun" is a failure too: no retry turns a result green.
        has_failed = self._end.end in (End.FAILED, End.BROKEN) and not self._end.xfail
        # A subtest's skip says nothing of the others, and no skip undoes an expected failure.
        is_subtest = hasattr(report, "context")
        is_minor = report.skipped and (is_subtest or self._end.xfail)
        if not (report.passed or has_failed or is_minor):
            self._end = _end_of(report)

    @_hook(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self._journal.stop()
        is_worker = hasattr(session.config, "workerinput")
        if exitstatus == _TESTS_FAILED and self._has_failure and not is_worker:
            note(Kind.TESTS_FAILED, "", _TESTS_FAILED)
        if exitstatus == _NO_TESTS and settings().only_test:  # a script's next runner may have it
            session.exitstatus = 0

    def _note_file(self, report: Any, end: TestEnd) -> None:
        note(Kind.TEST_START, "", TestStart(self._id(report)))
        note(Kind.TEST_END, "", (self._id(report), end))

    def _id(self, node: Any) -> TestId:
        return TestId(Runner.PYTEST, self._names.name(node.nodeid))


def collection_error(report: str) -> str:
    """Return the line of pytest's report that says why a file cannot be collected."""
    errors = [line[1:].strip() for line in report.splitlines() if line.startswith("E ")]
    return f"it cannot be collected: {(errors or [report])[-1]}"


def _end_of(report: Any) -> TestEnd:
    exception, text, location = getattr(report, "gfxmatrix_error", ("", report.longreprtext, ""))
    is_xfail = hasattr(report, "wasxfail") and exception != "XFailed"
    if report.skipped and not is_xfail:
        return TestEnd(End.SKIPPED, text=printable(getattr(report, "wasxfail", text)))
    end = End.FAILED if report.when == "call" else End.BROKEN
    if exception == "Failed" and text.startswith("Timeout "):  # from pytest-timeout
        end = End.TIMED_OUT
    if end is End.BROKEN:
        text = f"{text} (in its {report.when})"
    native = printable(report.longreprtext + report.capstderr)
    xfail = Xfail(printable(report.wasxfail)) if is_xfail else None
    return TestEnd(end, 0, exception, printable(text), native, location, xfail)
