"""One dense GEMM through one library module."""

from gfxmatrix.harness.rocm.libraries.gemm import Gemm
from gfxmatrix.harness.worker.device import Device

from ..numerics import generator
from .problems import check_output, make_inputs, upload


def run_gemm(gpu: Device, library: str, gemm: Gemm) -> None:
    module = gpu.library_module(library)
    if hasattr(module, "bench_line"):
        gpu.note(bench=module.bench_line(gemm))
    inputs = make_inputs(gemm, generator(repr(gemm)))
    operands = upload(gpu, gemm, inputs)
    module.multiply(gpu, gemm, operands)
    note_kernels(gpu)
    check_output(gpu, gemm, inputs, operands)


def note_kernels(gpu: Device) -> list[str]:
    """The product's kernel can have helpers, which scale C before it or add partial sums after."""
    kernels = list(dict.fromkeys(gpu.kernels()))
    if kernels:
        main = next((name for name in kernels if "_MT" in name), kernels[-1])  # its macro tile
        others = [name for name in kernels if name != main]
        gpu.note(kernel=main, details={"other_kernels": others} if others else {})
    return kernels
