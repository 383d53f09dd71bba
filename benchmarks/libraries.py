"""Executing the prebuilt kernels of ROCm 7.2's libraries: one large kernel, and the matrix."""

import ctypes as c
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.rows import GFXMATRIX, RED_OR_GREEN, ROOT, STACK, Row, cost, seconds
from benchmarks.virtual import least_cpu_seconds, place, use_virtual_device

SIZE = 1024
LIBRARIES = "rocblas,hipblaslt,hipsparselt"
# hipBLASLt loads its largest code object for this case: 154 MB, once decompressed.
IN_A_LARGE_FILE = "gemm/gfx1200/hipblaslt/fp16/compute:fp32/out:fp16/shape:128x128x128/trans:TN"
MOST_MEGABYTES = 500
NO_TRANSPOSE, FP16, FP32 = 111, 150, 151  # rocBLAS's numbers for them


def measure() -> list[Row]:
    numpy = _in_its_own_process("numpy")
    rows = [
        Row(f"rocBLAS's fp16 {SIZE}³ kernel, {target}", ours, "NumPy in fp32", numpy, 1 / 5)
        for target in ("gfx942", "gfx1201")
        for ours in [_in_its_own_process(target)]
    ]
    with tempfile.TemporaryDirectory() as folder:
        return [*rows, *_whole_matrix(Path(folder)), *_first_launch(Path(folder)), _tox()]


def _in_its_own_process(side: str) -> float:
    command = [*STACK, sys.executable, "-m", "benchmarks.libraries", side]
    one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.check_output(command, cwd=ROOT, env=one_core))


def _whole_matrix(folder: Path) -> list[Row]:
    run = [*STACK, *GFXMATRIX, "run", "--library", LIBRARIES, "-n", "2", "--fresh"]
    options = {"cwd": folder, "env": os.environ | {"GFXMATRIX_CACHE": str(folder)}}
    cold, warm = (seconds(run, RED_OR_GREEN, **options) for _ in range(2))
    work = "The library matrix, ten targets, two workers"
    return [
        Row(f"{work}, cold", cold, "budget", 120, 1),
        Row(f"{work}, `--fresh` with warm builds", warm, "budget", 45, 1),
    ]


def _first_launch(folder: Path) -> list[Row]:
    """Return what executing adds to a launch that is only recorded. The builds are warm."""
    (folder / "recorded.toml").write_text("work_limit = 1")
    run = [*STACK, *GFXMATRIX, "run", "--case", IN_A_LARGE_FILE]
    options = {"cwd": folder, "env": os.environ | {"GFXMATRIX_CACHE": str(folder)}}
    executed = cost(run, **options)
    recorded = cost([*run, "--matrix", "recorded.toml"], **options)
    work = "A case from a 154 MB code object"
    return [
        Row(
            work,
            executed.clock_seconds,
            "not executing it, plus 1 s",
            recorded.clock_seconds + 1,
            1,
        ),
        # Not executing it loads the object too, so that would be no measure.
        Row(f"{work}: memory", executed.megabytes, "budget", MOST_MEGABYTES, 1, "MB"),
    ]


def _tox() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        tox = [*STACK, sys.executable, "-m", "tox", "-e", "gfx950"]
        options = {"cwd": ROOT, "env": os.environ | {"GFXMATRIX_CACHE": folder}}
        seconds([*tox[len(STACK) :], "--notest"], **options)
        cold = seconds([*tox, "--", "--out", Path(folder, "out")], RED_OR_GREEN, **options)
    return Row("`tox -e gfx950` with ROCm 7.2, cold", cold, "budget", 60, 1)


def _rocblas_product(target: str, a, b, out) -> Callable[[], object]:
    use_virtual_device(target)
    rocblas, handle = c.CDLL("librocblas.so"), c.c_void_p()
    rocblas.rocblas_create_handle(c.byref(handle))
    arrays = place(a), place(b), place(out)
    # rocBLAS stores by columns, so it computes our product as B times A.
    right, left, result = ((c.c_void_p(each.address), FP16, SIZE) for each in arrays)
    one, zero = c.byref(c.c_float(1)), c.byref(c.c_float(0))
    shape = NO_TRANSPOSE, NO_TRANSPOSE, SIZE, SIZE, SIZE

    def multiply() -> None:
        operands = one, *left, *right, zero, *result, *result
        rocblas.rocblas_gemm_ex(handle, *shape, *operands, FP32, 0, 0, 0)

    multiply()
    np.testing.assert_array_equal(arrays[2].read(), a.astype(np.float32) @ b.astype(np.float32))
    return multiply


def _side(name: str) -> float:
    a, b = np.random.default_rng(0).integers(-2, 3, (2, SIZE, SIZE)).astype(np.float32)
    if name == "numpy":
        return least_cpu_seconds(lambda: a @ b)
    return least_cpu_seconds(_rocblas_product(name, *np.float16([a, b, 0 * a])))


if __name__ == "__main__":
    print(_side(sys.argv[1]))
