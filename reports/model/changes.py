"""What changed between two sets of results."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from gfxmatrix.matrix.outcomes import UNANSWERED, WORKING, Verdict
from gfxmatrix.matrix.results import Result

from .causes import Cause, cause_key
from .states import REFUSED, severity, speaks_of_support, version_changes
from .text import listed

Pair = tuple[Result | None, Result | None]
"""One case, before and after."""


class Kind(StrEnum):
    """The most urgent first."""

    REGRESSION = auto()
    VANISHED = auto()
    FIX = auto()
    CHANGED = auto()
    """From one failure to another that is no worse."""
    NEW = auto()


# What is said of some of a library's cases on a target, and of all that mattered there.
_VERBS = {
    Kind.REGRESSION: ("regressed on", "lost"),
    Kind.VANISHED: ("has no result for some cases on", "has no result on"),
    Kind.FIX: ("was fixed on", "gained"),
    Kind.CHANGED: ("fails differently on",) * 2,
    Kind.NEW: ("has new cases on",) * 2,
}


@dataclass
class Change:
    kind: Kind
    whole: bool
    """Whether the library as a whole came or went on these targets."""
    pairs: list[Pair]

    @cached_property
    def cause(self) -> Cause:
        """The cases as they are now, or as they last were."""
        return Cause([result for before, after in self.pairs if (result := after or before)])

    @property
    def headline(self) -> str:
        example = self.cause.example
        library = f"{example.library} ({example.stack})" if example.stack else example.library
        return f"{library} {_VERBS[self.kind][self.whole]} {listed(self.cause.targets, 30)}"

    @property
    def dtypes(self) -> str:
        return listed(result.dtype for result in self.cause.results if result.dtype != "any")

    @property
    def outcomes(self) -> str:
        """Such as "missing_kernels → pass (dispatched)"."""
        before, after = zip(*self.pairs, strict=True)
        return f"{listed(map(_outcome, before))} → {listed(map(_outcome, after))}"

    @property
    def why(self) -> str:
        after = self.pairs[0][1]
        if after is None or self.kind in (Kind.FIX, Kind.NEW):
            return ""
        cause = self.cause
        return f"{cause.title}: {cause.message}" if cause.message else cause.title

    @property
    def versions(self) -> list[str]:
        return changed_versions(self.pairs)


def _outcome(result: Result | None) -> str:
    if result is None:
        return "nothing"
    return f"{result.outcome} ({result.evidence})" if result.outcome in WORKING else result.outcome


def changed_versions(pairs: Iterable[Pair]) -> list[str]:
    found = {
        change
        for before, after in pairs
        if before and after and before.versions != after.versions
        for change in version_changes(before, after)
    }
    return sorted(found)


def pair_up(old: Collection[Result], new: Collection[Result]) -> list[Pair]:
    """By id. If each side is one stack, the stacks' names need not match."""
    across = all(len({result.stack for result in side}) == 1 for side in (old, new))
    before, after = (
        {r.id.rpartition("/")[0] if across and r.stack else r.id: r for r in side}
        for side in (old, new)
    )
    return [(before.get(case_id), after.get(case_id)) for case_id in before | after]


def kind_of(before: Result | None, after: Result | None) -> Kind | None:
    answered = after is not None and after.outcome not in UNANSWERED
    if before is None or before.outcome in UNANSWERED:
        return Kind.NEW if answered else None
    if after is None or not answered:
        return Kind.VANISHED
    if before.outcome is after.outcome:
        return None
    was, now = severity(before), severity(after)
    if now > was:
        return Kind.REGRESSION
    if now < was and now < REFUSED:
        return Kind.FIX
    known_failure_changed = (
        before.verdict is Verdict.AS_EXPECTED and after.verdict is Verdict.REGRESSION
    )
    return Kind.REGRESSION if known_failure_changed else Kind.CHANGED


def compare(pairs: Collection[Pair]) -> list[Change]:
    """`pairs` holds the unchanged cases too: they tell a lost target from a few lost cases."""
    found = [(kind, pair) for pair in pairs if (kind := kind_of(*pair))]
    if not found:
        return []
    worked = {_place(old) for old, _ in pairs if old and _works(old)}
    works = {_place(new) for _, new in pairs if new and _works(new)}
    answered = {_place(new) for _, new in pairs if new and new.outcome not in UNANSWERED}
    changes: dict[tuple[object, ...], Change] = {}
    for kind, (before, after) in found:
        result = after or before
        assert result is not None
        place = _place(result)
        whole = {
            Kind.REGRESSION: place in worked and place not in works,
            Kind.FIX: place in works and place not in worked,
            Kind.VANISHED: place not in answered,
        }.get(kind, False)
        has_cause = after is not None and kind not in (Kind.FIX, Kind.NEW)
        cause = cause_key(result) if has_cause else None
        key = (kind, whole, result.library, result.stack, cause)
        if key not in changes:
            changes[key] = Change(kind, whole, [])
        changes[key].pairs.append((before, after))
    order = list(Kind)
    return sorted(changes.values(), key=lambda c: (order.index(c.kind), not c.whole, -len(c.pairs)))


def _place(result: Result) -> tuple[str, str]:
    return result.library, result.target


def _works(result: Result) -> bool:
    return result.outcome in WORKING and speaks_of_support(result)
