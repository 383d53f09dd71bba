"""The states of a cell, and which of two results is the worse."""

from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

from gfxmatrix.matrix.outcomes import UNEXPECTED, Evidence, Outcome, Role
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.targets import known_targets
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM, OWN_TESTS

from .text import clean

OWN_SUITES = (OWN_TESTS, OWN_PROGRAM)


class CellKey(NamedTuple):
    """The place of a cell in the support table."""

    target: str
    library: str
    dtype: str
    stack: str

    def __str__(self) -> str:
        return clean("/".join(self).removesuffix("/"))


def cell_of(result: Result) -> CellKey:
    return CellKey(result.target, result.library, result.dtype, result.stack)


class State(StrEnum):
    """A cell's state in `support.json`. Programs rely on there being just these five."""

    SUPPORTED = auto()
    PARTIAL = auto()
    UNSUPPORTED = auto()
    BROKEN = auto()
    UNKNOWN = auto()


class Status(StrEnum):
    """What a cell tells a reader. Each is one of the five states, with the reason for it."""

    SUPPORTED = auto()
    PARTIAL = auto()
    FALLS_BACK = auto()
    NOT_IN_BUILD = auto()
    GPU_CANNOT = auto()
    UNSUPPORTED = auto()
    BROKEN = auto()
    LOST = auto()
    NOT_INSTALLED = auto()
    UNKNOWN = auto()

    @property
    def state(self) -> State:
        return LEGEND[self].state

    @property
    def label(self) -> str:
        return f"{LEGEND[self].symbol} {LEGEND[self].words}"


class LegendEntry(NamedTuple):
    state: State
    symbol: str
    words: str
    meaning: str


LEGEND = {
    Status.SUPPORTED: LegendEntry(
        State.SUPPORTED, "✓", "supported", "every answered case that the library offers passed"
    ),
    Status.PARTIAL: LegendEntry(State.PARTIAL, "◐", "partial", "some cases work and some do not"),
    Status.FALLS_BACK: LegendEntry(
        State.PARTIAL, "≈", "falls back", "it works, through another datatype or library"
    ),
    Status.NOT_IN_BUILD: LegendEntry(
        State.UNSUPPORTED,
        "◇",
        "not in this build",
        "the build under test has no kernels for this GPU; another build may",
    ),
    Status.GPU_CANNOT: LegendEntry(
        State.UNSUPPORTED, "⊘", "this GPU cannot", "the GPU lacks the datatype or the resources"
    ),
    Status.UNSUPPORTED: LegendEntry(
        State.UNSUPPORTED, "–", "unsupported", "the library refused every case"
    ),
    Status.BROKEN: LegendEntry(
        State.BROKEN, "✗", "broken", "wrong numbers, a crash, a hang, or only errors"
    ),
    Status.LOST: LegendEntry(
        State.UNKNOWN, "▽", "answer lost", "it was answered before, and not when last asked"
    ),
    Status.NOT_INSTALLED: LegendEntry(
        State.UNKNOWN, "·", "not installed", "the library is not on the machine"
    ),
    Status.UNKNOWN: LegendEntry(State.UNKNOWN, "?", "unknown", "too little ran to say"),
}
EVIDENCE_MEANINGS = {
    Evidence.HARDWARE: "ran on that GPU, with whatever checks the test makes",
    Evidence.EMULATED: "the kernels ran on the CPU, with whatever checks the test makes",
    Evidence.DISPATCHED: "the real library on the virtual device, numbers not checked",
    Evidence.COMPILED: "the compiler's figures only",
}
CHECKED_MEANING = "of the cases that work, those whose numbers were compared with a reference"

EXECUTED = (Evidence.HARDWARE, Evidence.EMULATED)
DANGEROUS = frozenset({Outcome.WRONG_RESULT, Outcome.CRASH, Outcome.TIMEOUT})
"""One such case breaks a cell: a caller cannot catch it and go on."""
ERRORS = DANGEROUS | {Outcome.FAILED, Outcome.COMPILE_ERROR}

_PASS = Outcome.PASS  # looking up a member of an enum is slow before Python 3.12
FINE, FELL_BACK, REFUSED, ERRED = range(4)
_SEVERITY = (
    dict.fromkeys(Outcome, REFUSED)
    | dict.fromkeys(ERRORS, ERRED)
    | {Outcome.PASS: FINE, Outcome.FALLBACK: FELL_BACK}
)


def speaks_of_support(result: Result) -> bool:
    """Return whether the case is an ordinary one, and not a probe or a canary."""
    return result.expected is None or result.expected.role is Role.SUPPORT


def severity(result: Result) -> int:
    """Rank an answer from FINE to ERRED. A probe or a canary is fine if it fails as meant."""
    if speaks_of_support(result):
        return _SEVERITY[result.outcome]
    return ERRED if is_unexpected(result) else FINE


def works(result: Result) -> bool:
    return severity(result) < REFUSED


def is_unproven_fix(before: Result, after: Result) -> bool:
    """Return whether a case now works only on weaker evidence than showed it to fail."""
    return works(after) and not works(before) and after.evidence.is_weaker_than(before.evidence)


def is_plain_pass(result: Result) -> bool:
    """Return whether a case passed with no rule about it. Most do, so many loops skip them."""
    return result.outcome is _PASS and result.expected is None


def is_unexpected(result: Result) -> bool:
    return not is_plain_pass(result) and result.verdict in UNEXPECTED


def on_hardware(result: Result) -> bool:
    return result.device not in ("", "virtual") or result.evidence is Evidence.HARDWARE


def processor_of(target: str) -> str:
    """Return a target ID without its features. Unlike `TargetId`, this accepts any text."""
    return target.partition(":")[0]


def target_order(target: str) -> tuple[int, str]:
    """Return a key that sorts targets in release order."""
    ranks = _target_ranks()
    return ranks.get(processor_of(target), len(ranks)), target


@cache
def _target_ranks() -> dict[str, int]:
    return {target.name: index for index, target in enumerate(known_targets())}
