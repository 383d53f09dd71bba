"""Conditions on the versions and the kind of ROCm build that answered a case."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .errors import UsageError

BUILDS = ("amd", "therock", "pytorch", "debian", "conda", "other")
_Numbers = tuple[int, ...]
_OPERATORS: dict[str, Callable[[_Numbers, _Numbers], bool]] = {
    "": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBERS = r"\d{1,9}(?:\.\d{1,9})*"


@dataclass(frozen=True)
class VersionRange:
    """Comparisons that must all hold, such as `>=6.4, <7`.

    Each looks at as many numbers as it names, so 7.2.4 is `7.2` and `<=7.2`, and is not `>7.2`.
    """

    comparisons: tuple[tuple[str, _Numbers], ...]

    @classmethod
    def parse(cls, text: str) -> "VersionRange":
        comparisons = []
        for part in text.split(","):
            found = re.fullmatch(rf"\s*([<>]=?|[=!]=|)\s*({_NUMBERS})(?:\.\*)?\s*", part, re.ASCII)
            if not found:
                raise UsageError(f"{text!r} is not a version like 7.2, or a range like '>=6, <7'.")
            comparisons.append((found[1], _numbers(found[2])))
        return cls(tuple(comparisons))

    def __contains__(self, version: str) -> bool:
        if not (found := re.match(_NUMBERS, version, re.ASCII)):
            return False
        numbers = _numbers(found[0])
        return all(
            _OPERATORS[sign]((numbers + (0,) * len(bound))[: len(bound)], bound)
            for sign, bound in self.comparisons
        )


@dataclass(frozen=True)
class Software:
    """What an expectation asks of the software. A version that is unknown meets no condition."""

    versions: Mapping[str, tuple[VersionRange, ...]]
    builds: frozenset[str]

    def fits(self, versions: Mapping[str, str]) -> bool:
        if self.builds and versions.get("build") not in self.builds:
            return False
        return all(
            any(versions.get(name, "") in one for one in ranges)
            for name, ranges in self.versions.items()
        )


def _numbers(text: str) -> _Numbers:
    return tuple(int(part) for part in text.split("."))
