"""Runs cases one after another in workers, and decides who is to blame when one goes wrong."""

import contextlib
import time
from collections import defaultdict

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import UNANSWERED, Evidence, Outcome, Verdict
from gfxmatrix.matrix.results import Result, result_of
from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from ..common.messages import Call, Ending
from ..judge.evidence import VAGUE, evidence_of
from .answer_cache import AnswerCache
from .recorder import fault_result
from .seat import Seat
from .worker import Reply, Worker

# After these, the GPU may be to blame, and the process is not fit for another case.
_SUSPICIOUS = (Outcome.CRASH, Outcome.TIMEOUT, Outcome.WRONG_RESULT, Outcome.FAILED)
_MOST_GPUS_FOR_A_CASE = 2


class Executor:
    """It keeps one worker alive, so cases should come grouped by stack, target and library."""

    def __init__(self, matrix: Matrix, device: str, fresh: bool) -> None:
        self._matrix, self._device, self._fresh = matrix, device, fresh
        self._answers: AnswerCache | None = None
        self._expectations = Expectations(matrix.expectations)
        self._seats: dict[tuple[str, str], Seat] = {}
        self._seat: Seat | None = None
        self._worker: Worker | None = None
        self._library = ""  # the one that the worker has loaded
        self._fatal_steps: defaultdict[tuple[str, ...], dict[str, Ending]] = defaultdict(dict)
        self._faults: list[Result] = []

    def run(self, call: Call) -> Result:
        start = time.perf_counter()
        call.library_modules = self._matrix.vocabulary.library_modules
        seat = self._sit(call.case)
        try:
            result = self._remembered(call, seat) or self._on_a_healthy_device(call, seat)
            if self._deserves_another_try(result, seat):
                # The failure stands either way: no retry turns a result green.
                with contextlib.suppress(RunnerFaultError):  # the seat has reported it
                    again = self._on_a_healthy_device(call, seat)
                    result.flaky = again.verdict is Verdict.AS_EXPECTED
        except RunnerFaultError as fault:
            result = result_of(call.case, Outcome.NOT_RUN, f"runner fault: {fault.message}")
        result.seconds = round(time.perf_counter() - start, 4)
        return result

    def take_faults(self) -> list[Result]:
        faults, self._faults = self._faults, []
        return faults

    def close(self) -> None:
        self._end_worker()
        if self._answers:
            self._answers.save()
        if self._seat:
            self._seat.release()

    def _sit(self, case: Case) -> Seat:
        def report(fault: RunnerFaultError) -> None:
            self._faults.append(fault_result(fault, case.target, case.stack))

        if (key := (case.stack, case.target)) not in self._seats:
            stack = self._matrix.vocabulary.stacks.get(case.stack, Stack())
            self._seats[key] = Seat(self._matrix, case.target, self._device, stack, report)
        if (seat := self._seats[key]) is not self._seat:
            self.close()
            self._seat, target = seat, self._matrix.vocabulary.table[case.target]
            is_virtual = seat.placement.virtual
            answers = AnswerCache(target, seat.stack, self._fresh, self._matrix.work_limit)
            self._answers = answers if is_virtual else None
        elif self._library not in ("", case.library):
            self._end_worker()
        return seat

    def _remembered(self, call: Call, seat: Seat) -> Result | None:
        if not self._answers or not (ending := self._answers.get(call)):
            return None
        result = self._result(call.case, ending, seat)
        result.cached = True
        return result

    def _on_a_healthy_device(self, call: Call, seat: Seat) -> Result:
        for _ in range(_MOST_GPUS_FOR_A_CASE):
            ending = self._through_fatal_steps(call, seat)
            gpu = seat.identity
            if not seat.placement.virtual and ending.outcome in (
                *_SUSPICIOUS,
                Outcome.RUNNER_FAULT,
            ):
                self._end_worker()
                self._worker = seat.new_worker(after=f"{call.case.id} ended as {ending.outcome}")
                if seat.identity != gpu:
                    continue
            if ending.outcome is Outcome.RUNNER_FAULT:
                fault = RunnerFaultError("in_a_case", f"{ending.message} (in {call.case.id})")
                self._faults.append(fault_result(fault, call.case.target, call.case.stack))
                raise fault
            result = self._result(call.case, ending, seat)
            if self._answers:
                self._answers.put(call, ending, result.verdict is Verdict.AS_EXPECTED)
            return result
        message = f"{_MOST_GPUS_FOR_A_CASE} GPUs were lost to this case, so it gets no more"
        raise RunnerFaultError("retired", message)

    def _through_fatal_steps(self, call: Call, seat: Seat) -> Ending:
        case = call.case
        remembered = self._fatal_steps[case.stack, case.target, case.library, seat.identity]
        call.fatal_steps = dict(remembered)
        while (reply := self._call(call, seat)).step:
            is_missing = reply.ending.outcome is Outcome.MISSING_KERNELS
            if not is_missing and not seat.placement.virtual:
                break  # the GPU must be probed before the library is blamed
            native = {"native": reply.ending.fields["native"]}
            call.fatal_steps[reply.step] = Ending(
                reply.ending.outcome, reply.ending.message, native
            )
            if is_missing or reply.same_for_every_case:
                remembered[reply.step] = call.fatal_steps[reply.step]
        return reply.ending

    def _call(self, call: Call, seat: Seat) -> Reply:
        self._worker = self._worker or seat.new_worker()
        reply = self._worker.call(call, self._matrix.timeout)
        if reply.died:
            self._end_worker()
        elif not reply.ending.message.startswith("not installed"):
            self._library = call.case.library
        return reply

    def _result(self, case: Case, ending: Ending, seat: Seat) -> Result:
        fields = {k: v for k, v in ending.fields.items() if k not in ("outcome", "message")}
        if ending.outcome in UNANSWERED:
            fields["evidence"] = Evidence.NONE
        elif seat.placement.virtual:
            fields["evidence"] = fields.get("evidence") or _evidence_of_death(ending)
        else:
            fields["evidence"] = Evidence.EMULATED if seat.stack.emulator else Evidence.HARDWARE
        fields |= {"expected": self._expectations.of(case), "device": seat.identity}
        return result_of(case, ending.outcome, ending.message, **fields)

    def _deserves_another_try(self, result: Result, seat: Seat) -> bool:
        # The virtual device gives the same answer every time, and a hang is too dear to repeat.
        return (
            not seat.placement.virtual
            and result.verdict is Verdict.REGRESSION
            and result.outcome in _SUSPICIOUS
            and result.outcome is not Outcome.TIMEOUT
        )

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._library = None, ""


def _evidence_of_death(ending: Ending) -> Evidence:
    """The worker's journal died with it, so we go by the library that it last named."""
    if "triton" in ending.fields.get("versions", {}):
        of_error = Evidence.NONE if ending.outcome in VAGUE else Evidence.COMPILED
    else:
        of_error = Evidence.DISPATCHED if "library_path" in ending.fields else Evidence.NONE
    return evidence_of(ending.outcome, [], of_error)
