"""Whole runs through the command line, pytest and tox: cold, again, and with two workers."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.rows import GFXMATRIX, RED_OR_GREEN, ROOT, STACK, Row, seconds


def measure() -> list[Row]:
    one_target = [*GFXMATRIX, "run", "--target", "gfx950"]
    every_target = [*GFXMATRIX, "run", "-n", "2"]
    libraries = [*STACK, *every_target, "--library", "rocblas,hipblaslt,hipsparselt"]
    through_pytest = [sys.executable, "-m", "pytest", "suites", "--target", "gfx950"]
    tox = [sys.executable, "-m", "tox", "-e", "gfx950"]
    seconds([*tox, "--notest"], cwd=ROOT)
    times = {
        "`run --target gfx950`": _cold_and_again(one_target),
        "`pytest suites --target gfx950`": _cold_and_again(through_pytest),
        "`run -n 2`, ten targets": _cold_and_again(every_target),
        "`run -n 2`, ten targets, ROCm 7.2's libraries": _cold_and_again(libraries),
    }
    rows = [
        Row(f"{name}, again", warm, "its cold run", cold, 10)
        for name, (cold, warm) in times.items()
    ]
    one, two = times["`run --target gfx950`"][0], _cold_and_again([*one_target, "-n", "2"])[0]
    rows.append(Row("`run --target gfx950`, cold, two workers", two, "one worker", one, 1.7))
    cold, warm = _cold_and_again([*tox, "--"])
    return [
        *rows,
        Row("`tox -e gfx950`, cold", cold, "budget", 20, 1),
        Row("`tox -e gfx950`, warm", warm, "budget", 10, 1),
    ]


def _cold_and_again(command: Sequence[object]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": ROOT, "env": os.environ | {"GFXMATRIX_CACHE": folder}}
        command = [*command, "--out", Path(folder, "out")]
        return seconds(command, RED_OR_GREEN, **options), seconds(command, RED_OR_GREEN, **options)
