"""`check` with Python commands on a made-up host. None of this has run on an AMD GPU."""

import sys

import pytest

from tests.doubles.host import Host
from tests.harness.check.running import PROGRAMS, gfxmatrix, results

PYTEST = ["-m", "pytest", "-p", "no:cacheprovider", "--noconftest", PROGRAMS / "on_hardware.py"]


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host", ["gfx1036", "gfx950"])


@pytest.fixture
def check(tmp_path, host):
    def run(*words, exits):
        command = ["check", "--target=gfx950", "--", sys.executable, *words]
        gfxmatrix(tmp_path, *command, exits=exits, **host.env)
        return results(tmp_path)

    return run


def test_a_script_is_credited_to_the_gpu_that_ran_it(check, host):
    [result] = check("-c", "import on_hardware; on_hardware.launch()", exits=0)
    assert (result.outcome, result.evidence) == ("pass", "hardware")
    assert (result.device, result.details["kernels"]) == (host.identity(1), {"double": 1})


def test_each_test_gets_its_outcome(check, host):
    found = check(*PYTEST, "-k", "not failing_gpu", exits=1)
    assert {one.params["test"].split("::")[1]: (one.outcome, one.evidence) for one in found} == {
        "test_works": ("pass", "hardware"),
        "test_too_wide": ("out_of_resources", "hardware"),
        "test_launches_nothing": ("not_run", "none"),
    }
    assert {one.device for one in found} == {host.identity(1)}


def test_a_failing_gpu_turns_no_test_red(check):
    found = check(*PYTEST, "-k", "works or failing_gpu", exits=3)
    assert [one.outcome for one in found] == ["pass", "runner_fault", "not_run", "not_run"]


def logs(kernel):
    """A program that writes to the log as a HIP runtime does when it launches this kernel."""
    line = f":3:rocvirtual.cpp           :3115: 0123456789 us:  ShaderName : {kernel}"
    file = "os.environ['AMD_LOG_LEVEL_FILE'] + f'_{os.getpid()}'"
    return f"import os; print({line!r}, file=open({file}, 'a'))"


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        (logs("gemm"), "pass"),
        (logs("__amd_rocclr_copyBuffer"), "not_run"),
        ("import os, time; f = open(os.environ['HOST'] + '/dev/kfd'); time.sleep(0.3)", "not_run"),
    ],
    ids=["launches", "only copies", "only opens the driver"],
)
def test_a_program_must_launch_a_kernel(check, script, outcome):
    [result] = check("-c", script, exits=0 if outcome == "pass" else 3)
    assert result.outcome == outcome


def test_each_test_is_credited_with_its_own_launches(check, tmp_path):
    (tmp_path / "test_a.py").write_text(f"def test_a(): {logs('gemm')}\ndef test_b(): pass")
    first, second, _ = check("-m", "pytest", "test_a.py", exits=0)
    assert (first.details, second.cause) == ({"kernels": {"gemm": 1}}, "gpu_unused")
