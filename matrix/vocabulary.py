"""The names that a matrix knows (targets, suites, libraries, stacks, axes) and their spellings."""

import fnmatch
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from .cases import Value, axis_value
from .dtypes import DATATYPES, canonical_dtype
from .errors import UsageError, unknown
from .schema import Axis, Stack, words
from .targets import TargetTable

OWN_TESTS = "tests"  # the suite of tests that carry the gfxmatrix marker
OWN_PROGRAM = "check"  # the suite of programs that `gfxmatrix check` runs
RUNNER_FAULTS = "runner"  # a fault is a line of its own in the record, and no case
RESERVED_SUITES = (OWN_TESTS, OWN_PROGRAM, RUNNER_FAULTS)
_LARGEST_NUMBER = 1e15


@dataclass(frozen=True)
class Suite:
    name: str
    tests: str
    """The test module: a dotted name, or the path of a file."""
    libraries: list[str]
    dtypes: list[str]
    axes: dict[str, Axis]


@dataclass
class Vocabulary:
    table: TargetTable
    suites: dict[str, Suite] = field(default_factory=dict)
    library_modules: dict[str, str] = field(default_factory=dict)
    stacks: dict[str, Stack] = field(default_factory=dict)

    @property
    def libraries(self) -> list[str]:
        of_suites = [name for suite in self.suites.values() for name in suite.libraries]
        return list(dict.fromkeys([*of_suites, *self.library_modules]))

    def names(self, kind: str, given: Any) -> list[str]:
        """Return the suites, libraries, datatypes or stacks that `given` names."""
        if kind == "dtype":
            families = ["fp8*" if word.lower() == "fp8" else word for word in words(given)]
            return resolve("datatype", families, DATATYPES, canonical_dtype)
        known: dict[str, Collection[str]] = {
            "suite": self.suites,
            "library": self.libraries,
            "stack": self.stacks,
        }
        return resolve(kind, given, known[kind])


def resolve(
    what: str, given: Any, known: Collection[str], spell: Callable[[str], str] | None = None
) -> list[str]:
    """Return the known names that are given, in any letter case or with wildcards, in order."""
    by_lower = {name.lower(): name for name in known}
    found: list[str] = []
    for word in words(given):
        if matches := fnmatch.filter(by_lower, word.lower()):
            found += [by_lower[match] for match in matches]
        elif spell:
            found.append(spell(word))
        else:
            raise unknown(what, word, known)
    return list(dict.fromkeys(found))


def read_axis_value(axis: Axis, given: Any) -> Value:
    text = str(given).lower() if isinstance(given, bool) else str(given).strip()
    if axis.type == "dtype":
        return canonical_dtype(text)
    if axis.type == "number":
        return number_value(text)
    if axis.choices:
        choices = {str(choice).lower(): choice for choice in axis.choices}
        if text.lower() not in choices:
            raise unknown("value", text, map(str, axis.choices))
        return choices[text.lower()]
    if axis.pattern:
        text = "".join(text.lower().replace("×", "x").split())
        if not re.fullmatch(axis.pattern, text):
            raise UsageError(f"{given!r} is not of the form {axis.example or axis.pattern}.")
    value = axis_value(text)
    if axis.type == "int" and not (isinstance(value, int) and value >= axis.least):
        bound = f"above {axis.least - 1}" if axis.least else "from 0 on"
        raise UsageError(f"{given!r} is not a whole number {bound}.")
    return value


def number_value(text: str) -> Value:
    """Return the one spelling of a number that case ids use."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) < _LARGEST_NUMBER:
        raise UsageError(f"{text!r} is not a number below {_LARGEST_NUMBER:g}.")
    return axis_value(str(int(number) if number.is_integer() else number))
