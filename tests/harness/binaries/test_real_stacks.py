"""`inspect` against the real libraries' behaviour, and against LLVM's own tools."""

import json
import subprocess

import pytest

from gfxmatrix.harness.tools.inspect.inventory import take_inventory
from gfxmatrix.matrix.record import read_record
from tests.conftest import GFXMATRIX, stack

TARGETS = "gfx908 gfx90a:xnack+ gfx942 gfx950 gfx1030 gfx1100 gfx1103 gfx1150 gfx1151 gfx1201"


@pytest.fixture(params=["6.4", "7.2"])
def inside(request, tmp_path):
    prefix = stack(request.param)

    def run(*command):
        return subprocess.run([*prefix, *command], cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("library", ["rocblas", "hipblaslt"])
def test_inspect_agrees_with_what_the_library_does(inside, tmp_path, library):
    grid = f'{{ library = "{library}", dtype = "fp16" }}'
    (tmp_path / "gfxmatrix.toml").write_text(
        f'targets = "{TARGETS}"\nwork_limit = 1\ngrid.gemm = {grid}'
    )
    inside(*GFXMATRIX, "run", "--device=virtual")
    results = read_record(next(tmp_path.glob("*/runs/*"))).results
    assert {result.outcome for result in results} == {"pass", "missing_kernels"}
    works = {result.target for result in results if result.outcome == "pass"}

    folder = f"/usr/lib/x86_64-linux-gnu/{library}"
    report = inside(*GFXMATRIX, "inspect", folder, f"--target={TARGETS}", "--format=json")
    failures = json.loads(report.stdout)["failures"]
    fails = {one["device"].split(":")[0] for one in failures if one["path"].endswith("library")}
    assert {one for one in TARGETS.split() if one.split(":")[0] not in fails} == works

    words = [f"--list={' '.join(works)}", f"--expect-library={library}", f"--target={TARGETS}"]
    assert inside(*GFXMATRIX, "gate", *words).returncode == 0


@pytest.mark.parametrize("compression", ["--no-offload-compress", "--offload-compress"])
def test_inspect_agrees_with_llvm_on_what_hipcc_builds(inside, tmp_path, compression):
    targets = {"gfx90a:xnack-", "gfx942:sramecc+:xnack+", "gfx11-generic"}
    (tmp_path / "a.hip").write_text("__attribute__((global)) void kernel() {}")
    flags = f"-nogpuinc -nogpulib -mcode-object-version=6 {compression} --offload-arch="
    script = f"""
        echo 'struct dim3 {{ unsigned x, y, z; }}; extern "C" int hipLaunchKernel(const void*,
            dim3, dim3, void**, unsigned long, struct Stream*);' > launch.h
        hipcc -include launch.h {flags}{",".join(targets)} -fPIC -c a.hip
        objcopy --dump-section .hip_fatbin=a.bundle a.o copy.o
        bundler="$(hipconfig --hipclangpath)/clang-offload-bundler --type=o --input=a.bundle"
        for entry in $($bundler --list | grep amdgcn); do
            $bundler --unbundle --targets=$entry --output="${{entry#*--}}.hsaco"
        done
    """
    done = inside("sh", "-ec", script)
    objects = {path.stem: path for path in tmp_path.glob("*.hsaco")}
    assert objects.keys() == targets, done.stderr
    is_compressed = (tmp_path / "a.bundle").read_bytes().startswith(b"CCOB")
    assert is_compressed == (compression == "--offload-compress")

    def found(path):
        return set(take_inventory([path]).shipments[0].targets)

    assert found(tmp_path / "a.o") == found(tmp_path / "a.bundle") == targets
    assert all(found(path) == {target} for target, path in objects.items())
