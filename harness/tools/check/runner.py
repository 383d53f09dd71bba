"""Runs a command, or builds and runs a HIP program, on one target after another."""

import hashlib
import os
import shlex
import signal
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import UNANSWERED, Evidence, Outcome
from gfxmatrix.matrix.results import INTERRUPTED, Result, result_of
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from ...common.failures import RunnerFaultError
from ...common.messages import Ending
from ...common.redaction import Redactor
from ...inject import protocol
from ...rocm.installation import find_installation
from ...run.recorder import Recorder, fault_result
from ...run.seat import Seat
from ...virtual.environment import program_variables
from ...virtual.journal import Event
from .judging import Finish, judge
from .results import PytestResults
from .watching import Watch

SOURCE_SUFFIXES = (".hip", ".cu", ".cpp")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Check:
    words: Sequence[str]
    """A command, or a source file and the program's arguments."""
    device: str
    timeout: float
    flags: Sequence[str] = ()
    first_fit: bool = False

    @property
    def is_source(self) -> bool:
        return self.words[0].endswith(SOURCE_SUFFIXES)

    @property
    def is_pytest(self) -> bool:
        """If so, its tests are the cases, and we learn their names only as they run."""
        return any(os.path.basename(word) in ("pytest", "py.test") for word in self.words)

    def case(self, target: str) -> Case:
        first = self.words[0] if self.is_source else os.path.basename(self.words[0])
        name = Redactor(os.environ).text(shlex.join([first, *self.words[1:]]))
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        library = "hip" if self.is_source else "pytest" if self.is_pytest else "command"
        return make_case(OWN_PROGRAM, target, library, NO_DTYPE, {"command": name})

    def reproduce(self, target: str) -> str:
        options = [f"--target={target}", *(f"--flag={flag}" for flag in self.flags)]
        options += ["--first-fit"] * self.first_fit
        return shlex.join(["gfxmatrix", "check", *options, "--", *self.words])


def run_on_each(check: Check, targets: Sequence[str], matrix: Matrix, recorder: Recorder) -> None:
    """One at a time, because the command may write to its working folder."""
    left = list(targets)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # CI cancels with either
    try:
        while left:
            print(f"\n== {left[0]}", flush=True)
            _TargetRun(check, left[0], matrix, recorder).run()
            del left[0]
    except KeyboardInterrupt:
        for target in left:
            recorder.add(result_of(check.case(target), Outcome.NOT_RUN, INTERRUPTED))
    finally:
        signal.signal(signal.SIGTERM, usual)


class _TargetRun:
    def __init__(self, check: Check, target: str, matrix: Matrix, recorder: Recorder) -> None:
        self._check, self._target, self._recorder = check, target, recorder
        self._facts = matrix.vocabulary.table[target]
        self._expectations = Expectations(matrix.expectations)
        self._seat = Seat(matrix, target, check.device, Stack(), self._report_fault)
        self._virtual = self._seat.placement.virtual
        self._test_events: list[Event] = []
        self._test_outcomes: set[Outcome] = set()
        self._evidence_of_passes: set[Evidence] = set()
        self._tests = PytestResults(check.case(target), check.is_pytest, recorder)
        self._collected: dict[str, None] = {}
        self._device = ""

    def run(self) -> None:
        case, start = self._check.case(self._target), time.perf_counter()
        try:
            self._probe()
            self._device = self._seat.identity
            ending = self._build_and_run()
        except RunnerFaultError as fault:
            ending = Ending(Outcome.NOT_RUN, f"runner fault: {fault.message}", {})
            self._tests.blame_the_runner(ending.message)
        finally:
            self._seat.release()
            self._tests.close(self._collected)
        if ending:
            self._recorder.add(self._result(case, ending, time.perf_counter() - start))

    def _probe(self, after: str = "") -> None:
        """On hardware, leases a GPU and proves that it is healthy."""
        if not self._virtual:
            self._seat.new_worker(after).close()

    def _build_and_run(self) -> Ending | None:
        if not self._check.is_source:
            return self._run(self._check.words, {})
        from ...compiler.program import CompileError, build_program

        source, *arguments = self._check.words
        try:
            program = build_program(Path(source), self._target, self._check.flags, self._virtual)
        except CompileError as error:
            print(error, flush=True)
            outcome, message, fields = error.explained()
            return Ending(outcome, message, fields | {"evidence": Evidence.COMPILED})
        emulation = {"GFXMATRIX_EMULATION": str(program.emulation)} if program.emulation else {}
        return self._run([str(program.executable), *arguments], emulation)

    def _run(self, command: Sequence[str], extra: dict[str, str]) -> Ending | None:
        settings = protocol.Settings(self._facts, self._virtual, self._check.first_fit)
        with tempfile.TemporaryDirectory(prefix="gfxmatrix-check-") as folder:
            journals = protocol.Journals(Path(folder))
            changes = self._seat.environment(self._seat.gpu) | extra
            changes |= protocol.variables(settings, journals.main)
            if self._virtual:
                installation = find_installation()
                changes |= program_variables(self._facts, self._target, installation, journals.main)
            watch = Watch(journals, self._end_test, on_hardware=not self._virtual)
            self._collected = watch.collected
            finish = watch.run(command, changes, self._check.timeout)
        if {finish.outcome, *self._test_outcomes} - {Outcome.PASS, Outcome.NOT_RUN}:
            gpu = self._seat.gpu
            self._probe(after=f"the command ended as {finish.outcome}")
            if self._seat.gpu != gpu:
                raise RunnerFaultError("retired", "the GPU failed while the command ran")
        if self._tests_tell_all(watch):
            if watch.status or not self._evidence_of_passes:
                return None
            # Or an earlier run's crash of the whole command would stay in the reports for ever.
            weakest = max(self._evidence_of_passes, key=list(Evidence).index)
            return Ending(Outcome.PASS, "", {"evidence": weakest})
        return judge(finish, watch.events + self._test_events, self._virtual)

    def _tests_tell_all(self, watch: Watch) -> bool:
        some_failed = self._test_outcomes - {Outcome.PASS, Outcome.NOT_RUN}
        return (
            self._check.is_pytest
            and bool(self._test_outcomes and watch.collected)
            and watch.status == int(bool(some_failed))
            and not any(event.kind == "fault" for event in watch.events)
        )

    def _end_test(self, name: str, finish: Finish, events: list[Event], seconds: float) -> None:
        self._test_outcomes.add(finish.outcome)
        if not self._check.is_pytest:  # the command has a result of its own, which rests on these
            self._test_events += events
        result = self._result(self._tests.case(name), judge(finish, events, self._virtual), seconds)
        if result.outcome is Outcome.PASS:
            self._evidence_of_passes.add(result.evidence)
        failed = result.outcome not in (Outcome.PASS, *UNANSWERED)
        self._tests.add(result, self._collected, hold=failed and not self._virtual)

    def _result(self, case: Case, ending: Ending, seconds: float) -> Result:
        fields = ending.fields | {
            "seconds": round(seconds, 4),
            "expected": self._expectations.of(case),
            "device": self._device,
            "reproduce": self._check.reproduce(self._target),
        }
        return result_of(case, ending.outcome, ending.message, **fields)

    def _report_fault(self, fault: RunnerFaultError) -> None:
        self._recorder.add(fault_result(fault, self._target))
