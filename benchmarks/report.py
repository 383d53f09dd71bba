"""Rendering 100,000 cases, against junit2html on the same cases, and ninety nights of history."""

import itertools
import random
import shutil
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from benchmarks.rows import GFXMATRIX, Row, cost
from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.outcomes import Evidence, Outcome
from gfxmatrix.matrix.record import RecordWriter, new_header
from gfxmatrix.matrix.results import result_of

TARGETS = [str(target) for target in load_matrix().targets]
LIBRARIES = ["rocblas", "hipblaslt", "hipsparselt", "triton", "migraphx"]
DTYPES = ["fp32", "fp16", "bf16", "int8", "fp8_e4m3"]
FAILURES = [
    (Outcome.NOT_IMPLEMENTED, "rocblas_status_not_implemented"),
    (Outcome.WRONG_RESULT, "{} of 65536 values differ from the reference"),
    (Outcome.FAILED, "the call returned rocblas_status_internal_error after {} launches"),
]


def write_night(out: Path, shapes: int, days_ago: int = 0) -> None:
    """Write 1000 cases for each shape. A tenth fail, scattered, which is hardest to summarise."""
    rng = random.Random(1)
    sizes = ["x".join(str(rng.randrange(1, 8192)) for _ in "mnk") for _ in range(shapes)]
    points = itertools.product(TARGETS, LIBRARIES, DTYPES, ("NN", "NT", "TN", "TT"), sizes)
    cases = [
        make_case("gemm", target, library, dtype, {"trans": trans, "shape": shape, "out": dtype})
        for target, library, dtype, trans, shape in points
    ]
    header = new_header(case.id for case in cases)
    header.started -= timedelta(days=days_ago)
    writer = RecordWriter(out, header)
    for case in cases:
        outcome, message = rng.choice(FAILURES) if rng.random() < 0.1 else (Outcome.PASS, "")
        result = result_of(
            case,
            outcome,
            message.format(rng.randrange(65536)),
            evidence=Evidence.DISPATCHED,
            seconds=round(rng.random() / 10, 4),
            device="virtual",
            kernel=f"Cijk_Ailk_Bljk_HHS_BH_MT{rng.choice((32, 64, 128))}x64x{rng.randrange(64)}_SN",
            versions={case.library: f"4.{90 - days_ago}.0", "hip": "6.4.43484"},
            library_path=f"/opt/rocm/lib/lib{case.library}.so",
            reproduce=f"gfxmatrix run --target {case.target} --suite gemm -- -k {case.id}",
        )
        writer.append(result)
    writer.close()


def seconds_to_open_a_cell(page: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(f"{page.as_uri()}#cell=gfx950/rocblas/fp16")
        tab.wait_for_selector("#drawer .case")
        return time.perf_counter() - start


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        large, nights, site = (Path(name, part) for part in ("large", "nights", "site"))
        write_night(large, shapes=100)
        ours = cost([*GFXMATRIX, "report", large, "--out", site], runs=5)
        theirs = Path(name, "theirs.html")
        other = cost([sys.executable, "-m", "junit2htmlreport", site / "junit.xml", theirs], runs=5)
        size, their_size = (path.stat().st_size / 1e6 for path in (site / "index.html", theirs))
        opening = seconds_to_open_a_cell(site / "index.html")

        for days_ago in range(90):
            write_night(nights, shapes=5, days_ago=days_ago)
        history = cost([*GFXMATRIX, "report", nights, "--out", site]).cpu_seconds
        after_a_run = (
            f"from gfxmatrix.reports.formats.site import *; write_folder(Path({str(nights)!r}))"
        )
        piled_up = cost([sys.executable, "-c", after_a_run], runs=5).cpu_seconds
    work = "Report of 100,000 cases"
    return [
        Row(
            f"{work}, page and all exports: CPU time",
            ours.cpu_seconds,
            "junit2html",
            other.cpu_seconds,
            2,
        ),
        Row(
            f"{work}, page and all exports: by the clock",
            ours.clock_seconds,
            "junit2html",
            other.clock_seconds,
            2,
        ),
        Row(f"{work}: memory", ours.megabytes, "junit2html", other.megabytes, 1, "MB"),
        Row(f"{work}: the page's size", size, "junit2html", their_size, their_size / 5, "MB"),
        Row(f"{work}: load the page and open a cell", opening, "budget", 1, 1),
        Row("Report of 90 nights of 5,000 cases: CPU time", history, "budget", 10, 1),
        Row("Report after one more run in that folder: CPU time", piled_up, "budget", 1, 1),
    ]
