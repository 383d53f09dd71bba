"""Importing `FILE.py:NAME` from a user's project."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from gfxmatrix.matrix.errors import UsageError, unknown

PACKAGE = Path(__file__).parents[2]
"""The folder of gfxmatrix itself. All other code is a user's."""


def split_reference(reference: str) -> tuple[str, str]:
    """Return the file or module, and the name in it."""
    source, colon, name = reference.rpartition(":")
    if not (colon and source and name):
        raise UsageError(f"{reference!r}: write FILE.py:NAME or MODULE:NAME.")
    if _is_file(source) and not Path(source).is_file():
        raise UsageError(f"there is no file {source}.")
    return source, name


def load(reference: str) -> Any:
    """Return the object named. What the module raises as it is imported is passed on."""
    source, name = split_reference(reference)
    sys.path.insert(0, str(Path.cwd()))
    module = load_module(source)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [one for one in vars(module) if not one.startswith("__")]
        raise unknown(f"name in {source}:", name, public) from None


@functools.cache
def load_module(source: str) -> Any:
    """Import a module, once. `source` is a file's path or a dotted name."""
    if _is_file(source):
        return _import_file(Path(source).resolve())
    return importlib.import_module(source)


def module_file(source: str) -> Path | None:
    if _is_file(source):
        return Path(source)
    try:
        spec = importlib.util.find_spec(source)
    except ModuleNotFoundError:
        return None
    return Path(spec.origin) if spec and spec.origin else None


def _is_file(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def _import_file(path: Path) -> Any:
    """Import a Python file.

    A file in a package is imported as part of it, so that its relative imports work.
    """
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    if root != path.parent:
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        return importlib.import_module(name.removesuffix(".__init__"))
    name = path.stem if path.stem not in sys.modules else f"_users_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not (spec and spec.loader):
        raise UsageError(f"{path} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
