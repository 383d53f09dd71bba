"""The judge, as a table: what was seen, and the outcome, cause and evidence that it must get."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfxmatrix.harness.common.messages import Ending
from gfxmatrix.harness.judge.observation import End, Observation, Where
from gfxmatrix.harness.judge.rules import judge
from gfxmatrix.harness.virtual.journal import Event, KernelFailure, Kind, parse
from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.outcomes import WORKING, Evidence, Outcome
from gfxmatrix.matrix.results import falls_short, result_of
from tests.doubles import misbehaving

TOO_WIDE = "out of resource: threads, Required: 2048, Hardware limit: 1024"
EVENTS = {
    "executed": Event(Kind.EXECUTED, "k"),
    "launched": Event(Kind.LAUNCHED, "k"),
    "recorded": Event(Kind.RECORDED, "k", "s_odd", "not_modelled"),
    "inherited": Event(Kind.INHERITED, "k", "s_odd", "not_modelled"),
    "large": Event(Kind.RECORDED, "k", "over the work limit", "too_large"),
    "fault": Event(Kind.FAULT, "k", "reads 4 bytes", "read_out_of_bounds"),
    "refused": Event(Kind.REFUSED, "k", reason="lds", required=9, limit=8),
    "no_code": Event(Kind.REFUSED, "k", reason="no_code"),
    "gap": Event(Kind.GAP, "hipGraphLaunch", reason="not_modelled"),
    "no_memory": Event(Kind.GAP, "an allocation", reason="host_memory"),
    "damaged": parse(b"{half\n")[0],
    "absent": Event(Kind.ABSENT, "_cuda_odd"),
    "undecided": Event(Kind.UNDECIDED, "k", "they differ", "not_modelled"),
    "stand_in": Event(Kind.STAND_IN, "torch"),
    "too_wide": Event(
        Kind.KERNEL_FAILED,
        "k",
        msgspec.json.encode(KernelFailure("k", "a:1", "b:2", "", "OutOf", TOO_WIDE)).decode(),
    ),
}


def raised(exception, text="", **more):
    return {"end": End.FAILED, "exception": exception, "summary": text, "said": text, **more}


def declared(outcome):
    ending = Ending(Outcome(outcome), "said so")
    return {"end": End.FAILED, "declared": ending, "origin": Evidence.DISPATCHED}


ENDS = {
    "returns": {"end": End.SUCCEEDED},
    "skips": {"end": End.SKIPPED},
    "asserts": raised("AssertionError"),
    "typo": raised("NameError", "name 'x' is not defined"),
    "raises": raised("ValueError", "nan"),
    "too_wide": raised("OutOf", TOO_WIDE),
    "in_compiler": raised("RuntimeError", "odd", origin=Evidence.COMPILED),
    "needs_native": raised("RuntimeError", "Cannot query MIOpen without ATen_cuda library"),
    "says_so": raised("AssertionError", "without ATen_cuda library"),
    "lacks_binding": raised("AttributeError", "no attribute '_cuda_odd'"),
    "lacks_symbol": raised("AttributeError", "lib.so: undefined symbol: hipOddCall"),
    "no_device": raised("RuntimeError", "No HIP GPUs are available"),
    "fixture": {"end": End.BROKEN, "exception": "AssertionError"},
    "exits": {"end": End.FAILED, "summary": "it exited with status 1"},
    "dies": {"end": End.DIED},
    "dies_loading": {"end": End.DIED, "loading": "/lib/librocblas.so"},
    "hangs": {"end": End.TIMED_OUT, "said": "LLVM ERROR"},
    "miscompares": declared("wrong_result"),
    "declines": declared("not_implemented"),
    "bad_status": declared("failed"),
    "gives_up": declared("not_run"),
}
TABLE = """
virtual  returns      executed           pass             emulated
virtual  returns      -                  gpu_unused       none
virtual  returns      executed,recorded  pass             dispatched
virtual  returns      large              pass             dispatched
virtual  returns      fault              wrong_result     emulated
virtual  returns      fault,recorded     wrong_result     dispatched
virtual  returns      recorded,fault     pass             dispatched
virtual  returns      refused            out_of_resources compiled
virtual  returns      gap,refused        out_of_resources compiled
virtual  returns      no_code            missing_kernels  dispatched
virtual  returns      executed,gap       not_modelled     none
virtual  returns      no_memory          host_memory      none
virtual  returns      executed,damaged   unknown          none
virtual  returns      too_wide,executed  pass             emulated
virtual  returns      inherited          gpu_unused       none
virtual  returns      inherited,executed pass             dispatched
virtual  asserts      inherited          failed_at_limit  none
virtual  skips        executed           skipped          none
virtual  skips        fault              wrong_result     emulated
virtual  gives_up     -                  skipped          none
virtual  asserts      -                  failed           none
virtual  asserts      executed           wrong_result     emulated
virtual  asserts      recorded           failed_at_limit  none
virtual  asserts      executed,gap       failed_at_limit  none
virtual  typo         recorded           failed           dispatched
virtual  typo         gap                failed           none
virtual  raises       executed           failed           emulated
virtual  raises       large              failed_at_limit  none
virtual  raises       recorded,fault     failed_at_limit  none
virtual  too_wide     recorded,too_wide  out_of_resources compiled
virtual  in_compiler  gap                compile_error    compiled
virtual  needs_native stand_in           failed_at_limit  none
virtual  needs_native -                  failed           none
virtual  says_so      stand_in           failed           none
virtual  lacks_binding stand_in,absent   failed_at_limit  none
virtual  lacks_binding stand_in          failed           none
virtual  raises       stand_in,absent    failed           none
virtual  returns      executed,undecided pass             dispatched
virtual  asserts      executed,undecided wrong_result     emulated
virtual  lacks_symbol -                  failed_at_limit  none
virtual  fixture      recorded           failed           none
virtual  exits        recorded           failed_at_limit  none
virtual  dies         -                  crash            none
virtual  dies         executed           crash            emulated
virtual  dies         fault              wrong_result     emulated
virtual  dies         recorded           failed_at_limit  none
virtual  dies_loading -                  load_error       none
virtual  hangs        executed           timeout          emulated
virtual  hangs        recorded           failed_at_limit  none
virtual  miscompares  executed           wrong_result     emulated
virtual  miscompares  recorded           failed_at_limit  none
virtual  declines     recorded           not_implemented  dispatched
virtual  declines     gap                failed_at_limit  none
virtual  bad_status   recorded           failed           dispatched
hardware returns      launched           pass             hardware
hardware returns      -                  gpu_unused       none
hardware asserts      launched           wrong_result     hardware
hardware lacks_symbol -                  failed           hardware
hardware no_device    -                  runner_fault     none
hardware fixture      -                  failed           none
emulator returns      launched           pass             emulated
compiler returns      -                  pass             compiled
compiler in_compiler  -                  compile_error    compiled
compiler dies         -                  crash            compiled
"""


def judged(where, end, events):
    return judge(Observation(**ENDS[end], events=[EVENTS[one] for one in events], where=where))


@pytest.mark.parametrize("row", TABLE.strip().splitlines(), ids=lambda row: "-".join(row.split()))
def test_the_table(row):
    where, end, events, *wanted = row.split()
    ending = judged(Where(where), end, [] if events == "-" else events.split(","))
    assert [ending.fields.get("cause", ending.outcome), ending.fields["evidence"]] == wanted
    assert ("cause" in ending.fields) == (ending.outcome is Outcome.NOT_RUN)


@given(
    st.sampled_from(Where),
    st.sampled_from(sorted(ENDS.keys() - {"returns", "skips", "gives_up"})),
    st.lists(st.sampled_from(sorted(EVENTS)), max_size=4),
)
def test_no_failure_is_ever_harmless(where, end, events):
    ending = judged(where, end, events)
    case = make_case("s", "gfx950", "hip", "none", {})
    result = result_of(case, ending.outcome, **ending.fields)
    assert result.outcome not in WORKING
    assert result.answered or falls_short(result)


def test_a_limit_is_named_and_the_tests_own_error_is_kept():
    limit = judged(Where.VIRTUAL, "returns", ["large"]).fields["our_limit"]
    assert (limit.cause, limit.detail) == ("too_large", "not executed: over the work limit (in k)")
    failed = judged(Where.VIRTUAL, "raises", ["recorded"])
    assert failed.message.startswith("ValueError: nan")
    assert "s_odd" in failed.message


def test_a_kernels_own_launch_bound_is_not_called_the_hardwares():
    refused = Event(Kind.REFUSED, "k", reason="launch_bound", required=512, limit=256)
    ending = judge(Observation(End.SUCCEEDED, events=[refused]))
    assert ending.message == "k: launched with 512 threads, and compiled for at most 256"


@pytest.mark.parametrize("event", ["fault", "refused", "recorded"])
@pytest.mark.parametrize(
    ("symbol", "name"),
    [("_Z6reduceILi64EEvPf", "void reduce<64>(float*)"), ("_Zebra", "_Zebra"), ("fill", "fill")],
)
def test_messages_name_a_kernel_as_its_source_does(event, symbol, name):
    events = [msgspec.structs.replace(EVENTS[event], name=symbol)]
    assert name in judge(Observation(End.FAILED, events=events)).message


@pytest.mark.parametrize("stacks", ["", 'stacks.far.launcher = ["env"]'])
def test_a_failure_claims_what_was_seen_even_after_a_crash(gfx, stacks):
    wanted = {
        "fail": ("failed", "none"),
        "crash": ("crash", "none"),
        "crash_after_work": ("crash", "emulated"),
        "crash_after_stray_write": ("wrong_result", "emulated"),
        "fail_after_work": ("failed", "emulated"),
        "miscompile": ("compile_error", "compiled"),
        "refuse": ("not_implemented", "dispatched"),
        "lack_kernels": ("missing_kernels", "dispatched"),
    }
    ran = gfx("run", matrix=misbehaving(wanted, more=stacks))
    assert {one.params["act"]: (one.outcome, one.evidence) for one in ran.results} == wanted
    assert ran.where(act="crash_after_stray_write")[0].fault == "write_out_of_bounds"
