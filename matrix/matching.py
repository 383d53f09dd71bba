"""Conditions that name cases by partial match, as exclude rules and expectations do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .cases import Case, Value
from .errors import UsageError, unknown
from .schema import Axis, Table, as_list, located, words
from .selectors import select
from .target_id import TargetId
from .vocabulary import OWN_PROGRAM, OWN_TESTS, Vocabulary, read_axis_value, resolve

_NAMED = ("suite", "library", "dtype", "stack")


@dataclass(frozen=True)
class Match:
    names: dict[str, frozenset[str]]
    """For `suite`, `library`, `dtype`, `stack` and `target`: the values that match."""
    params: dict[str, frozenset[Value]]
    ids: frozenset[str]
    """Whole ids, in which `*` stands for any text."""

    @cached_property
    def id_patterns(self) -> list[re.Pattern[str]]:
        wild = [one for one in self.ids if "*" in one]
        return [re.compile(_wildcard_pattern(one)) for one in wild]

    def fits_cell(self, case: Case) -> bool:
        return all(getattr(case, key) in allowed for key, allowed in self.names.items())

    def fits_details(self, case: Case) -> bool:
        if not all(case.params.get(axis) in allowed for axis, allowed in self.params.items()):
            return False
        if not self.ids or case.id in self.ids:
            return True
        return any(pattern.fullmatch(case.id) for pattern in self.id_patterns)


def _wildcard_pattern(text: str) -> str:
    first, *middle, last = map(re.escape, text.split("*"))
    # Atomic groups keep the time linear however many stars there are.
    return first + "".join(f"(?>.*?{piece})" for piece in middle) + ".*" + last


class MatchIndex:
    """Finds the matches that fit a case without trying each, since a file can hold thousands."""

    def __init__(self, matches: Sequence[Match]) -> None:
        self._matches = matches
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)
        self._general = []
        self._by_cell: dict[tuple[str, ...], list[int]] = {}
        for index, match in enumerate(matches):
            if match.ids and not match.id_patterns:
                for case_id in match.ids:
                    self._by_id[case_id].append(index)
            else:
                self._general.append(index)

    def find(self, case: Case) -> list[int]:
        """The positions of the matches that fit, in order."""
        cell = (case.suite, case.target, case.library, case.dtype, case.stack)
        if cell not in self._by_cell:
            self._by_cell[cell] = [i for i in self._general if self._matches[i].fits_cell(case)]
        named = [i for i in self._by_id.get(case.id, ()) if self._matches[i].fits_cell(case)]
        return sorted(i for i in self._by_cell[cell] + named if self._matches[i].fits_details(case))


def read_match(table: Table, vocabulary: Vocabulary) -> Match:
    if not table:
        raise UsageError("it has no condition, so it would match every case.")
    names: dict[str, frozenset[str]] = {}
    params: dict[str, frozenset[Value]] = {}
    with located("suite"):
        every_suite = [*vocabulary.suites, OWN_TESTS, OWN_PROGRAM]
        suites = resolve("suite", table["suite"], every_suite) if "suite" in table else []
    # Users' own tests and programs bring libraries and axes that no matrix file declares.
    is_open = OWN_TESTS in suites or OWN_PROGRAM in suites
    for key, given in table.items():
        axes = [
            suite.axes[key]
            for suite in vocabulary.suites.values()
            if key in suite.axes and (not suites or suite.name in suites)
        ] or [Axis()] * is_open
        if key not in (*_NAMED, "target", "id") and not axes:
            every_axis = [name for suite in vocabulary.suites.values() for name in suite.axes]
            keys = [*_NAMED, "target", "id", *([] if key in every_axis else every_axis)]
            raise unknown(
                "key", key, dict.fromkeys([*keys, "outcome", "reason", "link", "versions"])
            )
        with located(key):
            if key == "suite":
                names[key] = frozenset(suites)
            elif key == "library" and is_open:
                names[key] = frozenset(words(given))
            elif key in _NAMED:
                names[key] = frozenset(vocabulary.names(key, given))
            elif key == "target":
                names[key] = compatible_ids(select(map(str, as_list(given)), vocabulary.table))
            elif key != "id":
                params[key] = frozenset(_value_of_any(axes, one) for one in as_list(given))
    with located("id"):
        ids = frozenset(map(str, as_list(table["id"]) if "id" in table else ()))
    return Match(names, params, ids)


def compatible_ids(selected: Sequence[TargetId]) -> frozenset[str]:
    """Every spelling of a case's target, partial or full, that a selected ID is compatible with."""
    return frozenset(
        str(TargetId(one.processor, settings))
        for one in selected
        for full in one.expand()
        for settings in ((), full.settings[:1], full.settings[1:], full.settings)
    )


def _value_of_any(axes: Sequence[Axis], given: object) -> Value:
    """Two suites can have an axis of one name."""
    for axis in axes[:-1]:
        try:
            return read_axis_value(axis, given)
        except UsageError:
            continue
    return read_axis_value(axes[-1], given)
