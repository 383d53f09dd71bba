"""The check for cache.h."""

import numpy as np

from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array

from .trial import Trial

_TOKENS, _HEADS, _PAGES, _PAGE_SLOTS = 11, 3, 2, 8
_LARGEST = {"int8": 127.0, "fp8_e4m3": 448.0, "fp8_e4m3fnuz": 240.0}
_FP32_SLACK = 1e-5


def reshape_and_cache(trial: Trial) -> None:
    gpu, is_fp8 = trial.gpu, trial.cache == "fp8"
    fp8 = "fp8_e4m3fnuz" if gpu.target.fp8 == "fnuz" else "fp8_e4m3"
    code = fp8 if is_fp8 else "int8"
    code_type, largest = NUMPY_TYPES[code], _LARGEST[code]
    slots = trial.random.permutation(_PAGES * _PAGE_SLOTS)[:_TOKENS].astype(np.int32)
    slots[3::4] = -1

    def paged(values: Array) -> Array:
        """[token][head][...] becomes [page][head][slot][...], with zeros in unused slots."""
        placed = np.zeros((_PAGES * _PAGE_SLOTS, *values.shape[1:]))
        placed[slots[slots >= 0]] = values[slots >= 0]
        return placed.reshape(_PAGES, _PAGE_SLOTS, *values.shape[1:]).swapaxes(1, 2)

    inputs = trial.numbers(trial.random.standard_normal((2, _TOKENS, _HEADS, trial.size)))
    scales = np.abs(inputs).max(axis=3) / largest
    keys, values = (paged(part) for part in inputs / scales[..., None])
    wanted = [keys.swapaxes(2, 3), values, paged(scales[0]), paged(scales[1])]
    kinds = (code_type, code_type, np.float32, np.float32)
    outputs = [gpu.output(each.shape, kind) for each, kind in zip(wanted, kinds, strict=True)]
    for output in outputs:
        output.fill_bytes(0)
    given = [*(gpu.array(part.astype(trial.number_type)) for part in inputs), gpu.array(slots)]
    shape = (_TOKENS, _HEADS, trial.size, _PAGE_SLOTS)
    trial.launch_waves(_TOKENS * _HEADS, (*outputs, *given, *shape, int(is_fp8), largest))

    for name, output, exact in zip(("key", "value"), outputs, wanted, strict=False):
        # A code may be the nearest one, or its neighbour where the two are almost equally near.
        nearest = (exact if is_fp8 else exact.round()).astype(code_type).astype(np.float64)
        gpu.check(output, exact, abs(nearest - exact) + _FP32_SLACK * abs(exact), f"{name} cache")
    for name, output, exact in zip(("key", "value"), outputs[2:], wanted[2:], strict=True):
        gpu.check(output, exact, _FP32_SLACK * exact, f"{name} scales")
