"""What the virtual device's journal says of an answer: whether it stands, and how we know it."""

import ctypes
import re
from collections.abc import Sequence

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import UNANSWERED, WORKING, Evidence, Outcome

from ..common.messages import Ending
from ..virtual.journal import LAUNCHES, Event

VAGUE = (Outcome.FAILED, Outcome.CRASH, Outcome.TIMEOUT)
"""Outcomes that name no cause, and can come from any code."""
_FROM_THE_COMPILER = (Outcome.OUT_OF_RESOURCES, Outcome.COMPILE_ERROR)
_MANGLED = re.compile(r"\b_Z\w+", re.ASCII)


def overruled(outcome: Outcome, events: Sequence[Event], compared: bool = False) -> Ending | None:
    """What the virtual device saw, where that outweighs how the test or program ended."""
    first = {event.kind: event for event in reversed(events)}
    if fault := first.get("fault"):
        wrong = "out_of_bounds" if "outside" in fault.detail else "inaccurate"
        message = fault.detail if fault.name in fault.detail else f"{fault.name}: {fault.detail}"
        fields = {"wrong": wrong, "kernel": fault.name}
        return Ending(Outcome.WRONG_RESULT, _demangled(message), fields)
    if gap := first.get("gap") or first.get("unmodelled"):
        what = f"{gap.detail} (in {gap.name})" if gap.detail else gap.name
        return Ending(Outcome.NOT_RUN, f"not modelled: {_demangled(what)}", {"wrong": None})
    if (refused := first.get("refused")) and outcome not in UNANSWERED:
        diagnosis = classify(refused.detail)
        message = f"{_demangled(refused.name)}: {refused.detail}"
        return Ending(diagnosis.outcome, message, diagnosis.fields)
    if outcome is Outcome.WRONG_RESULT and (recorded := first.get("recorded")):
        kernel = _demangled(recorded.name)
        message = f"a check failed after {kernel}, which was recorded but not executed"
        return Ending(Outcome.NOT_RUN, message, {"wrong": None})
    if outcome in WORKING and not compared and not first.keys() & LAUNCHES:
        return Ending(Outcome.NOT_RUN, "it launched no kernel", {})
    return None


def evidence_of(
    outcome: Outcome, events: Sequence[Event], of_error: Evidence = Evidence.NONE
) -> Evidence:
    """`of_error` is `compiled` for a compiler's error, and `dispatched` for a library's."""
    kinds = {event.kind for event in events}
    if outcome in UNANSWERED:
        return Evidence.NONE
    if outcome in _FROM_THE_COMPILER:
        return Evidence.COMPILED
    if outcome in (*WORKING, Outcome.WRONG_RESULT):
        return Evidence.DISPATCHED if "recorded" in kinds else Evidence.EMULATED
    if of_error is not Evidence.NONE:
        return of_error
    if outcome not in VAGUE or "recorded" in kinds:
        return Evidence.DISPATCHED
    return Evidence.EMULATED if "executed" in kinds else Evidence.NONE


def _demangled(text: str) -> str:
    return _MANGLED.sub(lambda found: _as_in_source(found[0]), text)


def _as_in_source(symbol: str) -> str:
    runtime = ctypes.CDLL("libstdc++.so.6")  # NumPy needs it too
    demangle = runtime["__cxa_demangle"]
    demangle.restype = ctypes.POINTER(ctypes.c_char)
    name = demangle(symbol.encode(), None, None, None)
    try:
        return ctypes.string_at(name).decode() if name else symbol
    finally:
        runtime.free(name)
