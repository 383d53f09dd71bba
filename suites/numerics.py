"""Inputs for floating-point tests, and how far a correct result may lie from the reference."""

import math
import zlib
from typing import Any

import ml_dtypes
import numpy as np

from gfxmatrix.harness.worker.arrays import Array

_MOST_DRAWN = 262_151  # larger inputs repeat. A prime, so that no two rows are alike


def generator(seed: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(seed.encode()))


def signed_values(random: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> Array:
    """Return magnitudes from 1/8 to 1, so that no term is negligible and none is subnormal."""
    values = (random.random(min(math.prod(shape), _MOST_DRAWN)) - 0.5) * 1.75
    return np.resize((values + np.copysign(0.125, values)).astype(dtype), shape)


def integers(
    random: np.random.Generator, shape: tuple[int, ...], largest: int, dtype: Any
) -> Array:
    """Return integers of both signs, and never zero."""
    values = random.integers(-largest, largest, min(math.prod(shape), _MOST_DRAWN))
    return np.resize((values + (values >= 0)).astype(dtype), shape)


def epsilon(dtype: Any) -> float:
    """Return twice the error of rounding to nearest, which also covers hardware that truncates."""
    return float(ml_dtypes.finfo(dtype).eps)


def storing_error(exact: Array, dtype: Any) -> Array:
    """Return the error of one rounding to `dtype`, on hardware that may flush subnormals."""
    return np.asarray(epsilon(dtype) * np.abs(exact) + float(ml_dtypes.finfo(dtype).tiny))


def summing_error(magnitudes: Array, terms: int, dtype: Any) -> Array:
    """Return the error of a sum, in any order, whose terms' sizes add up to `magnitudes`.

    The worst case grows with `terms`, and would let a lost term through in half precision. With
    terms of random sign the roundings cancel, and the error grows with the square root.
    """
    return np.asarray((np.sqrt(terms) + 2) * epsilon(dtype) * magnitudes)
