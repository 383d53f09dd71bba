"""What the harness itself costs: starting up, one case that does nothing, and many of them."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.rows import GFXMATRIX, Cost, Row, cost, seconds

SUITE = """
from gfxmatrix.harness.virtual.journal import Kind, note

def test_nothing(case, gpu):
    note(Kind.EXECUTED, "nothing")  # or the case is `not_run`
"""
PLAIN = "import pytest\n@pytest.mark.parametrize('i', range({}))\ndef test_nothing(i): pass\n"
MATRIX = """
targets = "gfx950"
define.suite.idle = {{ tests = "idle.py", libraries = ["hip"], dtypes = ["any"], axes.i = {{}} }}
grid.idle.i = {}
"""
REFRAME = """
import reframe as rfm
import reframe.utility.sanity as sn

@rfm.simple_test
class Nothing(rfm.RunOnlyRegressionTest):
    i = parameter(range({}))
    valid_systems = valid_prog_environs = ["*"]
    executable = "true"
    sanity_patterns = sn.assert_true(True)
"""


def measure() -> list[Row]:
    rows = [
        Row(f"`{word}`", min(seconds([*GFXMATRIX, word]) for _ in range(5)), "budget", 0.3, 1)
        for word in ("--help", "targets", "list")
    ]
    _ours(1)  # builds the virtual runtime
    (_, small, _), (_, large, megabytes) = _ours(10_000), _ours(100_000)
    # Differences, so that nobody's start-up counts.
    ours = (large - small) / 90_000 * 1000
    plain = (_pytest(100_000) - _pytest(10_000)) / 90_000 * 1000
    reframe = (_reframe(220) - _reframe(20)) / 200 * 1000
    one = "One crash-isolated case that does nothing"
    return [
        *rows,
        Row(one, ours, "plain pytest", plain, 0.5, "ms"),
        Row(one, ours, "ReFrame", reframe, 50, "ms"),
        Row("100,000 cases", large, "12 times 10,000 cases", 12 * small, 1),
        Row("The controller's memory at 100,000 cases", megabytes, "budget", 790, 1, "MB"),
    ]


def _ours(count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.py").write_text(SUITE)
        Path(folder, "gfxmatrix.toml").write_text(MATRIX.format(list(range(count))))
        return cost([*GFXMATRIX, "run"], cwd=folder)


def _pytest(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text(PLAIN.format(count))
        return seconds([sys.executable, "-m", "pytest", "-q"], cwd=folder)


def _reframe(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nothing.py").write_text(REFRAME.format(count))
        command = [Path(sys.executable).with_name("reframe"), "-c", "nothing.py", "-r"]
        return seconds(command, cwd=folder, env=os.environ | {"HOME": folder})
