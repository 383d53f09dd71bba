"""The waves suite, through the command line."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import gfxmatrix.suites.waves
from gfxmatrix import read_record
from gfxmatrix.suites.waves.checks import CHECKS

WITH_A_WAVE_SIZE = [name for name in CHECKS if name != "block_reduce"]


@pytest.fixture(autouse=True)
def _bundled_compiler(monkeypatch):
    monkeypatch.setenv("GFXMATRIX_COMPILER", "bundled")  # ROCm 6 has no waves of 64 on RDNA


def run(folder, targets, matrix=""):
    (folder / "matrix.toml").write_text(matrix)
    command = ["run", "--matrix=matrix.toml", "--suite=waves", "--device=virtual", "--out=out"]
    done = subprocess.run(
        [sys.executable, "-m", "gfxmatrix", *command, f"--target={targets}"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert (folder / "out").exists(), done.stderr
    [record] = (folder / "out/runs").iterdir()
    return done.returncode, read_record(record).results


def test_every_kernel_passes_and_every_canary_trips(tmp_path):
    status, results = run(tmp_path, "gfx942,gfx1100")
    assert status == 0
    assert {
        (str(result.role), str(result.outcome), str(result.evidence)) for result in results
    } == {
        ("support", "pass", "emulated"),
        ("canary", "wrong_result", "emulated"),
    }
    canaries = Counter(
        (result.target, result.params["wave"]) for result in results if result.role == "canary"
    )
    settings = [("gfx942", "default"), ("gfx1100", "default"), ("gfx1100", 64)]
    assert canaries == dict.fromkeys(settings, len(WITH_A_WAVE_SIZE) + 2)
    omissions = {(one.params["omits"], one.fault) for one in results if "omits" in one.params}
    assert omissions >= {("barrier", "race"), ("wait", "missing_wait")}


def test_a_canary_passes_at_its_own_size_and_one_that_should_not_fails_the_run(tmp_path):
    matrix = f"""
        [[grid.waves]]
        kernel = {WITH_A_WAVE_SIZE}
        dtype = "fp32"
        size = 512
        hard_coded = "own"
        [[expect]]
        hard_coded = "own"
        outcome = "wrong_result"
        role = "canary"
        reason = "planted"
    """
    status, results = run(tmp_path, "gfx942,gfx1100", matrix)
    assert [str(result.outcome) for result in results] == ["pass"] * 2 * len(WITH_A_WAVE_SIZE)
    assert status == 1


def test_a_shuffle_that_forgets_rdnas_halves_is_caught_only_in_a_wave_of_64(tmp_path):
    suite = Path(gfxmatrix.suites.waves.__file__).parent
    planted = shutil.copytree(suite, tmp_path / "planted")
    header = planted / "wave.h"
    header.write_text(header.read_text().replace("kShuffleReach = 32", "kShuffleReach = 64"))
    source = planted / "kernels.hip"  # the other kernels would take seconds to compile
    definitions = source.read_text().partition("\nKERNELS(wave_size")[0]
    source.write_text(f"{definitions}\nROW_KERNELS(shuffle_reduce)\n")
    (tmp_path / "planted_waves.py").write_text(
        "def test_planted(case, gpu):\n"
        "    import pathlib\n"
        "    from gfxmatrix.suites.waves import checks, trial\n"
        f"    trial._SOURCE = pathlib.Path({str(source)!r})\n"
        "    checks.run_case(case, gpu)\n"
    )
    matrix = """
        [define.suite.waves]
        tests = "planted_waves.py"
        libraries = ["hip"]
        dtypes = ["fp32"]
        axes.kernel.default = "shuffle_reduce"
        axes.size = { type = "int", default = 65 }
        axes.wave = { type = "int", default = 32 }
        axes.hard_coded.choices = ["no", "other"]
        [[grid.waves]]
        wave = [32, 64]
        hard_coded = "no"
    """
    status, results = run(tmp_path, "gfx1100", matrix)
    outcomes = {result.params["wave"]: str(result.outcome) for result in results}
    assert (status, outcomes) == (1, {32: "pass", 64: "wrong_result"})


def test_a_wave_size_that_the_target_lacks_is_not_run(tmp_path):
    _, [result] = run(tmp_path, "gfx942", '[[grid.waves]]\ndtype = "fp32"\nwave = 32')
    assert (result.outcome, result.message) == ("not_run", "gfx942 has no waves of 32 lanes")
