"""Expectations: the outcomes, other than a pass, that someone has a reason to expect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

import msgspec

from .cases import Case
from .errors import UsageError, unknown
from .matching import Match, MatchIndex, read_match
from .outcomes import UNANSWERED, Cause, Outcome
from .results import Expected, Result
from .schema import ExpectationKeys, Names, Table, as_list, convert, located
from .versions import BUILDS, Software, VersionRange
from .vocabulary import Vocabulary, resolve

_Enum = TypeVar("_Enum", bound=StrEnum)


@dataclass(frozen=True)
class Expectation:
    match: Match
    expected: Expected
    where: str
    built_in: bool
    software: Software


def read_expectation(
    table: Table, vocabulary: Vocabulary, where: str, built_in: bool
) -> Expectation:
    own = ExpectationKeys.__struct_fields__
    conditions = {key: table[key] for key in table if key not in own}
    if not conditions and table.keys() & {"versions", "build"}:
        conditions = {"id": "*"}
    match = read_match(conditions, vocabulary)
    keys = convert({key: table[key] for key in table if key in own}, ExpectationKeys)
    if keys.outcome is None and keys.cause is None:
        raise UsageError("missing key `outcome`, or `cause` for a case that may go unanswered.")
    with located("outcome"):
        outcomes = _members("outcome", keys.outcome, Outcome)
        if unanswered := UNANSWERED.intersection(outcomes):
            raise UsageError(
                f"{min(unanswered)} says nothing about a case. "
                "Name its `cause`, or use [[exclude]]."
            )
    with located("cause"):
        causes = _members("cause", keys.cause, Cause)
    every_target = "target" not in table and "id" not in table
    expected = Expected(outcomes, keys.reason, keys.link, keys.role, causes, every_target)
    return Expectation(match, expected, where, built_in, _software(keys, vocabulary))


def _members(what: str, given: Names | None, kind: type[_Enum]) -> tuple[_Enum, ...]:
    return () if given is None else tuple(map(kind, resolve(what, given, list(map(str, kind)))))


def _software(keys: ExpectationKeys, vocabulary: Vocabulary) -> Software:
    versions = {}
    known = list(dict.fromkeys(["rocm", "hip", "torch", *vocabulary.libraries]))
    for name, given in keys.versions.items():
        with located("versions"):
            if name not in known:
                raise unknown("name", name, known)
            with located(name):
                versions[name] = tuple(VersionRange.parse(str(one)) for one in as_list(given))
    with located("build"):
        builds = [] if keys.build is None else resolve("build", keys.build, BUILDS)
    return Software(versions, frozenset(builds))


class Expectations:
    def __init__(self, expectations: Sequence[Expectation]) -> None:
        self._all = expectations
        self._index = MatchIndex([expectation.match for expectation in expectations])

    @property
    def any_from_user(self) -> bool:
        return not all(expectation.built_in for expectation in self._all)

    def of(self, case: Case, versions: Mapping[str, str] | None = None) -> Expected | None:
        """Return what is expected of a case that software of these versions answered.

        The last match wins, so a user's file overrides the built-in expectations. For an
        unanswered result, a rule that allows its cause comes first.
        """
        if versions is None:
            versions = case.versions if isinstance(case, Result) else {}
        matching = (self._all[index] for index in reversed(self._index.find(case)))
        found = [one.expected for one in matching if one.software.fits(versions)]
        usual = next((one for one in found if one.outcomes), None)
        cause = case.cause if isinstance(case, Result) else None
        if excuse := next((one for one in found if cause in one.causes), None):
            return msgspec.structs.replace(excuse, role=usual.role) if usual else excuse
        return usual

    def unmatched(self, cases: Iterable[Case]) -> list[Expectation]:
        """The user's expectations that name none of the cases."""
        used = {index for case in cases for index in self._index.find(case)}
        return [one for i, one in enumerate(self._all) if i not in used and not one.built_in]
