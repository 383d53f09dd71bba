"""The controller's side of one worker process: calls with a deadline, and post-mortems."""

import os
import sys
import time
from dataclasses import dataclass, replace

from gfxmatrix.matrix.outcomes import Cause, Evidence
from gfxmatrix.matrix.schema import Stack

from ..common.messages import Call, Ending, Fields, Setup, Step
from ..common.process import NOT_INHERITED, describe_exit
from ..common.redaction import Redactor
from ..common.xfail_marks import XfailMark
from ..judge.observation import End, Observation, Where
from ..judge.rules import judge
from ..rocm import launch_log
from ..virtual.journal import LASTING, Event, Journal, Kind, parse
from .channel import LATE_OUTPUT_SECONDS, Channel

_WORKER = "gfxmatrix.harness.worker"
_USUAL = {
    # The BLAS libraries print each kernel that they choose. 0x40 would print helper kernels too,
    # but it reads int8 pointers as strings, and the host cannot always read device memory.
    "TENSILE_DB": "0x8000",
    "OPENBLAS_NUM_THREADS": "1",  # there are as many workers as cores
}


@dataclass(frozen=True)
class Reply:
    """How a call ended, as judged."""

    ending: Ending
    died_in: Step | None = None
    """If the worker died or hung: the step that it was in, which has no name if there was none."""


def where_of(virtual: bool, stack: Stack) -> Where:
    if virtual:
        return Where.VIRTUAL
    return Where.EMULATOR if stack.emulator else Where.HARDWARE


class Worker:
    """A process that runs test functions on one device, so that a crash costs one case.

    The virtual device's journal is held here, where it outlives the process.
    """

    def __init__(self, setup: Setup, stack: Stack) -> None:
        self._where = where_of(setup.virtual, stack)
        self._journal = Journal() if setup.virtual and not stack.launcher else None
        self._sent_journal = b""
        self._lasting: list[Event] = []
        self._logs_launches = False
        self._redactor = Redactor(os.environ, [*sys.argv, *stack.launcher])
        self._has_own_secrets = False
        usual = {name: os.environ.get(name, value) for name, value in _USUAL.items()}
        log = {} if setup.virtual else launch_log.variables()
        # PYTHONOPTIMIZE would remove the tests' asserts.
        changes = {**usual, **log, **NOT_INHERITED, "PYTHONOPTIMIZE": None, **setup.environment}
        journal = str(self._journal.path) if self._journal else ""
        first = replace(setup, environment=changes, journal=journal)
        self._channel = Channel(_WORKER, stack, changes, first)
        self.fingerprint: str = self._channel.ready[0]
        """A digest of the builds that it uses."""
        self._versions: dict[str, str] = self._channel.ready[1]

    def call(self, call: Call, seconds: float) -> Reply:
        """Run a test, and judge it. After a reply with `died_in`, the worker is closed."""
        channel, deadline = self._channel, time.monotonic() + seconds
        notes, step, self._sent_journal = Fields(versions=dict(self._versions)), Step(), b""
        self._inputs: dict[str, str] = {}
        self.xfail: XfailMark | None = None
        channel.forget_output()
        if self._journal:
            self._journal.clear()
        channel.send(call)
        try:
            while True:
                kind, content = channel.receive(deadline)
                if kind == "returned":
                    seen = Observation(End.SUCCEEDED, notes=notes)
                    return Reply(self._judged(seen, content))
                if kind == "ended":
                    return Reply(self._judged(*content))
                if kind == "notes":
                    notes = content
                elif kind == "inputs":
                    self._inputs |= content
                elif kind == "secrets":
                    self._has_own_secrets |= self._redactor.learn(content)
                elif kind == "xfail":
                    self.xfail = content
                elif kind == "step":
                    step = content
                elif kind == "journal":
                    self._sent_journal = content
                else:
                    channel.send(launch_log.without_log(channel.printed_once_flushed()))
        except EOFError:
            status = channel.group.wait(LATE_OUTPUT_SECONDS)
            how = "closed its output" if status is None else describe_exit(status)
            seen = Observation(End.DIED, f"the worker {how}")
        except TimeoutError:
            seen = Observation(End.TIMED_OUT, f"no answer in {seconds:g} s")
            if self._where is Where.VIRTUAL and not self._journal:
                self._sent_journal = dict(channel.last_messages()).get("journal", b"")
        printed = launch_log.without_log(channel.printed())
        seen.said = seen.native = printed.partition("\nExtension modules: ")[0]
        seen.notes, seen.loading = notes, step.loading
        seen.origin = Evidence.DISPATCHED if step.name else Evidence.NONE
        ending = self._judged(seen, compared=False)
        self.close()
        return Reply(ending, step)

    def close(self) -> None:
        self._channel.close()
        if self._journal:
            self._journal.close()

    def _judged(self, seen: Observation, compared: bool) -> Ending:
        is_virtual = self._where is Where.VIRTUAL
        seen.events = self._journalled() if is_virtual else self._logged(compared)
        seen.where = self._where
        if self._has_own_secrets:  # the recorder, which redacts notes, does not know these
            seen.notes = self._redactor.deep(seen.notes)
        ending = judge(seen.redacted(self._redactor))
        return ending.with_fields({"inputs": self._inputs}) if self._inputs else ending

    def _journalled(self) -> list[Event]:
        events = self._lasting + parse(
            self._journal.lines() if self._journal else self._sent_journal
        )
        self._lasting = [
            one for one in events if one.kind in LASTING or one.reason == Cause.UNKNOWN
        ]
        return events

    def _logged(self, compared: bool) -> list[Event]:
        """Return the launches on a real GPU.

        Preflight has launched a kernel in this worker. If the log did not show that one, it shows
        none, and a comparison with a reference is the best sign of a launch that is left.
        """
        kernels = launch_log.launched(self._channel.printed())
        self._logs_launches |= bool(kernels)
        if compared and not self._logs_launches:
            kernels = ["a kernel"]
        return [Event(Kind.LAUNCHED, name) for name in kernels]
