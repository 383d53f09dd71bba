"""What changed between two sets of results."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.outcomes import WORKING, Verdict
from gfxmatrix.matrix.results import Result

from .builds import Answer, everything_changed
from .findings import Finding, cause_key
from .states import is_unexpected, is_unproven_fix, severity, speaks_of_support, works
from .text import listed


class Pair(NamedTuple):
    """One case, before and after. None means that it was not asked."""

    before: Result | None
    after: Result | None
    flaky: bool = False


class Kind(StrEnum):
    """The kinds of change, most urgent first."""

    REGRESSION = auto()
    """It worked, and now works less well or not at all."""
    LOST = auto()
    """It had an answer, was asked again, and has none."""
    WORSE = auto()
    """It did not work before either, and now fails in a worse or an unexpected way."""
    NEW_FAILURE = auto()
    FIX = auto()
    WEAKER = auto()
    """It passes, on weaker evidence than its last answer had."""
    CHANGED = auto()
    """From one failure to another that is no worse."""
    NEW = auto()
    DROPPED = auto()
    """It is no longer asked."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")


FAILURES = frozenset({Kind.REGRESSION, Kind.WORSE, Kind.NEW_FAILURE})
_WITH_CAUSE = FAILURES | {Kind.LOST, Kind.CHANGED}
_VERBS = {
    Kind.REGRESSION: "regressed on",
    Kind.LOST: "has no answer now for some cases on",
    Kind.WORSE: "did not work before, and fails in a new way on",
    Kind.NEW_FAILURE: "has new cases that fail on",
    Kind.FIX: "was fixed on",
    Kind.WEAKER: "passes with weaker evidence on",
    Kind.CHANGED: "fails differently on",
    Kind.NEW: "has new cases on",
    Kind.DROPPED: "has cases that are no longer asked on",
}
_VERBS_FOR_WHOLE = {Kind.REGRESSION: "lost", Kind.LOST: "has no answer now on", Kind.FIX: "gained"}


@dataclass
class Change:
    """Cases of one library that changed in the same way."""

    kind: Kind
    whole: bool
    """Whether the library as a whole came or went on these targets."""
    pairs: list[Pair]

    @cached_property
    def finding(self) -> Finding:
        """The cases as they are now, or as they last were."""
        return Finding([result for pair in self.pairs if (result := pair.after or pair.before)])

    @property
    def headline(self) -> str:
        example = self.finding.example
        library = f"{example.library} ({example.stack})" if example.stack else example.library
        verb = (_VERBS_FOR_WHOLE if self.whole else _VERBS)[self.kind]
        return f"{library} {verb} {listed(self.finding.targets, 30)}"

    @property
    def extent(self) -> str:
        """Such as "3 cases in fp16, bf16". The targets are named if their datatypes differ."""
        finding = self.finding
        flaky = sum(pair.flaky for pair in self.pairs)
        size = f"{finding.size} ({flaky:,} flaky)" if flaky else finding.size
        if len(finding.places) > 1:
            return f"{size} of {finding.where}"
        dtypes = listed(result.dtype for result in finding.results if result.dtype != NO_DTYPE)
        return f"{size} in {dtypes}" if dtypes else size

    @property
    def outcomes(self) -> str:
        """Such as "missing_kernels → pass (dispatched)"."""
        before = listed(_outcome(pair.before) for pair in self.pairs)
        return f"{before} → {listed(_outcome(pair.after) for pair in self.pairs)}"

    @property
    def why(self) -> str:
        if self.kind is Kind.WEAKER:
            return self.finding.message
        if self.kind is Kind.LOST:
            return self.finding.message or self.finding.title
        if self.kind not in _WITH_CAUSE:
            return ""
        return ": ".join(filter(None, (self.finding.title, self.finding.message)))


def _outcome(result: Result | None) -> str:
    if result is None:
        return "nothing"
    if result.answered and not speaks_of_support(result):
        return f"{result.outcome} ({result.role})"
    return f"{result.outcome} ({result.evidence})" if result.outcome in WORKING else result.outcome


def changed_settings(pairs: Iterable[tuple[Answer, Answer]]) -> list[str]:
    """List every version, build, commit and variable that differs within some pair."""
    # Most cases of a cell share all of these, so one of them can speak for the rest.
    distinct = {
        (
            id(old.header),
            id(new.header),
            new.result.target,
            new.result.stack,
            *old.result.versions.items(),
            *new.result.versions.items(),
        ): (old, new)
        for old, new in pairs
        if old.result.answered and new.result.answered
    }
    changes = (one for pair in distinct.values() for one in everything_changed(*pair))
    return list(dict.fromkeys(changes))


def kind_of(pair: Pair) -> Kind | None:
    """Return how a case changed, or None if the change is no news."""
    before, after, flaky = pair
    if before is None or not before.answered:
        if after is None or not after.answered:
            return None
        return Kind.NEW_FAILURE if is_unexpected(after) else Kind.NEW
    if after is None or after.excused:
        return Kind.DROPPED
    if not after.answered:
        return Kind.LOST
    if before.outcome is after.outcome:
        is_weaker = before.evidence is not after.evidence and works(after)
        return Kind.WEAKER if is_weaker and after.evidence.is_weaker_than(before.evidence) else None
    if severity(after) > severity(before):
        return Kind.REGRESSION if works(before) else Kind.WORSE
    if is_unproven_fix(before, after):
        return Kind.WEAKER
    if severity(after) < severity(before) and works(after):
        return None if flaky else Kind.FIX
    if before.verdict is Verdict.AS_EXPECTED and after.verdict is Verdict.REGRESSION:
        return Kind.WORSE
    return Kind.CHANGED


def compare(pairs: Collection[Pair]) -> list[Change]:
    """Group the changes among `pairs`, most urgent first.

    Give the unchanged cases too: they tell a lost target from a few lost cases.
    """
    found = [(kind, pair) for pair in pairs if (kind := kind_of(pair))]
    if not found:
        return []
    worked = {_place(old) for old, _, _ in pairs if old and _is_supported(old)}
    working = {_place(new) for _, new, _ in pairs if new and _is_supported(new)}
    answered = {_place(new) for _, new, _ in pairs if new and new.answered}
    changes: dict[tuple[object, ...], Change] = {}
    for kind, pair in found:
        result = pair.after or pair.before
        assert result is not None
        place = _place(result)
        whole = {
            Kind.REGRESSION: place in worked and place not in working,
            Kind.FIX: place in working and place not in worked,
            Kind.LOST: place not in answered,
        }.get(kind, False)
        cause = cause_key(result) if kind in _WITH_CAUSE else None
        key = (kind, whole, result.library, result.stack, cause)
        if key not in changes:
            changes[key] = Change(kind, whole, [])
        changes[key].pairs.append(pair)
    order = list(Kind)
    return sorted(changes.values(), key=lambda c: (order.index(c.kind), not c.whole, -len(c.pairs)))


def _place(result: Result) -> tuple[str, str]:
    return result.library, result.target


def _is_supported(result: Result) -> bool:
    return result.outcome in WORKING and speaks_of_support(result)
