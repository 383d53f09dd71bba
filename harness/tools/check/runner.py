"""Checks a user's program on one target, and makes results of what is seen."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import WORKING, Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.schema import Stack

from ...common.failures import RunnerFaultError
from ...common.messages import Ending, not_run
from ...common.redaction import Redactor
from ...inject.protocol import Runner, Settings
from ...judge.observation import End, Observation, Where
from ...judge.rules import judge
from ...judge.xfail import apply_xfail
from ...run.channel import START_SECONDS, Channel
from ...run.results import blocked_by, fault_result, to_result
from ...run.seat import Seat
from ...run.worker import where_of
from ...virtual.journal import Event, Kind
from . import job as job_module
from .details import details_of
from .job import Job, run_job
from .request import Check
from .results import TestResults
from .sightings import Collected, CommandSeen, Output, Secrets, Sighting, TestSeen

_POLL_SECONDS = 0.1


class Company(NamedTuple):
    """What the targets that run side by side share."""

    lock: str
    """The file that a target locks to change shared files."""
    cancelled: threading.Event


class TargetRun:
    """The command on one target in one stack."""

    def __init__(
        self,
        check: Check,
        case: Case,
        matrix: Matrix,
        record: Callable[[Result], None],
        show: Callable[[bytes], None],
        company: Company | None = None,
    ) -> None:
        self._check, self._case, self._record, self._show = check, case, record, show
        self._company = company
        self._selector = matrix.selector_of(case.target)
        self._expectations = Expectations(matrix.expectations)
        stack = matrix.vocabulary.stacks.get(case.stack, Stack())
        self._redactor = Redactor(os.environ, [*stack.launcher, *check.flags, *check.words])
        """For text. Names keep to `check.redactor`, which learns nothing as the command runs."""
        self._seat = Seat(
            matrix,
            case.target,
            check.device,
            stack,
            self._report_fault,
            users_code=True,
        )
        self._virtual = self._seat.placement.virtual
        self._tests = TestResults(check, case, record)
        self._test_events: dict[Event, None] = {}
        self._evidence_of_passes: set[Evidence] = set()
        self._has_failure = self._has_run_a_test = False
        self._command: CommandSeen | None = None
        self._device = ""

    def run(self) -> None:
        start, is_all = time.perf_counter(), False
        try:
            self._probe()
            self._device = self._seat.identity
            ending = self._run()
            is_all = ending is None
        except RunnerFaultError as fault:
            ending = blocked_by(fault)
            self._tests.blame_the_runner(ending.message)
        finally:
            self._seat.release()
            self._tests.close(is_all)
        if ending:
            self._record(self._result(self._case, ending, time.perf_counter() - start))

    def _probe(self, after: str = "") -> None:
        """On hardware, lease a GPU and prove that it is healthy."""
        if not self._virtual:
            self._seat.new_worker(after).close()

    def _run(self) -> Ending | None:
        """Run the command, and return its own ending, unless its tests' results say it all."""
        check, seat = self._check, self._seat
        setup = seat.setup(seat.gpu)
        settings = Settings(setup.target, self._virtual, check.first_fit, check.only_test)
        job = Job(
            setup,
            settings,
            check.sources,
            check.arguments,
            check.flags,
            check.timeout,
            loader=seat.placement.fetched.loader if seat.placement.fetched else (),
            lock=self._company.lock if self._company else "",
        )
        # A job changes its process's environment, so it cannot share this one with another.
        if seat.stack.launcher or seat.stack.python or self._company:
            self._run_in_own_process(job)
        else:
            run_job(job, self._take)
        assert self._command
        seen, status, only_compiled, is_explained = self._command
        seen.is_whole_program = not self._tests.has_results
        if only_compiled:
            return self._judged(seen, Where.COMPILER)
        if seen.end is not End.SUCCEEDED or self._has_failure:
            gpu = seat.gpu
            self._probe(after="the command failed")
            if seat.gpu != gpu:
                raise RunnerFaultError("retired", "the GPU failed while the command ran")
        if check.only_test and status == 0 and not self._has_run_a_test:
            return not_run(Cause.DESELECTED, "the command ran no test of the name in --test")
        has_own_fault = any(event.kind in (Kind.FAULT, Kind.REFUSED) for event in seen.events)
        if has_own_fault or not self._tests.has_results or not (status == 0 or is_explained):
            seen.events = [*seen.events, *self._test_events]
            return self._judged(seen)
        if status or self._has_failure or not self._evidence_of_passes:
            return None
        # Record the command's pass too, so that it replaces an earlier crash in the reports.
        own = self._judged(seen)
        if own.outcome in WORKING:
            self._evidence_of_passes.add(own.fields["evidence"])
        elif own.fields.get("cause") is not Cause.GPU_UNUSED:
            return own
        weakest = max(self._evidence_of_passes, key=list(Evidence).index)
        return Ending(Outcome.PASS, "", {"evidence": weakest})

    def _run_in_own_process(self, job: Job) -> None:
        try:
            channel = Channel(job_module.__name__, self._seat.stack, job.setup.environment, job)
        except RunnerFaultError as fault:
            self._report_fault(fault)
            raise
        try:
            while not self._command:
                kind, content = self._receive(channel, 2 * job.timeout + START_SECONDS)
                if kind == "refused":
                    raise UsageError(content)
                self._take(content)
        except KeyboardInterrupt:
            for kind, content in channel.last_messages():  # the tests that have just ended
                if kind == "sighting":
                    self._take(content)
            raise
        except (EOFError, TimeoutError) as error:
            lost = RunnerFaultError("launcher", f"the launcher ended: {channel.last_words()}")
            self._report_fault(lost)
            raise lost from error
        finally:
            channel.close()

    def _receive(self, channel: Channel, seconds: float) -> tuple[str, Any]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._company and self._company.cancelled.is_set():
                raise KeyboardInterrupt
            with contextlib.suppress(TimeoutError):
                return channel.receive(time.monotonic() + _POLL_SECONDS)
        raise TimeoutError

    def _take(self, sighting: Sighting) -> None:
        if isinstance(sighting, Output):
            self._show(sighting.data)
        elif isinstance(sighting, Secrets):
            self._redactor.learn(sighting.variables)
        elif isinstance(sighting, Collected):
            self._tests.collect(sighting.tests)
        elif isinstance(sighting, TestSeen):
            self._end_test(sighting)
        else:
            self._command = sighting

    def _end_test(self, ended: TestSeen) -> None:
        test, seen = ended.test, ended.seen
        if test.runner is not Runner.PYTEST:  # pytest lists its own, and a bad file is none of them
            self._tests.collect([test])
        self._test_events |= dict.fromkeys(seen.events)
        self._has_run_a_test = True
        result = self._result(self._tests.case(test), self._judged(seen), ended.seconds)
        if ended.xfail:
            apply_xfail(result, ended.xfail)
        if result.outcome in WORKING:
            self._evidence_of_passes.add(result.evidence)
        has_failed = result.answered and result.outcome not in WORKING
        self._has_failure |= has_failed and not ended.xfail
        self._tests.add(test, result, hold=has_failed and not self._virtual)

    def _judged(self, seen: Observation, where: Where | None = None) -> Ending:
        seen.where = where or where_of(self._virtual, self._seat.stack)
        seen = seen.redacted(self._redactor)
        ending = judge(seen)
        if ending.outcome is Outcome.RUNNER_FAULT:
            self._report_fault(fault := RunnerFaultError("in_a_case", ending.message))
            return blocked_by(fault)
        return ending.with_fields({"details": details_of(seen)})

    def _result(self, case: Case, ending: Ending, seconds: float) -> Result:
        result = to_result(case, ending, self._expectations, device=self._device)
        result.seconds = round(seconds, 4)
        result.reproduce = self._check.reproduce(case, self._selector, self._virtual)
        return result

    def _report_fault(self, fault: RunnerFaultError) -> None:
        self._record(fault_result(fault, self._case.target, self._case.stack))
