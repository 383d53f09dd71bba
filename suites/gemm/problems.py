"""From a case to a GEMM, its inputs, and the result that they must give."""

from dataclasses import dataclass

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import SCALE_BLOCK, Gemm, Layout, Operands
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.outcomes import Outcome

from ..numerics import integers, signed_values, storing_error, summing_error

_MOST_BYTES = 2**31  # of one matrix, which Triton's kernel indexes with 32 bits
_TF32_EPSILON = 2.0**-10
_E8M0_BIAS = 127
_ALIKE = 4
# Libraries use the tanh form of GELU, with a fast tanh. Its slope is at most 1.13.
_GELU_ERROR, _GELU_SLOPE = 1e-3, 1.13


def gemm_of(case: Case) -> Gemm:
    params, usual = case.params, DATATYPES[case.dtype]
    m, n, k = map(int, str(params["shape"]).split("x"))
    gemm = Gemm(
        a_type=case.dtype,
        b_type=str(params.get("b", case.dtype)),
        out_type=str(params.get("out", usual.usual_output)),
        compute_type=str(params.get("compute", usual.usual_compute)),
        trans=str(params.get("trans", "NN")),
        m=m,
        n=n,
        k=k,
        batch=int(params.get("batch", 1)),
        pad=int(params.get("pad", 0)),
        epilogue=str(params.get("epilogue", "none")),
        workspace_bytes=int(params.get("workspace_mib", 0)) << 20,
    )
    elements = gemm.batch * max(one.batch_stride for one in (gemm.a, gemm.b, gemm.d))
    if elements * max(usual.bits, 32) // 8 > _MOST_BYTES:
        raise CaseError(Outcome.NOT_RUN, f"a matrix is over the limit of {_MOST_BYTES >> 30} GiB")
    if "mxfp4" in (gemm.a_type, gemm.b_type) and (
        gemm.trans != "TN" or k % SCALE_BLOCK or gemm.pad
    ):
        reason = "we lay out mxfp4 only for TN, with no padding and K a multiple of 32"
        raise CaseError(Outcome.NOT_RUN, reason)
    return gemm


@dataclass
class Inputs:
    """As mathematics sees them: `a` is batch × m × k, whatever the transposes."""

    a: Array
    b: Array
    c: Array
    bias: Array | None = None
    a_scales: Array | None = None
    b_scales: Array | None = None


def make_inputs(gemm: Gemm, random: np.random.Generator) -> Inputs:
    # Sums must stay in the range that a narrow output holds exactly.
    largest = {"int32": 127, "fp32": 7, "fp16": 2}.get(gemm.out_type, 1)

    def values(dtype: str, rows: int, columns: int, transposed: bool = False) -> Array:
        # Made in the order of memory, which spares a large matrix a slow copy.
        shape = (gemm.batch, *((rows, columns) if transposed else (columns, rows)))
        kind = NUMPY_TYPES[dtype]
        if dtype == "mxfp4":
            made = random.integers(16, size=shape, dtype=np.uint8).view(kind)
        elif gemm.compute_type == "int32" or kind.kind == "i":
            made = integers(random, shape, largest, kind)
        else:
            made = signed_values(random, shape, kind)
        return made if transposed else made.swapaxes(1, 2)

    def scales(dtype: str, rows: int) -> Array | None:
        shape = (gemm.batch, rows, gemm.k // SCALE_BLOCK)
        low, high = _E8M0_BIAS - 2, _E8M0_BIAS + 1
        return random.integers(low, high, shape, np.uint8) if dtype == "mxfp4" else None

    inputs = Inputs(
        values(gemm.a_type, gemm.m, gemm.k, gemm.trans[0] == "T"),
        values(gemm.b_type, gemm.k, gemm.n, gemm.trans[1] == "T"),
        values(gemm.out_type, gemm.m, gemm.n),
        values(gemm.out_type, gemm.m, 1)[0, :, 0] if "bias" in gemm.epilogue else None,
        scales(gemm.a_type, gemm.m),
        scales(gemm.b_type, gemm.n),
    )
    if gemm.out_type == "int32":
        # In one corner the terms share a sign. With a long K those sums pass 2**24, where an
        # accumulator that went through a float loses its last bits.
        signs = np.sign(inputs.a[:, :1, :])
        inputs.a[:, :_ALIKE, :] = np.abs(inputs.a[:, :_ALIKE, :]) * signs
        inputs.b[:, :, :_ALIKE] = np.abs(inputs.b[:, :, :_ALIKE]) * -signs.swapaxes(1, 2)
    return inputs


def stored(matrix: Array, layout: Layout, trans: str = "N") -> Array:
    """As it lies in memory: batch × columns × leading dimension."""
    columns = matrix if trans == "T" else matrix.swapaxes(1, 2)
    if matrix.dtype == NUMPY_TYPES["mxfp4"]:
        codes = np.ascontiguousarray(columns).view(np.uint8)
        return np.asarray(codes[..., ::2] | codes[..., 1::2] << 4)
    if layout.leading == layout.rows:
        return columns
    # The padding is not zero, so that a library that reads it gives a wrong result.
    padded = np.ones((len(matrix), layout.columns, layout.leading), matrix.dtype)
    padded[..., : layout.rows] = columns
    return padded


def upload(gpu: Device, gemm: Gemm, inputs: Inputs) -> Operands:
    c = stored(inputs.c, gemm.d)
    extras = (inputs.bias, inputs.a_scales, inputs.b_scales)
    return Operands(
        gpu.array(stored(inputs.a, gemm.a, gemm.trans[0])),
        gpu.array(stored(inputs.b, gemm.b, gemm.trans[1])),
        gpu.array(c),
        gpu.output(c.shape, c.dtype),
        *(None if extra is None else gpu.array(extra) for extra in extras),
    )


def check_output(gpu: Device, gemm: Gemm, inputs: Inputs, operands: Operands) -> None:
    def as_stored() -> tuple[Array, Array]:
        exact, allowed = reference(gemm, inputs)
        return exact.swapaxes(1, 2), allowed.swapaxes(1, 2)

    gpu.check(operands.d, as_stored, region=np.s_[..., : gemm.m])


def reference(gemm: Gemm, inputs: Inputs) -> tuple[Array, Array]:
    """The exact D, and the error allowed in each element. Doubles hold our integers exactly."""
    a, b, c = (matrix.astype(np.float64) for matrix in (inputs.a, inputs.b, inputs.c))
    if inputs.a_scales is not None:
        a = a * _scale_factors(inputs.a_scales)
    if inputs.b_scales is not None:
        b = b * _scale_factors(inputs.b_scales).swapaxes(1, 2)
    bias = 0 if inputs.bias is None else inputs.bias.astype(np.float64)[:, None]
    exact = gemm.alpha * (a @ b) + gemm.beta * c + bias
    allowed = np.zeros_like(exact)
    if gemm.compute_type != "int32":
        magnitudes = (
            abs(gemm.alpha) * (np.abs(a) @ np.abs(b)) + np.abs(gemm.beta * c) + np.abs(bias)
        )
        allowed = summing_error(magnitudes, gemm.k, NUMPY_TYPES[gemm.compute_type])
        if gemm.compute_type == "tf32":  # both factors are cut to 10 bits
            allowed += 2 * _TF32_EPSILON * magnitudes
    if "relu" in gemm.epilogue:
        exact = np.maximum(exact, 0)
    if "gelu" in gemm.epilogue:
        exact = exact / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (exact + 0.044715 * exact**3)))
        allowed = _GELU_SLOPE * allowed + _GELU_ERROR
    out_type = NUMPY_TYPES[gemm.out_type]
    if out_type.kind == "i":
        limits = np.iinfo(out_type)
        return np.clip(np.rint(exact), limits.min, limits.max), allowed
    return exact, allowed + storing_error(exact, out_type)


def _scale_factors(exponents: Array) -> Array:
    return np.repeat(2.0 ** (exponents.astype(int) - _E8M0_BIAS), SCALE_BLOCK, axis=2)
