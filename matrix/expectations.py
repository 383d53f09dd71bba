"""Expectations: the outcomes, other than a pass, that someone has a reason to expect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .cases import Case
from .errors import UsageError
from .matching import Match, MatchIndex, read_match
from .outcomes import UNANSWERED, Outcome
from .results import Expected
from .schema import ExpectationKeys, Table, convert, located
from .vocabulary import Vocabulary, resolve


@dataclass(frozen=True)
class Expectation:
    match: Match
    expected: Expected
    where: str
    built_in: bool


def read_expectation(
    table: Table, vocabulary: Vocabulary, where: str, built_in: bool
) -> Expectation:
    own = ExpectationKeys.__struct_fields__
    match = read_match({key: table[key] for key in table if key not in own}, vocabulary)
    keys = convert({key: table[key] for key in table if key in own}, ExpectationKeys)
    with located("outcome"):
        outcomes = tuple(map(Outcome, resolve("outcome", keys.outcome, list(map(str, Outcome)))))
        if unanswered := UNANSWERED.intersection(outcomes):
            raise UsageError(f"{min(unanswered)} says nothing about a case. Use [[exclude]].")
    expected = Expected(outcomes, keys.reason, keys.link, keys.role)
    return Expectation(match, expected, where, built_in)


class Expectations:
    def __init__(self, expectations: Sequence[Expectation]) -> None:
        self._all = expectations
        self._index = MatchIndex([expectation.match for expectation in expectations])

    @property
    def any_from_user(self) -> bool:
        return not all(expectation.built_in for expectation in self._all)

    def of(self, case: Case) -> Expected | None:
        """The last match wins, so a user's file overrides the built-in expectations."""
        found = self._index.find(case)
        return self._all[found[-1]].expected if found else None

    def unmatched(self, cases: Iterable[Case]) -> list[Expectation]:
        """The user's expectations that name none of the cases."""
        used = {index for case in cases for index in self._index.find(case)}
        return [one for i, one in enumerate(self._all) if i not in used and not one.built_in]
