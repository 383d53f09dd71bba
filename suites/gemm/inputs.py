"""Chooses a GEMM's inputs so that one lost term shows, whatever the types and sizes.

Fractions show a loss of precision, but their rounding errors grow with K. Where the tolerance for
those would hide a term, the inputs are small integers, whose sums have no rounding error at all.

A large product is made of a few distinct rows of A and columns of B, each used in many random
places. Then a small reference gives the right value of every element of D.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import ml_dtypes
import numpy as np

from gfxmatrix.harness.rocm.libraries.gemm import SCALE_BLOCK, Gemm
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array

from ..numerics import epsilon, generator, integers, signed_values

E8M0_BIAS = 127
TF32_EPSILON = 2.0**-10
# A sum of n terms of random sign stays below this many times √n, but for a chance in 10**13.
_SIGMAS = 8
_LARGEST_SCALE = 2
# Up to these sizes every row and column is distinct.
_MOST_TERMS, _MOST_ELEMENTS = 2**28, 2**22
_DISTINCT_ROWS, _DISTINCT_BATCHES = 64, 3
# Longer inputs repeat. These are primes, so that no two rows are alike and A's never follow B's.
_POOL_SIZES = {"a": 262_147, "b": 262_151, "c": 65_537}
_ALIKE = 4


@dataclass
class Inputs:
    """As mathematics sees them: `a` is batch × m × k, whatever the transposes."""

    a: Array
    b: Array
    c: Array
    is_exact: bool
    """A and B hold integers whose sums the compute type holds exactly."""
    batches: Array
    """For each product of the whole batch, its index in the arrays here."""
    rows: Array
    """Likewise for each row of D, and `columns` for each column."""
    columns: Array
    bias: Array | None = None
    a_scales: Array | None = None
    b_scales: Array | None = None
    c_scale: Array | None = None
    d_scale: Array | None = None


def make_inputs(
    gemm: Gemm, random: np.random.Generator, exact: bool = False, patterned: bool = False
) -> Inputs:
    """Return new inputs.

    `exact` asks for integers. `patterned` lets rows repeat, and lets values be zero where a sum of
    all the terms would not fit.
    """
    exact = exact or not _fractions_show_a_lost_term(gemm)
    batch, m, n = _distinct_sizes(gemm) if patterned else (gemm.batch, gemm.m, gemm.n)
    largest = _largest_integer(gemm)

    def values(name: str, dtype: str, rows: int, columns: int, transposed: bool = False) -> Array:
        # Made in the order of memory, which spares a large matrix a slow copy.
        count = batch if gemm.layouts[name].batch_stride else 1
        shape = (count, *((rows, columns) if transposed else (columns, rows)))
        is_whole = exact or NUMPY_TYPES[dtype].kind == "i"
        made = _draw(_pool(name, dtype, largest if is_whole else 0), random, shape)
        return made if transposed else made.swapaxes(1, 2)

    def scales(dtype: str, rows: int) -> Array | None:
        if dtype == "mxfp4":
            shape = (batch, rows, gemm.k // SCALE_BLOCK)
            return random.integers(E8M0_BIAS - 2, E8M0_BIAS + 1, shape, np.uint8)
        return {"tensor": _factors(random, 1), "row": _factors(random, rows)}.get(gemm.scale)

    inputs = Inputs(
        values("a", gemm.a_type, m, gemm.k, gemm.trans[0] == "T"),
        values("b", gemm.b_type, gemm.k, n, gemm.trans[1] == "T"),
        values("c", gemm.out_type, m, n),
        exact,
        _places(random, batch, gemm.batch),
        _places(random, m, gemm.m),
        _places(random, n, gemm.n),
        bias=values("c", gemm.bias_type, m, 1)[0, :, 0] if gemm.bias_type else None,
        a_scales=scales(gemm.a_type, m),
        b_scales=scales(gemm.b_type, n),
    )
    inputs.c = _no_larger_than(inputs.c, gemm.alpha / gemm.beta if gemm.beta else 1)
    if inputs.bias is not None:
        inputs.bias = _no_larger_than(inputs.bias, gemm.alpha)
    if gemm.scale_output:
        inputs.c_scale, inputs.d_scale = _factors(random, 1), _factors(random, 1)
    if gemm.out_type == gemm.compute_type == "int32":
        _align_signs(inputs)
    elif exact and patterned:
        _thin_out(inputs, math.ceil(gemm.k * largest**4 / _most_exact_terms(gemm)))
    return inputs


def _fractions_show_a_lost_term(gemm: Gemm) -> bool:
    """Tell whether the tolerance for fractions is under half a term, and their sums fit."""
    if gemm.compute_type == "int32":
        return False
    share = (math.sqrt(gemm.k) + 2) * epsilon(NUMPY_TYPES[gemm.compute_type])
    if gemm.compute_type == "tf32":
        share += 2 * TF32_EPSILON
    # The terms of mxfp4, whose values go up to 6, are larger than other fractions'.
    terms = gemm.k * (16 if "mxfp4" in (gemm.a_type, gemm.b_type) else 1)
    return share * gemm.k < 0.5 and terms <= _most_terms(gemm)


def _most_terms(gemm: Gemm) -> int:
    """Return how many terms of ±1 can be summed exactly, and still be stored."""
    compute, out = NUMPY_TYPES[gemm.compute_type], NUMPY_TYPES[gemm.out_type]
    exact_up_to = 2**24 if compute.kind == "i" else 2 / epsilon(compute)
    factors = 2 * (gemm.scale != "none") + gemm.scale_output
    gain = max(abs(gemm.alpha) * _LARGEST_SCALE**factors, 1)
    limit = min(exact_up_to, largest_value(compute) / gain, largest_value(out) / gain)
    return max(1, int(limit), int((limit / _SIGMAS) ** 2))


def _most_exact_terms(gemm: Gemm) -> int:
    """Return how many terms of ±1 give a sum whose last roundings are far less than one term."""
    kinds = (NUMPY_TYPES[one] for one in (gemm.compute_type, gemm.compute_type, gemm.out_type))
    rounding = sum(epsilon(kind) for kind in kinds if kind.kind != "i")
    usual_sum = 0.25 / rounding if rounding else math.inf
    return max(1, int(min(usual_sum**2, _most_terms(gemm))))


def largest_value(dtype: np.dtype[np.generic]) -> float:
    limits = ml_dtypes.iinfo(dtype) if dtype.kind == "i" else ml_dtypes.finfo(dtype)
    return min(float(limits.max), 1e100)  # which can still be squared


def _largest_integer(gemm: Gemm) -> int:
    if gemm.out_type == gemm.compute_type == "int32":  # even sums of one sign must fit
        return max(1, min(127, math.isqrt(int(2**30 / gemm.k / max(abs(gemm.alpha), 1)))))
    # With only ±1, swapping two terms' factors would often change nothing.
    return 2 if gemm.k * 2**4 <= _most_exact_terms(gemm) else 1


def _distinct_sizes(gemm: Gemm) -> tuple[int, int, int]:
    batch, m, n, k = gemm.batch, gemm.m, gemm.n, gemm.k
    if batch * m * n * k <= _MOST_TERMS and batch * (m * k + k * n + m * n) <= _MOST_ELEMENTS:
        return batch, m, n
    return min(batch, _DISTINCT_BATCHES), min(m, _DISTINCT_ROWS), min(n, _DISTINCT_ROWS)


def _places(random: np.random.Generator, distinct: int, count: int) -> Array:
    """Return which of the distinct ones goes in each place. Neighbours always differ."""
    if distinct == count:
        return np.arange(count)
    return np.cumsum(random.integers(1, distinct, count)) % distinct


@lru_cache(maxsize=32)
def _pool(name: str, dtype: str, largest: int) -> Array:
    """Return the values from which a matrix is cut: integers, or fractions if `largest` is 0."""
    random, shape, kind = generator(name), (_POOL_SIZES[name],), NUMPY_TYPES[dtype]
    if largest:
        return integers(random, shape, largest, kind)
    if dtype == "mxfp4":
        return random.integers(16, size=shape, dtype=np.uint8).view(kind)
    return signed_values(random, shape, kind)


def _draw(pool: Array, random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    start, count = int(random.integers(len(pool))), math.prod(shape)
    if start + count <= len(pool):
        return pool[start : start + count].reshape(shape).copy()
    return np.resize(np.roll(pool, -start), shape)


def _no_larger_than(values: Array, size: float) -> Array:
    """Shrink C or the bias, whose rounding would otherwise hide a product with a small alpha."""
    if values.dtype.kind == "i" or not 0 < abs(size) < 1:
        return values
    least = 8 * float(ml_dtypes.finfo(values.dtype).tiny)  # they must not become subnormal
    factor = max(2.0 ** math.floor(math.log2(abs(size))), least)
    return (values.astype(np.float64) * factor).astype(values.dtype)


def _factors(random: np.random.Generator, count: int) -> Array:
    """Return scales that are far enough from 1 for a missing one to show."""
    return random.uniform(1.25, _LARGEST_SCALE, count).astype(np.float32)


def _align_signs(inputs: Inputs) -> None:
    """Give the terms of one corner of D the same sign.

    With a long K those sums pass 2**24, where an accumulator that went through a float loses bits.
    """
    signs = np.sign(inputs.a[:1, :1, :])
    inputs.a[:, :_ALIKE, :] = np.abs(inputs.a[:, :_ALIKE, :]) * signs
    inputs.b[:, :, :_ALIKE] = np.abs(inputs.b[:, :, :_ALIKE]) * -signs.swapaxes(1, 2)


def _thin_out(inputs: Inputs, period: int) -> None:
    """Leave each element of D one term in `period`, and each term to some element."""
    if period == 1:
        return
    (_, m, k), n = inputs.a.shape, inputs.b.shape[2]
    of_b = min(period, n)
    of_a = math.ceil(period / of_b)
    from_end = np.arange(k)[::-1]  # a ragged end is the likeliest to be lost, so it always counts
    inputs.b[:, (from_end % of_b)[:, None] != np.arange(n) % of_b] = 0
    inputs.a[:, (np.arange(m) % of_a)[:, None] != from_end // of_b % of_a] = 0
