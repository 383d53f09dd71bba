"""A place to run one target's work: the virtual device, or a healthy GPU that is ours alone."""

import sys
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.target_id import split_features

from ..common.failures import RunnerFaultError
from ..common.messages import Call, Setup
from ..compiler.toolchain import STACK_PATH
from ..hardware import topology
from ..hardware.leases import Lease, lease_any
from ..hardware.placement import place
from ..hardware.preflight import VRAM_HELD, find_problem
from ..hardware.topology import Gpu
from ..rocm.installation import rocm_of_pytorch
from .worker import Worker

VIRTUAL = "virtual"


class Seat:
    """Chooses, locks and checks the device for one target and stack, and starts its workers."""

    def __init__(
        self,
        matrix: Matrix,
        target_id: str,
        device: str,
        stack: Stack,
        report: Callable[[RunnerFaultError], None],
        users_code: bool = False,
    ) -> None:
        """`report` hears of each fault once, including GPUs that are passed over for others.

        `users_code` says that the work may import PyTorch, which loads the ROCm that it came with.
        """
        self.placement = place(target_id, device, stack)
        fetched = self.placement.fetched
        self._named_path = str(fetched.path) if fetched else stack.path
        self.stack = self._worker_stack = replace(stack, path=self._named_path)
        if users_code and stack == Stack() and (path := rocm_of_pytorch()):
            # One process cannot hold two runtimes.
            self.stack = self._worker_stack = Stack(path=path)
            self._named_path = ""
        elif fetched:
            self._worker_stack = replace(self.stack, launcher=tuple(fetched.loader))
        self._matrix, self.target_id, self._report = matrix, target_id, report
        self._candidates = list(self.placement.gpus)
        self._lease: Lease | None = None
        self.busy_gpus: list[str] = []
        """Why each GPU that another job is using was passed over."""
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
        """Return the changes that give a process this GPU alone, in the target's mode."""
        changes = topology.only(gpu, topology.listed_gpus()) if gpu else {}
        settings = dict(split_features(self.target_id)[1])
        if "xnack" in settings:
            changes["HSA_XNACK"] = str(int(settings["xnack"]))
        if self._named_path:
            changes[STACK_PATH] = self._named_path
        if self.placement.virtual:
            changes["GFXMATRIX_WORK_LIMIT"] = str(self._matrix.work_limit)
        return changes

    def setup(self, gpu: Gpu | None) -> Setup:
        return Setup(
            self._matrix.virtual_devices[self.target_id],
            self.target_id,
            self.placement.virtual,
            self.stack.path,
            self.environment(gpu),
            () if self.stack.python else tuple(sys.path),
        )

    def new_worker(self, after: str = "") -> Worker:
        """Start a worker, after preflight on hardware. Raise RunnerFaultError if no GPU is left.

        `after` says what went wrong last, for the message if that turns out to be the GPU's fault.
        """
        while not self._fault:
            was_healthy = self._lease is not None
            try:
                return self._start()
            except RunnerFaultError as fault:
                if was_healthy and fault.cause != VRAM_HELD:
                    when = f" after {after}" if after else ""
                    message = f"retired{when}. {fault.message}"
                    self._give_up(RunnerFaultError("retired", message, fault.gpu))
                else:
                    self._give_up(fault)
        raise self._fault.with_traceback(None)

    def probed_worker(self, gpu: Gpu | None) -> tuple[Worker, dict[str, Any]]:
        """Return a worker whose device has just run a kernel correctly, and what it reported."""
        setup = self.setup(gpu)
        worker = Worker(setup, self._worker_stack)
        case = make_case("runner", self.target_id, "hip", NO_DTYPE, {})
        call = Call("gfxmatrix.harness.worker.probe", "probe", case)
        ending = worker.call(call, self._matrix.probe_timeout).ending
        if problem := find_problem(ending, setup, gpu):
            worker.close()
            cause, message = problem
            identity = gpu.identity if gpu else ""
            raise RunnerFaultError(cause, f"{identity or 'the device'}: {message}", identity)
        return worker, ending.fields["details"]

    def _start(self) -> Worker:
        if self.placement.virtual:
            return Worker(self.setup(None), self._worker_stack)
        if self._candidates and not self._lease:
            self._lease = lease_any(self._candidates, self._matrix.lease_timeout)
        return self.probed_worker(self.gpu)[0]

    def _give_up(self, fault: RunnerFaultError) -> None:
        self._candidates = [gpu for gpu in self._candidates if self.gpu and gpu != self.gpu]
        self.release()
        # Nothing is wrong with a machine on which one GPU is at work and another is free.
        if fault.cause == VRAM_HELD and self._candidates:
            self.busy_gpus.append(fault.message)
        else:
            self._report(fault)
        if not self._candidates:
            self._fault = fault

    def release(self) -> None:
        if self._lease:
            self._lease.close()
        self._lease = None
