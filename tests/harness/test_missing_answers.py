"""Whole runs in which some case has no answer, and whether they may exit 0."""

import os
import shutil

import pytest

from tests import doubles
from tests.doubles import misbehaving
from tests.doubles.host import Host

ACTS = doubles.HERE / "acts.py"
GEMM = f"""
targets = "gfx950"
stacks.s.path = "rocm"
define.suite.acts = {{ tests = "{ACTS}", libraries = ["hip"], dtypes = ["fp32"], axes.act = {{}} }}
grid.acts.act = "work"
grid.gemm = {{ library = "rocblas", dtype = "int8", shape = "8x8x8" }}
"""
ALLOW = '[[expect]]\nlibrary = "rocblas"\ncause = "{}"\nreason = "known"'


@pytest.fixture
def library(tmp_path):
    (tmp_path / "rocm/lib").mkdir(parents=True)
    return tmp_path / "rocm/lib/librocblas.so"


def test_a_library_that_the_matrix_names_must_be_installed(gfx, library):
    ran = gfx("run", matrix=GEMM)
    (missing,) = ran.where(library="rocblas")
    assert (ran.code, missing.cause, missing.named) == (3, "not_installed", True)
    assert gfx("run", matrix=GEMM + ALLOW.format("not_installed")).code == 0
    assert gfx("run", "--require", "compiled").code == 3


@pytest.mark.parametrize("damage", ["not ELF", "cut short"])
def test_a_library_that_does_not_load_is_a_runner_fault(gfx, library, damage):
    doubles.build("rocblas.c", library)
    library.write_bytes(b"text" * 99 if damage == "not ELF" else library.read_bytes()[:1024])
    ran = gfx("run", matrix=GEMM)
    assert (ran.code, ran.where(library="rocblas")[0].cause) == (3, "load_error"), ran.output
    assert "librocblas.so does not load" in ran.where(suite="runner")[0].message


def test_a_triton_that_is_too_old_is_not_blamed_on_the_gpu(gfx, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/triton.py").write_text('__version__ = "3.2.0+rocm"')
    ran = gfx("run", matrix=misbehaving(["ask_for_triton"]), env={"PYTHONPATH": "old"})
    assert (ran.code, ran.results[0].cause) == (3, "not_installed")


def test_a_job_that_runs_less_than_its_plan(gfx):
    matrix, env = misbehaving(["work", "slow"]), {"PYTEST_ADDOPTS": "-k slow"}
    ran = gfx("run", "--job", "a", matrix=matrix, env=env)
    assert (ran.code, ran.where(act="work")[0].cause) == (3, "deselected")
    assert gfx("run", env={"PYTEST_ADDOPTS": "--collect-only"}).code == 2


def test_what_a_test_notes_costs_that_case_at_most(gfx):
    wanted = {
        "note_numpy": "pass",
        "note_evidence": "failed",
        "note_nonsense": "failed",
        "compare_without_a_kernel": "gpu_unused",
        "overrun_unchecked": "wrong_result",
    }
    ran = gfx("run", matrix=misbehaving(wanted))
    assert {one.params["act"]: one.cause or one.outcome for one in ran.results} == wanted
    (noted,) = ran.where(act="note_numpy")
    assert (noted.required, noted.details) == (3, {"row": [0, 1], "path": "?"})


def test_on_hardware_too_a_case_must_launch_a_kernel(gfx, tmp_path):
    matrix = misbehaving(["work", "compare_without_a_kernel"])
    ran = gfx("run", matrix=matrix, env=Host(tmp_path / "host", ["gfx950"]).env)
    assert [one.cause or one.evidence for one in ran.results] == ["hardware", "gpu_unused"]


def test_resume_copies_only_what_the_same_builds_answered(gfx, library):
    doubles.build("rocblas.c", library)
    env = {"FAULT": "none", "CPU_BLAS": doubles.CPU_BLAS}
    first = gfx("run", matrix=GEMM, env=env).record
    shutil.copy(library, copy := library.with_name("copy"))
    os.replace(copy, library)  # as on another machine with the same packages
    second = gfx("run", "--resume", first.path, env=env)
    assert {one.answered_at for one in second.results} == {first.header.started}
    library.write_bytes(library.read_bytes() + b"\0")
    third = gfx("run", "--resume", first.path, env=env | {"FAULT": "lost_term"})
    assert (third.code, {one.answered_at for one in third.results}) == (1, {None})
