"""What works on a GPU instead of a cell's failing cases, from the records alone."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gfxmatrix.matrix.outcomes import WORKING, Outcome
from gfxmatrix.matrix.results import Result

from .entries import Entry
from .states import CellKey, is_plain_pass, speaks_of_support
from .text import listed

_OTHER_FLAVOUR = {
    "fp8_e4m3": "fp8_e4m3fnuz",
    "fp8_e5m2": "fp8_e5m2fnuz",
    "fp8_e4m3fnuz": "fp8_e4m3",
    "fp8_e5m2fnuz": "fp8_e5m2",
}
_TRANSPOSES = ("NN", "NT", "TN", "TT")
Cases = Mapping[str, Entry]


@dataclass(frozen=True)
class Alternative:
    """Something that passed on the same GPU."""

    cell: CellKey
    words: str
    """How it differs from what failed, such as "rocblas" or "trans TN"."""
    covers: int
    """How many of the failing cases passed in this form. 0 if only others of their kind ran."""
    misses: int = 0
    """How many of them fail in this form too, and count against its cell."""


def alternatives(
    key: CellKey,
    failing: Sequence[Result],
    column: Mapping[CellKey, Cases],
    nowhere: Container[str],
) -> list[Alternative]:
    """Return the alternatives to `failing`, best first. `column` has the cells of their GPU."""
    found = list(_other_transposes(key, failing, column[key]))
    # Where the cell works in part, only the very problems that fail are of interest.
    nothing_works = not any(entry.current.outcome in WORKING for entry in column[key].values())
    problems = list(map(_problem, failing))
    for other, cases in column.items():
        if other != key and other.dtype in (key.dtype, _OTHER_FLAVOUR.get(key.dtype)):
            same = [cases[one] for one in _ids_in(problems, key.dtype, other) if one in cases]
            failed = [entry.result.id for entry in same if not _passes(entry)]
            covers, misses = len(same) - len(failed), sum(one not in nowhere for one in failed)
            if covers or (
                nothing_works and not same and _multiplies_alike(failing, cases, nowhere)
            ):
                found.append(Alternative(other, _difference(key, other), covers, misses))

    def distance(one: Alternative) -> int:
        return sum(ours != theirs for ours, theirs in zip(key, one.cell, strict=True))

    # Two changes at once are worth naming only where no single change helps.
    nearest = max(1, min(map(distance, found), default=1))
    found = [one for one in found if distance(one) <= nearest]
    return sorted(found, key=lambda one: (-one.covers, distance(one), one.words))


def _multiplies_alike(failing: Sequence[Result], cases: Cases, nowhere: Container[str]) -> bool:
    """Return whether a cell that was asked none of the failing problems still helps.

    That happens between suites. It helps if both multiply matrices, and it passes every dense
    product that it offers.
    """
    products = [
        entry
        for entry in cases.values()
        if "shape" in entry.result.params
        and "sparse" not in entry.result.params
        and entry.result.id not in nowhere
    ]
    is_product = any("shape" in result.params for result in failing)
    return is_product and bool(products) and all(map(_passes, products))


def _problem(result: Result) -> tuple[str, str]:
    """Return the parts of a case's id that its cell does not decide: its suite and its axes."""
    axes = result.id.split("/")[4 : -1 if result.stack else None]
    return result.suite, "".join(f"/{axis}" for axis in axes)


def _ids_in(problems: Iterable[tuple[str, str]], dtype: str, cell: CellKey) -> Iterator[str]:
    """Yield the ids that problems of one datatype have in another cell of the same GPU."""
    place = f"/{cell.target}/{cell.library}/{cell.dtype}"
    stack = f"/stack:{cell.stack}" if cell.stack else ""
    for suite, axes in problems:
        if cell.dtype != dtype:  # the second operand changes its flavour too
            axes = re.sub(r"(?<=:)fp8_\w+", lambda one: _OTHER_FLAVOUR.get(one[0], one[0]), axes)
        yield f"{suite}{place}{axes}{stack}"


def _other_transposes(
    key: CellKey, failing: Sequence[Result], cases: Cases
) -> Iterator[Alternative]:
    covers = dict.fromkeys(_TRANSPOSES, 0)
    for result in failing:
        if own := result.params.get("trans"):
            start, _, end = result.id.partition(f"/trans:{own}")
            for trans in _TRANSPOSES:
                if trans != own and (entry := cases.get(f"{start}/trans:{trans}{end}")):
                    covers[trans] += _passes(entry)
    if most := max(covers.values()):
        yield Alternative(key, f"trans {listed(t for t in covers if covers[t] == most)}", most)


def _passes(entry: Entry) -> bool:
    result = entry.missed or entry.result
    return is_plain_pass(result) or (result.outcome is Outcome.PASS and speaks_of_support(result))


def _difference(key: CellKey, other: CellKey) -> str:
    words = [theirs for ours, theirs in zip(key[1:3], other[1:3], strict=True) if ours != theirs]
    if other.stack != key.stack:
        words.append(f"in {other.stack or 'the unnamed stack'}" if words else other.stack)
    return " ".join(words) or "the unnamed stack"
