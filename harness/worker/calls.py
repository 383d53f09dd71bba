"""Inside a worker: runs one test function, and says what it saw. The controller judges that."""

import contextlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from gfxmatrix.matrix.outcomes import Evidence

from ..common.failures import CaseError, LibraryError
from ..common.messages import Call
from ..common.process import changed_environment
from ..inject.site.sitecustomize import own_line
from ..judge.observation import End, Observation
from .device import Device
from .observer import ending_of

_TRITONS_COMPILE = ("triton.compiler.compiler", "compile")
_SKIPS = ("Skipped", "SkipTest", "XFailed")


def run_call(call: Call, device: Device, virtual: bool) -> Observation:
    """Run a test. The controller adds the device's events to what is returned."""
    with device.running(call):
        try:
            try:
                _run(call, device, virtual)
                seen = Observation(End.SUCCEEDED, declared=device.on_success)
            except (CaseError, LibraryError) as error:
                declared, location = (
                    ending_of(device.diagnose(error)),
                    own_line(error.__traceback__),
                )
                seen = Observation(End.FAILED, location=location, declared=declared)
                seen.origin = Evidence.DISPATCHED
        except BaseException as error:  # pytest's skip and fail are not Exceptions
            seen = _of_exception(error, device)
        seen.notes = device.fields
        return seen


def _run(call: Call, device: Device, virtual: bool) -> None:
    function, takes_gpu = _function(device.load_tests(call.module), call.function)
    with _as_the_fixtures_left_it(call):
        returned = function(**call.arguments, **({"gpu": device} if takes_gpu else {}))
    if (
        inspect.isawaitable(returned)
        or inspect.isasyncgen(returned)
        or inspect.isgenerator(returned)
    ):
        raise TypeError("gfxmatrix cannot run a test that is `async` or that yields")
    if isinstance(returned, bool | np.bool_) and not returned:
        raise AssertionError("the test returned False. Use `assert`, as pytest advises")
    if not virtual:
        device.synchronize()  # a kernel may still be running, and yet fault
    device.check_every_guard()


@contextlib.contextmanager
def _as_the_fixtures_left_it(call: Call) -> Iterator[None]:
    """Repeat the changes that fixtures made in pytest's process, and undo them afterwards."""
    with contextlib.ExitStack() as undo:
        undo.enter_context(changed_environment(call.environment))
        if call.folder:
            undo.enter_context(contextlib.chdir(call.folder))
        for module_name, name, value in call.patches:
            module = importlib.import_module(module_name)
            undo.callback(setattr, module, name, getattr(module, name, None))
            setattr(module, name, value)
        if pytest := sys.modules.get("pytest"):
            for argument in call.arguments.values():
                if isinstance(argument, pytest.MonkeyPatch):
                    undo.callback(argument.undo)
        yield


@cache
def _function(module: ModuleType, name: str) -> tuple[Callable[..., object], bool]:
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part)
        found = found() if inspect.isclass(found) else found
    return found, "gpu" in inspect.signature(found).parameters


def _of_exception(error: BaseException, device: Device) -> Observation:
    if type(error).__name__ in _SKIPS:
        return Observation(End.SKIPPED, str(error))
    printed, trace = device.printed(), error.__traceback__
    return Observation(
        End.FAILED,
        summary=str(error).strip() or traceback.extract_tb(trace)[-1].line or "",
        exception="AssertionError" if isinstance(error, AssertionError) else type(error).__name__,
        location=own_line(trace),
        said=printed + _messages(error),
        native=printed + "".join(traceback.format_exception(error)),
        origin=Evidence.COMPILED if _is_from_triton_compiler(error) else Evidence.NONE,
    )


def _is_from_triton_compiler(error: BaseException) -> bool:
    """Go by where it was raised, since a pass that fails raises a plain RuntimeError."""
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == _TRITONS_COMPILE
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _messages(error: BaseException | None) -> str:
    if error is None:
        return ""
    return f"{_messages(error.__cause__)}\n{type(error).__name__}: {error}"
