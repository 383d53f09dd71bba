"""No ROCm build of PyTorch can be installed beside the CPU's, so a double stands for one."""

import sys

from tests.harness.check.running import gfxmatrix, results

DOUBLE = """
import ctypes, types
__version__ = "2.13.0+rocm7.2"
version = types.SimpleNamespace(hip="7.2.0", cuda=None)
def device_count():
    count = ctypes.c_int()
    ctypes.CDLL("libamdhip64.so").hipGetDeviceCount(ctypes.byref(count))
    return count.value
"""
PROGRAM = """
import os, sys, torch
assert torch.device_count() == 1 and torch.version.hip == "7.2.0"
assert not any(name.endswith("pytorch.backend") for name in sys.modules)
assert os.environ["TORCHINDUCTOR_CACHE_DIR"] != "the real GPU's"
raise RuntimeError("not implemented for 'Half'")
"""


def test_it_runs_on_the_virtual_device_by_itself(tmp_path):
    (tmp_path / "torch.py").write_text(DOUBLE)
    words = "check", "--target=gfx942", "--", sys.executable, "-c", PROGRAM
    printed = gfxmatrix(tmp_path, *words, exits=1, TORCHINDUCTOR_CACHE_DIR="the real GPU's")
    [result] = results(tmp_path)
    # With the stand-in, this error would be a limit of ours. Here it is PyTorch's own.
    assert (result.outcome, result.versions["torch"]) == ("not_implemented", "2.13.0+rocm7.2")
    assert "ran on the CPU" not in printed


def test_an_untested_release_is_not_blamed_on_the_program(tmp_path):
    (tmp_path / "torch.py").write_text(DOUBLE.replace("2.13", "2.4").replace('"7.2.0"', "None"))
    words = "check", "--target=gfx942", "--", sys.executable, "-c", "import torch; torch.cuda"
    gfxmatrix(tmp_path, *words, exits=3)
    [result] = results(tmp_path)
    assert result.cause == "failed_at_limit"
    assert "has not been tested with PyTorch 2.4.0" in result.message
