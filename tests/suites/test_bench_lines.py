"""A result's `bench` line runs under `check`, in AMD's own client, and gives the same answer."""

import os
import shlex

import pytest

from tests.conftest import stack

# Debian keeps two of the clients off the PATH.
CLIENTS = [f"/usr/libexec/rocm/lib{name}-bench" for name in ("rocblas5", "hipblaslt1")]
GEMM = 'shape = "48x32x96"\ntrans = "TN"\n'


@pytest.mark.parametrize(
    ("library", "target", "grid", "outcomes"),
    [
        (
            "rocblas",
            "gfx1201",
            f'[[grid.gemm]]\n{GEMM}dtype = "bf16"\ncompute = ["fp32", "bf16"]',
            {"pass", "not_implemented"},
        ),
        (
            "hipblaslt",
            "gfx1151",
            f'[[grid.gemm]]\n{GEMM}dtype = ["fp16", "fp8_e4m3"]\nepilogue = "bias_relu"',
            {"pass", "no_solution"},
        ),
        (
            "hipsparselt",
            "gfx942",
            '[[grid.sparse]]\nshape = "64x64x128"\ndtype = "int8"\nout = ["int8", "int32"]',
            {"pass", "not_implemented"},
        ),
    ],
    ids=["rocblas", "hipblaslt", "hipsparselt"],
)
def test_the_client_agrees(gfx, library, target, grid, outcomes):
    inside = {"prefix": stack("7.2"), "env": {"PATH": ":".join([*CLIENTS, os.environ["PATH"]])}}
    results = gfx("run", "--library", library, "--target", target, matrix=grid, **inside).results
    assert {result.outcome for result in results} == outcomes
    for result in results:
        checked = [*shlex.split(result.bench), "-v", *["1"] * (library != "hipblaslt")]
        ran = gfx("check", "--target", target, "--", *checked, **inside)
        [answer] = ran.results
        assert (answer.outcome, answer.evidence) == (result.outcome, result.evidence), ran.output
