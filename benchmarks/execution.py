"""The emulator against Triton's interpreter, on the same kernels and inputs.

Each side runs in its own process and launches as a user would, with `kernel[grid](...)`. The first
launch compiles and translates, so it is not timed. All of the emulator's checks are on.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.rows import Row

TARGETS = ("gfx950", "gfx1151")
INTERPRETER = "interpreter"
_REPEATS = 3


def _work() -> Iterator[tuple[str, Any, tuple[int, ...], list[Any], dict[str, int], Any]]:
    """A name, kernel, grid, arguments, constants and the right answer, which is the last array."""
    from gfxmatrix.suites.resources import kernels

    random = np.random.default_rng(0)
    for rows, width in (1024, 1000), (128, 16000):
        x = random.standard_normal((rows, width)).astype(np.float32)
        block = {"BLOCK": 1 << (width - 1).bit_length()}
        answer = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
        yield (
            f"row softmax {rows}×{width}",
            kernels.softmax,
            (rows,),
            [x, 0 * x, width],
            block,
            answer,
        )
    for size, tile, depth in (512, 64, 32), (1024, 128, 64):
        a, b = random.standard_normal((2, size, size)).astype(np.float16)
        answer = a.astype(np.float32) @ b.astype(np.float32)
        tiles = {"BLOCK_M": tile, "BLOCK_N": tile, "BLOCK_K": depth}
        name = f"fp16 matmul {size}³ in {tile}×{tile}×{depth} tiles"
        grid = (size // tile,) * 2
        yield name, kernels.matmul, grid, [a, b, 0 * answer, size, size], tiles, answer


def _cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def _side(name: str) -> dict[str, float]:
    if name == INTERPRETER:
        import torch

        place, fetch = torch.from_numpy, torch.Tensor.numpy
    else:
        place, fetch = _virtual_device(name)
    times = {}
    for work, kernel, grid, values, constants, answer in _work():
        given = [place(value) if isinstance(value, np.ndarray) else value for value in values]
        launch = lambda: kernel[grid](*given, **constants)  # noqa: B023, E731
        launch()
        times[work] = min(_cpu_seconds(launch) for _ in range(_REPEATS))
        out = [each for each in given if not isinstance(each, int)][-1]
        np.testing.assert_allclose(fetch(out), answer, rtol=1e-3, atol=1e-4 * answer.max())
    return times


def _virtual_device(target: str) -> tuple[Any, Any]:
    from pathlib import Path

    from gfxmatrix.harness.rocm import hip
    from gfxmatrix.harness.rocm.installation import HIP, find_installation
    from gfxmatrix.harness.triton import driver as triton_driver
    from gfxmatrix.harness.virtual.environment import device_variables
    from gfxmatrix.harness.worker.arrays import DeviceArray
    from gfxmatrix.matrix.targets import known_targets

    journal = Path(os.devnull)
    os.environ |= device_variables(known_targets()[target], target, find_installation(), journal)
    hip.bind(HIP, Path(os.environ["TRITON_LIBHIP_PATH"]))
    triton_driver.activate()

    def place(values: Any) -> DeviceArray:
        array = DeviceArray(values.shape, values.dtype)
        array.write(values)
        return array

    return place, DeviceArray.read


def _times(side: str) -> dict[str, float]:
    settings = {"TRITON_INTERPRET": str(int(side == INTERPRETER)), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks.execution", side]
    return dict(json.loads(subprocess.check_output(command, env=os.environ | settings)))


def measure() -> list[Row]:
    theirs, rows = _times(INTERPRETER), []
    for target in TARGETS:
        for work, ours in _times(target).items():
            label = f"Execute {work}, {target}"
            rows.append(Row(label, ours, "Triton's interpreter", theirs[work], 10))
    return rows


if __name__ == "__main__":
    print(json.dumps(_side(sys.argv[1])))
