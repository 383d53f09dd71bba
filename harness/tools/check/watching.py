"""Runs a command to its end or its deadline, passing its output on, and hears of each test."""

import contextlib
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.outcomes import Outcome

from ...common.process import ProcessGroup, describe_exit
from ...hardware.topology import system_path
from ...inject.protocol import Journals, TestEnd
from ...virtual.journal import Event
from .judging import Finish

_POLL_SECONDS = 0.05
_KEPT_OUTPUT_BYTES = 1 << 20
_TEST_OUTCOMES = {"passed": Outcome.PASS, "failed": Outcome.FAILED, "skipped": Outcome.NOT_RUN}

OnTest = Callable[[str, Finish, list[Event], float], None]


class Watch:
    def __init__(self, journals: Journals, on_test: OnTest, on_hardware: bool) -> None:
        self.events: list[Event] = []
        """Those outside any test."""
        self.status: int | None = None
        self.collected: dict[str, None] = {}
        """The names of the tests that pytest means to run, in order."""
        self._journals, self._on_test = journals, on_test
        self._tests: dict[Path, tuple[str, list[Event]]] = {}
        self._output = b""
        self._looks_for_gpu_use = on_hardware
        self._progress = time.monotonic()

    def run(
        self, command: Sequence[str], changes: Mapping[str, str | None], seconds: float
    ) -> Finish:
        """The command may take `seconds`, counted anew as each test starts or ends."""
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
                    if self._pass_on(pipe.fileno(), _POLL_SECONDS) == b"":
                        group.wait(_POLL_SECONDS)
                    self._read_journals()
                    self._look_for_gpu_use(group.process.pid)
                self.status = group.process.poll()
            finally:
                group.end()
                self._read_journals()  # a cancelled run keeps the tests that have just ended
            # A process that left the group may hold the pipe open, or write for ever.
            drained = time.monotonic() + 1
            while self._pass_on(pipe.fileno(), 0) and time.monotonic() < drained:
                pass
        finish = self._finish(seconds)
        for name, events in self._tests.values():  # their processes ended inside them
            outcome = Outcome.TIMEOUT if self.status is None else Outcome.CRASH
            summary = finish.summary if self.status is None else "its process ended in the test"
            self._on_test(name, Finish(outcome, summary, native=finish.native), events, 0)
        return finish

    def _pass_on(self, pipe: int, seconds: float) -> bytes | None:
        if not select.select([pipe], [], [], seconds)[0]:
            return None
        more = os.read(pipe, 1 << 16)
        self._output = (self._output + more)[-_KEPT_OUTPUT_BYTES:]
        sys.stdout.buffer.write(more)
        sys.stdout.buffer.flush()
        return more

    def _read_journals(self) -> None:
        for path, events in self._journals.new_events().items():
            for event in events:
                if event.kind == "collected":
                    self.collected |= dict.fromkeys(msgspec.json.decode(event.detail))
                elif event.kind == "test_start":
                    self._tests[path] = msgspec.json.decode(event.detail)[0], []
                    self._progress = time.monotonic()
                elif event.kind == "test_end" and path in self._tests:
                    self._end_test(path, msgspec.json.decode(event.detail, type=TestEnd))
                    self._progress = time.monotonic()
                elif path in self._tests and event.kind != "stand_in":
                    self._tests[path][1].append(event)
                else:
                    self.events.append(event)

    def _end_test(self, path: Path, end: TestEnd) -> None:
        name, events = self._tests.pop(path)
        text = " ".join(end.text.split())
        summary = {"passed": "", "skipped": f"skipped: {text}"}.get(end.status)
        if summary is None:
            summary = _summary(end.error, text)
        finish = Finish(_TEST_OUTCOMES[end.status], summary, end.error, end.native)
        # What was wrong with the process before the test still holds in it.
        lasting = [event for event in self.events if event.kind in ("stand_in", "gap")]
        self._on_test(name, finish, [*dict.fromkeys(lasting), *events], end.seconds)

    def _finish(self, seconds: float) -> Finish:
        native = self._output.decode(errors="replace")
        if self.status is None:
            return Finish(Outcome.TIMEOUT, f"no answer in {seconds:g} s", native=native)
        if self.status == 0:
            return Finish(Outcome.PASS)
        how = describe_exit(self.status)
        uncaught = [event for event in self.events if event.kind == "uncaught"]
        if uncaught and self.status > 0:
            # A parent often dies of its child's error, so the first is the cause.
            error = uncaught[0]
            return Finish(Outcome.FAILED, _summary(error.name, error.detail), error.name, native)
        last_line = native.strip().rpartition("\n")[2][:300]
        outcome = Outcome.CRASH if how.startswith("was killed") else Outcome.FAILED
        return Finish(outcome, f"{last_line} (it {how})" if last_line else f"it {how}", "", native)

    def _look_for_gpu_use(self, session: int) -> None:
        """A real runtime keeps no journal. All that we can see of a binary is its open driver."""
        if not self._looks_for_gpu_use:
            return
        driver = str(system_path("dev/kfd"))
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):  # it has ended, or is not ours
                if os.getsid(int(process.name)) == session and any(
                    os.readlink(file) == driver for file in (process / "fd").iterdir()
                ):
                    self.events.append(Event("opened", "the GPU driver", ""))
                    self._looks_for_gpu_use = False


def _summary(error: str, text: str) -> str:
    return ": ".join(filter(None, [error, text]))[:600]
