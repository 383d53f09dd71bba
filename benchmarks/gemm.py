"""The GEMM matrix in long-lived workers, against one process for each case.

`rocblas-bench` does not start without a GPU, so two things stand in for it. A new worker for each
case pays for Python's start-up, which a native client would not. A fork of a Python that has
imported everything pays only for loading and starting the library, and not even for `exec`.
No kernel is executed, since that costs every side the same.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rows import GFXMATRIX, ROOT, STACK, Row, seconds
from gfxmatrix.harness.common.messages import Call, Setup
from gfxmatrix.harness.run.worker import Worker
from gfxmatrix.harness.virtual.journal import Journal
from gfxmatrix.harness.worker.calls import Caller
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.schema import Stack

LIBRARIES = ("rocblas", "hipblaslt")
SAMPLE = 7  # every seventh case is timed. It shares no factor with the lengths of the axes


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as out:
        run = [*STACK, *GFXMATRIX, "run", "--library", ",".join(LIBRARIES), "--out", out]
        Path(out, "gfxmatrix.toml").write_text("work_limit = 1")
        ours = seconds([*run, "--fresh"], exits=(1,), cwd=out)
    command = [*STACK, sys.executable, "-m", "benchmarks.gemm"]
    each = subprocess.check_output(
        command, cwd=ROOT, env=os.environ | {"GFXMATRIX_WORK_LIMIT": "1"}
    )
    work = "The rocBLAS and hipBLASLt matrix, ten targets, with no kernel executed"
    return [Row(work, ours, against, theirs, 20) for against, theirs in json.loads(each).items()]


class _NoController:
    def __getattr__(self, name):
        return lambda *_: ""


def _in_a_fork(setup: Setup, call: Call) -> None:
    if not os.fork():
        with contextlib.suppress(BaseException):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            Caller(Device(setup, _NoController(), Journal()), _NoController()).run(call)
        os._exit(0)
    os.wait()


def _in_a_new_worker(setup: Setup, call: Call) -> None:
    with contextlib.closing(Worker(setup, Stack())) as worker:
        worker.call(call, 60)


def _one_process_each(run) -> float:
    matrix = load_matrix()
    modules = matrix.vocabulary.library_modules
    for module in (*map(modules.get, LIBRARIES), "gfxmatrix.suites.gemm.dense", "numpy.random"):
        __import__(module)
    cases = expand(matrix, Selection(libraries=LIBRARIES))
    start = time.perf_counter()
    for case in cases[::SAMPLE]:
        setup = Setup(matrix.vocabulary.table[case.target], case.target, virtual=True)
        run(setup, Call("gfxmatrix.suites.test_gemm", "test_gemm", case, {"case": case}, modules))
    return (time.perf_counter() - start) * len(cases) / len(cases[::SAMPLE])


if __name__ == "__main__":
    ways = {"a new worker for each case": _in_a_new_worker, "a fork for each case": _in_a_fork}
    print(json.dumps({name: _one_process_each(run) for name, run in ways.items()}))
