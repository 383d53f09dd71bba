import re
import sys
from pathlib import Path

import pytest

from gfxmatrix.matrix.outcomes import Outcome
from tests.conftest import run_in
from tests.harness.check.running import check, results

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest"]
PROGRAM = Path(__file__).with_name("programs") / "device_tests.py"
TESTS = re.findall(r"^def test_(\w+)", PROGRAM.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytorch):
    folder = tmp_path_factory.mktemp("device")
    check(folder, *PYTEST, PROGRAM, exits=1)
    return folder


def named(folder, name):
    found = [one for one in results(folder) if f"::test_{name}" in one.params.get("test", "")]
    assert found
    return found


@pytest.mark.parametrize("name", TESTS)
def test_each_test_gets_its_outcome(folder, name):
    for result in named(folder, name):
        told, wanted = result.message + result.native, name.partition("__")[0]
        assert (result.cause or result.outcome) == wanted.replace("undecided", "pass"), told
        if result.outcome is Outcome.PASS:
            evidence = "dispatched" if wanted == "undecided" else "emulated"
            assert result.evidence == evidence, result.our_limit


@pytest.mark.parametrize(
    ("name", "operator"),
    [("scaled_mm", "aten::_scaled_mm"), ("forced_attention", "scaled_dot_product_attention")],
)
def test_a_case_without_an_answer_names_its_operator(folder, name, operator):
    assert operator in named(folder, f"not_modelled__{name}")[0].message


def test_candidates_that_disagree_are_named(folder):
    limit = named(folder, "undecided__the_candidate_that_disagrees")[0].our_limit
    assert "candidate of put: they gave different outputs" in limit.detail


def test_an_overrun_of_a_tensor_says_why_a_gpu_may_hide_it(folder):
    message = named(folder, "wrong_result__a_candidate_that_would_not_win")[0].message
    assert re.search("outside an allocation of 8 bytes.*from larger blocks", message)


def test_inductors_kernels_are_executed(folder):
    kernels = named(folder, "pass__compiled")[0].details["kernels"]
    assert len([name for name in kernels if name.startswith("triton_")]) == 2


def test_run_reads_the_gemms_of_a_record(folder):
    ran = run_in(folder, "list", "--gemms=gfxmatrix-out", "--target=gfx1151", "--library=hipblaslt")
    cases = [line for line in ran.output.splitlines() if "40x8x24" in line]
    assert len(cases) == 2, ran.output
    assert any(all(word in case for word in ("fp16", "TN", "epilogue:bias")) for case in cases)
    assert any(all(word in case for word in ("fp32", "NN", "batch:3")) for case in cases)
