"""The result of one case, and the exit code of many."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from .cases import Case
from .errors import ExitCode
from .outcomes import (
    CAUSE_MEANINGS,
    OUR_LIMITS,
    UNANSWERED,
    UNEXPECTED,
    Cause,
    Evidence,
    Fault,
    Outcome,
    Role,
    Verdict,
    verdict,
)
from .vocabulary import RUNNER_FAULTS

_HARMLESS = OUR_LIMITS | {Cause.SKIPPED, Cause.GPU_UNUSED, Cause.NOT_INSTALLED}


class Expected(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an expectation says of a case."""

    outcomes: tuple[Outcome, ...]
    reason: str
    link: str = ""
    role: Role = Role.SUPPORT
    causes: tuple[Cause, ...] = ()
    """The case may go unanswered for these."""
    every_target: bool = False
    """The rule names no target, so it holds on every GPU."""


class OurLimit(msgspec.Struct, frozen=True):
    """A limit of gfxmatrix that a case met."""

    cause: Cause
    """One of `OUR_LIMITS`."""
    detail: str


class Result(Case, kw_only=True, omit_defaults=True, gc=False):
    """A line of the record. docs/record.md describes each key."""

    outcome: Outcome
    evidence: Evidence
    message: str
    seconds: float
    cause: Cause | None = None
    """Why there is no answer. Every unanswered result has one, and no other does."""
    named: bool = False
    """With `not_installed`: someone asked for the library by name."""
    our_limit: OurLimit | None = None
    """Why a pass is only `dispatched`, or which limit came before a `failed_at_limit`."""
    least_evidence: Evidence | None = None
    """What the run's `--require` asked for."""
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
    fault: Fault | None = None
    """What the emulator saw a kernel do, if that is why the result is wrong."""
    exception: str = ""
    """The class of the exception that ended the test."""
    kernel: str = ""
    location: str = ""
    """The user's own line at which the case failed, as FILE:LINE."""
    native: str = ""
    """What the library itself printed."""
    versions: dict[str, str] = {}
    library_path: str = ""
    fingerprint: str = ""
    """A digest of the builds and the settings. `--resume` copies only where it is the same."""
    inputs: dict[str, str] = {}
    """A digest of each of the user's files that this case was the first in its worker to read."""
    answered_at: datetime | None = None
    """For a result that `--resume` copied: when the run that gave it started."""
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
        if self.expected and self.expected.outcomes:
            return verdict(self.outcome, self.expected.outcomes)
        return verdict(self.outcome)

    @property
    def answered(self) -> bool:
        return self.outcome not in UNANSWERED

    @property
    def excused(self) -> bool:
        """Whether an expectation allows this case to have no answer."""
        return self.expected is not None and self.cause in self.expected.causes


def result_of(case: Case, outcome: Outcome, message: str = "", **fields: Any) -> Result:
    named = {name: getattr(case, name) for name in Case.__struct_fields__}
    defaults: dict[str, Any] = {"evidence": Evidence.NONE, "seconds": 0.0}
    return Result(outcome=outcome, message=message, **named, **defaults | fields)


def unanswered(case: Case, cause: Cause, message: str = "", **fields: Any) -> Result:
    """Return the `not_run` result of a case. The message defaults to what the cause means."""
    return result_of(case, Outcome.NOT_RUN, message or CAUSE_MEANINGS[cause], cause=cause, **fields)


def falls_short(result: Result, require: Evidence | None = None) -> bool:
    """Return whether this result alone denies its run a trustworthy answer, which is exit 3."""
    if required := [one for one in (require, result.least_evidence) if one]:
        return not result.answered or any(map(result.evidence.is_weaker_than, required))
    if result.answered or result.excused:
        return False
    return result.cause not in _HARMLESS or (result.cause is Cause.NOT_INSTALLED and result.named)


def shortfalls(results: Collection[Result], require: Evidence | None = None) -> list[Result]:
    """Return every result that stands in the way of exit 0, other than by its verdict.

    A harmless cause, such as a skip, counts too where nothing was answered on its target.
    """
    heard = {(one.target, one.stack) for one in results if one.answered}
    return [
        one
        for one in results
        if falls_short(one, require) or not (one.excused or (one.target, one.stack) in heard)
    ]


def silent_targets(results: Collection[Result]) -> list[str]:
    """Return the targets on which nothing was answered, in some stack, without an excuse."""
    heard = {(one.target, one.stack) for one in results if one.answered}
    asked = {(one.target, one.stack) for one in results if not one.excused}
    return sorted({target for target, _ in asked - heard})


def exit_code(results: Collection[Result], require: Evidence | None = None) -> ExitCode:
    """Return the exit code of a run or a night. docs/outcomes.md gives the rule."""
    short = shortfalls(results, require)
    if any(one.outcome is Outcome.RUNNER_FAULT for one in short):
        return ExitCode.RUNNER_FAULT
    if any(result.verdict in UNEXPECTED for result in results):
        return ExitCode.UNEXPECTED
    return ExitCode.RUNNER_FAULT if short or not results else ExitCode.AS_EXPECTED


class Tally(NamedTuple):
    """How many of some cases were answered, and why the others were not."""

    answered: int
    unanswered: Counter[Cause]

    @property
    def total(self) -> int:
        return self.answered + self.unanswered.total()

    def __str__(self) -> str:
        return f"{self.answered:,} of {self.total:,} answered"


def tally(results: Iterable[Result]) -> Tally:
    """Count the cases. A runner fault's own line is not one."""
    cases = [one for one in results if one.suite != RUNNER_FAULTS]
    causes = Counter(one.cause or Cause.UNKNOWN for one in cases if not one.answered)
    return Tally(len(cases) - causes.total(), causes)
