"""Findings: results grouped by their cause, with the cause in plain words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.outcomes import CAUSE_MEANINGS, Fault, Outcome, Role, Verdict
from gfxmatrix.matrix.results import Result

from .states import CellKey, cell_of, is_plain_pass, target_order
from .support import mixes_fp8_flavours
from .text import count, listed, one_line

MOST_PLACES = 4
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
    "threads": "Asks for more threads than a workgroup of this kernel can have",
    "lds": "Needs more shared memory (LDS) than the GPU has",
    "registers": "Needs more registers than the GPU has",
    "unwritten": "Leaves its output unwritten",
    "out_of_bounds": "Reads or writes outside its arrays",
}
_FAULTS = {
    Fault.WRITE_OUT_OF_BOUNDS: "Writes outside its arrays",
    Fault.READ_OUT_OF_BOUNDS: "Reads outside its arrays",
    Fault.INACTIVE_LANE: "Reads from a lane that is not active",
    Fault.SKIPPED_BARRIER: "Some threads skip a barrier",
    Fault.RACE: "Has a data race",
    Fault.TRAP: "A kernel traps, or fails an assertion",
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
    """Say in plain words what happened to a case."""
    if result.cause and result.outcome is Outcome.NOT_RUN:
        return f"No answer: {CAUSE_MEANINGS[result.cause]}"
    if result.expected and result.verdict is Verdict.UNEXPECTED_PASS:
        return {
            Role.SUPPORT: "Passes, though it is listed as a known failure",
            Role.PROBE: "Launches, though it is meant to overflow a limit",
            Role.CANARY: "Passes, though a fault was planted in it",
        }[result.role]
    if result.our_limit and result.outcome is Outcome.PASS:
        return f"Launches, with its numbers not checked: {CAUSE_MEANINGS[result.our_limit.cause]}"
    if _refuses_two_flavours(result):
        return "Refused: one operand is OCP fp8 and the other FNUZ, and no GPU has both flavours"
    if result.fault in _FAULTS:
        return _FAULTS[result.fault]
    return _PLAINER.get(result.resource or result.wrong or "", _PLAIN[result.outcome])


def _refuses_two_flavours(result: Result) -> bool:
    refused = result.outcome in (Outcome.NO_SOLUTION, Outcome.NOT_IMPLEMENTED)
    return refused and mixes_fp8_flavours(result)


def name_of_test(result: Result) -> str:
    """Return the name of the user's own test or command, or "" for a case of a suite."""
    name = str(result.params.get("test") or result.params.get("command") or "")
    # Two test programs can each have a test of one name.
    return f"{program}: {name}" if name and (program := result.params.get("program")) else name


def cause_key(result: Result) -> tuple[object, ...]:
    """Return a key that is equal for results with the same cause."""
    if not result.answered:
        # A runner's message names the machine or the GPU, and two of those are two causes.
        exact = result.outcome is Outcome.RUNNER_FAULT
        return result.outcome, result.cause, result.message if exact else _pattern(result.message)
    if result.our_limit and is_plain_pass(result):
        return result.outcome, result.our_limit.cause
    pattern = "" if result.outcome in _SELF_EVIDENT else _pattern(result.message)
    # Unexpected failures are one cause, whatever was expected of each instead.
    known = result.role if result.verdict is Verdict.REGRESSION else result.expected
    kind = (
        result.outcome,
        result.resource,
        result.wrong,
        result.fault,
        _refuses_two_flavours(result),
    )
    return *kind, result.library, known, pattern


@lru_cache(maxsize=4096)
def _pattern(message: str) -> str:
    return _PARTICULARS.sub(r"\1#", message.strip().partition("\n")[0][:300])


def places(cells: Iterable[CellKey]) -> list[str]:
    """Name cells in phrases such as "rocblas fp16, bf16 on gfx942", which fit no other cell."""
    rows: dict[tuple[str, str, str], set[str]] = {}
    for target, library, dtype, stack in cells:
        rows.setdefault((library, stack, dtype), set()).add(target)
    alike: dict[tuple[str, str, frozenset[str]], list[str]] = {}
    for (library, stack, dtype), targets in rows.items():
        dtypes = alike.setdefault((library, stack, frozenset(targets)), [])
        if dtype != NO_DTYPE:
            dtypes.append(dtype)
    phrases = []
    for (library, stack, shared), dtypes in alike.items():
        what = f"{library} {listed(dtypes, 6)}".strip()
        phrase = f"{what} on {listed(sorted(shared, key=target_order))}"
        phrases.append(f"{phrase} in {stack}" if stack else phrase)
    return phrases


@dataclass
class Finding:
    """Results that share a cause. The first of them serves as the example."""

    results: list[Result]

    @property
    def example(self) -> Result:
        return self.results[0]

    @property
    def title(self) -> str:
        return title(self.example)

    @property
    def shortfall(self) -> str:
        """The title for results that stand in the way of exit 0 without being unexpected."""
        if not self.example.answered:
            return self.title
        evidence = listed(result.evidence for result in self.results)
        return f"The evidence ({evidence}) is weaker than required"

    @property
    def message(self) -> str:
        """The example's own words, unless they only repeat the title."""
        example = self.example
        if example.cause and example.message == CAUSE_MEANINGS[example.cause]:
            return ""
        message = one_line(example.message, 600)
        limit = one_line(example.our_limit.detail) if example.our_limit else ""
        if limit and limit not in message:
            return f"{message} (a limit of gfxmatrix: {limit})" if message else limit
        return message

    @property
    def targets(self) -> list[str]:
        return sorted({result.target for result in self.results}, key=target_order)

    @cached_property
    def places(self) -> list[str]:
        return places(map(cell_of, self.results))

    @property
    def where(self) -> str:
        return listed(self.places, MOST_PLACES, "; ")

    @cached_property
    def tests(self) -> list[str]:
        """The user's tests among the results, each with the line at which it failed."""
        named = ((name_of_test(result), result.location) for result in self.results)
        return list(dict.fromkeys(" at ".join(filter(None, pair)) for pair in named if any(pair)))

    @property
    def size(self) -> str:
        """Such as "3 cases". Probes and canaries are named, or they would look like repeats."""
        role = self.example.role
        return count(len(self.results), "case" if role is Role.SUPPORT else f"{role} case")

    @property
    def expectation(self) -> str:
        """What the rule that covers all of the results says, if one does."""
        expected = self.example.expected
        if expected is None or any(result.expected != expected for result in self.results):
            return ""
        wanted = " or ".join([*expected.outcomes, *expected.causes])
        said = f"Expected {wanted}: {one_line(expected.reason)}"
        if self.example.verdict is Verdict.UNEXPECTED_PASS and expected.role is Role.SUPPORT:
            return f"{said}. `gfxmatrix accept --prune` removes rules that no longer hold."
        return said


def by_cause(results: Iterable[Result]) -> list[Finding]:
    """Group results by cause, the widest first."""
    groups: dict[tuple[object, ...], list[Result]] = {}
    for result in results:
        key = () if is_plain_pass(result) and not result.our_limit else cause_key(result)
        groups.setdefault(key, []).append(result)
    return [Finding(group) for group in sorted(groups.values(), key=len, reverse=True)]
