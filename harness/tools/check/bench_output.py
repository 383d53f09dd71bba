"""Reads the check that AMD's bench programs make with `-v`. They print it, and exit 0 anyway."""

import math
import re

# The error is the norm of the difference from the CPU's result, over the norm of that result.
# Rounding to bf16 stays below 0.01, and an output that was never written gives 1 or NaN.
_MOST_ERROR = 0.05
_MOST_ERROR_OF_NARROW_TYPES = 0.25
_LEAST_ERROR_OF_AN_UNWRITTEN_MATRIX = 0.9  # the errors of a batch's matrices are added up
_NARROW_TYPE = re.compile(r"\b(b?f8|b?f6|f4)(_fnuz)?_r\b")
_TABLE = re.compile(r"^(.*,norm_error.*)\n(.*)", re.MULTILINE)


def failed_check(output: str) -> str:
    """Return the first norm error that rounding cannot explain, in words, if there is one."""
    for header, row in _TABLE.findall(output) if ",norm_error" in output else ():
        limit = _MOST_ERROR_OF_NARROW_TYPES if _NARROW_TYPE.search(row) else _MOST_ERROR
        # From the right, since a complex alpha has a comma of its own.
        columns = dict(zip(header.split(",")[::-1], row.split(",")[::-1], strict=False))
        batches = _number(columns.get("batch_count", "1"))
        limit = min(limit * max(1, batches / 10), _LEAST_ERROR_OF_AN_UNWRITTEN_MATRIX)
        for name, value in columns.items():
            if name.startswith("norm_error") and not _number(value) <= limit:
                return f"its own check failed: {name.strip()} is {value.strip()}"
    return ""


def _number(text: str) -> float:
    try:
        return math.fabs(float(text))
    except ValueError:  # another program's line came in between
        return 0
