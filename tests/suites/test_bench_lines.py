"""A result's `bench` line runs under `check`, in AMD's own client, and gives the same answer."""

import os
import shlex

import pytest

from tests.conftest import stack

# Debian keeps two of the clients off the PATH.
CLIENTS = [f"/usr/libexec/rocm/lib{name}-bench" for name in ("rocblas5", "hipblaslt1")]
GEMM = '[[grid.gemm]]\nshape = "48x32x96"\ntrans = "TN"\n'
EPILOGUE = 'epilogue = "bias_relu"'
SPARSE = '[[grid.sparse]]\nshape = "64x64x128"\ndtype = "int8"\nout = "int8"'


@pytest.mark.parametrize(
    ("library", "targets", "grid", "refusal"),
    [
        ("rocblas", "gfx1201,gfx950", f'{GEMM}dtype = "bf16"', "missing_kernels"),
        ("hipblaslt", "gfx1151", f'{GEMM}dtype = ["fp16", "fp8_e4m3"]\n{EPILOGUE}', "no_solution"),
        ("hipsparselt", "gfx942,gfx1201", SPARSE, "missing_kernels"),
    ],
    ids=["rocblas", "hipblaslt", "hipsparselt"],
)
def test_the_client_agrees(gfx, library, targets, grid, refusal):
    inside = {"prefix": stack("7.2"), "env": {"PATH": ":".join([*CLIENTS, os.environ["PATH"]])}}
    results = gfx("run", "--library", library, "--target", targets, matrix=grid, **inside).results
    assert {result.outcome for result in results} == {"pass", refusal}
    for result in results:
        verified = [*shlex.split(result.bench), "-v", *([] if library == "hipblaslt" else ["1"])]
        ran = gfx("check", "--target", result.target, "--", *verified, **inside)
        [answer] = ran.results
        assert (answer.outcome, answer.evidence) == (result.outcome, result.evidence), ran.output
