"""Inside a checked pytest: goes on with the other tests after one has ended the process.

pytest forks as it starts. The child does all the work, and keeps a history of its tests. If it
dies in one, the parent forks again. The new child replays the reports in the history, so that
pytest's own summary, JUnit file and exit status are those of one whole run.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import pluggy

from ..common.process import describe_exit, exit_like
from ..judge.observation import End
from .protocol import TestEnd, TestId
from .runner_journal import RunnerJournal

_hook = pluggy.HookimplMarker("pytest")
_PR_SET_PDEATHSIG = 1


class _Started(NamedTuple):
    nodeid: str
    test: TestId
    collected: int
    """How many tests the session has."""


class _Ended(NamedTuple):
    nodeid: str
    reports: list[dict[str, Any]]
    death: str = ""
    """What became of its process, if it left no reports."""


def begin() -> tuple[RunnerJournal, "Restarts"]:
    """Return the journal and the plugin for the process that is to run the tests."""
    if "PYTEST_XDIST_WORKER" in os.environ or not _can_fork():  # xdist replaces its own workers
        return RunnerJournal(), Restarts({}, None)
    ended: dict[str, _Ended] = {}
    while True:
        journal, history = RunnerJournal(), tempfile.TemporaryFile()  # noqa: SIM115
        sys.stdout.flush()
        sys.stderr.flush()
        if not (child := os.fork()):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            journal.follow_log_of(os.getpid())
            return journal, Restarts(ended, history)
        status, is_cancelled = _wait(child)
        with history:
            entries = list(_entries(history))
        if is_cancelled or not entries or not isinstance(last := entries[-1], _Started):
            exit_like(status)
        death = journal.stopped() or TestEnd(End.DIED, text=f"its process {describe_exit(status)}")
        journal.follow_log_of(child)
        death.native = journal.fatal_errors()
        journal.end(last.test, death)
        ended |= {entry.nodeid: entry for entry in entries if isinstance(entry, _Ended)}
        ended[last.nodeid] = _Ended(last.nodeid, [], death.text)
        if len(ended) > last.collected:  # the tests' names change from one process to the next
            exit_like(status)
        print(f"\ngfxmatrix: pytest starts again, after {last.test.name}: {death.text}", flush=True)


def _can_fork() -> bool:
    """Return whether this process has only one thread that matters. A fork gets no others."""
    if threading.active_count() == 1 and len(os.listdir("/proc/self/task")) > 1:
        # NumPy's BLAS ends its idle threads before any fork, and starts them again when needed.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            os.waitpid(os.fork() or os._exit(0), 0)
    return len(os.listdir("/proc/self/task")) == 1


def _wait(child: int) -> tuple[int, bool]:
    """Return the child's exit status, and whether somebody asked this process to end."""
    received = []

    def receive(number: int, frame: object) -> None:
        received.append(number)
        if number != signal.SIGINT:  # a terminal sends that one to the child too
            os.kill(child, number)

    usual = {number: signal.signal(number, receive) for number in (signal.SIGINT, signal.SIGTERM)}
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number, handler in usual.items():
        signal.signal(number, handler)
    return status, bool(received)


def _entries(history: IO[bytes]) -> Iterator[_Started | _Ended]:
    history.seek(0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # the last may be cut off
        while True:
            yield pickle.load(history)


class Restarts:
    """The pytest plugin. It writes the history, and replays that of earlier processes."""

    def __init__(self, ended: dict[str, _Ended], history: IO[bytes] | None) -> None:
        self._ended, self._history = ended, history
        self._reports: list[Any] | None = None

    def has_run(self, item: Any) -> bool:
        return item.nodeid in self._ended

    def note_start(self, item: Any, test: TestId) -> None:
        self._reports = []
        self._write(_Started(item.nodeid, test, len(item.session.items)))

    def note_end(self, item: Any) -> None:
        reports, self._reports = self._reports or [], None
        if self._history:
            as_data = item.config.hook.pytest_report_to_serializable
            data = [as_data(config=item.config, report=report) for report in reports]
            self._write(_Ended(item.nodeid, [_portable(one) for one in data]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._reports is not None:
            self._reports.append(report)

    @_hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        if getattr(config.option, "maxworkerrestart", "") is None:  # xdist soon gives up
            config.option.maxworkerrestart = str(sys.maxsize)

    @_hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        """Replay first. A test tears down only those fixtures that the next one does not need."""
        if self._ended:
            session.items.sort(key=lambda item: not self.has_run(item))

    @_hook(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool | None:
        if not (ended := self._ended.get(item.nodeid)):
            return None
        from_data = item.config.hook.pytest_report_from_serializable
        reports = [from_data(config=item.config, data=dict(one)) for one in ended.reports]
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in reports or _reports_of_death(item, ended.death):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _write(self, entry: _Started | _Ended) -> None:
        if self._history:
            self._history.write(pickle.dumps(entry))
            self._history.flush()


def _portable(value: Any) -> Any:
    """Return it with text in place of the user's own objects, whose modules the parent lacks."""
    if type(value) is dict:
        return {_portable(key): _portable(one) for key, one in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_portable, value))
    return value if type(value) in (str, int, float, bool, type(None)) else str(value)


def _reports_of_death(item: Any, death: str) -> list[Any]:
    import pytest  # it is still being imported when this module is

    return [
        pytest.TestReport(item.nodeid, item.location, {}, "failed", death, "call"),
        pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown"),
    ]
