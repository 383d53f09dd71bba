"""Runs cases one after another in workers, and decides who is to blame when one goes wrong."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import Cause, Outcome, Verdict
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from ..common.messages import Call, Ending, Fields
from ..common.xfail_marks import XfailMark
from .answer_cache import AnswerCache
from .results import blocked_by, fault_result, to_result
from .resume import Resumed, fingerprint
from .seat import Seat
from .worker import Reply, Worker

# After these, the GPU may be to blame, and the process is not fit for another case.
_SUSPICIOUS = (Outcome.CRASH, Outcome.TIMEOUT, Outcome.WRONG_RESULT, Outcome.FAILED)
_MOST_GPUS_FOR_A_CASE = 2


class Executor:
    """Turns calls into results.

    It keeps one worker alive, so cases should come grouped by stack, target and library.
    """

    def __init__(
        self, matrix: Matrix, device: str, fresh: bool, named_libraries: Container[str] = ()
    ) -> None:
        self._matrix, self._device, self._fresh = matrix, device, fresh
        self._named_libraries = named_libraries
        self._answers: AnswerCache | None = None
        self._expectations = Expectations(matrix.expectations)
        self._seats: dict[tuple[str, str, bool], Seat] = {}
        self._seat: Seat | None = None
        self._worker: Worker | None = None
        self._library = ""  # the one that the worker has loaded
        self._fatal_steps: defaultdict[tuple[str, ...], dict[str, Ending]] = defaultdict(dict)
        self._faults: list[Result] = []
        self._last: Call | None = None  # the one that the worker ran last
        self.xfail: XfailMark | None = None
        """The mark that the last test had in its worker, where it can add one as it runs."""

    def run(self, call: Call, resumed: Resumed | None = None) -> Result:
        """Return the case's result. An earlier answer is used again if nothing has changed."""
        start, self.xfail = time.perf_counter(), None
        call.library_modules = self._matrix.vocabulary.library_modules
        seat = self._choose_seat(call)
        try:
            earlier = resumed.answer(call) if resumed else None
            if resumed and earlier and self._still_holds(earlier, call, seat):
                result = resumed.copy(earlier)
                result.expected = self._expectations.of(result)
                return result
            result = self._cached(call, seat) or self._on_a_healthy_device(call, seat)
            if self._deserves_another_try(result, seat):
                # The failure stands either way: no retry turns a result green.
                with contextlib.suppress(RunnerFaultError):  # the seat has reported it
                    again = self._on_a_healthy_device(call, seat)
                    result.flaky = again.verdict is Verdict.AS_EXPECTED
        except RunnerFaultError as fault:
            result = to_result(call.case, blocked_by(fault), self._expectations)
        result.seconds = round(time.perf_counter() - start, 4)
        return result

    def tear_down(self) -> str:
        """End the fixtures that the worker kept for a test that never came. Return any error."""
        call, self._last = self._last, None
        if not (self._worker and call and call.node and call.node.following):
            return ""
        reply = self._worker.call(replace(call, only_teardown=True), self._matrix.timeout)
        if reply.died_in:
            self._end_worker()
        is_fine = reply.ending.outcome in (Outcome.PASS, Outcome.NOT_RUN)
        return "" if is_fine else reply.ending.message

    def take_faults(self) -> list[Result]:
        """Return the runner faults met since the last call, as lines for the record."""
        faults, self._faults = self._faults, []
        return faults

    def close(self) -> None:
        self._end_worker()
        if self._answers:
            self._answers.save()
        if self._seat:
            self._seat.release()

    def _choose_seat(self, call: Call) -> Seat:
        """Return the case's seat, and end a worker that cannot serve the case."""
        case, is_users = call.case, not call.module.startswith("gfxmatrix.")
        if (key := (case.stack, case.target, is_users)) not in self._seats:
            stack = self._matrix.vocabulary.stacks.get(case.stack, Stack())
            self._seats[key] = Seat(
                self._matrix,
                case.target,
                self._device,
                stack,
                lambda f: self._report(f, case),
                users_code=is_users,
            )
        if (seat := self._seats[key]) is not self._seat:
            self.close()
            self._seat, target = seat, self._matrix.virtual_devices[case.target]
            answers = AnswerCache(target, seat.stack, self._fresh, self._matrix.work_limit)
            self._answers = answers if seat.placement.virtual else None
        elif self._library not in ("", case.library):
            self._end_worker()
        return seat

    def _report(self, fault: RunnerFaultError, case: Case) -> None:
        self._faults.append(fault_result(fault, case.target, case.stack))

    def _still_holds(self, earlier: Result, call: Call, seat: Seat) -> bool:
        # The virtual device must not answer for hardware, nor hardware for it.
        if (earlier.device == "virtual") != seat.placement.virtual:
            return False
        # An xfail that a test adds as it runs is known only by running it.
        if call.node and earlier.expected and not self._expectations.of(earlier):
            return False
        self._worker = self._worker or seat.new_worker()
        return earlier.fingerprint == self._fingerprint(self._worker, call)

    def _fingerprint(self, worker: Worker, call: Call) -> str:
        target, matrix = self._matrix.virtual_devices[call.case.target], self._matrix
        modules = call.module, call.library_modules.get(call.case.library, "")
        code = tuple(map(os.path.basename, modules))  # another checkout has other paths
        settings = (worker.fingerprint, target, matrix.work_limit, matrix.timeout, code)
        return fingerprint(settings, call.runs_users_code)

    def _cached(self, call: Call, seat: Seat) -> Result | None:
        if not self._answers or not (ending := self._answers.get(call)):
            return None
        result = self._result(call.case, ending, seat)
        result.cached = True
        return result

    def _on_a_healthy_device(self, call: Call, seat: Seat) -> Result:
        case = call.case
        for _ in range(_MOST_GPUS_FOR_A_CASE):
            ending = self._through_fatal_steps(call, seat)
            gpu = seat.identity
            is_suspicious = ending.outcome in (*_SUSPICIOUS, Outcome.RUNNER_FAULT)
            if is_suspicious and not seat.placement.virtual:
                self._end_worker()
                self._worker = seat.new_worker(after=f"{case.id} ended as {ending.outcome}")
                if seat.identity != gpu:
                    continue
            if ending.outcome is Outcome.RUNNER_FAULT:
                fault = RunnerFaultError("in_a_case", f"{ending.message} (in {case.id})")
                self._report(fault, case)
                raise fault
            result = self._result(case, ending, seat)
            if result.cause is Cause.LOAD_ERROR and not result.excused:
                self._report(
                    RunnerFaultError(f"{case.library}_does_not_load", result.message), case
                )
            if self._answers:
                self._answers.put(call, ending, result.verdict is Verdict.AS_EXPECTED)
            return result
        message = f"{_MOST_GPUS_FOR_A_CASE} GPUs were lost to this case, so it gets no more"
        raise RunnerFaultError("retired", message)

    def _through_fatal_steps(self, call: Call, seat: Seat) -> Ending:
        """Run the case again after each death in a step, so that the test can handle that."""
        case = call.case
        known = self._fatal_steps[case.stack, case.target, case.library, seat.identity]
        call.fatal_steps = dict(known)
        while (step := (reply := self._call(call, seat)).died_in) and step.name:
            outcome, fields = reply.ending.outcome, reply.ending.fields
            is_certain = outcome is Outcome.MISSING_KERNELS or step.loading
            if not is_certain and not seat.placement.virtual:
                break  # the GPU must be probed before the library is blamed
            if "fault" in fields or "our_limit" in fields:
                break  # these rest on the journal, which a second run would not repeat
            death = Ending(outcome, reply.ending.message, Fields(native=fields.get("native", "")))
            if "cause" in fields:
                death.fields["cause"] = fields["cause"]
            call.fatal_steps[step.name] = death
            if is_certain or step.same_for_every_case:
                known[step.name] = death
        return reply.ending

    def _call(self, call: Call, seat: Seat) -> Reply:
        self._worker = self._worker or seat.new_worker()
        reply, self._last = self._worker.call(call, self._matrix.timeout), call
        self.xfail = self._worker.xfail
        reply.ending.fields["fingerprint"] = self._fingerprint(self._worker, call)
        if reply.died_in:
            self._end_worker()
        elif reply.ending.fields.get("cause") is not Cause.NOT_INSTALLED:
            self._library = call.case.library
        return reply

    def _result(self, case: Case, ending: Ending, seat: Seat) -> Result:
        result = to_result(case, ending, self._expectations, device=seat.identity)
        result.named = result.cause is Cause.NOT_INSTALLED and case.library in self._named_libraries
        if seat.busy_gpus:
            result.details = result.details | {"busy_gpus": list(seat.busy_gpus)}
        return result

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
        self._worker, self._library, self._last = None, "", None
