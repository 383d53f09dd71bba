"""Imports follow the layers that docs/architecture.md describes."""

import ast
import importlib.util
import sys

import pytest

from tests.conftest import ROOT

MAY_IMPORT = {
    "matrix": {"matrix"},
    "reports": {"matrix", "reports"},
    "harness": {"matrix", "reports", "harness"},
    "suites": {"matrix", "harness", "suites"},
}
# Each package may import only those that come before it.
PACKAGES = {
    "reports": ["model", "formats", "inputs", "accept"],
    "harness": [
        "common",
        "native",
        "emulator",
        "compiler",
        "rocm",
        "virtual",
        "judge",
        "hardware",
        "inject",
        "triton",
        "worker",
        "rocm.libraries",
        "run",
        "plugin",
        "tools",
    ],
}
# The controller must outlive a crash, so it loads nothing that touches a GPU.
CONTROLLER, IN_WORKERS = {"run", "plugin"}, {"worker", "rocm.libraries", "triton"}
# A job that only plans or renders reports installs nothing else.
LIGHT = {"click", "jinja2", "junitparser", "lxml", "markupsafe", "msgspec", "requests", "rich"}
LIGHT |= {"tomlkit", "urllib3", "gfxmatrix", *sys.stdlib_module_names}


def imports(module, source):
    """Each name that the source imports, in full, and whether the import is relative."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            parent = importlib.util.resolve_name(written, module.rpartition(".")[0])
            yield from ((f"{parent}.{alias.name}", node.level > 0) for alias in node.names)


def package_of(name):
    _, layer, inside = name.split(".", 2)
    found = [one for one in PACKAGES[layer] if f"{inside}.".startswith(f"{one}.")]
    assert found, f"{name} is in none of the packages that this test lists"
    return max(found, key=len)


def runs_backwards(layer, module, name):
    if layer not in PACKAGES:
        return False
    ours, theirs = package_of(module), package_of(name)
    order = PACKAGES[layer]
    return order.index(theirs) > order.index(ours) or (ours in CONTROLLER and theirs in IN_WORKERS)


def violations(module, source):
    layer = module.split(".")[1]
    for name, is_relative in imports(module, source):
        top, second, *_ = [*name.split("."), ""]
        is_inside = (top, second) == ("gfxmatrix", layer)
        is_upward = top == "gfxmatrix" and second not in MAY_IMPORT[layer]
        is_heavy = layer in ("matrix", "reports") and top not in LIGHT
        is_misspelt = is_relative != is_inside or top in ("tests", *MAY_IMPORT)
        is_backward = is_inside and runs_backwards(layer, module, name)
        if is_upward or is_heavy or is_misspelt or is_backward:
            yield name


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_the_layers(layer):
    found = {}
    for path in (ROOT / layer).rglob("*.py"):
        module = ".".join(["gfxmatrix", *path.relative_to(ROOT).with_suffix("").parts])
        found[module] = list(violations(module, path.read_text()))
    assert found
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("reports.model.table", "from gfxmatrix import harness"),
        ("reports.model.table", "import pytest"),
        ("reports.model.table", "import matrix.file"),
        ("reports.model.table", "from ..formats import page"),
        ("reports.model.table", "from gfxmatrix.reports.model import text"),
        ("reports.model.table", "from ...matrix import cases"),
        ("harness.worker.device", "from ..tools.check import runner"),
        ("harness.run.executor", "from ..worker.device import Device"),
        ("harness.rocm.hip", "from .libraries import rocblas"),
    ],
)
def test_a_planted_violation_is_seen(module, line):
    assert list(violations(f"gfxmatrix.{module}", f"def f():\n    {line}"))
