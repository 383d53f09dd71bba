"""An answer is used again only while nothing that could change it has changed."""

import shutil
import time

import pytest

from gfxmatrix.harness.common.messages import Call, Ending
from gfxmatrix.harness.run.answer_cache import AnswerCache
from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.outcomes import Cause, Outcome
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.targets import known_targets
from tests import doubles
from tests.conftest import ROOT
from tests.doubles.host import Host

MATRIX = """
targets = "gfx950"
grid.gemm = { library = "rocblas", dtype = "int8", shape = "8x8x8" }
"""


@pytest.fixture(autouse=True)
def cpu_blas(monkeypatch):
    monkeypatch.setenv("CPU_BLAS", doubles.CPU_BLAS)


@pytest.fixture
def rocm(tmp_path):
    doubles.build("rocblas.c", tmp_path / "rocm/lib/librocblas.so")
    (tmp_path / "rocm/lib/rocblas/library").mkdir(parents=True)
    (tmp_path / "rocm/lib/rocblas/library/kernels.dat").write_text("1")
    return tmp_path / "rocm"


def test_each_change_misses(gfx, tmp_path, rocm):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "gfxmatrix", site / "gfxmatrix")
    env = {"FAULT": "none", "PYTHONPATH": str(site)}
    matrix = MATRIX + 'stacks.s.path = "rocm"\n'

    def cached(*arguments):
        (result,) = gfx("run", *arguments, matrix=matrix, env=env).results
        return result.cached

    def touch(path):
        return lambda: path.write_bytes(path.read_bytes())

    changes = {
        "nothing yet": lambda: None,
        "the library": touch(rocm / "lib/librocblas.so"),
        "its kernels": touch(rocm / "lib/rocblas/library/kernels.dat"),
        "a new library": (rocm / "lib/libhipblaslt.so").touch,
        "a suite's source": touch(site / "gfxmatrix/suites/gemm/problems.py"),
        "a header": touch(site / "gfxmatrix/harness/compiler/include/hip/hip_fp16.h"),
        "a variable": lambda: env.update(ROCBLAS_USE_HIPBLASLT="0"),
    }
    for what, change in changes.items():
        change()
        assert [cached(), cached()] == [False, True], what
    assert not cached("--fresh")
    matrix += "define.target.gfx950.compute_units = 128"
    assert not cached()
    env["ROCBLAS_TENSILE_LIBPATH"] = str(tmp_path)
    assert [cached(), cached()] == [False, False]


def test_expectations_are_applied_anew(gfx, rocm):
    matrix, env = MATRIX + 'stacks.s.path = "rocm"\n', {"FAULT": "lost_term"}
    assert gfx("run", matrix=matrix, env=env).code == 1
    matrix += 'expect = [{ dtype = "int8", outcome = "wrong_result", reason = "known" }]'
    ran = gfx("run", matrix=matrix, env=env)
    assert (ran.code, ran.results[0].cached, ran.results[0].wrong) == (0, True, "inaccurate")


def test_hardware_and_users_code_always_run(gfx, tmp_path):
    host = Host(tmp_path / "host", ["gfx950"])
    doubles.build("rocblas.c", host.root / "lib/librocblas.so")
    for matrix, env in (MATRIX, host.env | {"FAULT": "none"}), (doubles.misbehaving(["work"]), {}):
        for _ in range(2):
            (result,) = gfx("run", matrix=matrix, env=env).results
            assert (result.outcome, result.cached) == ("pass", False)


@pytest.fixture
def remembered(tmp_path, monkeypatch):
    """Gives a case an ending in one run, and returns what the next run is told."""
    monkeypatch.setenv("GFXMATRIX_CACHE", str(tmp_path))
    call = Call("gfxmatrix.suites.test_gemm", "", make_case("gemm", "gfx950", "triton", "fp32", {}))

    def run(outcome, message="", was_expected=True, **fields):
        this, next_run = (
            AnswerCache(known_targets()["gfx950"], Stack(), f, 1) for f in (True, False)
        )
        assert this.get(call) is None
        this.put(call, Ending(outcome, message, fields), was_expected)
        this.save()
        return next_run.get(call)

    return run


def test_a_fresh_answer_replaces_the_earlier_ones(remembered):
    for number in range(8):
        time.sleep(0.02)  # a file's times are coarse
        assert remembered(Outcome.PASS, str(number)).message == str(number)


def test_what_the_machine_lacked_is_asked_again(remembered):
    assert not remembered(Outcome.NOT_RUN, cause=Cause.LOAD_ERROR)
    assert not remembered(Outcome.NOT_RUN, cause=Cause.HOST_MEMORY)
    assert not remembered(Outcome.CRASH, was_expected=False)
    assert not remembered(Outcome.TIMEOUT)
    assert remembered(Outcome.NOT_RUN, cause=Cause.NOT_INSTALLED)


@pytest.mark.parametrize("outcome", [Outcome.CRASH, Outcome.FAILED, Outcome.TIMEOUT])
def test_a_failure_under_fresh_evicts_a_pass(remembered, outcome):
    assert remembered(Outcome.PASS)
    time.sleep(0.02)
    assert not remembered(outcome, was_expected=False)
