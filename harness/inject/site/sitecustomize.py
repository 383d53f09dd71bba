"""Runs as each Python process of a checked command starts, and waits for the imports we hook.

Any Python may run this, so it uses the standard library only, and stays cheap.
"""

from __future__ import annotations

import atexit
import functools
import gc
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HOOKS = {
    "torch": "gfxmatrix.harness.inject.pytorch.hooks",
    "triton": "gfxmatrix.harness.triton.hooks",
    "_pytest.config": "gfxmatrix.harness.inject.pytest_hooks",
}


def _note(kind: str, name: str, detail: str, reason: str) -> None:
    """Append an event to the journal. This Python may be unable to import journal.py."""
    import json

    event = {"kind": kind, "name": name, "detail": detail, "reason": reason}
    line = json.dumps(event, ensure_ascii=False) + "\n"
    with open(os.environ["GFXMATRIX_JOURNAL"], "ab", buffering=0) as journal:
        journal.write(line.encode(errors="replace"))


def own_line(trace: Any) -> str:
    """Return the last place in a traceback that is the user's own code, as FILE:LINE."""
    found = ""
    while trace:
        file, module = trace.tb_frame.f_code.co_filename, trace.tb_frame.f_globals.get("__name__")
        is_library = "-packages/" in file or file.startswith(("<", os.path.dirname(os.__file__)))
        # Inductor names the modules that it generates as its own.
        if not is_library and not str(module).startswith(("gfxmatrix.", "torch._inductor.")):
            found = place(file, trace.tb_lineno)
        trace = trace.tb_next
    return found


def place(file: str, line: int) -> str:
    """Return FILE:LINE, with the file relative to the working folder if it is inside."""
    try:
        inside = os.path.join(os.getcwd(), "")
    except FileNotFoundError:  # a test has removed it
        return f"{file}:{line}"
    path = os.path.realpath(file)
    return f"{path[len(inside) :] if path.startswith(inside) else path}:{line}"


def _install(name: str) -> None:
    if not importlib.util.find_spec("gfxmatrix"):
        _borrow_packages()
    importlib.import_module(HOOKS[name]).install()


def _borrow_packages() -> None:
    """Make gfxmatrix importable, when it is installed in another environment than the project."""
    import site

    version, *folders = os.environ["GFXMATRIX_SITE"].split(os.pathsep)
    if version != sys.implementation.cache_tag:
        raise ImportError("install gfxmatrix in the environment that the command uses")
    for folder in folders:
        site.addsitedir(folder)


def _without_collecting(execute: Callable[[Any], None], module: Any) -> None:
    """Import with the garbage collector paused.

    PyTorch makes a great many objects that last, and the collector would scan them over and over.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        execute(module)
    finally:
        if was_enabled:
            gc.enable()


class _AfterImport:
    """An import finder that calls a function as soon as one module has loaded."""

    def __init__(self, name: str, hook: Callable[[], None]) -> None:
        self._name, self._hook = name, hook
        self._is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_call(module: Any) -> None:
                _without_collecting(execute, module)
                if module.__name__ == name:
                    self.call()

            spec.loader.exec_module = execute_and_call
        return spec

    def call(self) -> None:
        try:
            self._hook()
        except Exception as error:
            # Without its hooks a program may skip the GPU and pass, so this is never harmless.
            detail = f"{self._name} cannot be put on the device: {error}"
            _note("gap", sys.executable, detail, "unknown")


def after_import(name: str, hook: Callable[[], None]) -> None:
    """Call `hook` when a module has been imported, which may be now."""
    finder = _AfterImport(name, hook)
    if name in sys.modules:
        finder.call()
    sys.meta_path.insert(0, finder)


def watch_imports() -> None:
    for name in HOOKS:
        after_import(name, functools.partial(_install, name))


def _note_new_variables(at_start: dict[str, str]) -> None:
    """Tell the controller of variables that it lacks, as from a .env file. Some are secrets."""
    known = os.environ.get("GFXMATRIX_INHERITED", "").split()
    new = {
        name: value.encode(errors="replace").decode()
        for name, value in os.environ.items()
        if (name not in known or value != at_start.get(name)) and not name.startswith("GFXMATRIX_")
    }
    if new and os.path.exists(os.environ.get("GFXMATRIX_JOURNAL", "")):
        import json

        _note("environment", "", json.dumps(new, ensure_ascii=False), "")


def _note_uncaught_errors() -> None:
    show = sys.excepthook

    def note_and_show(kind: Any, error: Any, trace: Any) -> None:
        _note("uncaught", kind.__name__, str(error), own_line(trace))
        show(kind, error, trace)

    sys.excepthook = note_and_show


def _run_the_one_we_hide() -> None:
    others = [one for one in sys.path if one != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_the_one_we_hide()
    if "GFXMATRIX_STAND_INS" in os.environ:
        sys.path.insert(0, os.environ["GFXMATRIX_STAND_INS"])
    if "GFXMATRIX_CHECK" in os.environ:
        watch_imports()
        _note_uncaught_errors()
        atexit.register(_note_new_variables, dict(os.environ))
