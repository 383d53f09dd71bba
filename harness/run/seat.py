"""A place to run one target's work: the virtual device, or a healthy GPU that is ours alone."""

import sys
from collections.abc import Callable
from typing import Any

from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.target_id import split_features

from ..common.failures import RunnerFaultError
from ..common.messages import Call, Setup
from ..hardware import topology
from ..hardware.leases import Lease, lease_any
from ..hardware.placement import place
from ..hardware.preflight import find_problem
from ..hardware.topology import Gpu
from .worker import Worker

VIRTUAL = "virtual"


def probed_worker(
    setup: Setup, stack: Stack, gpu: Gpu | None, seconds: float
) -> tuple[Worker, dict[str, Any]]:
    """A worker whose device has just run a kernel correctly, and what the device reported."""
    worker = Worker(setup, stack)
    case = make_case("runner", setup.target_id, "hip", NO_DTYPE, {})
    reply = worker.call(Call("gfxmatrix.harness.worker.probe", "probe", case), seconds)
    if problem := find_problem(reply.ending, setup, gpu):
        worker.close()
        cause, message = problem
        identity = gpu.identity if gpu else ""
        raise RunnerFaultError(cause, f"{identity or 'the device'}: {message}", identity)
    return worker, reply.ending.fields["details"]


class Seat:
    def __init__(
        self,
        matrix: Matrix,
        target_id: str,
        device: str,
        stack: Stack,
        report: Callable[[RunnerFaultError], None],
    ) -> None:
        """`report` hears of each fault once, including GPUs that are passed over for others."""
        self.stack = stack
        self.placement = place(target_id, device, stack)
        self._matrix, self.target_id, self._report = matrix, target_id, report
        self._candidates = list(self.placement.gpus)
        self._lease: Lease | None = None
        self._fault = self.placement.fault
        if self._fault:
            report(self._fault)

    @property
    def gpu(self) -> Gpu | None:
        return self._lease.gpu if self._lease else None

    @property
    def identity(self) -> str:
        return VIRTUAL if self.placement.virtual else self.gpu.identity if self.gpu else "launcher"

    def environment(self, gpu: Gpu | None) -> dict[str, str | None]:
        """The changes that give a process this GPU alone, in the mode that the target names."""
        changes = topology.only(gpu, topology.listed_gpus()) if gpu else {}
        settings = dict(split_features(self.target_id)[1])
        if "xnack" in settings:
            changes["HSA_XNACK"] = str(int(settings["xnack"]))
        if self.placement.virtual:
            changes["GFXMATRIX_WORK_LIMIT"] = str(self._matrix.work_limit)
        return changes

    def setup(self, gpu: Gpu | None) -> Setup:
        return Setup(
            self._matrix.vocabulary.table[self.target_id],
            self.target_id,
            self.placement.virtual,
            self.stack.path,
            self.environment(gpu),
            () if self.stack.python else tuple(sys.path),
        )

    def new_worker(self, after: str = "") -> Worker:
        """On hardware it has passed preflight. Raises RunnerFaultError when no device is left.

        `after` says what went wrong last, for the message if that turns out to be the GPU's fault.
        """
        while not self._fault:
            was_healthy = self._lease is not None
            try:
                return self._start()
            except RunnerFaultError as fault:
                if was_healthy:
                    when = f" after {after}" if after else ""
                    message = f"retired{when}. {fault.message}"
                    self._give_up(RunnerFaultError("retired", message, fault.gpu))
                else:
                    self._give_up(fault)
        raise self._fault.with_traceback(None)

    def _start(self) -> Worker:
        if self.placement.virtual:
            return Worker(self.setup(None), self.stack)
        if self._candidates and not self._lease:
            self._lease = lease_any(self._candidates)
        seconds = self._matrix.probe_timeout
        return probed_worker(self.setup(self.gpu), self.stack, self.gpu, seconds)[0]

    def _give_up(self, fault: RunnerFaultError) -> None:
        self._report(fault)
        self._candidates = [gpu for gpu in self._candidates if self.gpu and gpu != self.gpu]
        self.release()
        if not self._candidates:
            self._fault = fault

    def release(self) -> None:
        if self._lease:
            self._lease.close()
        self._lease = None
