"""One process of a GoogleTest program: notes its tests in a journal, as it streams them."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from gfxmatrix.matrix.outcomes import Cause

from ...common.process import describe_exit
from ...judge.observation import End
from ...virtual.journal import Event, Journal, Kind, append
from ..protocol import Runner, TestEnd, TestId
from ..runner_journal import RunnerJournal
from . import googletest_results as results
from .child import Child, Program
from .googletest_flags import with_report
from .googletest_results import Part

_STREAM = {"GTEST_STREAM_RESULT_TO": "gfxmatrix.invalid:0"}  # relay.c answers for this host
_STREAM_IS_CLOSED = "Send() can be called only when there is a connection"


@dataclass
class _Scope:
    """The whole program, or one suite: what its set-up did, which all its tests share."""

    name: str = ""
    has_begun: bool = False
    """Whether its set-up is over."""
    parts: list[Part] = field(default_factory=list)
    output: str = ""
    unexecuted: Event | None = None

    @property
    def has_failed(self) -> bool:
        known = results.has_failed(self.parts, self.output)
        return results.looks_like_a_failure(self.parts) if known is None else known


class _Undecided(NamedTuple):
    """A test that has either failed or skipped itself."""

    name: str
    parts: list[Part]
    output: str
    seconds: float


class Process:
    """One process of the program, followed through the events that GoogleTest streams."""

    def __init__(self, program: Program, name: str, fails_fast: bool = False) -> None:
        self._fails_fast = fails_fast
        self.ended: set[str] = set()
        """The tests that have ended in this iteration."""
        self.fatal: set[str] = set()
        """Those that must not run again."""
        self.iteration = 0
        self.has_failure = self.is_cut_short = False
        self.trouble = ""
        """What went wrong outside any test."""
        self._name, self._journal = name, RunnerJournal()
        self._deaths = Journal()
        """What the processes of death tests do. relay.c sends it here."""
        variables = self._journal.variables | {"GFXMATRIX_DEATH_JOURNAL": str(self._deaths.path)}
        # Benchmarks often hold GoogleTest too, and run no test.
        if "test" in name.lower() or any(word.startswith("--gtest_") for word in program.words):
            self._journal.start_up()
        # In a folder of its own, since each file beside the journal is read as one.
        own_report = self._journal.path.with_suffix(".report") / "tests.xml"
        program, self._report = with_report(program, own_report)
        self._child = Child(program.changed(**variables, **_STREAM))
        self._whole, self._suite = _Scope(), _Scope()
        self._test = ""
        self._parts: list[Part] = []
        self._undecided: list[_Undecided] = []
        """Those of the current suite. If it passes, they were skipped."""
        self._guesses: list[tuple[_Undecided, bool]] = []
        """Those of suites that did not pass, and whether each seems to have failed."""
        self._suite_has_failure = self._is_running = False
        self._death_in_set_up: TestEnd | None = None
        self._dead_suite = ""

    def run(self) -> int:
        for line in self._child.reports():
            if line is not None:
                pairs = (pair.partition("=") for pair in line.split("&"))
                self._take({key: unquote(value) for key, _, value in pairs})
                self._child.answer()
        status = self._child.process.returncode
        if self._is_running:
            self._end_early(status)
        else:
            self._decide(results.failures_in(self._report) if self._guesses else None)
        if not self._is_running and self.ended and status not in (0, 1):
            self.trouble = f"it {describe_exit(status)} after its last test"
            if _STREAM_IS_CLOSED in self._child.take_output():
                what = "a second call of RUN_ALL_TESTS"
                append(Event(Kind.GAP, what, reason=Cause.NOT_MODELLED), self._journal.path)
        self._journal.stop()
        self._deaths.close()
        return status

    def _take(self, event: dict[str, str]) -> None:
        if self.is_cut_short:
            return
        match event.get("event"):
            case "TestIterationStart":
                self._decide(None)  # the report covers only the last iteration
                self.iteration, self._is_running = int(event["iteration"]), True
                self.ended.clear()
            case "TestCaseStart":
                self._end_set_up(self._whole)
                self._suite, self._suite_has_failure = _Scope(event["name"]), False
                self._journal.start_fixture()
            case "TestStart":
                self._start_test(f"{self._suite.name}.{event['name']}")
            case "TestPartResult":
                location = f"{event['file']}:{event['line']}" if event["file"] else ""
                if not event["message"].startswith("Succeeded"):
                    self._parts.append(Part(location, event["message"]))
            case "TestEnd":
                self._end_test(event["passed"] == "1")
            case "TestCaseEnd":
                self._end_suite(event["passed"] == "1")
            case "TestProgramEnd":
                self._is_running = False
                if event["passed"] != "1" and (self._parts or self._whole.parts):
                    first = (self._whole.parts or self._parts)[0]
                    self.trouble = f"outside its tests: {first.message}"

    def _end_set_up(self, scope: _Scope) -> None:
        if not scope.has_begun:
            scope.has_begun, scope.unexecuted = True, self._journal.unexecuted()
            scope.parts, scope.output, self._parts = self._parts, self._child.take_output(), []

    def _start_test(self, name: str) -> None:
        self._end_set_up(self._suite)
        self._child.take_output()
        self._test = name
        self._journal.start(self._id(name))
        for scope in self._whole, self._suite:
            if scope.unexecuted:
                append(scope.unexecuted, self._journal.path)

    def _end_test(self, has_passed: bool) -> None:
        name, parts, output = self._test, self._parts, self._child.take_output()
        self._test, self._parts = "", []
        self.ended.add(name)
        for event in self._deaths.events():
            is_meant = has_passed and event.kind in (Kind.FAULT, Kind.REFUSED)
            append(Event(Kind.EXECUTED, event.name) if is_meant else event, self._journal.path)
        self._deaths.clear()
        end = self._end_of(has_passed, parts, output)
        seconds = self._journal.stop()
        if self._fails_fast and (self.has_failure or self._guesses):
            return  # it did not run. With no end, it counts as missing
        if end is None:
            self._undecided.append(_Undecided(name, parts, output, seconds))
        else:
            self._note_end(name, end, seconds)
        if end and end.end is End.DIED:  # it may hold locks, and a later test would hang on them
            self.fatal.add(name)
            self.is_cut_short = True
            self._child.process.kill()
        self._journal.start_fixture()

    def _end_of(self, has_passed: bool, parts: list[Part], output: str) -> TestEnd | None:
        """Return how the test ended, or None if only the end of its suite can tell."""
        for scope in self._whole, self._suite:
            if scope.has_failed:
                end = results.failure(scope.parts, scope.output)
                end.end, end.text = End.BROKEN, f"{end.text} (in its set-up)"
                return end
        if has_passed:
            return TestEnd(End.SUCCEEDED)
        has_failed = results.has_failed(parts, output)
        if has_failed is False:
            return results.skip([*self._suite.parts, *(p for p in parts if p.message)])
        end = results.failure(parts, output)
        return end if has_failed or end.end is End.DIED else None

    def _end_suite(self, has_passed: bool | None) -> None:
        """`has_passed` is None if the process ended first."""
        if self._parts and not has_passed:
            self.trouble = f"in the tear-down of {self._suite.name}: {self._parts[0].message}"
        is_explained = self._suite_has_failure or has_passed is None or bool(self._parts)
        is_explained |= any(results.looks_like_a_failure(one.parts) for one in self._undecided)
        for test in self._undecided:
            if has_passed:
                self._note_end(test.name, results.skip(test.parts), test.seconds)
            else:
                seems_failed = results.looks_like_a_failure(test.parts) or not is_explained
                self._guesses.append((test, seems_failed))
        self._undecided, self._parts, self._suite = [], [], _Scope()
        self._journal.stop()

    def _decide(self, failures: set[str] | None) -> None:
        """Note the ends of the tests that we guessed at. `failures` are those in the report."""
        for (name, parts, output, seconds), seems_failed in self._guesses:
            if self._fails_fast and self.has_failure:
                break
            has_failed = seems_failed if failures is None else name in failures
            end = results.failure(parts, output) if has_failed else results.skip(parts)
            self._note_end(name, end, seconds)
        self._guesses = []

    def _end_early(self, status: int) -> None:
        """Account for a process that ended, or was ended, before its last test had."""
        how = f"its process {describe_exit(status)}"
        output = self._child.take_output() + self._journal.note_launches()
        death = self._journal.stopped() or TestEnd(End.DIED, text=how)
        death.native = output
        if self._test:
            self.ended.add(self._test)
            self.fatal.add(self._test)
            self._note_end(self._test, death, self._journal.stop())
        elif self._suite.name and not self._suite.has_begun:
            self._death_in_set_up = death
            self._dead_suite = self._suite.name
        elif not self.is_cut_short:
            self.trouble = f"outside its tests: {death.text}"
        self.is_cut_short = bool(self.ended or self._death_in_set_up)
        self._parts = []
        self._end_suite(None)
        # It has left no report, so those that may have been skipped run again with the rest.
        self.ended -= {test.name for test, seems_failed in self._guesses if not seems_failed}
        self._guesses = [(test, True) for test, seems_failed in self._guesses if seems_failed]
        self._decide(None)

    def fail_suite_that_ended_it(self, names: list[str]) -> None:
        """If the process ended in a suite's set-up, give that end to each test of the suite."""
        if not (death := self._death_in_set_up):
            return
        death.text += " (in its set-up)"
        for name in names:
            if name.startswith(f"{self._dead_suite}."):
                self._journal.start(self._id(name))
                self._note_end(name, death, self._journal.stop())
                self.ended.add(name)
                self.fatal.add(name)

    def _note_end(self, name: str, end: TestEnd, seconds: float) -> None:
        end.seconds = seconds
        self._journal.end(self._id(name), end)
        if end.end not in (End.SUCCEEDED, End.SKIPPED):
            self.has_failure = self._suite_has_failure = True

    def _id(self, name: str) -> TestId:
        return TestId(Runner.GOOGLETEST, name, self._name)
