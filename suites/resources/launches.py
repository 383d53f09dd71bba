"""For each kernel: its inputs, its launch and the result that it must give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton

from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array
from gfxmatrix.matrix.cases import Case

from ..numerics import epsilon, generator, signed_values, storing_error, summing_error
from . import kernels

_ROWS = 2
_LARGEST_BLOCK = 32768
# exp(x) is exp2(x log2 e), whose error grows with |x|; the sum and the division add a few more.
_MATH_ERROR = 64 * epsilon(np.float32)


@dataclass(frozen=True)
class Launch:
    """The kernel takes `inputs`, then its output, then `scalars`."""

    kernel: Any
    grid: tuple[int, ...]
    inputs: list[Array]
    out_shape: tuple[int, ...]
    out_type: np.dtype[Any]
    scalars: tuple[int | float, ...]
    options: dict[str, int]
    reference: Callable[[], tuple[Array, Array]]
    """The exact result, and the error allowed in each element."""


def launch_of(case: Case) -> Launch:
    launch = _BUILDERS[str(case.params["kernel"])](
        case, NUMPY_TYPES[case.dtype], generator(case.id)
    )
    launch.options["num_warps"] = int(case.params["warps"])
    if "stages" in case.params:
        launch.options["num_stages"] = int(case.params["stages"])
    return launch


def _softmax_of(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def _cross_entropy(case: Case, dtype: np.dtype[Any], random: np.random.Generator) -> Launch:
    vocab = int(case.params["vocab"])
    logits = signed_values(random, (_ROWS, vocab), dtype)
    labels = random.integers(vocab, size=_ROWS, dtype=np.int32)

    def reference() -> tuple[Array, Array]:
        losses = -np.log(_softmax_of(logits.astype(np.float64))[np.arange(_ROWS), labels])
        return losses, _MATH_ERROR * (1 + losses)

    block = {"BLOCK": min(triton.next_power_of_2(vocab), _LARGEST_BLOCK)}
    output = ((_ROWS,), np.dtype(np.float32))
    return Launch(
        kernels.cross_entropy, (_ROWS,), [logits, labels], *output, (vocab,), block, reference
    )


def _rms_norm(case: Case, dtype: np.dtype[Any], random: np.random.Generator) -> Launch:
    width, small = int(case.params["width"]), 1e-6
    source, weights = (signed_values(random, shape, dtype) for shape in ((_ROWS, width), (width,)))

    def reference() -> tuple[Array, Array]:
        values = source.astype(np.float64)
        exact = values / np.sqrt((values**2).mean(1, keepdims=True) + small) * weights.astype(float)
        return exact, _MATH_ERROR * np.abs(exact) + storing_error(exact, dtype)

    block = {"BLOCK": triton.next_power_of_2(width)}
    output = (source.shape, dtype)
    return Launch(
        kernels.rms_norm, (_ROWS,), [source, weights], *output, (width, small), block, reference
    )


def _softmax(case: Case, dtype: np.dtype[Any], random: np.random.Generator) -> Launch:
    width = int(case.params["width"])
    source = signed_values(random, (_ROWS, width), dtype)

    def reference() -> tuple[Array, Array]:
        exact = _softmax_of(source.astype(np.float64))
        return exact, (_MATH_ERROR + epsilon(np.float32)) * exact

    # The output is fp32: a wide row's shares are subnormal in fp16, and any answer would pass.
    block, output = {"BLOCK": triton.next_power_of_2(width)}, (source.shape, np.dtype(np.float32))
    return Launch(kernels.softmax, (_ROWS,), [source], *output, (width,), block, reference)


def _matmul(case: Case, dtype: np.dtype[Any], random: np.random.Generator) -> Launch:
    tile_m, tile_n, tile_k = map(int, str(case.params["tile"]).split("x"))
    # More steps than stages, so that the pipeline fills, runs and drains.
    m, n, k = 2 * tile_m, tile_n, (int(case.params["stages"]) + 2) * tile_k
    a, b = signed_values(random, (m, k), dtype), signed_values(random, (k, n), dtype)

    def reference() -> tuple[Array, Array]:
        left, right = a.astype(np.float64), b.astype(np.float64)
        exact = left @ right
        summing = summing_error(np.abs(left) @ np.abs(right), k, np.float32)
        return exact, summing + storing_error(exact, dtype)

    blocks = {"BLOCK_M": tile_m, "BLOCK_N": tile_n, "BLOCK_K": tile_k}
    return Launch(kernels.matmul, (2, 1), [a, b], (m, n), dtype, (n, k), blocks, reference)


def _attention(case: Case, dtype: np.dtype[Any], random: np.random.Generator) -> Launch:
    head, queries, length = int(case.params["head"]), 64, 128
    q, k, v = (signed_values(random, (rows, head), dtype) for rows in (queries, length, length))
    scale = 4 / head**0.5  # larger than a model's, so that the weights are far from equal

    def reference() -> tuple[Array, Array]:
        weights = _softmax_of(q.astype(np.float64) @ k.astype(np.float64).T * scale)
        exact, magnitudes = weights @ v.astype(np.float64), weights @ np.abs(v.astype(np.float64))
        # The kernel rounds the weights to the input's type before its second product.
        return exact, (epsilon(dtype) + 4 * _MATH_ERROR) * magnitudes + storing_error(exact, dtype)

    blocks = {"HEAD": head, "BLOCK_M": queries, "BLOCK_N": 32}
    return Launch(
        kernels.attention, (1,), [q, k, v], q.shape, dtype, (length, scale), blocks, reference
    )


_BUILDERS = {
    "cross_entropy": _cross_entropy,
    "rms_norm": _rms_norm,
    "softmax": _softmax,
    "matmul": _matmul,
    "attention": _attention,
}
