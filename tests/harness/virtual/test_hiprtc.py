"""hipRTC: ROCm's inside a stack, and else our own."""

from pathlib import Path

import pytest

from gfxmatrix.harness.compiler.program import build_program
from tests.conftest import stack
from tests.harness.virtual.running import on_device

SOURCE = Path(__file__).with_name("compiles_as_it_runs.hip")


def test_a_program_compiles_for_the_device_that_it_finds():
    done, events = on_device("gfx1100", build_program(SOURCE, "gfx1100", ["-lhiprtc"]), "2")
    assert done.stdout == "_Z5scaleIiEvPT_ _ZN3own6unusedE 192\n", done.stderr
    assert [event.kind for event in events] == ["executed"]


@pytest.mark.parametrize("rocm", [None, "7.2"])
def test_a_compile_error_is_shown_even_if_the_program_does_not_print_it(gfx, rocm):
    words = "check", "--target", "gfx1100", "--flag=-lhiprtc", SOURCE, "no_such_name"
    ran = gfx(*words, prefix=stack(rocm) if rocm else ())
    [result] = ran.results
    assert (ran.code, result.outcome, result.evidence) == (1, "compile_error", "compiled")
    assert "error: use of undeclared identifier 'no_such_name'" in result.message
