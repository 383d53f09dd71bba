"""Reads a matrix file, and lays it over the default matrix."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from . import schema
from .definitions import check_release, define_targets, define_the_rest
from .errors import UsageError, unknown
from .expectations import Expectation, read_expectation
from .gemm_layouts import GEMM
from .grids import Grid, read_grid, read_grids
from .matching import Match, read_match
from .products import as_products, name_for
from .schema import MatrixFile, Table, as_list, convert, located, words
from .selectors import name_key, products_named, select
from .target_id import TargetId
from .targets import Target, TargetTable, known_targets
from .vocabulary import Vocabulary

if TYPE_CHECKING:  # most commands read no log, and start sooner without this
    from .gemm_logs.files import Log

USUAL_NAME = "gfxmatrix.toml"
MAX_FILE_BYTES = 32 << 20
_DEFAULTS = Path(__file__).with_name("default")
_DEBIAN_GAPS = Path(__file__).with_name("debian_gaps.toml")


@dataclass
class Matrix:
    vocabulary: Vocabulary
    path: Path | None = None
    targets: list[TargetId] = field(default_factory=list)
    selectors: tuple[str, ...] = ()
    """The `targets` of the user's file, as they were typed."""
    asked: tuple[str, ...] = ()
    """The same from the command line."""
    named_libraries: set[str] = field(default_factory=set)
    """The libraries that the user's file names. It is a fault if one of them is not installed."""
    suites: list[str] | None = None
    libraries: list[str] | None = None
    dtypes: list[str] | None = None
    timeout: float = 0
    probe_timeout: float = 0
    lease_timeout: float = 0
    work_limit: int = 0
    grids: dict[str, list[Grid]] = field(default_factory=dict)
    gemms: list[Path] = field(default_factory=list)
    """Logs whose GEMMs are cases too. They are read only when cases are needed."""
    readings: dict[Path, "Log"] = field(default_factory=dict)
    """Logs that are not to be read again, since a server may still be writing to them."""
    includes: list[Grid] = field(default_factory=list)
    excludes: list[Match] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    runners: dict[str, list[str]] = field(default_factory=dict)
    """The labels of the self-hosted runner, for each processor that has one."""
    plan: schema.PlanSettings = field(default_factory=schema.PlanSettings)

    @cached_property
    def virtual_devices(self) -> TargetTable:
        """Each target as the virtual device shows it: the product that was named, if one was."""
        return as_products(self.vocabulary.table, (*self.asked, *self.selectors))

    def virtual_products(self, target_ids: Iterable[str]) -> dict[str, str]:
        """Return the product that each target's virtual device is, where any was named."""
        named = products_named((*self.asked, *self.selectors), self.vocabulary.table)
        devices = {target_id: self.virtual_devices[target_id] for target_id in target_ids}
        return {
            target_id: name_for(device, named[device.name])
            for target_id, device in devices.items()
            if device.name in named and device.flagship
        }

    def products_left_out(self, target_ids: Iterable[str]) -> list[str]:
        """Return a warning for each target whose virtual device is not every product named."""
        named = products_named(self.asked or self.selectors, self.vocabulary.table)
        warnings = []
        targets = (self.virtual_devices[target_id].name for target_id in target_ids)
        for target, product in self.virtual_products(targets).items():
            if others := [name for name in named.get(target, ()) if name != product]:
                warnings.append(
                    f"the virtual {target} is the {product}, so this run does not try the "
                    f"{' or the '.join(others)}. See docs/virtual-device.md."
                )
        return warnings

    def selector_of(self, target_id: str) -> str:
        """Return the selector that asks for this target again, as the same product."""
        device = self.virtual_devices[target_id]
        if device == self.vocabulary.table[target_id]:
            return target_id
        return target_id.replace(device.name, name_key(device.flagship.removesuffix(" Graphics")))


def load_matrix(path: Path | None = None, present: Iterable[Target] = ()) -> Matrix:
    """Read a matrix file. With no path, that is `gfxmatrix.toml` here, if there is one.

    `present` describes GPUs of this machine that the table does not know.
    """
    matrix = Matrix(Vocabulary(known_targets().plus(present)))
    matrix.path = path or (Path(USUAL_NAME) if Path(USUAL_NAME).exists() else None)
    # The known gaps override the suites' own expectations, so they come after them.
    built_in = sorted(_DEFAULTS.glob("*.toml"), key=lambda one: (one.stem == "known_gaps", one))
    files = {}
    for one in (*built_in, *filter(None, [matrix.path])):
        with located(str(one)):
            files[one] = convert(read_toml(one), MatrixFile)
            # First, so that the built-in expectations cover the targets that a user describes.
            define_targets(matrix.vocabulary, files[one])
    for one, file in files.items():
        _apply(matrix, one, file)
    return matrix


def expect_the_default_builds_gaps(matrix: Matrix) -> None:
    """Expect what Debian's ROCm lacks, if planned jobs fetch it only because none is named."""
    plan = matrix.plan
    if plan.container is not None or plan.release or plan.url or matrix.vocabulary.stacks:
        return
    tables = convert(read_toml(_DEBIAN_GAPS), schema.ExpectationsFile).expect
    _add_expectations(matrix, tables, _DEBIAN_GAPS, built_in=True)
    matrix.expectations.sort(key=lambda one: not one.built_in)  # the user's still come last


def read_toml(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise UsageError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return tomllib.loads(text, parse_float=str)  # as a float, the name 7.10 would be 7.1
    except OSError as error:
        raise UsageError(f"{error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"TOML must be saved as UTF-8: {error}.") from error
    except ValueError as error:
        raise UsageError(f"not valid TOML: {error}.") from error
    except RecursionError as error:
        raise UsageError("the file is nested too deeply.") from error


def _apply(matrix: Matrix, path: Path, file: MatrixFile) -> None:
    built_in = path != matrix.path
    with located(str(path)):
        define_the_rest(matrix.vocabulary, file, path.parent)
        _choose(matrix, file)
        _add_grids(matrix, file)
        if not built_in:
            matrix.named_libraries = _named_libraries(matrix.vocabulary, file)
            matrix.selectors = () if file.targets is None else tuple(as_list(file.targets))
        if file.gemms is not None:
            _add_logs(matrix, file, path.parent)
        elif file.grid and not built_in and matrix.suites is None:
            matrix.suites = list(file.grid)
        others = [file.expectations] if isinstance(file.expectations, str) else file.expectations
    for other in (path.parent / name for name in others):
        with located(str(other)):
            tables = convert(read_toml(other), schema.ExpectationsFile).expect
        _add_expectations(matrix, tables, other, built_in)
    _add_expectations(matrix, file.expect, path, built_in)


def _named_libraries(vocabulary: Vocabulary, file: MatrixFile) -> set[str]:
    define = convert(file.define, schema.Definitions)
    grids = [one for tables in file.grid.values() for one in _tables(tables)]
    given = [file.libraries, *define.library]
    given += [table.get("library") for table in (*grids, *file.include)]
    given += [table["libraries"] for table in define.suite.values()]
    names = [word for one in given if one for word in words(one) if word != "*"]
    return set(vocabulary.names("library", names)) if names else set()


def _tables(given: Table | list[Table]) -> list[Table]:
    return given if isinstance(given, list) else [given]


def _choose(matrix: Matrix, file: MatrixFile) -> None:
    vocabulary = matrix.vocabulary
    if file.targets is not None:
        with located("targets"):
            matrix.targets = select(as_list(file.targets), vocabulary.table)
    for key, kind in ("suites", "suite"), ("libraries", "library"), ("dtypes", "dtype"):
        if (given := getattr(file, key)) is not None:
            with located(key):
                setattr(matrix, key, vocabulary.names(kind, given))
    matrix.timeout = file.timeout or matrix.timeout
    matrix.probe_timeout = file.probe_timeout or matrix.probe_timeout
    matrix.lease_timeout = file.lease_timeout or matrix.lease_timeout
    matrix.work_limit = file.work_limit or matrix.work_limit
    if file.plan is not None:
        with located("plan"):
            matrix.plan = convert(file.plan, schema.PlanSettings)
            if matrix.plan.release:
                check_release(str(matrix.plan.release))
    if file.runners is not None:
        matrix.runners = {}
        for selector, labels in file.runners.items():
            with located(f"runners.{selector}"):
                if any(not label.strip() or "," in label for label in as_list(labels)):
                    raise UsageError('write the labels as a list, like ["self-hosted", "gfx950"].')
                for target in select(selector, vocabulary.table):
                    matrix.runners[target.processor.name] = as_list(labels)


def _add_grids(matrix: Matrix, file: MatrixFile) -> None:
    vocabulary = matrix.vocabulary
    for name, tables in file.grid.items():
        with located("grid"):
            if name not in vocabulary.suites:
                raise unknown("suite", name, vocabulary.suites)
        matrix.grids[name] = []
        for number, table in enumerate(_tables(tables), 1):
            with located(f"grid.{name}[{number}]"):
                matrix.grids[name] += read_grids(table, vocabulary.suites[name], vocabulary)
    for name, suite in vocabulary.suites.items():
        matrix.grids.setdefault(name, [read_grid({}, suite, vocabulary)])
    for number, table in enumerate(file.include, 1):
        with located(f"include[{number}]"):
            if "suite" not in table:
                raise UsageError("missing key `suite`.")
            rest = {key: value for key, value in table.items() if key != "suite"}
            for name in vocabulary.names("suite", words(table["suite"])):
                matrix.includes += read_grids(rest, vocabulary.suites[name], vocabulary)
    for number, table in enumerate(file.exclude, 1):
        with located(f"exclude[{number}]"):
            matrix.excludes.append(read_match(table, vocabulary))


def _add_logs(matrix: Matrix, file: MatrixFile, folder: Path) -> None:
    with located("gemms"):
        names = dict.fromkeys(as_list(file.gemms))
        matrix.gemms = [folder / os.path.expanduser(name) for name in names]
        matrix.suites = matrix.suites or [GEMM, *file.grid]
        if GEMM not in matrix.suites:
            raise UsageError(f"its cases are of the suite {GEMM}, which `suites` leaves out.")
    if GEMM not in file.grid:
        matrix.grids[GEMM] = []


def _add_expectations(matrix: Matrix, tables: list[Table], path: Path, built_in: bool) -> None:
    for number, table in enumerate(tables, 1):
        where = f"{path}: expect[{number}]"
        with located(where):
            matrix.expectations.append(read_expectation(table, matrix.vocabulary, where, built_in))
