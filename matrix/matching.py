"""Conditions that name cases by partial match, as exclude rules and expectations do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .cases import Case, Value
from .errors import UsageError, unknown
from .grids import SIZE_KEYS, is_size_key
from .schema import Axis, Table, as_list, located, words
from .selectors import select
from .target_id import TargetId
from .targets import TargetTable
from .vocabulary import OWN_PROGRAM, OWN_TESTS, Vocabulary, read_axis_value, resolve

_NAMED = ("suite", "library", "dtype", "stack")


@dataclass(frozen=True)
class Match:
    names: dict[str, frozenset[str]]
    """For `suite`, `library`, `dtype`, `stack` and `target`: the values that match."""
    params: dict[str, frozenset[Value]]
    ids: frozenset[str]
    """Whole ids, in which `*` stands for any text."""
    patterns: tuple[tuple[str, re.Pattern[str]], ...] = ()
    """Axes whose values must fit a pattern."""

    @cached_property
    def id_patterns(self) -> list[re.Pattern[str]]:
        wild = [one for one in self.ids if "*" in one]
        return [re.compile(_wildcard_pattern(one)) for one in wild]

    def fits_cell(self, case: Case) -> bool:
        return all(getattr(case, key) in allowed for key, allowed in self.names.items())

    def fits_details(self, case: Case) -> bool:
        if not all(case.params.get(axis) in allowed for axis, allowed in self.params.items()):
            return False
        for axis, pattern in self.patterns:
            if axis not in case.params or not pattern.fullmatch(str(case.params[axis])):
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
        """Return the positions of the matches that fit, in order."""
        cell = (case.suite, case.target, case.library, case.dtype, case.stack)
        if cell not in self._by_cell:
            self._by_cell[cell] = [i for i in self._general if self._matches[i].fits_cell(case)]
        if not (self._by_cell[cell] or self._by_id):
            return []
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
    named_suites = [one for one in vocabulary.suites.values() if not suites or one.name in suites]
    patterns = []
    for key, given in table.items():
        axes = [suite.axes[key] for suite in named_suites if key in suite.axes]
        is_declared = bool(axes)
        if not axes and is_open:
            axes = [Axis()]
        if not axes and any(is_size_key(key, suite) for suite in named_suites):
            with located(key):
                patterns.append(("shape", _size_pattern(key, given)))
            continue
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
                names[key] = _targets_named(tuple(map(str, as_list(given))), vocabulary.table)
            elif is_declared and any("*" in str(one) for one in as_list(given)):
                patterns.append((key, _any_of(axes, as_list(given))))
            elif key != "id":
                params[key] = frozenset(_value_of_any(axes, one) for one in as_list(given))
    with located("id"):
        ids = frozenset(map(str, as_list(table["id"]) if "id" in table else ()))
    return Match(names, params, ids, tuple(patterns))


def _any_of(axes: Sequence[Axis], values: Sequence[object]) -> re.Pattern[str]:
    """Return a pattern for an axis's values, of which some have wildcards."""
    patterns = []
    for one in values:
        if "*" not in (text := str(one).strip()):
            patterns.append(re.escape(str(_value_of_any(axes, one))))
        else:
            # Only free text keeps its letter case.
            exact = all(axis == Axis(default=axis.default) for axis in axes)
            pattern = _wildcard_pattern(text.replace("×", "x"))
            patterns.append(pattern if exact else f"(?i:{pattern})")
    return re.compile("|".join(patterns))


def _size_pattern(key: str, given: object) -> re.Pattern[str]:
    """Return a pattern for the shapes whose M, N or K is one of these, in any member of a group."""
    sizes = "|".join(str(read_axis_value(Axis("int"), one)) for one in as_list(given))
    shape = "x".join(f"(?:{sizes})" if one == key else r"\d+" for one in SIZE_KEYS)
    return re.compile(rf"(?:.*\+)?{shape}(?:\+.*)?")


def compatible_ids(selected: Sequence[TargetId]) -> frozenset[str]:
    """Return each spelling of a target, partial or full, that is compatible with a selected ID."""
    return frozenset().union(*map(_spellings, selected))


@lru_cache(maxsize=256)  # many rules name the same targets
def _targets_named(selectors: tuple[str, ...], table: TargetTable) -> frozenset[str]:
    return compatible_ids(select(selectors, table))


@lru_cache(maxsize=1024)
def _spellings(target: TargetId) -> frozenset[str]:
    return frozenset(
        str(TargetId(target.processor, settings))
        for full in target.expand()
        for settings in ((), full.settings[:1], full.settings[1:], full.settings)
    )


def _value_of_any(axes: Sequence[Axis], given: object) -> Value:
    """Read a value for the first axis that takes it. Two suites can have an axis of one name."""
    for axis in axes[:-1]:
        try:
            return read_axis_value(axis, given)
        except UsageError:
            continue
    return read_axis_value(axes[-1], given)
