import json

import pytest

from tests.harness.binaries.builders import bundle, library
from tests.harness.check.running import gfxmatrix

GATES = """
import os

def by_name(arch):
    return arch in ("gfx90a", "gfx1100")

def by_number(arch):
    return int(arch[3:]) >= 1100

def by_triton():
    import triton
    return triton.runtime.driver.active.get_current_target().arch in ("gfx942", "gfx1100")

def by_torch(index=0):
    from cached import ARCH
    return ARCH.startswith("gfx94") or ARCH.endswith("xnack+")

def crashes():
    return os.abort() if "gfx950" in os.environ["GFXMATRIX_DEVICE"] else True

def leaves(*, arch):
    return arch.startswith("gfx9") or exit("no")

def two(a, b): ...

def is_rdna(arch):
    return len(arch.partition(":")[0]) == len("gfx1100")
"""


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "gates.py").write_text(GATES)
    (tmp_path / "broken.py").write_text("import nothing_of_the_kind")
    (tmp_path / "cached.py").write_text(
        "import torch\nARCH = torch.cuda.get_device_properties(0).gcnArchName"
    )

    def run(*words, exits=1):
        printed = gfxmatrix(tmp_path, "gate", *words, "--format=json", exits=exits)
        return printed if exits == 2 else {k: v for k, v in json.loads(printed).items() if v}

    return run


def test_a_predicate_gets_the_ids_that_devices_report(gate):
    found = gate("gates.py:by_name", "--expect=gfx90a,gfx1100")
    assert (found["forgotten"], list(found["changes_with_suffix"])) == (["gfx90a"], ["gfx90a"])
    assert gate("gates.py:by_name", "--expect=gfx90a,gfx1100", "--bare", exits=0) == {}


def test_an_exception_is_a_finding(gate):
    found = gate("gates:by_number", "--expect=rdna3", "--target=gfx90a,rdna3")
    assert list(found) == ["errors"]
    assert found["errors"]["gfx90a"].startswith("ValueError")


def test_a_gate_that_ends_the_program_costs_one_answer(gate):
    found = gate("gates.py:leaves", "--expect=cdna", "--target=gfx942,gfx1100")
    assert found == {"errors": {"gfx1100": "SystemExit: no"}}


def test_a_generic_target_that_is_named_is_asked_about(gate):
    targets = "--target=gfx942,gfx11-generic,gfx9-4-generic"
    assert gate("gates.py:is_rdna", "--expect=wave32", targets) == {"forgotten": ["gfx11-generic"]}


def test_early_silicon_counts_only_if_it_is_named(gate):
    assert gate("--list=gfx942", "--expect=cdna3", exits=0) == {}
    assert gate("--list=gfx940,gfx941,gfx942", "--expect=gfx942", exits=0) == {}
    assert gate("--list=gfx942", "--expect=cdna3,gfx940") == {"forgotten": ["gfx940"]}


def test_a_predicate_with_no_argument_runs_on_each_device(gate):
    found = gate("gates.py:by_triton", "--expect=gfx942,gfx950", "--target=mi300x,mi355x,gfx110x")
    assert found == {"forgotten": ["gfx950"], "wrongly_accepted": ["gfx1100"]}


def test_what_a_module_works_out_at_import_is_never_stale(gate, pytorch):
    found = gate("gates.py:by_torch", "--expect=gfx942", "--target=gfx942,gfx950,gfx1100")
    assert list(found) == ["changes_with_suffix"]
    assert list(found["changes_with_suffix"]) == ["gfx950"]


def test_a_crash_costs_one_answer(gate):
    found = gate("gates.py:crashes", "--expect=all", "--target=gfx950,gfx1100")
    assert found == {"errors": {"gfx950": "it was killed by SIGABRT"}}


def test_a_list_against_a_librarys_kernels(gate, tmp_path):
    (tmp_path / "liba.so").write_bytes(library(bundle("gfx942", "gfx1151")))
    found = gate("--list=gfx942;gfx1100", "--expect-library=liba.so")
    assert found == {"forgotten": ["gfx1151"], "wrongly_accepted": ["gfx1100"]}


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("gates.py", "write FILE.py:NAME"),
        ("absent.py:f", "there is no file"),
        ("gates.py:by_nam", "Did you mean 'by_name'"),
        ("gates.py:two", "must take one or none"),
        ("broken.py:f", "No module named 'nothing_of_the_kind'"),
    ],
)
def test_bad_references(gate, reference, cause):
    assert cause in gate(reference, "--expect=all", exits=2)
