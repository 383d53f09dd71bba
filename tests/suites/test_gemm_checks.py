"""The gemm suite's checks pass a right library and can fail, at every size and in every type."""

import numpy as np
import pytest

from gfxmatrix import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES
from gfxmatrix.suites.gemm.inputs import make_inputs
from gfxmatrix.suites.gemm.reference import reference
from tests import doubles
from tests.conftest import run_in


def summed_in_order(gemm, inputs, lost=None):
    """As a kernel would that rounds to the compute type after each term."""
    kind = NUMPY_TYPES[gemm.compute_type]
    terms = inputs.a[0, :, None, :].astype(float) * inputs.b[0].T.astype(float)
    if lost is not None:
        terms[..., lost] = 0
    sums = np.add.accumulate(terms.astype(kind), axis=2, dtype=kind)[..., -1]
    d = gemm.alpha * sums.astype(float) + gemm.beta * inputs.c[0].astype(float)
    if gemm.out_type == "int8":
        d = d.clip(-128, 127)
    return d.astype(kind).astype(NUMPY_TYPES[gemm.out_type]).astype(float)


@pytest.mark.parametrize("k", [1, 64, 512, 8192, 70_000])
@pytest.mark.parametrize(
    "types",
    [
        "fp16 fp16 fp16",
        "bf16 bf16 bf16",
        "bf16 bf16 fp32",
        "fp32 fp32 fp32",
        "tf32 fp32 tf32",
        "fp8_e4m3 fp8_e4m3 fp32",
        "int8 int8 int32",
        "int8 int32 fp32",
    ],
)
def test_right_sums_pass_and_one_lost_term_does_not(types, k):
    dtype, out, compute = types.split()
    gemm = Gemm(dtype, dtype, out, compute, "TN", 8, 8, k)
    inputs = make_inputs(gemm, np.random.default_rng(k), patterned=True)
    exact, allowed = reference(gemm, inputs)

    def passes(d):
        return (np.abs(d - exact) <= allowed).all()

    assert passes(summed_in_order(gemm, inputs))
    assert not passes(np.zeros((8, 8)))
    assert not passes(gemm.beta * inputs.c.astype(float))
    assert not passes(summed_in_order(gemm, inputs, lost=-1))


@pytest.mark.parametrize(("compute", "k"), [("fp16", 8192), ("bf16", 512), ("bf16", 8192)])
def test_every_term_counts_in_some_element(compute, k):
    gemm = Gemm(compute, compute, compute, compute, "TN", 32, 32, k)
    inputs = make_inputs(gemm, np.random.default_rng(0), patterned=True)
    allowed = reference(gemm, inputs)[1][0]
    a, b = np.abs(inputs.a[0].astype(float)), np.abs(inputs.b[0].astype(float))
    shows = gemm.alpha * a[:, :, None] * b[None] > 2 * allowed[:, None, :]
    assert shows.any(axis=(0, 2)).all()


def test_a_small_alpha_does_not_hide_the_product_behind_c():
    gemm = Gemm("bf16", "bf16", "bf16", "fp32", "TN", 8, 8, 128, alpha=1e-4, beta=1)
    inputs = make_inputs(gemm, np.random.default_rng(0))
    exact, allowed = reference(gemm, inputs)
    assert (np.abs(summed_in_order(gemm, inputs) - exact) <= allowed).all()
    assert (np.abs(summed_in_order(gemm, inputs, lost=0) - exact) > allowed).any()
    vanishing = Gemm("fp16", "fp16", "fp16", "fp32", "TN", 8, 8, 128, alpha=1e-9)
    with pytest.raises(CaseError, match="would not show"):
        reference(vanishing, make_inputs(vanishing, np.random.default_rng(0)))


AXES = "fault shape trans batch pad alpha beta out epilogue bias scale scale_output workspace_mib"
AXES += " lda ldb ldc ldd stride_a stride_b stride_c stride_d"
EVERYTHING = 'epilogue = "bias"\nbias = "fp32"\nscale = "row"\nscale_output = "tensor"'
LARGE = 'shape = "2100x1100x130"'  # rows and columns repeat, and D takes several blocks
RIGHT = [
    f'{LARGE}\ntrans = ["NN", "TT"]\ndtype = "bf16"',
    f'{LARGE}\ntrans = ["NT", "TN"]\ndtype = "fp32"',
    f'{LARGE}\ndtype = "fp8_e4m3"\nout = "bf16"\npad = 3\nalpha = "0.125"\n{EVERYTHING}',
    'shape = "70x50x40"\nbatch = 700\nstride_b = 0\nworkspace_mib = 1',
    'shape = "64x48x40"\nbatch = 3\nlda = 200\nstride_a = 64\nldd = 200\nstride_d = 66',
    'shape = "64x48x40"\nbatch = 3\nldc = 70\nstride_c = 0\nstride_a = 2600\nstride_d = 3075',
    'shape = "64x48x40+8x1x300"\nldb = "41+300"\nbeta = 0',
    'shape = "64x48x40"\nepilogue = ["relu", "bias_gelu", "bias_swish"]\nscale = "tensor"',
    'shape = "64x48x4000"\ndtype = "fp8_e4m3 fp8_e5m2fnuz"\nout = ["fp8_e4m3", "fp8_e5m2fnuz"]',
]
FAULTS = {
    "unwritten_tile": (LARGE, "256 of 2310000 elements of the output were never written"),
    "misplaced_tile": (LARGE, "are wrong: at row 32, column 16,"),
    "term_lost_in_a_tile": (LARGE, "are wrong"),
    "one_sign": (LARGE, "1 of 2310000 elements of the output are wrong: at row 2099, column 1099"),
    "reads_c": ('shape = "64x48x40"\nbeta = 0', "of the output"),
    "stale_counter": ('shape = "64x48x40"\nworkspace_mib = 1', "(in launch 2 on one workspace)"),
    "small_workspace": ('shape = "64x48x40"\nworkspace_mib = 1', "after the workspace"),
    **{
        f"no_{name}": (f'shape = "64x48x40"\n{EVERYTHING}', "are wrong")
        for name in ("bias", "a_scale", "b_scale", "c_scale", "d_scale")
    },
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    module = doubles.HERE / "numpy_gemm.py"
    axes = "\n".join(f"axes.{name} = {{}}" for name in AXES.split())
    grids = [f'fault = "none"\n{grid}' for grid in RIGHT]
    grids += [f'fault = "{fault}"\n{grid}' for fault, (grid, _) in FAULTS.items()]
    grids = [grid if "dtype" in grid else f'{grid}\ndtype = "bf16 fp32"' for grid in grids]
    matrix = f"""
targets = "gfx950"
define.library.mine.module = "{module}"
[define.suite.planted]
tests = "{module}"
libraries = "mine"
dtypes = "bf16 fp32 fp8*"
{axes}
""" + "".join(f"[[grid.planted]]\n{grid}\n" for grid in grids)
    return run_in(tmp_path_factory.mktemp("planted"), "run", "--device=virtual", matrix=matrix)


def test_a_right_library_passes_whatever_the_call_says(ran):
    results = ran.where(fault="none")
    assert {one.id: one.message for one in results if one.outcome != "pass"} == {}
    assert (len(results), {one.evidence for one in results}) == (23, {"emulated"})


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(ran, fault):
    for result in ran.where(fault=fault):
        assert result.outcome == "wrong_result"
        assert FAULTS[fault][1] in result.message
