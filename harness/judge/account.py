"""The outcome that code would have by its own account, if the device had seen nothing amiss."""

import re

import msgspec

from gfxmatrix.matrix.classify import classify, failed_comparison, with_pass_error
from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.results import OurLimit

from ..common.messages import Ending, not_run
from ..native.process import CompileError
from ..virtual.journal import LAUNCHES, KernelFailure, Kind
from .observation import End, Observation

_COMPILER_ERRORS = ("CompilationError", "CompileTimeAssertionFailure")
_PYTESTS_WHERE = re.compile(r"\n \+  +(?:where|and) .*")
_UNEXPLAINED = {End.FAILED: Outcome.FAILED, End.DIED: Outcome.CRASH}


def own_account(seen: Observation) -> Ending:
    """Return how the test says that it ended, with its error classified."""
    if seen.declared:
        ending = seen.declared
        is_bare = ending.outcome is Outcome.NOT_RUN and "cause" not in ending.fields
        return ending.with_fields({"cause": Cause.SKIPPED}) if is_bare else ending
    if seen.end is End.SUCCEEDED:
        return Ending(Outcome.PASS, seen.summary)
    if seen.end is End.SKIPPED:
        return not_run(Cause.SKIPPED, f"skipped: {seen.summary}")
    if seen.end is End.TIMED_OUT:  # whatever it printed before, it went on after that
        return Ending(Outcome.TIMEOUT, seen.summary)
    if seen.end is End.TOO_SLOW:
        limit = OurLimit(Cause.TOO_LARGE, seen.summary)
        return not_run(Cause.TOO_SLOW, seen.summary).with_fields({"our_limit": limit})
    if seen.end is End.BROKEN:
        return Ending(Outcome.FAILED, own_error(seen))
    if seen.loading:
        return not_run(Cause.LOAD_ERROR, f"{seen.loading} does not load here: {seen.summary}")
    if failure := fatal_kernel(seen):
        return _of_kernel(failure, seen.native)
    # A program that went on to launch a kernel had got over its compile error.
    last = [one for one in seen.events if one.kind in (*LAUNCHES, Kind.COMPILE_FAILED)][-1:]
    if last and last[0].kind is Kind.COMPILE_FAILED:
        outcome, message, figures = CompileError(last[0].detail).explained()
        return Ending(outcome, f"{last[0].name}: {message}").with_figures(figures)
    # An assertion is about a result only if a kernel ran.
    has_launched = any(one.kind in LAUNCHES for one in seen.events)
    if seen.exception == "AssertionError" and has_launched:
        return Ending(Outcome.WRONG_RESULT, own_error(seen), {"wrong": "inaccurate"})
    ending = _classified(seen)
    if ending.outcome is Outcome.FAILED and (assertion := failed_comparison(seen.said)):
        if has_launched:
            return Ending(Outcome.WRONG_RESULT, assertion, {"wrong": "inaccurate"})
        return Ending(Outcome.FAILED, assertion)
    return ending


def own_error(seen: Observation) -> str:
    """Return the exception and its text, without pytest's account of each part of an assert."""
    return ": ".join(filter(None, [seen.exception, _PYTESTS_WHERE.sub("", seen.summary)]))


def _classified(seen: Observation) -> Ending:
    in_compiler = seen.origin is Evidence.COMPILED and seen.end is End.FAILED
    # Python's own report of a signal says no more than the exit status does.
    said = seen.said.partition("Fatal Python error")[0]
    found = classify(said, Outcome.COMPILE_ERROR if in_compiler else _UNEXPLAINED[seen.end])
    message = with_pass_error(found.message or own_error(seen), seen.native)
    if found.message and seen.end is End.DIED:
        message = f"{message} ({seen.summary})"
    return Ending(found.outcome, message).with_figures(found.fields)


def kernel_failures(seen: Observation, kind: Kind) -> list[KernelFailure]:
    """Return the distinct errors of Triton's that were noted under this kind."""
    texts = dict.fromkeys(event.detail for event in seen.events if event.kind is kind)
    return [msgspec.json.decode(text, type=KernelFailure) for text in texts]


def fatal_kernel(seen: Observation) -> KernelFailure | None:
    """Return the kernel's error that ended the test. Others were caught, and do not count."""
    if seen.end is not End.FAILED:
        return None
    failures = kernel_failures(seen, Kind.REJECTED) + kernel_failures(seen, Kind.KERNEL_FAILED)
    for failure in reversed(failures):
        # With no exception of its own, a command failed in a child process or a test runner.
        if seen.exception == failure.error or (not seen.exception and failure.error in seen.native):
            return failure
    return None


def _of_kernel(failure: KernelFailure, printed: str) -> Ending:
    ending = explain_kernel(failure)
    message = f"{failure.kernel} ({failure.source}): {with_pass_error(ending.message, printed)}"
    if failure.nearest:
        message += f". It fits with {failure.nearest}"
    named = Ending(ending.outcome, message, ending.fields)
    return named.with_fields({"kernel": failure.kernel, "location": failure.launched_at})


def explain_kernel(failure: KernelFailure) -> Ending:
    """Return the outcome of one of Triton's errors, and the line that says why."""
    otherwise = Outcome.COMPILE_ERROR if failure.error in _COMPILER_ERRORS else Outcome.FAILED
    found = classify(failure.text, otherwise)
    message = found.message or failure.text.strip().rpartition("\n")[2].strip(" ^") or failure.error
    if figures := found.fields:
        message = needs(figures["resource"], figures["required"], figures["limit"])
    return Ending(found.outcome, message).with_figures(found.fields)


def needs(resource: str, required: int, limit: int) -> str:
    unit = "bytes of LDS" if resource == "lds" else resource
    return f"needs {required} {unit}, and the limit is {limit}"
