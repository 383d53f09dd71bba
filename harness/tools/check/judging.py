"""From how a command or a test ended, and what its device saw, to an outcome."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from gfxmatrix.matrix.classify import Diagnosis, classify, with_pass_error
from gfxmatrix.matrix.outcomes import UNANSWERED, Evidence, Outcome

from ...common.messages import Ending
from ...inject.protocol import KernelFailure
from ...judge.evidence import VAGUE, evidence_of, overruled
from ...virtual.journal import LAUNCHES, Event

_UNEXECUTED = ("recorded", "unmodelled")
# What PyTorch says when a program needs more of a GPU than the stand-in gives it.
_BEYOND_THE_STAND_IN = re.compile(
    r"not compiled with CUDA|not linked with support for cuda|without ATen_cuda library"
    r"|not implemented for '|from the '(CPU|CUDA)' backend|dummy base class|no NVIDIA driver"
    r"|module 'torch._C' has no attribute '_cuda|Cannot access accelerator device"
    r"|'types.SimpleNamespace' object has no attribute|(undefined symbol:|failed to dlsym)\W*hip"
)
_COMPILER_ERRORS = ("CompilationError", "CompileTimeAssertionFailure")


class Finish(NamedTuple):
    """How a command or a test ended, by its own account."""

    outcome: Outcome
    summary: str = ""
    error: str = ""
    """The class of the exception that ended it."""
    native: str = ""


def judge(finish: Finish, events: Sequence[Event], virtual: bool) -> Ending:
    events = _believable(events)
    kinds = Counter(event.kind for event in events)
    failures = _kernel_failures(events, "kernel_failed")
    rejected = _kernel_failures(events, "rejected")
    # A program may catch a kernel's error and go on, so only the error that ended it counts.
    fatal = [one for one in rejected + failures if _ended_by(one, finish)]
    if finish.outcome is Outcome.NOT_RUN and not kinds["fault"]:
        ending = Ending(finish.outcome, finish.summary, {})
    elif fatal and not kinds["fault"]:
        ending = _of_kernel(fatal[-1], finish.native)
    else:
        ending = _of_program(finish, kinds)
        if virtual:
            ending = _as_the_device_saw_it(ending, events)
        elif ending.outcome is Outcome.PASS and not _used_the_gpu(kinds):
            ending = Ending(Outcome.NOT_RUN, "it launched no kernel", {})
    details: dict[str, Any] = {
        "kernels": dict(Counter(one.name for one in events if one.kind in ("launched", *LAUNCHES))),
        "failed_kernels": msgspec.to_builtins(failures),
        "rejected_candidates": msgspec.to_builtins(rejected),
        "not_checked": _not_checked(events) if virtual else [],
    }
    fields = {
        "evidence": _evidence(ending.outcome, events, virtual, bool(fatal)),
        "details": {key: value for key, value in details.items() if value},
        "native": "" if ending.outcome is Outcome.PASS else finish.native,
    }
    return Ending(ending.outcome, ending.message, ending.fields | fields)


def _used_the_gpu(kinds: Counter[str]) -> bool:
    """Importing PyTorch or Triton can open the driver, but then we hear of their real work."""
    return bool(kinds.keys() & {"launched", *LAUNCHES} or (kinds["opened"] and not kinds["hooked"]))


def _believable(events: Sequence[Event]) -> list[Event]:
    """After a kernel that did not execute, memory holds rubbish, and a fault proves nothing."""
    first = next((i for i, event in enumerate(events) if event.kind in _UNEXECUTED), len(events))
    return [*events[:first], *(event for event in events[first:] if event.kind != "fault")]


def _kernel_failures(events: Sequence[Event], kind: str) -> list[KernelFailure]:
    texts = dict.fromkeys(event.detail for event in events if event.kind == kind)
    return [msgspec.json.decode(text, type=KernelFailure) for text in texts]


def _ended_by(failure: KernelFailure, finish: Finish) -> bool:
    if finish.outcome is not Outcome.FAILED:
        return False
    # With no exception of its own, a command failed in a child process or a test runner.
    return finish.error == failure.error or (not finish.error and failure.error in finish.native)


def _of_kernel(failure: KernelFailure, printed: str) -> Ending:
    diagnosis = diagnose(failure)
    message = f"{failure.kernel} ({failure.source}): {with_pass_error(diagnosis.message, printed)}"
    if failure.nearest:
        message += f". It fits with {failure.nearest}"
    return Ending(diagnosis.outcome, message, {"kernel": failure.kernel, **diagnosis.fields})


def diagnose(failure: KernelFailure) -> Diagnosis:
    otherwise = Outcome.COMPILE_ERROR if failure.error in _COMPILER_ERRORS else Outcome.FAILED
    found = classify(failure.text, otherwise)
    message = found.message or failure.text.strip().rpartition("\n")[2].strip(" ^") or failure.error
    if figures := found.fields:
        unit = "bytes of LDS" if figures["resource"] == "lds" else figures["resource"]
        message = f"needs {figures['required']} {unit}, and the limit is {figures['limit']}"
    return Diagnosis(found.outcome, message, found.fields)


def _of_program(finish: Finish, kinds: Counter[str]) -> Ending:
    if finish.outcome in (Outcome.PASS, Outcome.TIMEOUT):
        return Ending(finish.outcome, finish.summary, {})
    # A traceback quotes source lines, and those can hold any words.
    said = finish.summary if finish.error else finish.native
    if kinds["stand_in"] and _BEYOND_THE_STAND_IN.search(said):
        return Ending(Outcome.NOT_RUN, f"not modelled: {finish.summary}", {})
    if finish.error == "AssertionError" and kinds.keys() & {"launched", *LAUNCHES}:
        return Ending(Outcome.WRONG_RESULT, finish.summary, {"wrong": "inaccurate"})
    found = classify(said.partition("Fatal Python error")[0], finish.outcome)
    return Ending(found.outcome, found.message or finish.summary, found.fields)


def _as_the_device_saw_it(ending: Ending, events: Sequence[Event]) -> Ending:
    # A program's own check shows only as a failure, and rubbish can also make it crash or hang.
    is_vague = ending.outcome in VAGUE
    return overruled(Outcome.WRONG_RESULT if is_vague else ending.outcome, events) or ending


def _evidence(
    outcome: Outcome, events: Sequence[Event], virtual: bool, in_triton: bool
) -> Evidence:
    if not virtual:
        return Evidence.NONE if outcome in UNANSWERED else Evidence.HARDWARE
    declined = in_triton and outcome is Outcome.NOT_IMPLEMENTED
    return evidence_of(outcome, events, Evidence.COMPILED if declined else Evidence.NONE)


def _not_checked(events: Sequence[Event]) -> list[str]:
    def names(*kinds: str) -> str:
        return ", ".join(dict.fromkeys(event.name for event in events if event.kind in kinds))

    remarks = {
        "These kernels were launched but not executed: {}.": names(*_UNEXECUTED),
        "Autotuning took the first candidate that fits; a GPU may take another: {}.": names(
            "candidate"
        ),
        "Later autotune candidates were not compiled: {}.": names("untried"),
        "PyTorch's own operators ran on the CPU, and torch.compile was off.": names("stand_in"),
    }
    return [text.format(found) for text, found in remarks.items() if found]
