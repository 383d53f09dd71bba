"""Gives a cause to each unanswered result of record format 1, which had only a message.

The messages are those that its writers used, so this table never changes.
"""

import re

from .outcomes import Cause, Outcome
from .results import Result

_MESSAGES = {
    r"the run ended before this case$": Cause.INTERRUPTED,
    r"runner fault: ": Cause.RUNNER_FAULT,
    r"not installed: ": Cause.NOT_INSTALLED,
    r"/.* does not load here: ": Cause.LOAD_ERROR,
    r"it launched no kernel$|it used no device memory$": Cause.GPU_UNUSED,
    r"a check failed after .* recorded but not executed$": Cause.FAILED_AT_LIMIT,
    r"not modelled: an allocation larger than the host": Cause.HOST_MEMORY,
    r"not modelled: ": Cause.NOT_MODELLED,
    r"a matrix is over the limit of ": Cause.TOO_LARGE,
    # An exception in a fixture, which is a failure today.
    r"[\w.]*(Error|Exception|Failed|Exit)\b|assert |the matrix has no \[define": Cause.UNKNOWN,
}


def cause_of(result: Result) -> Cause:
    """Return why an unanswered result of format 1 has no answer."""
    if result.outcome is Outcome.RUNNER_FAULT:
        return Cause.RUNNER_FAULT
    for pattern, cause in _MESSAGES.items():
        if re.match(pattern, result.message):
            # Output was kept only where the test itself had failed.
            has_failed = cause in (Cause.NOT_MODELLED, Cause.HOST_MEMORY) and result.native
            return Cause.FAILED_AT_LIMIT if has_failed else cause
    return Cause.SKIPPED  # by a mark, by a suite or in imported JUnit, each in its own words
