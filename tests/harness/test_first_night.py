"""What a real runner has that a developer's machine lacks. Hosts and installations are made up."""

import errno
import os
import sys
from pathlib import Path

import pytest

from gfxmatrix.harness.compiler.toolchain import find_toolchain
from gfxmatrix.harness.hardware import topology
from gfxmatrix.harness.hardware.leases import Lease
from gfxmatrix.harness.hardware.placement import place
from gfxmatrix.harness.native import zig
from gfxmatrix.harness.rocm.installation import find_installation
from gfxmatrix.harness.run.seat import Seat
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.schema import Stack
from tests import doubles
from tests.conftest import ROOT
from tests.doubles import misbehaving
from tests.doubles.host import Host

HIP_VERSION = "HIP_VERSION_MAJOR=7\nHIP_VERSION_MINOR=15\nHIP_VERSION_PATCH=26\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A root for /opt, and a folder of Python packages."""
    monkeypatch.setenv("GFXMATRIX_SYSROOT", str(tmp_path))
    for name in ("ROCM_PATH", "ROCM_HOME", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delitem(sys.modules, "torch", raising=False)

    def make(files):
        write(tmp_path, files)
        monkeypatch.syspath_prepend(tmp_path / "packages")
        return tmp_path

    return make


TORCH = {
    "packages/torch/__init__.py": "",
    "packages/torch/version.py": "cuda = None\nhip: Optional[str] = '7.1.25424-4179531dcd'\n",
    "packages/torch/lib/libamdhip64.so": "",
}
AMD = {"opt/rocm/lib/libamdhip64.so.7.2.70203": "", "opt/rocm/.info/version": "7.2.3-90\n"}
THEROCK = {
    "packages/_rocm_sdk_core/lib/libamdhip64.so.7": "",
    "packages/_rocm_sdk_core/share/hip/version": HIP_VERSION,
    "packages/rocm_sdk_core-10.0.0.dist-info/METADATA": "Name: rocm-sdk-core\nVersion: 10.0.0\n",
}


@pytest.mark.parametrize(
    ("files", "versions"),
    [
        (TORCH, "7.1.25424 7.1 pytorch"),
        (TORCH | AMD, "7.2.70203 7.2.3 amd"),
        (THEROCK, "7.15.26 10.0.0 therock"),
        (
            {
                "opt/rocm/core-7.9/lib/libamdhip64.so.7.1.1": "",
                "opt/rocm/core-7.12/lib/libamdhip64.so.7.12.1": "",
                "opt/rocm/core-7.12/.info/version": "7.12.0",
            },
            "7.12.1 7.12.0 therock",
        ),
    ],
)
def test_which_installation_is_found_and_what_it_is(machine, files, versions):
    machine(files)
    assert " ".join(find_installation().versions.values()) == versions


def test_the_library_wheel_with_the_targets_kernels_is_taken(machine):
    files = dict(THEROCK)
    for family, target in ("gfx110X_all", "gfx1100"), ("gfx950_dcgpu", "gfx950"):
        folder = f"packages/_rocm_sdk_libraries_{family}/lib"
        files |= {f"{folder}/librocblas.so.5": "", f"{folder}/rocblas/library/T_{target}.dat": ""}
    machine(files)
    assert "gfx950_dcgpu" in str(find_installation("", "gfx950").find("rocblas"))
    assert "gfx110X_all" in str(find_installation("", "gfx1100").find("rocblas"))


def test_a_users_pytorch_gets_its_own_runtime_and_our_suites_the_machines(machine, monkeypatch):
    root = machine(TORCH | AMD)
    monkeypatch.setenv("ROCM_PATH", str(root / "opt/rocm"))
    for users_code, build in (True, "pytorch"), (False, "amd"):
        seat = Seat(load_matrix(), "gfx950", "virtual", Stack(), print, users_code)
        assert find_installation(seat.setup(None).stack_path).versions["build"] == build


def compiler(prefix, script=""):
    """The files of a ROCm compiler, which is ziglang's clang after `script`."""
    return {
        f"{prefix}/bin/hipconfig": '#!/bin/sh\necho "$(dirname "$0")/../llvm"\n',
        f"{prefix}/llvm/clang++": f'#!/bin/sh\n{script}\nexec "{zig.executable()}" clang "$@"\n',
    }


def test_a_stacks_path_chooses_its_compiler(machine, monkeypatch):
    root = machine(compiler("old") | compiler("new") | {"bare/lib/x": ""})
    monkeypatch.setenv("ROCM_PATH", str(root / "new"))
    assert find_toolchain().installed.resolve() == root / "new/llvm/clang++"
    for name, clang in ("old", root / "old/llvm/clang++"), ("bare", None):
        seat = Seat(load_matrix(), "gfx950", "virtual", Stack(str(root / name)), print)
        for variable, value in seat.environment(None).items():
            monkeypatch.setenv(variable, value)
        found = find_toolchain().installed
        assert (found and found.resolve()) == clang


def test_a_compiler_without_its_headers_blocks_only_the_cases_that_need_it(gfx, tmp_path):
    host = Host(tmp_path / "host", ["gfx950"])
    lacking = """case "$*" in *-nogpuinc*) ;; *"-x hip"*)
echo "fatal error: 'cmath' file not found" >&2; exit 1;; *.o\\ -o*) exit 0;; esac"""
    write(host.root, compiler(".", lacking))
    matrix = misbehaving(["work"]) + '[[grid.gemm]]\nlibrary = "triton"\ndtype = "fp16"\n'
    ran = gfx("run", matrix=matrix + 'shape = "32x32x64"', env=host.env)
    (blocked,) = ran.where(suite="acts")
    assert (blocked.cause, ran.outcomes(suite="gemm"), ran.code) == ("load_error", {"pass"}, 3)
    assert "'cmath' file not found" in blocked.message
    assert "libstdc++" in (ran.out / "summary.md").read_text()


def test_a_container_without_its_devices_is_told_so(tmp_path, monkeypatch):
    host = Host(tmp_path / "host", ["gfx950"] * 2, runtime=False)
    monkeypatch.setenv("GFXMATRIX_SYSROOT", str(host.root))
    read_text = Path.read_text

    def as_the_driver_answers(path, **options):
        if path.name == "properties" and path.parent.name != "0":
            raise OSError(errno.EPERM, os.strerror(errno.EPERM))
        return read_text(path, **options)

    monkeypatch.setattr(Path, "read_text", as_the_driver_answers)
    assert "without 2 of the host's GPUs" in place("gfx950", "auto").description
    monkeypatch.setenv("RUNNER_ENVIRONMENT", "self-hosted")
    fault = place("gfx950", "auto").fault
    assert (fault.cause, "--device /dev/kfd" in fault.message) == ("no_devices", True)


def test_one_forbidden_render_node_stops_the_runtime(tmp_path):
    host = Host(tmp_path / "host", ["gfx950", "gfx1036", "gfx950"], runtime=False)
    (host.root / "dev/dri/renderD130").unlink()  # the runtime passes over this one
    (host.root / "dev/dri/renderD129").chmod(0)
    if not (child := os.fork()):
        try:
            os.chdir(host.root)
            os.environ["GFXMATRIX_SYSROOT"] = "."
            for path in ("dev/kfd", "dev/dri/renderD128"):
                os.chmod(path, 0o666)
            if not os.getuid():  # root may open anything
                os.setuid(65534)
            os._exit("renderD129" not in place("gfx950", "hardware").fault.message)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_busy_gpus_are_passed_over_and_the_record_names_the_platform(gfx, tmp_path):
    host = Host(tmp_path / "host", ["gfx950"] * 2)
    host.make(0, "full")
    host.make(1, "shared")  # 100 of 288 GiB are plenty
    card = "sys/bus/pci/devices/0000:00:00.0"
    facts = {f"{card}/product_name": "AMD Instinct MI355X\n", "sys/module/amdgpu/version": "6.16.6"}
    facts |= {
        f"{card}/current_compute_partition": "CPX\n",
        f"{card}/current_memory_partition": "NPS2",
    }
    write(host.root, facts | {".info/version": "7.2.3"})
    # With this, Python spoils what it frees, so a code object that we let go of would show.
    ran = gfx("run", matrix=misbehaving(["work"]), env=host.env | {"PYTHONMALLOC": "debug"})
    (result,) = ran.results
    assert (ran.code, result.device, result.versions["build"]) == (0, host.identity(1), "amd")
    (busy,) = result.details["busy_gpus"]
    assert busy.startswith(f"{host.identity(0)}: another job holds its VRAM: 3.0 of 288.0 GiB")
    assert ran.record.header.platforms["gfx950"] == {
        "product": "AMD Instinct MI355X",
        "compute_units": "256",
        "driver": "6.16.6",
        "partition": "CPX/NPS2",
    }


def test_a_lease_gives_up_in_time_to_say_why(gfx, tmp_path, monkeypatch):
    host = Host(tmp_path / "host", ["gfx950"], runtime=False)
    monkeypatch.setenv("GFXMATRIX_SYSROOT", str(host.root))
    lease = Lease(topology.listed_gpus()[0])
    ran = gfx("run", matrix=misbehaving(["work"], more="lease_timeout = 0.2"), env=host.env)
    lease.close()
    assert (ran.code, ran.where(suite="runner")[0].params["cause"]) == (3, "busy")


def test_the_host_shows_a_missing_synchronisation_and_routing_has_none(gfx, tmp_path):
    matrix = misbehaving(["on_another_stream", "launch_too_soon", "read_too_soon"])
    matrix += f"""
[define.suite.routed]
tests = "{doubles.HERE / "migraphx.py"}"
libraries = "hip"
dtypes = "int8"
axes = {{ shape = {{ default = "1x1x64" }}, waits = {{}} }}
[grid.routed]
waits = ["as_written", "never"]
"""
    env = Host(tmp_path / "host", ["gfx950"]).env | {"PYTHONPATH": str(ROOT)}
    ran = gfx("run", matrix=matrix, env=env | {"ROUTE": "rocblas"})
    outcomes = [str(result.outcome) for result in ran.results]
    assert outcomes == ["pass", "wrong_result", "wrong_result", "pass", "wrong_result"]
    unrouted = gfx("run", "-k", "as_written", env=env | {"ROUTE": ""})
    assert (unrouted.code, unrouted.outcomes()) == (3, {"not_run"})
    assert "nothing was routed" in unrouted.results[0].message
