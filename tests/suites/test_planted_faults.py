"""The GEMM suites against stand-in libraries that compute on the CPU, rightly and wrongly."""

import pytest

from tests import doubles

ROCBLAS = """
[[grid.gemm]]
library = "rocblas"
dtype = ["fp32", "fp64", "int8"]
trans = ["NN", "NT", "TN", "TT"]
shape = ["128x128x128", "512x1x256", "67x33x129", "8x8x8192"]
batch = [1, 3]
pad = [0, 8]
"""
SPARSE = """
[[grid.sparse]]
dtype = "int8"
out = "int32"
sparse = ["a", "b"]
trans = ["NN", "NT", "TN", "TT"]
shape = "32x48x272"
pad = [0, 16]
"""


@pytest.fixture
def run(gfx, tmp_path):
    def run(library, grid, fault):
        doubles.build(f"{library}.c", tmp_path / f"rocm/lib/lib{library}.so")
        matrix = f'targets = "gfx950"\nstacks.double.path = "rocm"\n{grid}'
        return gfx("run", matrix=matrix, env={"FAULT": fault, "CPU_BLAS": doubles.CPU_BLAS})

    return run


def test_our_raw_arguments_give_the_references_numbers_in_a_real_blas(run):
    ran = run("rocblas", ROCBLAS, "none")
    assert len(ran.results) == 192
    assert {(result.outcome, result.evidence) for result in ran.results} == {("pass", "emulated")}


@pytest.mark.parametrize(
    ("fault", "cases", "wrong"),
    [
        ("lost_term", {}, "inaccurate"),
        ("unwritten", {}, "unwritten"),
        ("overrun", {}, "out_of_bounds"),
        ("padding", {"pad": 8}, "out_of_bounds"),
        ("float_accumulator", {"dtype": "int8", "shape": "8x8x8192"}, "inaccurate"),
        ("ten_bits", {"dtype": "fp32", "shape": "128x128x128"}, "inaccurate"),
    ],
)
def test_dense_faults_are_caught(run, fault, cases, wrong):
    grid = ROCBLAS.replace('["NN", "NT", "TN", "TT"]', '"NT"')
    results = run("rocblas", grid, fault).where(**cases)
    assert {(result.outcome, result.wrong) for result in results} == {("wrong_result", wrong)}


def test_a_right_sparse_library_passes(run):
    ran = run("hipsparselt", SPARSE, "none")
    assert {(result.outcome, result.evidence) for result in ran.results} == {("pass", "emulated")}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stale_synchronizer", "in launch 2 on one workspace"),
        ("small_synchronizer", "after the workspace"),
        ("float_partials", "are wrong"),
        ("unwritten", "never written"),
        ("prunes_blindly", "two largest"),
        ("check_accepts_all", "accepts a dense matrix"),
    ],
)
def test_sparse_faults_are_caught(run, fault, words):
    ran = run("hipsparselt", SPARSE, fault)
    assert ran.outcomes() == {"wrong_result"}
    assert all(words in result.message for result in ran.results)


LIBRARY = """
import numpy as np
from gfxmatrix.harness.virtual.journal import Kind, note

def multiply(gpu, gemm, operands):
    note(Kind.EXECUTED, "on_the_host")
    a, b, c = (one.read().astype(np.float32)[0] for one in (operands.a, operands.b, operands.c))
    kept = gemm.k - {lost}
    operands.d.write(gemm.alpha * b[:, :kept] @ a[:, :kept].T + gemm.beta * c)
"""


@pytest.mark.parametrize(("lost", "outcome"), [(0, "pass"), (1, "wrong_result")])
def test_a_library_from_outside_and_the_tolerances_of_narrow_types(gfx, tmp_path, lost, outcome):
    (tmp_path / "mine.py").write_text(LIBRARY.format(lost=lost))
    matrix = """
targets = "gfx950"
define.library.mine.module = "mine.py"
grid.gemm = { library = "mine", dtype = ["tf32", "fp16", "bf16", "fp8*"] }
include = [{ suite = "gemm", library = "mine", dtype = "fp16", compute = "fp16" }]
"""
    ran = gfx("run", matrix=matrix)
    assert (len(ran.results), ran.outcomes()) == (8, {outcome})


def test_the_record_says_who_served_a_rocblas_gemm(run):
    grid = '[[grid.gemm]]\nlibrary = "rocblas"\ndtype = ["int8", "fp32"]\nshape = "8x8x8"'
    served = {one.dtype: one.details["backend"] for one in run("rocblas", grid, "none").results}
    assert served == {"int8": "hipblaslt", "fp32": "tensile"}
