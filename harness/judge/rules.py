"""The judge: one pure function from an observation to an outcome and its evidence."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gfxmatrix.matrix.outcomes import (
    OUR_LIMITS,
    UNANSWERED,
    WORKING,
    Cause,
    Evidence,
    Fault,
    Outcome,
)
from gfxmatrix.matrix.results import OurLimit

from ..common.messages import Ending, Fields, not_run
from ..virtual.journal import LAUNCHES, UNEXECUTED, Event, Kind, Refusal
from .account import fatal_kernel, needs, own_account, own_error
from .observation import End, Observation, Where
from .stand_in import lacking_part
from .statuses import library_statuses
from .symbols import demangled

_MOST_MESSAGE = 600
_MOST_NAME = 100
_VAGUE = (Outcome.FAILED, Outcome.CRASH, Outcome.TIMEOUT)
"""Outcomes that name no cause, and can come from any code."""
_FROM_THE_COMPILER = (Outcome.OUT_OF_RESOURCES, Outcome.COMPILE_ERROR)
_OUT_OF_BOUNDS = (Fault.WRITE_OUT_OF_BOUNDS, Fault.READ_OUT_OF_BOUNDS)
_COUNTED_IN_A_GRID: dict[str, str] = {
    Refusal.COOPERATIVE: "workgroups at once, for a cooperative launch",
    Refusal.GRID_THREADS: "threads along one dimension of its grid",
    Refusal.GRID_GROUPS: "workgroups along y or z",
}
_MISTAKES = (
    *("NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError"),
    *("AttributeError", "TypeError", "FileNotFoundError"),
)
"""Errors in a program's text or files. No wrong number and no failed HIP call raises these."""
# The dynamic loader has only words to say that the virtual device lacks something.
_MISSING_CALL = re.compile(r"(?:undefined symbol:|failed to dlsym)\W*(_*hip[A-Z]\w+|hsa_\w+)")
_MAY_BE_HIDDEN = "On a GPU this may go unnoticed, since PyTorch carves tensors from larger blocks"


def judge(seen: Observation) -> Ending:
    """Return the outcome of what was seen, with its evidence and every other key of its result."""
    if _first(seen.events, Kind.FAULT):
        seen = replace(seen, events=_without_false_faults(seen.events))
    ending = _outcome(seen)
    fields = seen.notes | _context(seen, ending) | ending.fields
    fields["evidence"] = _evidence(seen, ending.outcome)
    message = " ".join(demangled(ending.message).split())[:_MOST_MESSAGE]
    return Ending(ending.outcome, message, fields)


def _outcome(seen: Observation) -> Ending:
    if fault := _first(seen.events, Kind.FAULT):
        return _of_fault(fault, has_tensors=bool(_first(seen.events, Kind.STAND_IN)))
    own = own_account(seen)
    if own.outcome in UNANSWERED or seen.end is End.BROKEN:
        return own
    if refused := _first(seen.events, Kind.REFUSED):  # even if the program ignored the error
        return _of_refusal(refused)
    if own.outcome in WORKING:
        return _of_success(seen, own)
    if limit := _limit_behind_failure(seen, own.outcome):
        error = own.message if seen.declared else own_error(seen)
        message = f"{error[: _MOST_MESSAGE // 2]} (after a limit of gfxmatrix: {limit.detail})"
        return not_run(Cause.FAILED_AT_LIMIT, message).with_fields({"our_limit": limit})
    return _with_library_status(seen, own)


def _with_library_status(seen: Observation, own: Ending) -> Ending:
    """Name the library's error behind a failure, which the program may never have looked at."""
    if own.outcome not in (Outcome.WRONG_RESULT, *_VAGUE) or seen.exception in _MISTAKES:
        return own
    statuses = [one for one in library_statuses(seen.events) if one.is_refusal or one.is_last_word]
    if not statuses:
        return own
    status = max(statuses, key=lambda one: (one.is_last_word, one.is_refusal))
    if not status.is_last_word or own.outcome is Outcome.TIMEOUT:  # other code may have stood in
        message = f"{own.message[: _MOST_MESSAGE // 2]} (earlier, {status.text})"
        return replace(own, message=message)
    outcome = status.outcome if status.is_refusal or own.outcome not in _VAGUE else own.outcome
    return Ending(outcome, f"{status.text}, and then: {own.message}")


def _of_success(seen: Observation, own: Ending) -> Ending:
    if gap := _first(seen.events, Kind.GAP):
        limit = _limit_of(gap)
        return not_run(limit.cause, limit.detail)
    for status in library_statuses(seen.events, seen.said) if seen.is_whole_program else ():
        if status.is_refusal and status.is_last_word:
            return Ending(status.outcome, f"{status.text}, and no kernel was launched after it")
    if seen.where is not Where.COMPILER and not any(one.kind in LAUNCHES for one in seen.events):
        is_taken = any(one.kind is Kind.GEMM and one.name for one in seen.events)  # by a library
        return own if is_taken else not_run(Cause.GPU_UNUSED, "it launched no kernel")
    if unchecked := _first(seen.events, *UNEXECUTED) or _first(seen.events, Kind.UNDECIDED):
        return own.with_fields({"our_limit": _limit_of(unchecked)})
    return own


def _limit_behind_failure(seen: Observation, outcome: Outcome) -> OurLimit | None:
    """Return the limit of ours that may have caused this failure, if there is one."""
    if seen.where is not Where.VIRTUAL or fatal_kernel(seen):
        return None
    stand_in = _first(seen.events, Kind.STAND_IN)
    if stand_in and (what := lacking_part(seen)):
        return OurLimit(Cause.NOT_MODELLED, f"not modelled: {what}")
    if stand_in and stand_in.detail and outcome in _VAGUE:
        return OurLimit(
            Cause.NOT_MODELLED, f"it has not been tested with PyTorch {stand_in.detail}"
        )
    if outcome in _FROM_THE_COMPILER:
        return None
    if missing := _MISSING_CALL.search(seen.said):
        return OurLimit(Cause.NOT_MODELLED, f"not modelled: {missing[1]}")
    if seen.exception in _MISTAKES:
        return None
    if gap := _first(seen.events, Kind.GAP):
        return _limit_of(gap)
    # A kernel that did not execute leaves rubbish, which can fail a check, crash or hang.
    # It does not change the status that a library returns.
    by_library = seen.origin is Evidence.DISPATCHED
    by_rubbish = outcome is Outcome.WRONG_RESULT or (outcome in _VAGUE and not by_library)
    if by_rubbish and (recorded := _first(seen.events, *UNEXECUTED)):
        return _limit_of(recorded)
    return None


def _limit_of(event: Event) -> OurLimit:
    cause = Cause(event.reason) if event.reason in OUR_LIMITS else Cause.UNKNOWN
    if event.kind in UNEXECUTED:
        detail = f"not executed: {event.detail or cause} (in {_short(event.name)})"
    elif event.kind is Kind.UNDECIDED:
        detail = f"a GPU may choose any autotune candidate of {_short(event.name)}: {event.detail}"
    else:
        detail = "not modelled: " + ": ".join(filter(None, [event.name, event.detail]))
    return OurLimit(cause, demangled(detail)[:_MOST_MESSAGE])


def _of_fault(event: Event, has_tensors: bool) -> Ending:
    fault = Fault(event.reason) if event.reason in list(Fault) else Fault.OTHER
    is_named = event.name[:_MOST_NAME] in event.detail
    message = event.detail if is_named else f"{_short(event.name)}: {event.detail}"
    if has_tensors and fault in _OUT_OF_BOUNDS:
        message = f"{message}. {_MAY_BE_HIDDEN}"
    fields = Fields(fault=fault, kernel=event.name)
    fields["wrong"] = "out_of_bounds" if fault in _OUT_OF_BOUNDS else "inaccurate"
    return Ending(Outcome.WRONG_RESULT, message, fields)


def _of_refusal(event: Event) -> Ending:
    if event.reason == Refusal.NO_CODE:
        return Ending(
            Outcome.MISSING_KERNELS, f"{_short(event.name)}: it has no code for this device"
        )
    fields = Fields(required=event.required, limit=event.limit)
    fields["resource"] = resource = "lds" if event.reason == Refusal.LDS else "threads"
    problem = needs(resource, event.required, event.limit)
    if counted := _COUNTED_IN_A_GRID.get(event.reason):
        problem = needs(counted, event.required, event.limit)
        del fields["resource"]  # it names what one workgroup lacks
    if event.reason == Refusal.LAUNCH_BOUND:
        problem = f"launched with {event.required} threads, and compiled for at most {event.limit}"
    return Ending(Outcome.OUT_OF_RESOURCES, f"{_short(event.name)}: {problem}", fields)


def _context(seen: Observation, ending: Ending) -> Fields:
    """Return the keys that say which builds answered, and where and how a test failed."""
    fields = Fields()
    if imported := {one.name: one.detail for one in seen.events if one.kind is Kind.IMPORTED}:
        fields["versions"] = seen.notes.get("versions", {}) | imported
    if ending.outcome not in WORKING and seen.end is not End.SKIPPED:
        fields.update({"exception": seen.exception, "location": seen.location})
        if seen.native:
            fields["native"] = seen.native
    return fields


def _evidence(seen: Observation, outcome: Outcome) -> Evidence:
    if outcome in UNANSWERED or seen.end is End.BROKEN:
        return Evidence.NONE
    if seen.where is Where.HARDWARE:
        return Evidence.HARDWARE
    if seen.where is Where.EMULATOR:
        return Evidence.EMULATED
    if seen.where is Where.COMPILER or outcome in _FROM_THE_COMPILER:
        return Evidence.COMPILED
    kinds = {event.kind for event in seen.events}
    if outcome in (*WORKING, Outcome.WRONG_RESULT):
        only_gemms = Kind.GEMM in kinds and not kinds & LAUNCHES  # their numbers are the CPU's
        is_unexecuted = only_gemms or kinds.intersection(UNEXECUTED)
        is_undecided = outcome in WORKING and Kind.UNDECIDED in kinds
        return Evidence.DISPATCHED if is_unexecuted or is_undecided else Evidence.EMULATED
    if outcome is Outcome.NOT_IMPLEMENTED and fatal_kernel(seen):
        return Evidence.COMPILED
    if seen.origin is not Evidence.NONE:
        return seen.origin
    if outcome not in _VAGUE or kinds.intersection(UNEXECUTED):
        return Evidence.DISPATCHED
    return Evidence.EMULATED if Kind.EXECUTED in kinds else Evidence.NONE


def _without_false_faults(events: Sequence[Event]) -> list[Event]:
    """Drop the faults that prove nothing.

    After a kernel that did not execute, memory holds rubbish, and a fault proves nothing.
    """
    first = next((i for i, one in enumerate(events) if one.kind in UNEXECUTED), len(events))
    return [*events[:first], *(one for one in events[first:] if one.kind is not Kind.FAULT)]


def _short(kernel: str) -> str:
    """Return a kernel's name for a message. A BLAS library's would fill the message alone."""
    name = demangled(kernel)
    return name if len(name) <= _MOST_NAME else f"{name[:_MOST_NAME]}..."


def _first(events: Sequence[Event], *kinds: Kind) -> Event | None:
    for event in events:
        if event.kind in kinds:
            return event
    return None
