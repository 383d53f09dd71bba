"""Triton's `tl.dot`, as a GEMM library."""

import math
import re

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.datatypes import NAMES
from gfxmatrix.harness.rocm.libraries.gemm import Gemm, Operands
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import Cause, Outcome

_BLOCK, _BLOCK_K, _ALIGN = 32, 64, 16
_TOTALS = {
    "fp64": "float64",
    "fp32": "float32",
    "tf32": "float32",
    "fp16": "float16",
    "int32": "int32",
}
_FROM_MLIR = {names.mlir: dtype for dtype, names in NAMES.items() if dtype != "tf32"}
_DOT = re.compile(r"tt\.dot(_scaled)? .*? : tensor<(?:\d+x)+(\w+),.*? \* tensor<(?:\d+x)+(\w+),")


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    gpu.triton()
    import triton.language as tl

    from .. import triton_launch
    from . import triton_kernel

    scaled = [gemm.a_type, gemm.b_type].count("mxfp4")
    if gemm.compute_type not in _TOTALS or scaled == 1 or gemm.out_type == "int8":
        message = "our Triton kernel does not take these types together"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.NOT_MODELLED)
    per_element = 2 if scaled else 1
    k, lda, ldb, a_batch, b_batch = (
        size // per_element
        for size in (
            gemm.k,
            gemm.a.leading,
            gemm.b.leading,
            gemm.a.batch_stride,
            gemm.b.batch_stride,
        )
    )
    is_aligned = not any(size % _ALIGN for size in (gemm.m, k, lda, ldb, a_batch, b_batch))
    matrices = (operands.a, operands.b, operands.c, operands.d)
    factors = gpu.array(np.array([gemm.alpha, gemm.beta], NUMPY_TYPES[gemm.compute_type]))
    compiled = triton_launch.launch(
        gpu,
        triton_kernel.gemm,
        (math.ceil(gemm.m / _BLOCK) * math.ceil(gemm.n / _BLOCK) * gemm.batch,),
        *(*matrices, factors, operands.a_scales, operands.b_scales),
        *(gemm.m, gemm.n, k, lda, ldb, gemm.c.leading, gemm.d.leading),
        *(a_batch, b_batch, gemm.c.batch_stride, gemm.d.batch_stride),
        TRANS_A=gemm.trans[0] == "T",
        TRANS_B=gemm.trans[1] == "T",
        ALIGN=_ALIGN if is_aligned else 1,
        INDEX=tl.int64 if max(one.nbytes for one in matrices) >= 2**31 else tl.int32,
        TOTAL=getattr(tl, _TOTALS[gemm.compute_type]),
        PRECISION="tf32" if gemm.compute_type == "tf32" else "ieee",
        BLOCK=_BLOCK,
        BLOCK_K=_BLOCK_K,
    )
    if used := _widened(gemm, compiled.asm["ttgir"]):
        message = f"Triton widens {gemm.a_type} to {used} for the product"
        gpu.note(outcome=Outcome.FALLBACK, message=message)


def _widened(gemm: Gemm, ttgir: str) -> str:
    """Return the type in which the compiled kernel multiplies, if it is not the one asked for."""
    found = _DOT.search(ttgir)
    if not found:
        message = "we cannot read which types this Triton multiplies in"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.NOT_MODELLED)
    used = [_FROM_MLIR.get(name, name) for name in found.groups()[1:]]
    asked = [name.replace("tf32", "fp32") for name in (gemm.a_type, gemm.b_type)]
    return "" if found[1] or used == asked else used[0]
