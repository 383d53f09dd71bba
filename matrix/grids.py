"""A grid: for one suite, the product of some libraries, datatypes and further axes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from .cases import Value
from .dtypes import DATATYPES
from .errors import UsageError, unknown
from .gemm_layouts import GEMM, check_layouts
from .schema import Axis, Table, as_list, located
from .selectors import select
from .target_id import TargetId
from .vocabulary import Suite, Vocabulary, read_axis_value

MAX_CASES = 1_000_000
SIZE_KEYS = ("m", "n", "k")
_KEYS = ("target", "library", "dtype", "stack")
DTYPE_DEFAULTS = ("same", "usual_output", "usual_compute")
"""Defaults of a datatype axis that follow from the case's own datatype."""


@dataclass(frozen=True)
class Grid:
    suite: Suite
    targets: list[TargetId] | None
    stacks: list[str] | None
    libraries: list[str]
    dtypes: list[str]
    axes: dict[str, list[Value]]

    @property
    def most_points(self) -> int:
        return math.prod(len(values) for values in self.axes.values())

    def points(self, library: str, dtype: str) -> Iterator[tuple[dict[str, Value], list[str]]]:
        """Yield each point's axis values, and the axes that its id leaves out."""
        defaults = {name: _default(axis, dtype) for name, axis in self.suite.axes.items()}
        for values in itertools.product(*self.axes.values()):
            given = dict(zip(self.axes, values, strict=True))
            params: dict[str, Value] = {}
            for name, axis in self.suite.axes.items():
                value = given.get(name, defaults[name])
                if value is not None and (not axis.only or _applies(axis, library, params)):
                    params[name] = value
            implied = [n for n in params if self.suite.axes[n].implied and params[n] == defaults[n]]
            yield params, implied


def _applies(axis: Axis, library: str, params: dict[str, Value]) -> bool:
    so_far = {"library": library, **params}
    return all(so_far.get(key) in allowed for key, allowed in axis.only.items())


def _default(axis: Axis, dtype: str) -> Value | None:
    if axis.type != "dtype" or dtype not in DATATYPES or axis.default not in DTYPE_DEFAULTS:
        return axis.default
    return dtype if axis.default == "same" else str(getattr(DATATYPES[dtype], str(axis.default)))


def read_grids(table: Table, suite: Suite, vocabulary: Vocabulary) -> list[Grid]:
    """Read a table of a matrix file, which can give its shapes by name or as M, N and K."""
    if sizes := [key for key in table if is_size_key(key, suite)]:
        if len(sizes) < len(SIZE_KEYS) or "shape" in table:
            raise UsageError("give all of m, n and k, or else `shape`.")
        lists = []
        for key in SIZE_KEYS:
            with located(key):
                lists.append([read_axis_value(Axis("int"), one) for one in as_list(table[key])])
        if (count := math.prod(map(len, lists))) > MAX_CASES:
            raise UsageError(f"m, n and k make {count:,} shapes. The limit is {MAX_CASES:,}.")
        table = {key: value for key, value in table.items() if key not in sizes}
        table["shape"] = ["x".join(map(str, one)) for one in itertools.product(*lists)]
    named = table.get("shape")
    if not (isinstance(named, dict) and named and "name" in suite.axes):
        return [read_grid(table, suite, vocabulary)]
    if "name" in table:
        raise UsageError("name: the shapes have their names already.")
    return [
        read_grid(table | {"name": name, "shape": shape}, suite, vocabulary)
        for name, shape in named.items()
    ]


def is_size_key(key: str, suite: Suite) -> bool:
    return key in SIZE_KEYS and key not in suite.axes and "shape" in suite.axes


def read_grid(table: Table, suite: Suite, vocabulary: Vocabulary) -> Grid:
    targets = None
    names: dict[str, list[str]] = {}
    axes: dict[str, list[Value]] = {}
    for key, given in table.items():
        if key not in _KEYS and key not in suite.axes:
            raise unknown("key", key, [*_KEYS, *suite.axes])
        with located(key):
            if key == "target":
                targets = select(map(str, as_list(given)), vocabulary.table)
            elif key in _KEYS:
                names[key] = vocabulary.names(key, given)
            else:
                values = (read_axis_value(suite.axes[key], one) for one in as_list(given))
                axes[key] = list(dict.fromkeys(values))
    built_in = {name for one in vocabulary.suites.values() for name in one.libraries}
    for key, allowed in ("library", suite.libraries), ("dtype", suite.dtypes):
        for name in names.get(key, ()):
            # A library that the user defines belongs to whichever suite the user puts it in.
            if name not in allowed and (key == "dtype" or name in built_in):
                raise UsageError(f"{key}: {suite.name} has no {name}, only {', '.join(allowed)}.")
    libraries, dtypes = names.get("library", suite.libraries), names.get("dtype", suite.dtypes)
    for name in axes:
        for key, needed in suite.axes[name].only.items():
            present = libraries if key == "library" else axes.get(key, [suite.axes[key].default])
            if not set(needed) & set(present):
                wanted = " or ".join(map(str, needed))
                raise UsageError(f"{name}: it applies only where {key} is {wanted}.")
    if suite.name == GEMM:
        check_layouts({name: axes.get(name, [one.default]) for name, one in suite.axes.items()})
    return Grid(suite, targets, names.get("stack"), libraries, dtypes, axes)
