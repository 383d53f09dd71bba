import pytest

from gfxmatrix.harness.judge.evidence import overruled
from gfxmatrix.harness.virtual.journal import Event
from gfxmatrix.matrix.outcomes import Outcome
from tests.doubles import misbehaving


def test_a_failure_claims_only_what_was_seen(gfx):
    wanted = {
        "fail": ("failed", "none"),
        "assert_first": ("failed", "none"),
        "crash": ("crash", "none"),
        "fail_after_work": ("failed", "emulated"),
        "miscompile": ("compile_error", "compiled"),
        "refuse": ("not_implemented", "dispatched"),
        "lack_kernels": ("missing_kernels", "dispatched"),
    }
    ran = gfx("run", matrix=misbehaving(wanted))
    assert {one.params["act"]: (one.outcome, one.evidence) for one in ran.results} == wanted


@pytest.mark.parametrize("kind", ["fault", "unmodelled", "refused", "recorded"])
@pytest.mark.parametrize(
    ("symbol", "name"),
    [("_Z6reduceILi64EEvPf", "void reduce<64>(float*)"), ("_Zebra", "_Zebra"), ("fill", "fill")],
)
def test_messages_name_a_kernel_as_its_source_does(kind, symbol, name):
    assert name in overruled(Outcome.WRONG_RESULT, [Event(kind, symbol, "a load outside")]).message
