"""PyTorch's GEMMs are put to the real hipBLASLt and rocBLAS."""

import sys

from tests.conftest import run_in, stack

TESTS = """
import torch

def ones(*size, dtype):
    return torch.ones(size, device="cuda").to(dtype)

def scaled(dtype):
    matrix, scale = ones(32, 32, dtype=dtype), ones(dtype=torch.float32)
    assert (torch._scaled_mm(matrix, matrix.t(), scale, scale, out_dtype=torch.half) == 32).all()

def test_ocp(): scaled(torch.float8_e4m3fn)
def test_fnuz(): scaled(torch.float8_e4m3fnuz)
def test_ordinary(): ones(8, 24, dtype=torch.half) @ ones(24, 40, dtype=torch.half)
"""


def test_the_librarys_answer_is_the_result(tmp_path, pytorch):
    (tmp_path / "test_gemms.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    # Debian builds neither library for gfx1103.
    ran = run_in(tmp_path, "check", "--target=gfx1201,gfx1103", "--", *command, prefix=stack("7.2"))
    found = {
        (one.target, one.params["test"].split("::test_")[1]): (one.outcome, one.evidence)
        for one in ran.results
    }
    assert found == {
        ("gfx1201", "ocp"): ("pass", "emulated"),
        ("gfx1201", "fnuz"): ("not_implemented", "dispatched"),
        ("gfx1201", "ordinary"): ("pass", "dispatched"),
        **{
            ("gfx1103", name): ("missing_kernels", "dispatched")
            for name in ("ocp", "fnuz", "ordinary")
        },
    }, ran.output


def test_a_library_that_does_not_load_leaves_no_pass(tmp_path, pytorch):
    (tmp_path / "librocblas.so").write_text("damaged")
    program = "import torch; torch.ones(8, 8).cuda() @ torch.ones(8, 8).cuda()"
    words = "check", "--target=gfx1030", "--", sys.executable, "-c", program
    ran = run_in(tmp_path, *words, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert ran.code == 3, ran.output
    assert "rocblas is installed and gave no answer" in ran.results[0].message
