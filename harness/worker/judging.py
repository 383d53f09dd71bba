"""Inside a worker: runs one test function, and says how it ended and how we know."""

import inspect
import re
import traceback
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Evidence, Outcome

from ..common.failures import CaseError, LibraryError
from ..common.messages import Call, Ending
from ..judge.evidence import evidence_of, overruled
from ..virtual.journal import LAUNCHES
from .device import Device

_UNMODELLED_CALL = re.compile(r"(?:undefined symbol:|failed to dlsym)\W*(_*hip[A-Z]\w+)")
_TRITONS_COMPILE = ("triton.compiler.compiler", "compile")


def run_call(call: Call, device: Device, virtual: bool) -> Ending:
    with device.running(call):
        try:
            function, takes_gpu = _function(device.load_tests(call.module), call.function)
            allocations = 0 if virtual else device.allocations
            function(**call.arguments, **({"gpu": device} if takes_gpu else {}))
            if device.runtime and not (virtual or device.compared):
                device.synchronize()  # a kernel may still be running, and yet fault
                if device.allocations == allocations:  # a real GPU does not tell of launches
                    raise CaseError(Outcome.NOT_RUN, "it used no device memory")
            ending, of_error = Ending(Outcome.PASS, "", {}), Evidence.NONE
        except BaseException as error:  # pytest's skip and fail are not Exceptions
            ending, of_error = _explain(error, device, virtual), _evidence_of_error(error)
        fields = device.fields | ending.fields
        outcome, message = ending.outcome, ending.message
        if outcome is Outcome.PASS:
            outcome, message = fields.pop("outcome", outcome), fields.pop("message", message)
        events = device.events()
        if virtual and (seen := overruled(outcome, events, device.compared)):
            outcome, message, fields = seen.outcome, seen.message, fields | seen.fields
        fields.setdefault(
            "evidence", evidence_of(outcome, events, of_error) if virtual else Evidence.HARDWARE
        )
        return Ending(outcome, message, fields)


@cache
def _function(module: ModuleType, name: str) -> tuple[Callable[..., object], bool]:
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part)
        found = found() if inspect.isclass(found) else found
    return found, "gpu" in inspect.signature(found).parameters


def _evidence_of_error(error: BaseException) -> Evidence:
    if isinstance(error, CaseError | LibraryError):
        return Evidence.DISPATCHED
    # By where it was raised, since a pass that fails raises a plain RuntimeError.
    in_compiler = any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == _TRITONS_COMPILE
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return Evidence.COMPILED if in_compiler else Evidence.NONE


def _explain(error: BaseException, device: Device, virtual: bool) -> Ending:
    if isinstance(error, CaseError | LibraryError):
        named = device.diagnose(error)
        return Ending(named.outcome, named.message, named.fields)
    if type(error).__name__ in ("Skipped", "SkipTest", "XFailed"):
        return Ending(Outcome.NOT_RUN, f"skipped: {error}", {})
    summary, printed = _summary(error), device.printed()
    fields = {"native": printed + "".join(traceback.format_exception(error))}
    # An assertion is about a result only if a kernel ran. A real GPU does not tell us.
    may_have_launched = not virtual or any(event.kind in LAUNCHES for event in device.events())
    if isinstance(error, AssertionError) and may_have_launched:
        return Ending(Outcome.WRONG_RESULT, summary, fields | {"wrong": "inaccurate"})
    if unmodelled := _UNMODELLED_CALL.search(summary):
        return Ending(Outcome.NOT_RUN, f"not modelled: {unmodelled[1]}", {})
    # Not the traceback: it quotes source lines, and those can hold any words.
    diagnosis = classify(printed + _messages(error))
    return Ending(diagnosis.outcome, diagnosis.message or summary, fields | diagnosis.fields)


def _summary(error: BaseException) -> str:
    text = " ".join(str(error).split()) or traceback.extract_tb(error.__traceback__)[-1].line
    return f"{type(error).__name__}: {text}"[:600]


def _messages(error: BaseException | None) -> str:
    if error is None:
        return ""
    return f"{_messages(error.__cause__)}\n{type(error).__name__}: {error}"
