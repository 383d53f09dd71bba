"""How a test ends with an outcome other than a pass."""

from typing import Any

from gfxmatrix.matrix.outcomes import Cause, Outcome


class CaseError(Exception):
    """Ends the case with this outcome. `fields` are further keys of its result."""

    def __init__(self, outcome: Outcome, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.outcome, self.message, self.fields = outcome, message, fields


class LibraryError(Exception):
    """An error status from a library. The classifier reads it with what the library printed."""

    printed_earlier = ""


class RunnerFaultError(Exception):
    """The machine is at fault. A run reports each `cause` once."""

    def __init__(self, cause: str, message: str, gpu: str = "") -> None:
        super().__init__(message)
        self.cause, self.message, self.gpu = cause, message, gpu


def not_installed(what: str, remedy: str) -> CaseError:
    return CaseError(Outcome.NOT_RUN, f"not installed: {what}. {remedy}", cause=Cause.NOT_INSTALLED)
