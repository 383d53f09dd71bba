"""Reads a matrix file, and lays it over the default matrix."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from . import schema
from .errors import UsageError, unknown
from .expectations import Expectation, read_expectation
from .gemm_layouts import GEMM
from .grids import DTYPE_DEFAULTS, Grid, read_grid, read_grids
from .matching import Match, read_match
from .schema import MatrixFile, Table, as_list, convert, located, words
from .selectors import select
from .target_id import TargetId
from .targets import Target, known_targets
from .vocabulary import RESERVED_SUITES, Suite, Vocabulary, read_axis_value

USUAL_NAME = "gfxmatrix.toml"
MAX_FILE_BYTES = 32 << 20
_DEFAULTS = Path(__file__).with_name("default")


@dataclass
class Matrix:
    vocabulary: Vocabulary
    path: Path | None = None
    targets: list[TargetId] = field(default_factory=list)
    selectors: tuple[str, ...] = ()
    """The `targets` of the user's file, as they were typed."""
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
    includes: list[Grid] = field(default_factory=list)
    excludes: list[Match] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    runners: dict[str, list[str]] = field(default_factory=dict)
    """The labels of the self-hosted runner, for each processor that has one."""
    plan: schema.PlanSettings = field(default_factory=schema.PlanSettings)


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
            _define_targets(matrix.vocabulary, files[one])
    for one, file in files.items():
        _apply(matrix, one, file)
    return matrix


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
        _define(matrix.vocabulary, file, path.parent)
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


def _define_targets(vocabulary: Vocabulary, file: MatrixFile) -> None:
    with located("define"):
        define = convert(file.define, schema.Definitions)
    for name, table in define.target.items():
        with located(f"define.target.{name}"):
            _check_name(name, r"gfx[0-9a-z-]+", "gfx1399")
            known = vocabulary.table.targets.get(name)
            facts = msgspec.structs.asdict(known) if known else {}
            vocabulary.table = vocabulary.table.plus(
                [convert(facts | table | {"name": name}, Target)]
            )


def _define(vocabulary: Vocabulary, file: MatrixFile, folder: Path) -> None:
    define = convert(file.define, schema.Definitions)
    for name, table in define.library.items():
        with located(f"define.library.{name}"):
            _check_name(name)
            module = convert(table, schema.LibraryDefinition).module
            vocabulary.library_modules[name] = _module_or_file(module, folder)
    for name, table in define.suite.items():
        with located(f"define.suite.{name}"):
            vocabulary.suites[name] = _suite(name, table, folder, vocabulary)
    for name, table in file.stacks.items():
        with located(f"stacks.{name}"):
            _check_name(name, r"[\w.+-]+", "rocm-7.2")
            for rest in (key for key, value in table.items() if isinstance(value, dict)):
                raise UsageError(f'a name with a dot needs quotes, as in [stacks."{name}.{rest}"].')
            vocabulary.stacks[name] = _stack(convert(table, schema.Stack), folder)


def _suite(name: str, table: Table, folder: Path, vocabulary: Vocabulary) -> Suite:
    _check_name(name)
    if name in RESERVED_SUITES:
        raise UsageError("gfxmatrix uses this name itself. Choose another.")
    definition = convert(table, schema.SuiteDefinition)
    axes: dict[str, schema.Axis] = {}
    for axis_name, axis in definition.axes.items():
        with located(f"axes.{axis_name}"):
            _check_name(axis_name)
            if axis_name in ("suite", "target", "library", "dtype", "stack", "id"):
                raise UsageError("every suite has this key already.")
            axes[axis_name] = _axis(convert(axis, schema.Axis), axes)
    with located("libraries"):
        libraries = words(definition.libraries)
        for library in libraries:
            _check_name(library)
    with located("dtypes"):
        dtypes = vocabulary.names("dtype", definition.dtypes)
    tests = _module_or_file(definition.tests, folder)
    return Suite(name, tests, libraries, dtypes, axes)


def _axis(axis: schema.Axis, earlier: dict[str, schema.Axis]) -> schema.Axis:
    try:
        re.compile(axis.pattern)
    except re.error as error:
        raise UsageError(f"pattern: {error}.") from error
    only = {}
    for key, values in axis.only.items():
        with located("only"):
            if key != "library" and key not in earlier:
                raise unknown("earlier axis", key, ["library", *earlier])
            other = earlier.get(key, schema.Axis())
            only[key] = [read_axis_value(other, value) for value in as_list(values)]
    default = axis.default
    if default is not None and not (axis.type == "dtype" and default in DTYPE_DEFAULTS):
        with located("default"):
            default = read_axis_value(axis, default)
    return msgspec.structs.replace(axis, default=default, only=only)


def _stack(stack: schema.Stack, folder: Path) -> schema.Stack:
    try:
        launcher = (
            shlex.split(stack.launcher) if isinstance(stack.launcher, str) else stack.launcher
        )
    except ValueError as error:
        raise UsageError(f"launcher: {error}.") from error
    if stack.emulator and not launcher:
        raise UsageError("an emulator needs a launcher.")
    if release := str(stack.release):
        _check_release(release)
        if stack.path or launcher or stack.python:
            raise UsageError("a fetched `release` cannot have a path, a launcher or a python.")
    elif stack.url or stack.source != schema.Stack().source:
        raise UsageError("`source` and `url` need a `release`.")
    path = str((folder / os.path.expanduser(stack.path)).absolute()) if stack.path else ""
    return msgspec.structs.replace(stack, path=path, launcher=tuple(launcher), release=release)


def _check_release(release: str) -> None:
    if not re.fullmatch(schema.RELEASE, release, re.ASCII):
        raise UsageError(f"release: {release!r} is not a release, such as 7.2 or 7.2.4.")


def _module_or_file(text: str, folder: Path) -> str:
    if not text.endswith(".py"):
        if not all(part.isidentifier() for part in text.split(".")):
            raise UsageError(f"{text!r} is neither a .py file nor the name of a module.")
        return text
    if not (folder / text).is_file():
        raise UsageError(f"there is no file {folder / text}.")
    return str((folder / text).resolve())


def _check_name(name: str, pattern: str = r"[a-z][a-z0-9_]*", example: str = "my_name") -> None:
    if not re.fullmatch(pattern, name, re.ASCII):
        raise UsageError(f"{name!r} cannot be part of a case id. Use a name like {example}.")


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
                _check_release(str(matrix.plan.release))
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
