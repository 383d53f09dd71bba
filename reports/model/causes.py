"""Grouping results by cause, and saying each cause in plain words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gfxmatrix.matrix.outcomes import UNANSWERED, Outcome, Role, Verdict
from gfxmatrix.matrix.results import Result

from .states import target_order
from .text import count, listed, one_line

_PLAIN = {
    Outcome.PASS: "Passes",
    Outcome.FALLBACK: "Works only through another library or datatype",
    Outcome.NOT_IMPLEMENTED: "Refused as not implemented",
    Outcome.NO_SOLUTION: "Accepted, but no algorithm would run",
    Outcome.MISSING_KERNELS: "This build ships no kernels for the GPU",
    Outcome.OUT_OF_RESOURCES: "Needs more than the GPU has",
    Outcome.COMPILE_ERROR: "Does not compile",
    Outcome.WRONG_RESULT: "Gives wrong numbers",
    Outcome.FAILED: "Fails with an error",
    Outcome.CRASH: "Crashes the process",
    Outcome.TIMEOUT: "Hangs",
    Outcome.RUNNER_FAULT: "The runner is at fault",
    Outcome.NOT_RUN: "Did not run",
}
_PLAINER = {
    "threads": "Needs more threads than a workgroup can have",
    "lds": "Needs more shared memory (LDS) than the GPU has",
    "registers": "Needs more registers than the GPU has",
    "unwritten": "Leaves its output unwritten",
    "out_of_bounds": "Writes outside its output",
}
# These outcomes name their cause in full; their messages differ only in particulars.
_SELF_EVIDENT = frozenset(
    {Outcome.PASS, Outcome.MISSING_KERNELS, Outcome.OUT_OF_RESOURCES, Outcome.WRONG_RESULT}
)
# Targets, addresses and figures. A small number after "status", "code" or "error" is a cause.
_PARTICULARS = re.compile(
    r"((?:status|code|error|signal|exited(?: with)?)[ :=(]*\d{1,3}\b)"
    r"|gfx[0-9a-f]+(?::\w+[+-])*|0x[0-9a-f]+|(?<![a-z\d])\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:x\d+)*",
    re.IGNORECASE,
)


def title(result: Result) -> str:
    plain = _PLAINER.get(result.resource or result.wrong or "", _PLAIN[result.outcome])
    if result.expected and result.verdict is Verdict.UNEXPECTED_PASS:
        return {
            Role.SUPPORT: "Passes, though it is listed as a known failure",
            Role.PROBE: "Launches, though it is meant to overflow a limit",
            Role.CANARY: "Passes, though a fault was planted in it",
        }[result.role]
    return plain


def cause_key(result: Result) -> tuple[object, ...]:
    if result.outcome is Outcome.PASS and result.expected is None:
        return ()
    if result.outcome in UNANSWERED:
        # A runner's message names the machine or the GPU, and two of those are two causes.
        exact = result.outcome is Outcome.RUNNER_FAULT
        return result.outcome, result.message if exact else _pattern(result.message)
    pattern = "" if result.outcome in _SELF_EVIDENT else _pattern(result.message)
    # Unexpected failures are one cause, whatever was expected of each instead.
    known = result.role if result.verdict is Verdict.REGRESSION else result.expected
    return result.outcome, result.library, result.resource, result.wrong, known, pattern


@lru_cache(maxsize=4096)
def _pattern(message: str) -> str:
    return _PARTICULARS.sub(r"\1#", message.strip().partition("\n")[0][:300])


@dataclass
class Cause:
    results: list[Result]

    @property
    def example(self) -> Result:
        return self.results[0]

    @property
    def title(self) -> str:
        return title(self.example)

    @property
    def message(self) -> str:
        return one_line(self.example.message, 600)

    @property
    def targets(self) -> list[str]:
        return sorted({result.target for result in self.results}, key=target_order)

    @cached_property
    def where(self) -> str:
        libraries = listed(result.library for result in self.results)
        dtypes = listed((result.dtype for result in self.results if result.dtype != "any"), 6)
        targets = listed(self.targets)
        stacks = listed(result.stack for result in self.results if result.stack)
        what = f"{libraries} {dtypes}".strip()
        return f"{what} on {targets}{stacks and f' in {stacks}'}"

    @property
    def size(self) -> str:
        """Probes and canaries are causes of their own, which would otherwise look like repeats."""
        role = self.example.role
        return count(len(self.results), "case" if role is Role.SUPPORT else f"{role} case")

    @property
    def expectation(self) -> str:
        expected = self.example.expected
        if expected is None or any(result.expected != expected for result in self.results):
            return ""
        return f"Expected {' or '.join(expected.outcomes)}: {one_line(expected.reason)}"


def by_cause(results: Iterable[Result]) -> list[Cause]:
    """The widest cause first."""
    groups: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        groups.setdefault(cause_key(result), []).append(result)
    return [Cause(group) for group in sorted(groups.values(), key=len, reverse=True)]
