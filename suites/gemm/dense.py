"""Dense GEMM through one library module."""

from collections.abc import Sequence
from types import ModuleType

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm, Operands
from gfxmatrix.harness.worker.device import Device

from ..numerics import generator
from .checking import check_output
from .inputs import make_inputs
from .operands import allocate, fill, operand_bytes

LAUNCHES_ON_A_WORKSPACE = 3  # split-K faults live in what a launch leaves behind
WORKSPACE_GUARD = 1 << 20  # a workspace that is too small pushes whole tiles past the end
_CHEAP_BYTES = 2 << 20


def run_gemm(gpu: Device, library: str, *gemms: Gemm) -> None:
    """Run one GEMM, or the members of a grouped one, and check the results."""
    module = gpu.library_module(library)
    _note_bench_line(gpu, module, gemms)
    size = gemms[0].workspace_bytes
    workspace = gpu.workspace(size, WORKSPACE_GUARD) if size else None
    operands = [allocate(gpu, gemm, workspace) for gemm in gemms]
    if sum(map(operand_bytes, gemms)) > _CHEAP_BYTES:
        # Large inputs are worth making only for a library that answers and a device that executes.
        _launch(gpu, module, gemms, operands)
        if not gpu.executed:
            return
    random = generator(repr(gemms))
    for number in range(1, (LAUNCHES_ON_A_WORKSPACE if workspace else 1) + 1):
        inputs = [make_inputs(gemm, random, exact=number > 1, patterned=True) for gemm in gemms]
        members = list(zip(gemms, inputs, operands, strict=True))
        for member in members:
            fill(*member)
        try:
            _launch(gpu, module, gemms, operands)
            if not gpu.executed:  # a launch that is only recorded leaves nothing behind
                return
            if workspace:
                workspace.check_guards("workspace")
            for member in members:
                check_output(gpu, *member)
        except CaseError as error:
            if number > 1:
                error.message += f" (in launch {number} on one workspace)"
            raise


def note_kernels(gpu: Device) -> list[str]:
    """Note the product's kernel and its helpers, which scale C before it or add sums after it."""
    kernels = list(dict.fromkeys(gpu.kernels()))
    if kernels:
        main = next((name for name in kernels if "_MT" in name), kernels[-1])  # its macro tile
        others = [name for name in kernels if name != main]
        gpu.note(kernel=main, details={"other_kernels": others} if others else {})
    return kernels


def _launch(
    gpu: Device, module: ModuleType, gemms: Sequence[Gemm], operands: Sequence[Operands]
) -> None:
    if len(gemms) > 1 and hasattr(module, "multiply_group"):
        module.multiply_group(gpu, gemms, operands)
    else:
        for member in zip(gemms, operands, strict=True):
            module.multiply(gpu, *member)
    note_kernels(gpu)
    gpu.synchronize()


def _note_bench_line(gpu: Device, module: ModuleType, gemms: Sequence[Gemm]) -> None:
    if len(gemms) > 1 and hasattr(module, "group_bench_line"):
        gpu.note(bench=module.group_bench_line(gemms))
    elif hasattr(module, "bench_line"):
        gpu.note(bench="\n".join(filter(None, map(module.bench_line, gemms))))
