"""pytest's `xfail` mark, read as an expectation."""

import msgspec

from gfxmatrix.matrix.outcomes import WORKING, Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Expected, Result

# pytest would not have outlived these, so its mark cannot have meant them.
_BEYOND_THE_MARK = (Outcome.CRASH, Outcome.TIMEOUT)


class Xfail(msgspec.Struct, frozen=True):
    """An `xfail` mark that applies to how a test ended."""

    reason: str = ""
    strict: bool = False


def apply_xfail(result: Result, mark: Xfail) -> None:
    """Make the result as expected or not as pytest would, unless the matrix has a rule for it."""
    reason = f"marked xfail: {mark.reason}" if mark.reason else "marked xfail"
    if result.expected or result.outcome in _BEYOND_THE_MARK:
        return
    if result.outcome in WORKING:
        if mark.strict:
            result.expected = Expected((Outcome.FAILED,), reason)
    elif result.cause is Cause.FAILED_AT_LIMIT:
        # It is no answer and no surprise. Something else must still be answered on the target.
        result.cause, result.message = Cause.SKIPPED, f"{reason}. {result.message}"
    elif result.answered and result.evidence is Evidence.NONE:  # it never reached the GPU
        result.outcome, result.cause = Outcome.NOT_RUN, Cause.SKIPPED
        result.message = f"{reason}. {result.message}"
    elif result.answered:
        result.expected = Expected((result.outcome,), reason)
