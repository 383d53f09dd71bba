"""Sorts the events of a command's journals into its tests, and reports each test as it ends."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...common.redaction import secret_variables
from ...inject.protocol import Runner, TestEnd, TestId, TestStart
from ...judge.observation import End, Observation
from ...virtual.journal import LASTING, Event, Kind
from .deadline import Deadline, seconds_to_start
from .sightings import Collected, Secrets, Sighting, TestSeen

_KEPT_OUTPUT_BYTES = 1 << 20
_PROGRESS = (Kind.EXECUTED, Kind.RECORDED, Kind.PROGRESS)
_GONE = "its process ended in the test"


@dataclass
class _Test:
    """A test, or a shared fixture, that has started."""

    id: TestId | None
    pid: int
    deadline: Deadline
    output_start: int
    started: float = field(default_factory=time.monotonic)
    events: list[Event] = field(default_factory=list)
    overdue: TestEnd | None = None
    """How it ran out of time. Its runner sees only a death."""


class Follower:
    """Knows which tests are running, and what each of them has done."""

    def __init__(self, seconds: float, report: Callable[[Sighting], None]) -> None:
        self.events: list[Event] = []
        """Those outside any test."""
        self.status_of_failed_tests: int | None = None
        self.was_too_slow = False
        """Whether a test or a shared fixture was stopped while its kernels were executing."""
        self.idle: set[Path] = set()
        """The journals whose one test is over. CTest makes thousands."""
        self._seconds, self._report = seconds, report
        self._deadline = Deadline(seconds)
        self._start_ups: dict[Path, Deadline] = {}
        """By journal, the test runners that have yet to reach a test."""
        self._lasting: dict[Event, None] = {}
        """What held of a process before a test, and still holds in it."""
        self._running: dict[Path, _Test] = {}
        self._stopped: dict[tuple[Path, TestId], _Test] = {}
        """Tests that are over, and whose runner has yet to say how they ended."""
        self._deaths: dict[TestId, TestEnd] = {}
        """What xdist has said in its own journal, of tests that ran in a worker."""
        self._output, self._output_size = b"", 0

    def take_output(self, more: bytes) -> None:
        self._output = (self._output + more)[-_KEPT_OUTPUT_BYTES:]
        self._output_size += len(more)

    def output(self, start: int = 0) -> str:
        dropped = self._output_size - len(self._output)
        return self._output[max(0, start - dropped) :].decode(errors="replace")

    def take(self, news: Mapping[Path, list[Event]]) -> None:
        for journal, events in news.items():
            for event in events:
                self._take(journal, event)
        for journal, test in list(self._running.items()):
            if test.id in self._deaths:
                self._end(self._running.pop(journal), self._deaths.pop(test.id))

    def overdue_tests(self, now: float) -> Iterator[tuple[Path, int, TestEnd]]:
        """Yield the journal and the process of each test that must be ended now, and why."""
        for journal, test in list(self._running.items()):
            if not (end := test.deadline.missed(now)):
                continue
            if test.overdue:  # it has outlived SIGKILL, or its runner has gone too
                self.give_up(journal)
            else:
                test.overdue, test.deadline = end, Deadline(self._seconds)
                self.was_too_slow |= end.end is End.TOO_SLOW
                yield journal, test.pid, end

    def restart_clocks(self) -> None:
        """Count no time so far, because the command is waiting for another target's."""
        tests = (test.deadline for test in self._running.values())
        for deadline in self._deadline, *self._start_ups.values(), *tests:
            deadline.restart()

    def overdue_command(self, now: float) -> TestEnd | None:
        deadlines = self._deadline, *self._start_ups.values()
        ends = [deadline.missed(now) for deadline in deadlines]
        return ends[-1] if all(ends) and not self._running else None

    def give_up(self, journal: Path) -> None:
        """End a test of which its runner will say no more."""
        self._end(self._running.pop(journal), TestEnd(End.DIED, text=_GONE))

    def end_the_rest(self, timeout: TestEnd | None) -> None:
        """Account for the tests that the command's end has cut off."""
        for test in self._running.values():
            self._end(test, timeout or TestEnd(End.DIED, text=_GONE))
        self._report(Collected([test for _, test in self._stopped]))

    def _take(self, journal: Path, event: Event) -> None:
        match event.kind:
            case Kind.COLLECTED:
                self._report(Collected(msgspec.json.decode(event.detail, type=list[TestId])))
            case Kind.STARTING:
                self._start_ups[journal] = Deadline(seconds_to_start(self._seconds))
            case Kind.ENVIRONMENT:
                variables = msgspec.json.decode(event.detail, type=dict[str, str])
                self._report(Secrets(secret_variables(variables)))
            case Kind.TEST_START:
                start = msgspec.json.decode(event.detail, type=TestStart)
                self._stop(journal)
                deadline = Deadline(self._seconds)
                self._running[journal] = _Test(start.test, start.pid, deadline, self._output_size)
            case Kind.TEST_STOP:
                self._stop(journal)
            case Kind.TEST_END:
                self._take_end(
                    journal, *msgspec.json.decode(event.detail, type=tuple[TestId, TestEnd])
                )
            case Kind.OVERDUE:
                if (test := self._running.get(journal)) and not test.overdue:
                    timeout = msgspec.json.decode(event.detail, type=TestEnd)
                    test.overdue = test.deadline.reviewed(timeout)
            case Kind.TESTS_FAILED:
                self.status_of_failed_tests = int(event.detail)
            case _:
                self._take_from_device(self._running.get(journal), event)

    def _take_from_device(self, test: _Test | None, event: Event) -> None:
        if event.kind in _PROGRESS:
            (test.deadline if test else self._deadline).note_progress()
        if event.kind is Kind.PROGRESS:
            return
        if test and test.id and event.kind not in LASTING:
            test.events.append(event)
        else:
            self.events.append(event)
            if event.kind in (*LASTING, Kind.GAP):
                self._lasting[event] = None

    def _stop(self, journal: Path) -> None:
        self._start_ups.pop(journal, None)
        test = self._running.pop(journal, None)
        if test and test.id:
            self._stopped[journal, test.id] = test
        self._deadline = Deadline(self._seconds)

    def _take_end(self, journal: Path, name: TestId, end: TestEnd) -> None:
        if journal in self._running and self._running[journal].id == name:
            self._stop(journal)
        if test := self._stopped.pop((journal, name), None):
            self._end(test, end)
        elif name.runner is Runner.PYTEST:
            self._deaths[name] = end
        if name.runner is Runner.CTEST:
            self.idle.add(journal)

    def _end(self, test: _Test, end: TestEnd) -> None:
        self._deadline = Deadline(self._seconds)
        if not test.id:
            return
        native, seconds = end.native, end.seconds or time.monotonic() - test.started
        if test.id.runner is Runner.PYTEST and end.end is End.DIED:
            native = self.output(test.output_start) + native  # pytest's own copy died with it
        if test.overdue and end.end not in (End.SUCCEEDED, End.SKIPPED):
            end = test.overdue
        elif end.end is End.TIMED_OUT:
            end = test.deadline.reviewed(end)
        self.was_too_slow |= end.end is End.TOO_SLOW
        # A traceback quotes source lines, and those can hold any words.
        said = f"{end.exception}: {end.text}" if end.exception else native
        seen = Observation(end.end, end.text, end.exception, end.location, said, native)
        seen.events = [*self._lasting, *test.events]
        self._report(TestSeen(test.id, seen, seconds, end.xfail))
