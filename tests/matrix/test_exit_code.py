"""The rule for exit 0, as a table."""

import pytest

from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.outcomes import CAUSE_MEANINGS, Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Expected, exit_code, result_of, tally, unanswered

HARMLESS = "skipped gpu_unused not_installed not_modelled too_large no_compiler host_memory"


def case(name, target="gfx950", stack=""):
    return make_case("s", target, "triton", "fp32", {"name": name}, stack)


def answer(outcome=Outcome.PASS, evidence=Evidence.EMULATED, **fields):
    return result_of(case("answered"), outcome, evidence=evidence, **fields)


@pytest.mark.parametrize("cause", Cause)
def test_each_cause(cause):
    missing = unanswered(case("missing"), cause)
    allowed = unanswered(case("missing"), cause, expected=Expected((), "why", causes=(cause,)))
    assert missing.message == CAUSE_MEANINGS[cause]
    assert exit_code([answer(), missing]) == (0 if cause in HARMLESS.split() else 3)
    assert exit_code([missing]) == 3
    assert exit_code([answer(), unanswered(case("missing", "gfx942"), cause)]) == 3
    assert exit_code([answer(), unanswered(case("missing", stack="old"), cause)]) == 3
    assert exit_code([answer(Outcome.CRASH), missing]) == 1
    assert exit_code([answer(), allowed]) == exit_code([allowed]) == 0
    assert exit_code([answer(), allowed], Evidence.COMPILED) == 3


def test_a_library_that_was_named_must_be_installed():
    assert exit_code([answer(), unanswered(case("a"), Cause.NOT_INSTALLED, named=True)]) == 3


def test_an_expectation_allows_only_its_own_causes():
    expected = Expected((Outcome.CRASH,), "why", causes=(Cause.SKIPPED,))
    assert exit_code([answer(), unanswered(case("a"), Cause.LOAD_ERROR, expected=expected)]) == 3


def test_no_cause_and_no_result_are_not_green():
    assert exit_code([answer(), result_of(case("a"), Outcome.NOT_RUN, "skipped")]) == 3
    assert exit_code([]) == 3


@pytest.mark.parametrize(
    ("evidence", "code"), [("hardware", 0), ("emulated", 0), ("dispatched", 3), ("compiled", 3)]
)
def test_required_evidence(evidence, code):
    evidence = Evidence(evidence)
    assert exit_code([answer(evidence=evidence)], Evidence.EMULATED) == code
    assert exit_code([answer(evidence=evidence, least_evidence=Evidence.EMULATED)]) == code


def test_a_runner_fault_outranks_a_regression_and_is_no_case():
    line = make_case("runner", "gfx950", "hip", "none", {})
    fault = result_of(line, Outcome.RUNNER_FAULT, cause=Cause.RUNNER_FAULT)
    results = [answer(Outcome.CRASH), fault, unanswered(case("a"), Cause.RUNNER_FAULT)]
    assert exit_code(results) == 3
    assert str(tally(results)) == "1 of 2 answered"
