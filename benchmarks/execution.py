"""The emulator against Triton's interpreter, on the same kernels and inputs.

Each side runs in its own process and launches as a user would, with `kernel[grid](...)`. The first
launch compiles and translates, so it is not timed. All of the emulator's checks are on.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import virtual
from benchmarks.rows import Row

TARGETS = ("gfx950", "gfx1151")
INTERPRETER = "interpreter"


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


def _side(name: str) -> dict[str, float]:
    if name == INTERPRETER:
        import torch

        place, fetch = torch.from_numpy, torch.Tensor.numpy
    else:
        from gfxmatrix.harness.triton import driver

        virtual.use_virtual_device(name)
        driver.activate()
        place, fetch = virtual.place, virtual.DeviceArray.read
    times = {}
    for work, kernel, grid, values, constants, answer in _work():
        given = [place(value) if isinstance(value, np.ndarray) else value for value in values]
        launch = lambda: kernel[grid](*given, **constants)  # noqa: B023, E731
        launch()
        times[work] = virtual.least_cpu_seconds(launch)
        out = [each for each in given if not isinstance(each, int)][-1]
        np.testing.assert_allclose(fetch(out), answer, rtol=1e-3, atol=1e-4 * answer.max())
    return times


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
