"""What a benchmark returns, and the commands that benchmarks time."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
GFXMATRIX = [sys.executable, "-m", "gfxmatrix"]
RED_OR_GREEN = (0, 1)
STACK = [ROOT / "scripts/rocm-stack", "run", "7.2"]


@dataclass(frozen=True)
class Row:
    """`ours` against `theirs`, in one unit in which less is better."""

    work: str
    ours: float
    against: str
    theirs: float
    goal: float
    """The least `theirs / ours` that we aim for. For a fixed budget, `theirs` is the budget."""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def seconds(command: Sequence[object], exits: Sequence[int] = (0,), **options: object) -> float:
    """The wall time of a command, which must end with one of `exits`."""
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, **options)
    if done.returncode not in exits:
        raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout!r}\n{done.stderr!r}")
    return time.perf_counter() - start


class Cost(NamedTuple):
    cpu_seconds: float
    clock_seconds: float
    megabytes: float
    """The peak memory of the largest process."""


def cost(command: Sequence[object], runs: int = 1, **options: object) -> Cost:
    """Run a command, which must succeed, and return the least of each cost over the runs."""
    costs = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
        _, status, usage = os.wait4(process.pid, 0)
        clock = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"{command} exited {process.returncode}")
        costs.append((usage.ru_utime + usage.ru_stime, clock, usage.ru_maxrss * 1024 / 1e6))
    return Cost(*map(min, zip(*costs, strict=True)))
