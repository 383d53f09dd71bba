"""Runs a command to its end or its deadline, and reports its output and each of its tests."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from gfxmatrix.matrix.errors import UsageError

from ...common.process import ProcessGroup, describe_exit, signal_of
from ...common.redaction import secret_variables
from ...inject.protocol import Journals, TestEnd
from ...judge.observation import End, Observation
from ...judge.xfail import Xfail
from ...rocm.launch_log import LogFiles, launched
from ...virtual.journal import LASTING, Event, Kind

_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 1
_KEPT_OUTPUT_BYTES = 1 << 20


class Output(NamedTuple):
    """Something that the command printed."""

    data: bytes


class Collected(NamedTuple):
    """The tests that a pytest means to run, in order."""

    names: list[str]


class TestSeen(NamedTuple):
    """A test that has ended."""

    name: str
    seen: Observation
    seconds: float = 0
    xfail: Xfail | None = None


class CommandSeen(NamedTuple):
    """The whole command. Its events are those outside any test."""

    seen: Observation
    status: int | None
    only_compiled: bool = False


class Secrets(NamedTuple):
    """Secret variables that a process of the command had."""

    variables: dict[str, str]


Sighting = Output | Secrets | Collected | TestSeen | CommandSeen


class Watch:
    """Follows one command through its output and its journals."""

    def __init__(
        self, journals: Journals, log: LogFiles | None, report: Callable[[Sighting], None]
    ) -> None:
        self._journals, self._log, self._report = journals, log, report
        self._events: list[Event] = []
        self._lasting: dict[Event, None] = {}
        """What held of a process before a test, and still holds in it."""
        self._tests: dict[Path, tuple[str, list[Event]]] = {}
        """For each journal, the test that is running and its events so far."""
        self._output = b""
        self._progress = time.monotonic()

    def run(
        self, command: Sequence[str], changes: Mapping[str, str | None], seconds: float
    ) -> None:
        """Run the command. It may take `seconds`, counted anew as each test starts or ends."""
        self._report(Secrets(secret_variables(os.environ)))  # a container has its own
        status = self._run(command, changes, seconds)
        if self._log:
            kernels, fatal = self._log.read_new()
            self._pass_on(fatal.encode())
        else:  # a user's own log, if there is one, goes to the output
            kernels = launched(self._output.decode(errors="replace"))
        self._events += [Event(Kind.LAUNCHED, name, "logged") for name in kernels]
        seen = self._of_command(status, seconds)
        for name, events in self._tests.values():  # their processes ended inside them
            end = End.TIMED_OUT if status is None else End.DIED
            summary = seen.summary if status is None else "its process ended in the test"
            of_test = Observation(end, summary, said=seen.native, native=seen.native)
            of_test.events = [*self._lasting, *events]
            self._report(TestSeen(name, of_test))
        self._report(CommandSeen(seen, status))

    def _run(
        self, command: Sequence[str], changes: Mapping[str, str | None], seconds: float
    ) -> int | None:
        try:
            group = ProcessGroup(
                command,
                changes,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}.") from error
        assert group.process.stdout
        with group.process.stdout as pipe:
            try:
                self._progress = time.monotonic()
                while group.process.poll() is None and time.monotonic() < self._progress + seconds:
                    if self._read_output(pipe.fileno(), _POLL_SECONDS) == b"":
                        group.wait(_POLL_SECONDS)
                    self._read_journals()
                status = group.process.poll()
            finally:
                group.end()
                self._read_journals()  # a cancelled run keeps the tests that have just ended
            # A process that we could not end may hold the pipe open, or write for ever.
            drained = time.monotonic() + _DRAIN_SECONDS
            while self._read_output(pipe.fileno(), 0) and time.monotonic() < drained:
                pass
        return status

    def _read_output(self, pipe: int, seconds: float) -> bytes | None:
        if not select.select([pipe], [], [], seconds)[0]:
            return None
        self._pass_on(more := os.read(pipe, 1 << 16))
        return more

    def _pass_on(self, more: bytes) -> None:
        if more:
            self._output = (self._output + more)[-_KEPT_OUTPUT_BYTES:]
            self._report(Output(more))

    def _read_journals(self) -> None:
        for path, events in self._journals.new_events().items():
            for event in events:
                self._take(path, event)

    def _take(self, path: Path, event: Event) -> None:
        if event.kind is Kind.COLLECTED:
            self._report(Collected(msgspec.json.decode(event.detail, type=list[str])))
        elif event.kind is Kind.ENVIRONMENT:
            variables = msgspec.json.decode(event.detail, type=dict[str, str])
            self._report(Secrets(secret_variables(variables)))
        elif event.kind is Kind.TEST_START:
            self._tests[path] = event.name, []
            self._progress = time.monotonic()
        elif event.kind is Kind.TEST_END and path in self._tests:
            self._end_test(path, msgspec.json.decode(event.detail, type=TestEnd))
            self._progress = time.monotonic()
        elif path in self._tests and event.kind not in LASTING:
            self._tests[path][1].append(event)
        else:
            self._events.append(event)
            if event.kind in (*LASTING, Kind.GAP):
                self._lasting[event] = None

    def _end_test(self, path: Path, end: TestEnd) -> None:
        name, events = self._tests.pop(path)
        # A traceback quotes source lines, and those can hold any words.
        said = f"{end.exception}: {end.text}" if end.exception else end.native
        seen = Observation(end.end, end.text, end.exception, end.location, said, end.native)
        seen.events = [*self._lasting, *events]
        self._report(TestSeen(name, seen, end.seconds, end.xfail))

    def _of_command(self, status: int | None, seconds: float) -> Observation:
        native = self._output.decode(errors="replace")
        uncaught = [event for event in self._events if event.kind is Kind.UNCAUGHT]
        if status == 0:
            seen = Observation(End.SUCCEEDED)
        elif status is None:
            seen = Observation(End.TIMED_OUT, f"no answer in {seconds:g} s", native=native)
        elif uncaught and status > 0:
            error = uncaught[0]  # a parent often dies of its child's error
            said = f"{error.name}: {error.detail}"
            seen = Observation(End.FAILED, error.detail, error.name, error.reason, said, native)
        else:
            how, last_line = f"it {describe_exit(status)}", native.strip().rpartition("\n")[2]
            summary = f"{how}: {last_line}" if last_line else how
            end = End.DIED if signal_of(status) else End.FAILED
            seen = Observation(end, summary, said=native, native=native)
        seen.events = self._events
        return seen
