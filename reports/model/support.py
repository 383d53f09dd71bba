"""Deciding the status of a cell from the results of its cases."""

from collections.abc import Collection, Container, Mapping
from typing import NamedTuple

from gfxmatrix.matrix.outcomes import WORKING, Cause, Evidence, Outcome, Verdict
from gfxmatrix.matrix.results import Result, falls_short
from gfxmatrix.matrix.selectors import CAPABILITIES
from gfxmatrix.matrix.targets import TargetTable
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from .entries import Entry
from .states import (
    DANGEROUS,
    ERRORS,
    OWN_SUITES,
    CellKey,
    Status,
    processor_of,
    speaks_of_support,
    target_order,
)

Cells = Mapping[CellKey, Mapping[str, Entry]]

_REFUSALS = frozenset({Outcome.NOT_IMPLEMENTED, Outcome.NO_SOLUTION})
# The datatypes that only some GPUs have, and the selector that names those GPUs.
_NEEDS = {
    "fp8_e4m3": "fp8_ocp",
    "fp8_e5m2": "fp8_ocp",
    "fp8_e4m3fnuz": "fp8_fnuz",
    "fp8_e5m2fnuz": "fp8_fnuz",
    "mxfp4": "mxfp4",
    "tf32": "tf32",
}
_INSTRUCTIONS = {"fp8_ocp": "OCP fp8", "fp8_fnuz": "FNUZ fp8"}


class Lack(NamedTuple):
    """Instructions that a cell needs and its GPU lacks.

    This only explains a refusal that was seen. It never decides whether a case works.
    """

    instructions: str = ""
    """Such as "OCP fp8"."""
    done_without: tuple[str, ...] = ()
    """The targets on which the records show the same work being done without them."""
    may_fall_back: bool = False
    """An expectation says that the library could work without them."""

    @property
    def is_to_blame(self) -> bool:
        return bool(self.instructions) and not (self.done_without or self.may_fall_back)


def lacks_of(cells: Cells, targets: TargetTable) -> dict[CellKey, Lack]:
    """Return what each cell's GPU lacks, and what shows that this need not stop it.

    That is the same library working on a GPU that lacks the same, or any library passing here.
    """
    lacked = {key: _lacked_by_gpu(key, cases, targets) for key, cases in cells.items()}
    working: dict[tuple[str, str, str], set[str]] = {}
    passing = set()
    for key, instructions in lacked.items():
        if instructions:
            # A user's test that is named for a datatype need not compute in it.
            results = [entry.current for entry in cells[key].values()]
            outcomes = {one.outcome for one in results if one.suite not in OWN_SUITES}
            if outcomes & WORKING:
                working.setdefault((instructions, key.dtype, key.library), set()).add(key.target)
            if Outcome.PASS in outcomes:
                passing.add((instructions, key.dtype, key.target))
    lacks = {}
    for key, instructions in lacked.items():
        found = working.get((instructions, key.dtype, key.library), set())
        if (instructions, key.dtype, key.target) in passing:
            found = found | {key.target}
        rules = (entry.result.expected for entry in cells[key].values())
        may_fall_back = bool(instructions) and any(
            rule and Outcome.FALLBACK in rule.outcomes for rule in rules
        )
        lacks[key] = Lack(instructions, tuple(sorted(found, key=target_order)), may_fall_back)
    return lacks


def _lacked_by_gpu(key: CellKey, cases: Mapping[str, Entry], targets: TargetTable) -> str:
    target = targets.targets.get(processor_of(key.target))
    if target is None or target.fp8 == "unknown":
        return ""
    if not target.sparse and all("sparse" in entry.result.params for entry in cases.values()):
        return "sparse matrix"
    needed = _NEEDS.get(key.dtype)
    return _INSTRUCTIONS.get(needed, needed) if needed and not CAPABILITIES[needed](target) else ""


def mixes_fp8_flavours(result: Result) -> bool:
    """Return whether one operand is OCP fp8 and the other FNUZ, which no GPU can multiply."""
    second = _NEEDS.get(str(result.params.get("b")))
    return second is not None and {_NEEDS.get(result.dtype), second} == {"fp8_ocp", "fp8_fnuz"}


def offered_nowhere(cells: Cells, targets: TargetTable) -> set[str]:
    """Return the ids of the cases that their library refuses on every GPU.

    Only cells in which something works are consulted, since the others refuse everything.
    """
    rows: dict[tuple[str, ...], dict[str, Mapping[str, Entry]]] = {}
    for key, cell in cells.items():
        if any(entry.result.outcome in WORKING for entry in cell.values()):
            rows.setdefault(key[1:], {})[key.target] = cell
    return {
        entry.result.id
        for row in rows.values()
        for cell in row.values()
        for entry in cell.values()
        if entry.result.outcome in _REFUSALS and _is_refused_everywhere(entry.result, row, targets)
    }


def _is_refused_everywhere(
    result: Result, row: Mapping[str, Mapping[str, Entry]], targets: TargetTable
) -> bool:
    if result.suite in OWN_SUITES:
        return False  # a user's test is something that they need, and no mere combination
    suite, _, rest = result.id.split("/", 2)
    families, refusals = set(), set()
    for target, cell in row.items():
        entry = cell.get(f"{suite}/{target}/{rest}")
        if entry is None or not entry.result.answered:
            continue
        if entry.result.outcome not in _REFUSALS or entry.once_worked:
            return False
        facts = targets.targets.get(processor_of(target))
        families.add(facts.family if facts else processor_of(target))
        refusals.add(entry.result.outcome)
    expected = result.expected
    is_documented = expected and expected.every_target and result.verdict is Verdict.AS_EXPECTED
    if is_documented or mixes_fp8_flavours(result):
        return True
    # One family says nothing of the others, and a missing algorithm is a gap in one GPU's tuning.
    return len(families) > 1 and Outcome.NO_SOLUTION not in refusals


def status_of(entries: Collection[Entry], nowhere: Container[str], lack: Lack) -> Status:
    """Return a cell's status."""
    counted = [e for e in entries if speaks_of_support(e.result) and e.result.id not in nowhere]
    if not DANGEROUS.isdisjoint([entry.result.outcome for entry in counted]):
        return Status.BROKEN  # even if the answer has since been lost
    results = [entry.missed or entry.result for entry in counted]
    outcomes = {result.outcome for result in results}
    gaps = []
    if not outcomes.isdisjoint((Outcome.NOT_RUN, Outcome.RUNNER_FAULT)):
        gaps = [result for result in results if not result.answered]
        outcomes -= {result.outcome for result in gaps}
    if outcomes & WORKING and outcomes - WORKING:
        return Status.PARTIAL
    if gaps and any(entry.missed for entry in counted):
        return Status.LOST
    if not outcomes and any(gap.cause is Cause.NOT_INSTALLED for gap in gaps):
        return Status.NOT_INSTALLED
    if not outcomes or any(map(falls_short, gaps)):
        return Status.UNKNOWN
    if outcomes <= WORKING and all(_is_unchecked(one) for one in results if one.answered):
        return Status.UNKNOWN
    if outcomes <= WORKING:
        return Status.FALLS_BACK if Outcome.FALLBACK in outcomes else Status.SUPPORTED
    return _why_nothing_works([result for result in results if result.answered], lack)


def _is_unchecked(result: Result) -> bool:
    """Return whether a user's program passed although its kernels were not executed."""
    return result.suite == OWN_PROGRAM and result.evidence is Evidence.DISPATCHED


def _why_nothing_works(results: Collection[Result], lack: Lack) -> Status:
    outcomes = {result.outcome for result in results}
    errors = [result for result in results if result.outcome in ERRORS]
    # Some libraries refuse a datatype that the GPU lacks with a general error.
    if errors and not (
        lack.is_to_blame and all(one.verdict is Verdict.AS_EXPECTED for one in errors)
    ):
        return Status.BROKEN
    # A library can build tf32 from other instructions, so another build may well have it.
    if Outcome.MISSING_KERNELS in outcomes and (
        not lack.is_to_blame or lack.instructions == "tf32"
    ):
        return Status.NOT_IN_BUILD
    if lack.is_to_blame or outcomes == {Outcome.OUT_OF_RESOURCES}:
        return Status.GPU_CANNOT
    return Status.UNSUPPORTED
