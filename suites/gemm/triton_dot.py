"""Triton's `tl.dot`, as a GEMM library."""

import re

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm, Layout, Operands
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import Outcome

_BLOCK, _BLOCK_K = 32, 64
_TOTALS = {
    "fp64": "float64",
    "fp32": "float32",
    "tf32": "float32",
    "fp16": "float16",
    "int32": "int32",
}
_FROM_MLIR = {
    "f64": "fp64",
    "f32": "fp32",
    "f16": "fp16",
    "bf16": "bf16",
    "i8": "int8",
    "i32": "int32",
    "f8E4M3FN": "fp8_e4m3",
    "f8E5M2": "fp8_e5m2",
    "f8E4M3FNUZ": "fp8_e4m3fnuz",
    "f8E5M2FNUZ": "fp8_e5m2fnuz",
}
_DOT = re.compile(r"tt\.dot(_scaled)? .*? : tensor<(?:\d+x)+(\w+),.*? \* tensor<(?:\d+x)+(\w+),")


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    gpu.triton()
    import triton.language as tl

    from .. import triton_launch
    from . import triton_kernel

    scaled = [gemm.a_type, gemm.b_type].count("mxfp4")
    if gemm.compute_type not in _TOTALS or scaled == 1 or gemm.out_type == "int8":
        raise CaseError(Outcome.NOT_RUN, "our Triton kernel does not take these types together")
    per_element = 2 if scaled else 1
    compiled = triton_launch.launch(
        gpu,
        triton_kernel.gemm,
        (-(-gemm.m // _BLOCK), -(-gemm.n // _BLOCK), gemm.batch),
        *(operands.a, operands.b, operands.c, operands.d, operands.a_scales, operands.b_scales),
        *(gemm.m, gemm.n, gemm.k // per_element),
        *_strides(gemm.a, gemm.trans[0], per_element),
        *_strides(gemm.b, gemm.trans[1], per_element),
        *_strides(gemm.d, "N", 1)[1:],
        ALPHA=gemm.alpha,
        BETA=gemm.beta,
        TOTAL=getattr(tl, _TOTALS[gemm.compute_type]),
        PRECISION="tf32" if gemm.compute_type == "tf32" else "ieee",
        BLOCK=_BLOCK,
        BLOCK_K=_BLOCK_K,
    )
    if used := _widened(gemm, compiled.asm["ttgir"]):
        message = f"Triton widens {gemm.a_type} to {used} for the product"
        gpu.note(outcome=Outcome.FALLBACK, message=message)


def _strides(layout: Layout, trans: str, per_element: int) -> tuple[int, int, int]:
    """Between rows, columns and batches of the matrix after its transpose."""
    leading, batch = layout.leading // per_element, layout.batch_stride // per_element
    return (leading, 1, batch) if trans == "T" else (1, leading, batch)


def _widened(gemm: Gemm, ttgir: str) -> str:
    """The type in which the compiled kernel multiplies, if it is not the one asked for."""
    found = _DOT.search(ttgir)
    if not found:
        raise CaseError(Outcome.NOT_RUN, "we cannot read which types this Triton multiplies in")
    used = [_FROM_MLIR.get(name, name) for name in found.groups()[1:]]
    asked = [name.replace("tf32", "fp32") for name in (gemm.a_type, gemm.b_type)]
    return "" if found[1] or used == asked else used[0]
