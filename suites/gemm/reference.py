"""The result that a GEMM's inputs must give, and how far from it a correct library may be."""

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import SCALE_BLOCK, Gemm
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array
from gfxmatrix.matrix.outcomes import Cause, Outcome

from ..numerics import epsilon, storing_error, summing_error
from .inputs import E8M0_BIAS, TF32_EPSILON, Inputs, largest_value

# Libraries use a fast tanh and exp, and the tanh form of GELU. Neither slope is above 1.13.
_ACTIVATION_ERROR, _ACTIVATION_SLOPE = 1e-3, 1.13
_K_BLOCK = 128 * SCALE_BLOCK  # so much of K is held as doubles at a time


def reference(gemm: Gemm, inputs: Inputs) -> tuple[Array, Array]:
    """Return D for the distinct rows and columns, and the error allowed in each element."""
    compute = NUMPY_TYPES[gemm.compute_type]
    alpha, beta = (float(np.array(one, compute)) for one in (gemm.alpha, gemm.beta))
    sums, magnitudes = _sums(gemm, inputs)
    gain = np.array(alpha)
    if gemm.scale != "none":
        gain = gain * _doubles(inputs.a_scales)[:, None] * _doubles(inputs.b_scales)
    parts = [gain * sums, beta * _doubles(inputs.c_scale) * _doubles(inputs.c)]
    if inputs.bias is not None:
        parts.append(_doubles(inputs.bias)[:, None])
    shape = (inputs.batches.max() + 1, *sums.shape[1:])
    exact, allowed = np.zeros(shape) + sum(parts), np.zeros(shape)
    if compute.kind != "i":
        allowed += np.abs(gain) * _error_of_sums(gemm, inputs, magnitudes)
        allowed += len(parts) * epsilon(compute) * sum(map(np.abs, parts))
    exact, allowed = _activated(gemm.activation, exact, allowed)
    exact, allowed = _stored(gemm, *(one * _doubles(inputs.d_scale) for one in (exact, allowed)))
    if gemm.alpha and (np.abs(gain) * np.maximum(np.abs(sums), 1) <= allowed).all():
        message = f"with this alpha and beta, the product would not show in {gemm.out_type}"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.NOT_MODELLED)
    return exact, allowed


def _doubles(values: Array | None) -> Array:
    """Convert to doubles, which hold our integers exactly. A scale that is absent is 1."""
    return np.array(1.0) if values is None else values.astype(np.float64)


def _sums(gemm: Gemm, inputs: Inputs) -> tuple[Array, Array]:
    """Return A × B, and the same for the absolute values."""
    sums = magnitudes = np.zeros(())
    for start in range(0, gemm.k, _K_BLOCK):
        part = np.s_[start : start + _K_BLOCK]
        blocks = np.s_[..., part.start // SCALE_BLOCK : part.stop // SCALE_BLOCK]
        a, b = _doubles(inputs.a[:, :, part]), _doubles(inputs.b[:, part])
        if gemm.a_type == "mxfp4" and inputs.a_scales is not None:
            a = a * _block_factors(inputs.a_scales[blocks])
        if gemm.b_type == "mxfp4" and inputs.b_scales is not None:
            b = b * _block_factors(inputs.b_scales[blocks]).swapaxes(1, 2)
        sums = sums + a @ b
        if gemm.compute_type != "int32":
            magnitudes = magnitudes + np.abs(a) @ np.abs(b)
    return sums, magnitudes


def _block_factors(exponents: Array) -> Array:
    return np.repeat(2.0 ** (exponents.astype(int) - E8M0_BIAS), SCALE_BLOCK, axis=2)


def _error_of_sums(gemm: Gemm, inputs: Inputs, magnitudes: Array) -> Array:
    error = summing_error(magnitudes, gemm.k, NUMPY_TYPES[gemm.compute_type])
    if inputs.is_exact:
        # Not zero, since matrix instructions need not round as IEEE 754 does. But each sum must
        # be nearer to the right integer than to any other.
        return np.minimum(error, 0.25)
    if gemm.compute_type == "tf32":  # both factors are cut to 10 bits
        error += 2 * TF32_EPSILON * magnitudes
    return error


def _activated(activation: str, x: Array, allowed: Array) -> tuple[Array, Array]:
    if activation == "none":
        return x, allowed
    if activation == "relu":
        return np.maximum(x, 0), allowed
    inner = np.sqrt(2 / np.pi) * (x + 0.044715 * x**3) if activation == "gelu" else x / 2
    return x / 2 * (1 + np.tanh(inner)), _ACTIVATION_SLOPE * allowed + _ACTIVATION_ERROR


def _stored(gemm: Gemm, exact: Array, allowed: Array) -> tuple[Array, Array]:
    out = NUMPY_TYPES[gemm.out_type]
    largest = largest_value(out)
    if out.itemsize == 1 and out.kind == "i":  # it saturates
        exact = np.clip(exact, -largest - 1, largest)
    elif not (np.abs(exact) <= largest).all():
        message = f"with this alpha and beta, we have no inputs whose result fits {gemm.out_type}"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.NOT_MODELLED)
    if out.kind == "i":  # a fraction may be rounded either way
        return exact, np.where(exact % 1, allowed + 1, allowed)
    return exact, allowed + storing_error(exact, out)
