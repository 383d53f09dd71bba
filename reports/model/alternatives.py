"""What works on a GPU instead of a cell's failing cases, from the records alone."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gfxmatrix.matrix.outcomes import WORKING, Outcome
from gfxmatrix.matrix.results import Result

from .entries import Entry
from .states import DANGEROUS, EXECUTED, CellKey, speaks_of_support
from .text import listed

_OTHER_FLAVOUR = {
    "fp8_e4m3": "fp8_e4m3fnuz",
    "fp8_e5m2": "fp8_e5m2fnuz",
    "fp8_e4m3fnuz": "fp8_e4m3",
    "fp8_e5m2fnuz": "fp8_e5m2",
}
_TRANSPOSES = ("NN", "NT", "TN", "TT")
_PASSES = frozenset({Outcome.PASS})
Cases = Mapping[str, Entry]


@dataclass(frozen=True)
class Alternative:
    """Something that passed on the same GPU."""

    cell: CellKey
    words: str
    """How it differs from what failed, such as "rocblas" or "trans TN"."""
    covers: int
    """How many of the failing cases passed in this form. 0 if only others of their kind ran."""
    covers_most: bool = False
    """Most of them were asked in this form, and none failed that counts against its cell."""
    caveats: tuple[str, ...] = ()
    """What a reader should know before they switch, such as "falls back"."""


def alternatives(
    key: CellKey,
    failing: Sequence[Result],
    column: Mapping[CellKey, Cases],
    nowhere: Container[str],
) -> list[Alternative]:
    """Return the alternatives to `failing`, best first. `column` has the cells of their GPU."""
    search = _Search(key, failing, column, nowhere)
    found = [*search.other_transposes(), *search.other_cells(_PASSES)]
    found += [one for one in search.tried_by_the_case() if all(one.cell != f.cell for f in found)]
    # Where the cell works in part, only the very problems that fail are of interest.
    if not found and not any(entry.current.outcome in WORKING for entry in column[key].values()):
        found = list(search.other_cells(WORKING)) or list(search.similar_cells())

    def distance(one: Alternative) -> int:
        return sum(ours != theirs for ours, theirs in zip(key, one.cell, strict=True))

    # Two changes at once are worth naming only where no single change helps.
    nearest = max(1, min(map(distance, found), default=1))
    found = [one for one in found if distance(one) <= nearest]
    return sorted(found, key=lambda one: (-one.covers, len(one.caveats), distance(one), one.words))


class _Search:
    """The places in which to look for an alternative to a cell's failing cases."""

    def __init__(
        self,
        key: CellKey,
        failing: Sequence[Result],
        column: Mapping[CellKey, Cases],
        nowhere: Container[str],
    ) -> None:
        self._key, self._failing, self._column, self._nowhere = key, failing, column, nowhere
        self._problems = list(map(_problem, failing))
        self._night = max(column[key][result.id].asked for result in failing)
        dtypes = key.dtype, _OTHER_FLAVOUR.get(key.dtype)
        self._others = [other for other in column if other != key and other.dtype in dtypes]

    def other_transposes(self) -> Iterator[Alternative]:
        cases = self._column[self._key]
        passed: dict[str, list[Entry]] = {trans: [] for trans in _TRANSPOSES}
        for result in self._failing:
            if own := result.params.get("trans"):
                start, _, end = result.id.partition(f"/trans:{own}")
                for trans in _TRANSPOSES:
                    entry = cases.get(f"{start}/trans:{trans}{end}")
                    if entry and _gave(entry, _PASSES):
                        passed[trans].append(entry)
        if most := max(map(len, passed.values())):
            best = [trans for trans in passed if len(passed[trans]) == most]
            caveats = self._caveats([entry for trans in best for entry in passed[trans]])
            yield Alternative(self._key, f"trans {listed(best)}", most, caveats=caveats)

    def other_cells(self, outcomes: Container[Outcome]) -> Iterator[Alternative]:
        """Yield the cells in which some of the very same problems had one of the outcomes."""
        for other in self._others:
            same = self._same_problems(other)
            if worked := [entry for entry in same if _gave(entry, outcomes)]:
                counted = [entry for entry in same if entry.result.id not in self._nowhere]
                most = len(counted) == len(worked) and 2 * len(same) > len(self._failing)
                words, caveats = _difference(self._key, other), self._caveats(worked, other)
                yield Alternative(other, words, len(worked), most, caveats)

    def tried_by_the_case(self) -> Iterator[Alternative]:
        """Yield the libraries that a failing case tried for itself, as the routing suite's do."""
        served = Counter(
            str(r.details["served_by"]) for r in self._failing if "served_by" in r.details
        )
        for library, covers in served.items():
            other = self._key._replace(library=library)
            # The library's own cell may know better, as after an upgrade.
            results = (entry.current for entry in self._column.get(other, {}).values())
            outcomes = {result.outcome for result in results if result.answered}
            if not outcomes or outcomes & WORKING:
                yield Alternative(other, library, covers)

    def similar_cells(self) -> Iterator[Alternative]:
        """Yield the cells that were asked none of the failing problems, and still help.

        That happens between suites. One helps if both multiply matrices, and it passes every
        dense product that it offers.
        """
        if not any("shape" in result.params for result in self._failing):
            return
        kind = "dense" if all("sparse" in one.params for one in self._failing) else "other cases"
        for other in self._others:
            products = [
                entry
                for entry in self._column[other].values()
                if "shape" in entry.result.params
                and "sparse" not in entry.result.params
                and entry.result.id not in self._nowhere
            ]
            if products and all(_gave(entry, _PASSES) for entry in products):
                caveats = (kind, *self._caveats(products, other))
                yield Alternative(other, _difference(self._key, other), 0, caveats=caveats)

    def _same_problems(self, other: CellKey) -> list[Entry]:
        cases = self._column[other]
        return [
            cases[one] for one in _ids_in(self._problems, self._key.dtype, other) if one in cases
        ]

    def _caveats(self, worked: Sequence[Entry], other: CellKey | None = None) -> tuple[str, ...]:
        neighbours = self._column[other].values() if other else ()
        caveats = {
            "falls back": any(entry.result.outcome is Outcome.FALLBACK for entry in worked),
            "not checked": any(entry.result.evidence not in EXECUTED for entry in worked),
            "flaky": any(entry.flakiness(self._night) for entry in worked if entry.has_history),
            "older result": any(entry.asked < self._night for entry in worked),
            "broken in other cases": any(
                entry.result.outcome in DANGEROUS and speaks_of_support(entry.result)
                for entry in neighbours
            ),
        }
        return tuple(caveat for caveat, holds in caveats.items() if holds)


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


def _gave(entry: Entry, outcomes: Container[Outcome]) -> bool:
    result = entry.missed or entry.result
    return result.outcome in outcomes and speaks_of_support(result)


def _difference(key: CellKey, other: CellKey) -> str:
    words = [theirs for ours, theirs in zip(key[1:3], other[1:3], strict=True) if ours != theirs]
    if other.stack != key.stack:
        words.append(f"in {other.stack or 'the unnamed stack'}" if words else other.stack)
    return " ".join(words) or "the unnamed stack"
