"""Adds the names that a matrix file defines to the vocabulary."""

import os
import re
import shlex
from pathlib import Path

import msgspec

from . import schema
from .errors import UsageError, unknown
from .grids import DTYPE_DEFAULTS
from .schema import MatrixFile, Table, as_list, convert, located, words
from .targets import Target
from .vocabulary import RESERVED_SUITES, Suite, Vocabulary, read_axis_value


def define_targets(vocabulary: Vocabulary, file: MatrixFile) -> None:
    """Add the GPUs that the file describes or corrects."""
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


def define_the_rest(vocabulary: Vocabulary, file: MatrixFile, folder: Path) -> None:
    """Add the file's libraries, suites and stacks. Its paths are relative to `folder`."""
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
        check_release(release)
        if stack.path or launcher or stack.python:
            raise UsageError("a fetched `release` cannot have a path, a launcher or a python.")
    elif stack.url or stack.source != schema.Stack().source:
        raise UsageError("`source` and `url` need a `release`.")
    path = str((folder / os.path.expanduser(stack.path)).absolute()) if stack.path else ""
    return msgspec.structs.replace(stack, path=path, launcher=tuple(launcher), release=release)


def check_release(release: str) -> None:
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
