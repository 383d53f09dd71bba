"""The usual ways of finding a GPU see the virtual one, and a run on hardware never does."""

import json
import re
import shlex
import sys

import pytest

from gfxmatrix.harness.compiler.toolchain import find_toolchain
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.products import Product, as_products, flagship_of
from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.targets import known_targets, read_rows
from gfxmatrix.matrix.vocabulary import Vocabulary
from tests.conftest import stack
from tests.harness.virtual.running import on_device, variables_for

TOOLS = """
rocminfo
echo enumerated $(rocm_agent_enumerator)
rocm-smi --showproductname --showmeminfo vram
amd-smi static --asic
cat /sys/class/kfd/kfd/topology/nodes/*/properties
readlink -f /sys/class/drm/card0/device
test -c /dev/kfd && echo a character device
echo low 2>/dev/null > /sys/class/drm/card0/device/power_dpm_force_performance_level || echo refused
"""
OF_AN_MI300A = [
    r"Name: +gfx942\b",
    r"Marketing Name: +AMD Instinct MI300A",
    r"Compute Unit: +228",
    r"amdgcn-amd-amdhsa--gfx942:sramecc\+:xnack-",
    r"enumerated gfx942\n",
    r"Card Series:\s+AMD Instinct MI300A",
    rf"VRAM Total Memory \(B\):\s+{128 << 30}",
    r"MARKET_NAME: AMD Instinct MI300A",
    r"simd_count 912\n(.*\n)*num_xcc 6",
    r"(?m)^/sys/devices/pci0000:03/0000:03:00.0$",
    r"refused",
    r"a character device",
]
IN_PYTHON = """
import amdsmi, ctypes, os
amdsmi.amdsmi_init()
[handle] = amdsmi.amdsmi_get_processor_handles()
asic = amdsmi.amdsmi_get_gpu_asic_info(handle)
total = ctypes.c_size_t()
ctypes.CDLL("libamdhip64.so").hipDeviceTotalMem(ctypes.byref(total), 0)
print("found", asic["target_graphics_version"], asic["device_id"], total.value >> 30)
"""


def unseen(patterns, output):
    return [pattern for pattern in patterns if not re.search(pattern, output)]


def test_the_tools_show_the_product_that_was_asked_for(gfx, tmp_path):
    (tmp_path / "find.py").write_text(IN_PYTHON)
    script = f"{TOOLS}\n{sys.executable} find.py; offload-arch; exit 1"
    ran = gfx("check", "--target", "mi300a,mi325x", "--", "sh", "-c", script)
    assert not unseen([*OF_AN_MI300A, "found gfx942 0x74a0 128\ngfx942\n"], ran.output), ran.output
    assert "--target=mi300a" in ran.results[0].reproduce
    assert "does not try the Instinct MI325X" in " ".join(ran.output.split())
    [column] = json.loads((ran.out / "support.json").read_text())["targets"]
    assert column["asked_for"] == ["MI300A"]


def test_rocms_own_tools_and_libraries_show_it_too(gfx, tmp_path):
    (tmp_path / "find.py").write_text(IN_PYTHON)
    (tmp_path / "native.hip").write_text("#ifndef __gfx942__\n#error\n#endif\n")
    native = "hipcc --offload-arch=native --cuda-device-only -nogpuinc -fsyntax-only native.hip"
    script = f"{TOOLS}\n/usr/bin/python3 find.py; {native} 2>&- && echo native; exit 1"
    ran = gfx("check", "--target", "mi300a", "--", "sh", "-c", script, prefix=stack("7.2"))
    wanted = [*OF_AN_MI300A, "found gfx942 0x74a0 128\nnative\n", "HSA System Attributes"]
    assert not unseen(wanted, ran.output), ran.output


OWN_SUITE = """
import pathlib, shutil, subprocess

def test_it(case, gpu, tmp_path):
    node = pathlib.Path("/sys/class/kfd/kfd/topology/nodes/1/properties").read_text()
    name = subprocess.run("rocm_agent_enumerator", capture_output=True, text=True).stdout
    gpu.note(details={"name": name.strip(), "is_mi300a": "simd_count 912" in node})
    # The wrapped calls must still behave as built-ins do.
    (tmp_path / "link").symlink_to("nowhere")
    shutil.copy2(tmp_path / "link", tmp_path / "copy", follow_symlinks=False)
    type("Holder", (), {"open": open})().open(__file__).close()
    gpu.note(details={"ended": True})
"""


def test_a_users_suite_finds_it_and_resumes_no_other_products_answer(gfx, tmp_path):
    (tmp_path / "own_suite.py").write_text(OWN_SUITE)
    matrix = 'suites = "s"\n[define.suite.s]\ntests = "own_suite.py"\n'
    matrix += 'libraries = ["hip"]\ndtypes = ["any"]'
    ran = gfx("run", "--target", "mi300a", matrix=matrix)
    found = {"name": "gfx942", "is_mi300a": True, "ended": True}
    assert ran.results[0].details == found, ran.output
    other = gfx("run", "--target", "mi300x", "--resume", ran.record.path)
    assert other.results[0].details == found | {"is_mi300a": False}, other.output


def test_a_stand_in_does_not_hide_rocms_compiler(tmp_path, monkeypatch):
    (tmp_path / "hipconfig").write_text(f"#!/bin/sh\necho {tmp_path}")
    (tmp_path / "hipconfig").chmod(0o755)
    (tmp_path / "clang++").touch()
    root = variables_for("gfx942")["GFXMATRIX_VIRTUAL_SYSTEM"]
    monkeypatch.setenv("GFXMATRIX_VIRTUAL_SYSTEM", root)
    monkeypatch.setenv("PATH", f"{root}/bin:{tmp_path}")
    for name in "ROCM_PATH", "GFXMATRIX_COMPILER":
        monkeypatch.delenv(name, raising=False)
    assert find_toolchain().installed == tmp_path / "clang++"


def test_a_planned_job_keeps_the_product(gfx):
    ran = gfx("plan", "--target", "mi300a", "--suite", "waves")
    [job] = json.loads(ran.output)["include"]
    assert "mi300a" in shlex.split(job["args"])


def test_what_a_stand_in_cannot_answer_is_a_gap():
    done, [gap] = on_device("gfx1100", "sh", "-c", "${PATH##*:}/rocm-smi --showtemp")
    assert (done.returncode, gap.kind, gap.name) == (1, "gap", "rocm-smi --showtemp")


def test_a_gate_may_read_the_topology(gfx, tmp_path):
    (tmp_path / "gate.py").write_text(
        "from pathlib import Path\n"
        "def is_small():\n"
        "    nodes = Path('/sys/class/kfd/kfd/topology/nodes').glob('*/properties')\n"
        "    return any('simd_count 912' in node.read_text() for node in nodes)\n"
    )
    ran = gfx("gate", "gate.py:is_small", "--expect", "gfx942", "--target", "mi300a,gfx950")
    assert ran.code == 0, ran.output


@pytest.mark.parametrize(
    ("selectors", "target", "name", "units", "memory"),
    [
        (["gfx942"], "gfx942", "Instinct MI300X", 304, 192),
        (["gfx90a, MI325X, mi300a"], "gfx942", "Instinct MI325X", 304, 256),
        (["cdna3", "!mi300a"], "gfx942", "Instinct MI300X", 304, 192),
        (["Radeon RX 7900 XT"], "gfx1100", "Radeon RX 7900 XT", 84, 20),
        (["Ryzen AI Max 390"], "gfx1151", "Radeon 8050S Graphics", 32, None),
    ],
)
def test_a_target_is_its_first_named_product(selectors, target, name, units, memory):
    device = as_products(known_targets(), selectors)[target]
    product: Product = flagship_of(device)
    assert (product.name, device.compute_units, product.memory_gib) == (name, units, memory)


def test_each_product_can_be_asked_for_again():
    for row in read_rows("products.csv"):
        name = row.get("aliases", [row["name"]])[0]
        first = Matrix(Vocabulary(known_targets()), asked=(name,))
        again = Matrix(first.vocabulary, asked=(first.selector_of(row["target"]),))
        assert list(map(str, select(again.asked))) == [row["target"]]
        assert again.virtual_devices[row["target"]].flagship == row["name"]


def test_the_tables_of_targets_and_products_agree():
    pairs = [(target, flagship_of(target)) for target in known_targets()]
    known = [(target, product) for target, product in pairs if product]
    assert len(known) > 15
    for target, product in known:
        assert (target.compute_units, target.xcds) == (product.compute_units, product.xcds)


@pytest.mark.parametrize("launcher", ["", 'stacks.far.launcher = ["env"]'])
def test_the_virtual_device_never_passes_for_hardware(gfx, launcher):
    inside_check = variables_for("gfx942") | {"GFXMATRIX_SYSROOT": "/"}
    words = ["run", "--target", "gfx942", "--device", "hardware", "--suite", "waves"]
    ran = gfx(*words, matrix=launcher, env=inside_check)
    assert ran.code == 3, ran.output
    assert not [result for result in ran.results if result.evidence == "hardware"]
    assert ("virtual device, not a GPU" in ran.output) == bool(launcher), ran.output
