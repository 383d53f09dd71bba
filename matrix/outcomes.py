"""Outcome (what happened), evidence (how we know) and verdict (whether it was expected)."""

from collections.abc import Collection
from enum import StrEnum, auto


class Outcome(StrEnum):
    """What happened to a case. docs/outcomes.md explains each."""

    PASS = auto()
    FALLBACK = auto()
    NOT_IMPLEMENTED = auto()
    NO_SOLUTION = auto()
    MISSING_KERNELS = auto()
    OUT_OF_RESOURCES = auto()
    COMPILE_ERROR = auto()
    WRONG_RESULT = auto()
    FAILED = auto()
    CRASH = auto()
    TIMEOUT = auto()
    RUNNER_FAULT = auto()
    NOT_RUN = auto()


UNANSWERED = frozenset({Outcome.RUNNER_FAULT, Outcome.NOT_RUN})
"""Outcomes that say nothing about the case."""

WORKING = frozenset({Outcome.PASS, Outcome.FALLBACK})


class Cause(StrEnum):
    """Why a case has no answer. `CAUSE_MEANINGS` explains each."""

    SKIPPED = auto()
    GPU_UNUSED = auto()
    NOT_INSTALLED = auto()
    LOAD_ERROR = auto()
    NOT_MODELLED = auto()
    TOO_LARGE = auto()
    NO_COMPILER = auto()
    HOST_MEMORY = auto()
    FAILED_AT_LIMIT = auto()
    TOO_SLOW = auto()
    INTERRUPTED = auto()
    DESELECTED = auto()
    RUNNER_FAULT = auto()
    UNKNOWN = auto()


CAUSE_MEANINGS = {
    Cause.SKIPPED: "the test skipped itself",
    Cause.GPU_UNUSED: "the test passed without using the GPU",
    Cause.NOT_INSTALLED: "the library is not installed",
    Cause.LOAD_ERROR: "the library is installed and does not load",
    Cause.NOT_MODELLED: "gfxmatrix does not model something that the case needs",
    Cause.TOO_LARGE: "the case is too large for gfxmatrix",
    Cause.NO_COMPILER: "gfxmatrix's own compiler lacks the target",
    Cause.HOST_MEMORY: "the host has too little memory to stand in for the GPU",
    Cause.FAILED_AT_LIMIT: "the test failed after it met a limit of gfxmatrix",
    Cause.TOO_SLOW: "gfxmatrix was still executing its kernels when its time ran out",
    Cause.INTERRUPTED: "the run ended before this case",
    Cause.DESELECTED: "the job left out a case of its plan",
    Cause.RUNNER_FAULT: "the machine is at fault",
    Cause.UNKNOWN: "the record does not say why",
}

OUR_LIMITS = frozenset({Cause.NOT_MODELLED, Cause.TOO_LARGE, Cause.NO_COMPILER, Cause.HOST_MEMORY})
"""Limits of gfxmatrix. They are never the fault of a GPU, a library or the user's code."""


class Evidence(StrEnum):
    """How we know an outcome, strongest first."""

    HARDWARE = auto()
    EMULATED = auto()
    DISPATCHED = auto()
    COMPILED = auto()
    NONE = auto()

    def is_weaker_than(self, other: "Evidence") -> bool:
        order = list(Evidence)
        return order.index(self) > order.index(other)


class Fault(StrEnum):
    """What the emulator can catch a kernel doing."""

    WRITE_OUT_OF_BOUNDS = auto()
    READ_OUT_OF_BOUNDS = auto()
    INACTIVE_LANE = auto()
    SKIPPED_BARRIER = auto()
    RACE = auto()
    MISSING_WAIT = auto()
    TRAP = auto()
    OTHER = auto()


class Role(StrEnum):
    """What a case is for."""

    SUPPORT = auto()
    PROBE = auto()
    """Meant to overflow a limit. It says nothing about support."""
    CANARY = auto()
    """A planted fault that proves the suite can see it. It says nothing about support."""


class Verdict(StrEnum):
    """Whether an outcome was expected."""

    AS_EXPECTED = auto()
    REGRESSION = auto()
    UNEXPECTED_PASS = auto()
    NONE = auto()
    """The case was not answered."""


UNEXPECTED = frozenset({Verdict.REGRESSION, Verdict.UNEXPECTED_PASS})


def verdict(outcome: Outcome, expected: Collection[Outcome] = (Outcome.PASS,)) -> Verdict:
    if outcome in UNANSWERED:
        return Verdict.NONE
    if outcome in expected:
        return Verdict.AS_EXPECTED
    return Verdict.UNEXPECTED_PASS if outcome is Outcome.PASS else Verdict.REGRESSION
