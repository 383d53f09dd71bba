"""Makes lines of the record from what the judge said."""

from typing import Any

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import WORKING, Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Result, result_of
from gfxmatrix.matrix.vocabulary import RUNNER_FAULTS

from ..common.failures import RunnerFaultError
from ..common.messages import Ending, not_run


def to_result(case: Case, ending: Ending, expectations: Expectations, **more: Any) -> Result:
    """Return a case's result, with what was expected of it."""
    result = result_of(case, ending.outcome, ending.message, **ending.fields, **more)
    result.expected = expected = expectations.of(result)
    # A wrong result cannot show in a kernel that was not executed, so such a pass is no news.
    wanted = expected.outcomes if expected else ()
    is_blind = Outcome.WRONG_RESULT in wanted and result.outcome not in wanted
    if result.our_limit and result.outcome in WORKING and is_blind:
        result.outcome, result.evidence = Outcome.NOT_RUN, Evidence.NONE
        result.cause, result.message = result.our_limit.cause, result.our_limit.detail
        result.expected = expectations.of(result)
    return result


def blocked_by(fault: RunnerFaultError) -> Ending:
    """Return the ending of a case that a runner fault kept from being answered."""
    return not_run(Cause.RUNNER_FAULT, f"runner fault: {fault.message}")


def fault_result(fault: RunnerFaultError, target: str, stack: str = "") -> Result:
    """Return a runner fault as a line of its own, so that it can never take a case's place."""
    params = {"cause": fault.cause} | ({"gpu": fault.gpu} if fault.gpu else {})
    case = make_case(RUNNER_FAULTS, target, "hip", NO_DTYPE, params, stack)
    return result_of(
        case, Outcome.RUNNER_FAULT, fault.message, device=fault.gpu, cause=Cause.RUNNER_FAULT
    )
