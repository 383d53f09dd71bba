"""Runs a command to its end or its deadline, and reports its output and each of its tests."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.outcomes import Outcome

from ...common.messages import Ending
from ...common.process import ProcessGroup, describe_exit, signal_of
from ...common.redaction import secret_variables
from ...inject.protocol import TestEnd
from ...judge.observation import End, Observation
from ...rocm.launch_log import LogFiles, launched
from ...virtual.journal import VARIABLE, Event, Kind, append, event_of
from .bench_output import failed_check
from .following import Follower
from .journals import Journals
from .sightings import CommandSeen, Output, Secrets, Sighting
from .turns import Turn

_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 1


class Watch:
    """Follows one command through its output and its journals."""

    def __init__(
        self,
        journals: Journals,
        log: LogFiles | None,
        seconds: float,
        report: Callable[[Sighting], None],
        turn: Turn | None = None,
    ) -> None:
        """Each test may take `seconds`, and so may each stretch in which no test is running."""
        self._journals, self._log, self._report = journals, log, report
        self._follower, self._turn = Follower(seconds, report), turn

    def run(self, command: Sequence[str], changes: Mapping[str, str | None]) -> None:
        self._report(Secrets(secret_variables(os.environ)))  # a container has its own
        status = self._run(command, changes)
        follower = self._follower
        if self._log:
            kernels, fatal = self._log.read_new()
            self._pass_on(fatal.encode())
        else:  # a user's own log, if there is one, goes to the output
            kernels = launched(follower.output())
        follower.events += [Event(Kind.LAUNCHED, name, "logged") for name in kernels]
        follower.end_the_rest(status if isinstance(status, TestEnd) else None)
        if isinstance(status, TestEnd):
            seen = Observation(status.end, status.text, native=follower.output())
            seen.events = follower.events
            self._report(CommandSeen(seen, None))
        else:
            is_explained = status == follower.status_of_failed_tests
            self._report(CommandSeen(self._of_exit(status), status, is_explained=is_explained))

    def _run(self, command: Sequence[str], changes: Mapping[str, str | None]) -> int | TestEnd:
        """Return the command's exit status, or how it ran out of time."""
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
                status = self._follow(group, pipe.fileno())
            finally:
                group.end()
                self._read_journals(everything=True)  # a cancelled run keeps its last tests
            # A process that we could not end may hold the pipe open, or write for ever.
            drained = time.monotonic() + _DRAIN_SECONDS
            while self._read_output(pipe.fileno(), 0) and time.monotonic() < drained:
                pass
        return status

    def _follow(self, group: ProcessGroup, pipe: int) -> int | TestEnd:
        while (status := group.process.poll()) is None:
            if self._read_output(pipe, _POLL_SECONDS) == b"":
                group.wait(_POLL_SECONDS)
            now = time.monotonic()  # taken first, since reading and recording can take long
            self._read_journals()
            if self._turn and self._turn.is_waiting():
                self._follower.restart_clocks()
                self._report(Output(b""))  # or the controller would take us for lost
            for journal, pid, end in self._follower.overdue_tests(now):
                append(event_of(Kind.OVERDUE, "", end), journal)
                if not group.kill_part(pid, f"{VARIABLE}={journal}"):
                    self._follower.give_up(journal)
            if end_of_all := self._follower.overdue_command(now):
                return end_of_all
        return status

    def _read_output(self, pipe: int, seconds: float) -> bytes | None:
        if not select.select([pipe], [], [], seconds)[0]:
            return None
        self._pass_on(more := os.read(pipe, 1 << 16))
        return more

    def _pass_on(self, more: bytes) -> None:
        if more:
            self._follower.take_output(more)
            self._report(Output(more))

    def _read_journals(self, everything: bool = False) -> None:
        self._follower.take(self._journals.new_events(() if everything else self._follower.idle))

    def _of_exit(self, status: int) -> Observation:
        native, events = self._follower.output(), self._follower.events
        uncaught = [event for event in events if event.kind is Kind.UNCAUGHT]
        if status == 0 and (failure := failed_check(native)):
            declared = Ending(Outcome.WRONG_RESULT, failure, {"wrong": "inaccurate"})
            seen = Observation(End.FAILED, failure, native=native, declared=declared)
        elif status == 0:
            has_errors = any(event.kind is Kind.STATUS for event in events)
            seen = Observation(End.SUCCEEDED, said=native if has_errors else "")
        elif uncaught and status > 0:
            error = uncaught[0]  # a parent often dies of its child's error
            said = f"{error.name}: {error.detail}"
            seen = Observation(End.FAILED, error.detail, error.name, error.reason, said, native)
        else:
            how, last_line = f"it {describe_exit(status)}", native.strip().rpartition("\n")[2]
            summary = f"{how}: {last_line}" if last_line else how
            end = End.DIED if signal_of(status) else End.FAILED
            seen = Observation(end, summary, said=native, native=native)
        if seen.end is End.FAILED and self._follower.was_too_slow:  # it passes that failure on
            seen.end = End.TOO_SLOW
        seen.events = events
        return seen
