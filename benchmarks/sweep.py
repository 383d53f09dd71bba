"""Sweeps against a `triton.compile` loop: cold caches, one core, and figures that must be equal."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rows import Row

TARGETS = ("gfx942", "gfx950", "gfx1151")
ARGUMENTS = {"n": 4096, "k": 4096}
# Tiles and stages of the kind that autotune lists for AMD GPUs hold.
CONFIGS = [
    {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "num_warps": warps, "num_stages": stages}
    for m, n, k, warps in [
        (32, 32, 64, 4),
        (64, 64, 32, 4),
        (64, 128, 64, 4),
        (128, 64, 64, 4),
        (128, 128, 32, 4),
        (128, 128, 64, 4),
        (128, 256, 64, 8),
        (256, 128, 64, 8),
        (256, 256, 64, 8),
        (128, 128, 128, 8),
    ]
    for stages in (2, 3)
]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        tuning = Path(folder, "tuning.json")
        tuning.write_text(json.dumps(CONFIGS))
        words = ["gfxmatrix.suites.resources.kernels:matmul", f"--configs={tuning}"]
        words += [f"--target={','.join(TARGETS)}", "--arg=a,b,out=*fp16"]
        words += [f"--arg={name}={value}" for name, value in ARGUMENTS.items()]
        return [
            _row(
                f"Sweep of {len(CONFIGS)} matmul configurations on 3 targets", words, "matmul", 10
            ),
            _row("Default `resources` suite, cold cache, answers only", [], "suite", 2),
        ]


def _row(work: str, words: list[str], loop: str, goal: float) -> Row:
    ours, rows = _timed("gfxmatrix", "sweep", "--format=json", *words)
    theirs, figures = _timed("benchmarks.sweep", loop)
    if [[row["lds"], row["threads"]] for row in rows] != figures:
        raise RuntimeError(f"{work}: the figures differ from a full compile's")
    return Row(work, ours, "a `triton.compile` loop", theirs, goal, "CPU s")


def _timed(module: str, *words: str) -> tuple[float, list]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    core = min(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as cache:
        start = used()
        done = subprocess.run(
            [sys.executable, "-m", module, *words],
            env=os.environ | {"GFXMATRIX_CACHE": cache, "TRITON_CACHE_DIR": f"{cache}/triton"},
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
            capture_output=True,
        )
    if not done.stdout:
        raise RuntimeError(done.stderr.decode(errors="replace")[-2000:])
    return used() - start, json.loads(done.stdout)


def _compile_loop(which: str) -> None:
    import triton.language as tl

    from gfxmatrix.harness.triton.resources import Pointer, compiled_figures
    from gfxmatrix.matrix.file import load_matrix
    from gfxmatrix.suites.resources.kernels import matmul
    from gfxmatrix.suites.resources.sweep import compiler_arguments, suite_cases

    matrix = load_matrix()
    if which == "suite":
        jobs = [(case.target, *compiler_arguments(case)) for case in suite_cases(matrix, ())]
    else:
        arguments = dict.fromkeys(("a", "b", "out"), Pointer(tl.float16)) | ARGUMENTS
        jobs = [(target, matmul, arguments | config) for target in TARGETS for config in CONFIGS]
    found = []
    for target, kernel, arguments in jobs:
        try:
            found.append(compiled_figures(kernel, matrix.vocabulary.table[target], **arguments))
        except RuntimeError:  # this Triton does not know the target
            found.append((None, None))
    print(json.dumps(found))


if __name__ == "__main__":
    _compile_loop(sys.argv[1])
