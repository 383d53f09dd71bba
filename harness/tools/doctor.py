"""Examines this machine with the same preflight that a run uses."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib import metadata
from typing import NamedTuple

from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.selectors import select

from ..common import cache
from ..common.failures import RunnerFaultError
from ..compiler.toolchain import find_toolchain
from ..hardware import topology
from ..hardware.leases import Lease
from ..hardware.placement import place
from ..rocm.fetched import fetched_stacks
from ..rocm.installation import HIP, find_installation
from ..run.seat import Seat

_LIBRARIES = (HIP, "rocblas", "hipblaslt", "hipsparselt", "migraphx_c")


class Finding(NamedTuple):
    subject: str
    text: str
    healthy: bool | None = None
    """None for a plain fact."""


def examine(matrix: Matrix, selectors: Sequence[str]) -> Iterator[Finding]:
    """Describe the software, and then probe each GPU, or else the virtual device."""
    wanted = [str(one) for one in select(selectors, matrix.vocabulary.table)] if selectors else []
    present = list(dict.fromkeys(gpu.processor for gpu in topology.listed_gpus()))
    first = [*wanted, *present, str(matrix.targets[0])][0]
    yield from _software(first)
    stacks = matrix.vocabulary.stacks or {"": Stack()}
    if wanted or present or os.environ.get("RUNNER_ENVIRONMENT") == "self-hosted":
        target_ids, device = wanted or present or [str(matrix.targets[0])], "hardware"
    else:
        yield Finding("GPU", "none. Runs here use the virtual device.")
        target_ids, device = [str(matrix.targets[0])], "virtual"
    for name, stack in stacks.items():
        for target_id in target_ids:
            for finding in _devices(matrix, target_id, device, stack):
                yield finding._replace(text=f"in {name}: {finding.text}") if name else finding


def _software(target_id: str) -> Iterator[Finding]:
    """Describe the software that a run on this target would use, if it named no stack."""
    fetched = place(target_id, "auto").fetched
    path = str(fetched.path) if fetched else ""
    installation = find_installation(path, target_id.partition(":")[0])
    for name in _LIBRARIES:
        yield Finding(name, str(installation.find(name) or "not installed"))
    if versions := installation.versions:
        yield Finding("ROCm", ", ".join(f"{name} {value}" for name, value in versions.items()))
    for stack in fetched_stacks():
        yield Finding("fetched", f"{stack.name} in {stack.folder}")
    if not (installation.find("rocblas") or fetched_stacks()):
        yield Finding("fetched", "nothing. `gfxmatrix stack add` fetches ROCm's libraries.")
    yield Finding("compiler", str(find_toolchain(path).installed or "gfxmatrix's own"))
    # AMD's builds of Triton go by other names, such as pytorch-triton-rocm.
    providers = metadata.packages_distributions()
    for name in ("triton", "torch"):
        found = [f"{one} {metadata.version(one)}" for one in dict.fromkeys(providers.get(name, ()))]
        yield Finding(name, ", ".join(found) or "not installed")
    yield Finding("cache", str(cache.cache_root()))


def _devices(matrix: Matrix, target_id: str, device: str, stack: Stack) -> Iterator[Finding]:
    seat = Seat(matrix, target_id, device, stack, report=lambda _: None)
    if platform := seat.placement.platform:
        yield Finding(target_id, "; ".join(f"{name} {value}" for name, value in platform.items()))
    if seat.placement.fault:
        yield Finding(target_id, seat.placement.fault.message, healthy=False)
    elif not seat.placement.gpus:
        yield _probe(seat, None)
    for gpu in seat.placement.gpus:
        try:
            lease = Lease(gpu)
        except BlockingIOError:
            yield Finding(target_id, f"{gpu.identity}: not probed, since another run is using it")
        except RunnerFaultError as fault:
            yield Finding(target_id, fault.message, healthy=False)
        else:
            with closing(lease):
                yield _probe(seat, gpu)


def _probe(seat: Seat, gpu: topology.Gpu | None) -> Finding:
    try:
        worker, facts = seat.probed_worker(gpu)
    except RunnerFaultError as fault:
        return Finding(seat.target_id, fault.message, healthy=False)
    worker.close()
    free = f"{facts['free_bytes'] / 2**30:.0f} of {facts['total_bytes'] / 2**30:.0f} GiB free"
    parts = [gpu.identity if gpu else "", facts["name"], facts["target_id"], free]
    return Finding(seat.target_id, f"{', '.join(filter(None, parts))}: ran a test kernel", True)
