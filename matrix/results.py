"""The result of one case, and the exit code of many."""

from collections.abc import Collection
from typing import Any, Literal

import msgspec

from .cases import Case
from .errors import ExitCode
from .outcomes import UNANSWERED, UNEXPECTED, Evidence, Outcome, Role, Verdict, verdict

INTERRUPTED = "the run ended before this case"


class Expected(msgspec.Struct, frozen=True, omit_defaults=True):
    outcomes: tuple[Outcome, ...]
    reason: str
    link: str = ""
    role: Role = Role.SUPPORT


class Result(Case, kw_only=True, omit_defaults=True, gc=False):
    """A line of the record. docs/record.md describes each key."""

    outcome: Outcome
    evidence: Evidence
    message: str
    seconds: float
    expected: Expected | None = None
    device: str = ""
    """`virtual`, or the physical GPU's identity."""
    cached: bool = False
    """The virtual device gave this answer in an earlier run, and nothing has changed since."""
    flaky: bool = False
    """The case failed and then passed. `outcome` is the failure."""
    resource: Literal["threads", "lds", "registers"] | None = None
    required: int | None = None
    limit: int | None = None
    wrong: Literal["unwritten", "out_of_bounds", "inaccurate"] | None = None
    kernel: str = ""
    native: str = ""
    """What the library itself printed."""
    versions: dict[str, str] = {}
    library_path: str = ""
    reproduce: str = ""
    bench: str = ""
    details: dict[str, Any] = {}
    plan: dict[str, list[str]] = {}
    """For a planned command, the cases that it turned out to consist of. They take its place."""

    @property
    def role(self) -> Role:
        return self.expected.role if self.expected else Role.SUPPORT

    @property
    def verdict(self) -> Verdict:
        if self.expected:
            return verdict(self.outcome, self.expected.outcomes)
        return verdict(self.outcome)


def result_of(case: Case, outcome: Outcome, message: str = "", **fields: Any) -> Result:
    named = {name: getattr(case, name) for name in Case.__struct_fields__}
    defaults: dict[str, Any] = {"evidence": Evidence.NONE, "seconds": 0.0}
    return Result(outcome=outcome, message=message, **named, **defaults | fields)


def silent_targets(results: Collection[Result]) -> list[str]:
    """The targets on which nothing ran."""
    answered = {result.target for result in results if result.outcome not in UNANSWERED}
    return sorted({result.target for result in results} - answered)


def exit_code(results: Collection[Result]) -> ExitCode:
    if any(result.outcome is Outcome.RUNNER_FAULT for result in results):
        return ExitCode.RUNNER_FAULT
    if any(result.verdict in UNEXPECTED for result in results):
        return ExitCode.UNEXPECTED
    cut_off = any(result.message == INTERRUPTED for result in results)
    if cut_off or not results or silent_targets(results):
        return ExitCode.RUNNER_FAULT
    return ExitCode.AS_EXPECTED
