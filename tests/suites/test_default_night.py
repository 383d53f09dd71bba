"""With real libraries, a default run is red only for news."""

import json
import shlex
from types import SimpleNamespace

import pytest

from gfxmatrix import CaseError
from gfxmatrix.harness.rocm.libraries import hipblaslt
from gfxmatrix.harness.rocm.libraries.binding import StatusError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.targets import known_targets
from tests.conftest import stack

ROCM = {"rocm": "7.2.4"}


def test_only_what_debian_leaves_out_and_amd_ships_is_unexpected(gfx):
    selectors = ["--target=gfx908,gfx1030,gfx1150,gfx1201", "--dtype=int8,mxfp4"]
    selectors += ["-k", "not triton or (gfx1030 and 128x128x128)"]
    matrix = "work_limit = 1\n"
    ran = gfx("run", *selectors, matrix=matrix, prefix=stack("7.2"))
    unexpected = {
        (r.target, r.library, r.outcome) for r in ran.results if r.verdict == "regression"
    }
    assert unexpected == {("gfx1150", name, "missing_kernels") for name in ("rocblas", "hipblaslt")}
    assert "unexpected_pass" not in {result.verdict for result in ran.results}
    assert "failed" not in ran.outcomes()


@pytest.mark.parametrize(("matrix", "code"), [("", 0), ('plan.release = "7.2"', 1)])
def test_a_job_expects_debians_gaps_only_if_debian_was_our_choice(gfx, matrix, code):
    selectors = ["--target=gfx1150", "--library=rocblas", "--dtype=fp64"]
    (job,) = json.loads(gfx("plan", *selectors, matrix=matrix).output)["include"]
    ran = gfx("run", *shlex.split(job["args"]), "-n0", prefix=stack("7.2"))
    assert (ran.code, ran.outcomes()) == (code, {"missing_kernels"})


@pytest.mark.parametrize(
    ("case", "versions", "outcomes"),
    [
        ("gemm/gfx90a/triton/fp8_e4m3", {"triton": "3.9.0"}, "fallback"),
        ("gemm/gfx942/triton/mxfp4", {"triton": "3.10.0"}, "fallback"),
        ("gemm/gfx90a/hipblaslt/tf32", {"hipblaslt": "1.2.2"}, "fallback"),
        ("gemm/gfx950/hipblaslt/fp8_e4m3/shape:512x1x256/trans:NT", ROCM, "pass no_solution"),
        (
            "gemm/gfx942/hipblaslt/fp8_e4m3/shape:512x1x256/trans:NT",
            ROCM,
            "no_solution not_implemented missing_kernels",
        ),
    ],
)
def test_no_rule_hides_the_loss_of_what_is_known_to_work(case, versions, outcomes):
    matrix = load_matrix()
    (case,) = expand(matrix, Selection(cases=[case]))
    assert " ".join(Expectations(matrix.expectations).of(case, versions).outcomes) == outcomes


def test_starting_rocblas_adds_no_kernel_to_the_first_case(gfx):
    matrix = (
        'targets = "gfx90a"\nwork_limit = 1\ngrid.gemm = { library = "rocblas", dtype = "fp64" }'
    )
    (result,) = gfx("run", matrix=matrix, prefix=stack("7.2")).results
    assert result.kernel[:40] in result.our_limit.detail  # which names the first launch


@pytest.mark.parametrize(("target", "raised"), [("gfx1201", CaseError), ("gfx950", StatusError)])
def test_an_internal_error_is_a_refusal_of_fp4_only_on_a_gpu_without_it(target, raised):
    gpu = SimpleNamespace(target=known_targets()[target], printed=str)
    gpu.diagnose = lambda error: CaseError(Outcome.FAILED, str(error))
    gemm = Gemm("mxfp4", "mxfp4", "fp32", "fp32", "TN", 32, 32, 32)
    with pytest.raises(raised), hipblaslt._knowing_fp4(gpu, gemm):
        raise StatusError("HIPBLAS_STATUS_INTERNAL_ERROR", 6)


def test_what_real_calls_say_gives_the_right_numbers_in_amds_kernels(gfx):
    matrix = """
targets = "gfx90a gfx1201"
[[grid.gemm]]
target = "gfx90a"
library = "hipblaslt"
dtype = "fp16"
shape = "64x32x128+128x16x64"
epilogue = "bias_relu"
[[grid.gemm]]
target = "gfx1201"
library = "hipblaslt"
dtype = "fp8_e4m3"
out = "bf16"
shape = "96x40x160"
scale = ["tensor", "row"]
epilogue = "bias_swish"
bias = "fp32"
[[grid.gemm]]
target = "gfx90a"
library = "rocblas"
dtype = "bf16"
shape = "64x48x40"
batch = 3
batched = ["strided", "pointers"]
alpha = 0.125
beta = 0
lda = 47
stride_b = 0
"""
    results = gfx("run", matrix=matrix, prefix=stack("7.2")).results
    assert [(one.outcome, one.evidence) for one in results] == [("pass", "emulated")] * 5
