"""What a set of outcomes means for support, and which of two results is the worse."""

from collections.abc import Set
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

from gfxmatrix.matrix.outcomes import UNANSWERED, UNEXPECTED, WORKING, Evidence, Outcome, Role
from gfxmatrix.matrix.results import INTERRUPTED, Result
from gfxmatrix.matrix.targets import known_targets

from .text import clean


class CellKey(NamedTuple):
    target: str
    library: str
    dtype: str
    stack: str

    def __str__(self) -> str:
        return clean("/".join(self).removesuffix("/"))


def cell_of(result: Result) -> CellKey:
    return CellKey(result.target, result.library, result.dtype, result.stack)


class State(StrEnum):
    SUPPORTED = auto()
    PARTIAL = auto()
    UNSUPPORTED = auto()
    BROKEN = auto()
    UNKNOWN = auto()


SYMBOLS = dict(zip(State, "✓◐⊘✗?", strict=True))
STATE_MEANINGS = {
    State.SUPPORTED: "every case that ran passed",
    State.PARTIAL: "some cases fail or fall back",
    State.UNSUPPORTED: "every case was refused",
    State.BROKEN: "wrong numbers, a crash, a hang, or only errors",
    State.UNKNOWN: "too little ran to say",
}
EVIDENCE_MEANINGS = {
    Evidence.HARDWARE: "ran on that GPU, numbers checked",
    Evidence.EMULATED: "ran on the CPU, numbers checked",
    Evidence.DISPATCHED: "the real library on the virtual device, numbers not checked",
    Evidence.COMPILED: "the compiler's figures only",
}

DANGEROUS = frozenset({Outcome.WRONG_RESULT, Outcome.CRASH, Outcome.TIMEOUT})
"""One such case breaks a cell: a caller cannot catch it and go on."""
ERRORS = DANGEROUS | {Outcome.FAILED, Outcome.COMPILE_ERROR}

FINE, FELL_BACK, REFUSED, ERRED = range(4)
_SEVERITY = (
    dict.fromkeys(Outcome, REFUSED)
    | dict.fromkeys(ERRORS, ERRED)
    | {Outcome.PASS: FINE, Outcome.FALLBACK: FELL_BACK}
)


def state_of(outcomes: Set[Outcome], incomplete: bool) -> State:
    """`incomplete`: a runner kept some cases from answering, so nothing holds of them all."""
    answers = outcomes - UNANSWERED
    if answers & DANGEROUS:
        return State.BROKEN
    if answers & WORKING and answers != {Outcome.PASS}:
        return State.PARTIAL
    if incomplete or not answers:
        return State.UNKNOWN
    if answers & ERRORS:
        return State.BROKEN
    return State.SUPPORTED if answers & WORKING else State.UNSUPPORTED


def speaks_of_support(result: Result) -> bool:
    return result.expected is None or result.expected.role is Role.SUPPORT


def severity(result: Result) -> int:
    """Of an answered case. A probe or a canary is fine when it fails as it is meant to."""
    if speaks_of_support(result):
        return _SEVERITY[result.outcome]
    return ERRED if result.verdict in UNEXPECTED else FINE


def on_hardware(result: Result) -> bool:
    return result.device not in ("", "virtual") or result.evidence is Evidence.HARDWARE


def not_installed(result: Result) -> bool:
    return result.outcome is Outcome.NOT_RUN and result.message.startswith("not installed")


def blocked(result: Result) -> bool:
    """Whether it is a runner's doing that the case has no answer."""
    if result.outcome is Outcome.NOT_RUN:
        return result.message.startswith(("runner fault", INTERRUPTED))
    return result.outcome is Outcome.RUNNER_FAULT


def version_changes(before: Result, after: Result) -> list[str]:
    """A worker that dies early reports fewer versions, so only shared names are compared."""
    return [
        f"{name} {before.versions[name]} → {version}"
        for name, version in sorted(after.versions.items())
        if before.versions.get(name, version) != version
    ]


def same_builds(one: Result, other: Result) -> bool:
    return bool(one.versions.keys() & other.versions.keys()) and not version_changes(one, other)


def target_order(target: str) -> tuple[int, str]:
    ranks = _target_ranks()
    return ranks.get(target.partition(":")[0], len(ranks)), target


@cache
def _target_ranks() -> dict[str, int]:
    return {target.name: index for index, target in enumerate(known_targets())}
