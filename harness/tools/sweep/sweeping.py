"""Which of a kernel's configurations fit one target."""

import dataclasses
import os
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from triton.backends.amd.compiler import HIPOptions
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics, JITFunction

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.outcomes import Evidence, Outcome
from gfxmatrix.matrix.targets import Target

from ...common.forks import Died, in_forks, printed
from ...common.messages import Ending
from ...common.redaction import Redactor
from ...common.user_code import load
from ...judge.observation import End, Observation, Where
from ...judge.rules import judge
from ...triton.resources import figures
from .arguments import parse_arguments
from .results import Answer, Sweep
from .tuning import Config, read_tuning

_OPTIONS = [field.name for field in dataclasses.fields(HIPOptions) if field.name != "arch"]


def sweep_kernel(
    reference: str,
    argument_words: Sequence[str],
    tuning: Sequence[Path],
    target: Target,
    processes: int,
    seconds: float,
) -> Sweep:
    """Compile each configuration of a kernel.

    Call it on the target's virtual device, since an autotune list may depend on the GPU.
    """
    *wrappers, kernel = _layers(reference)
    known = [*kernel.arg_names, *_OPTIONS]
    arguments = parse_arguments(argument_words, kernel.arg_names, _OPTIONS)
    tuner = next((layer for layer in wrappers if isinstance(layer, Autotuner)), None)
    labelled: list[tuple[str, Config]] = [("", {})]
    ignored: list[str] = []
    if tuning:
        labelled = []
        for path in tuning:
            by_label, unused = read_tuning(path, known)
            prefix = f"{path} " if len(tuning) > 1 else ""
            labelled += [((prefix + label).strip(), config) for label, config in by_label.items()]
            ignored += unused
    elif tuner:
        labelled = [("", config.all_kwargs()) for config in tuner.configs]
    # Tuning files repeat a few configurations for many shapes.
    distinct: dict[str, tuple[Config, list[str]]] = {}
    for label, config in labelled:
        distinct.setdefault(repr(sorted(config.items())), (config, []))[1].append(label)
    # A configuration outweighs --arg, which may then give defaults and wildcards freely.
    launches = [_complete(arguments | config, wrappers, kernel) for config, _ in distinct.values()]
    is_candidate = bool(tuner and not tuning)
    replies = in_forks(
        lambda launch: measure(kernel, target, launch, is_candidate),
        launches,
        processes,
        seconds,
        reuse=True,
    )
    answers = []
    for reply, (config, labels) in zip(replies, distinct.values(), strict=True):
        answer = of_death(reply) if isinstance(reply, Died) else reply
        answer.config = {key: _plain(value) for key, value in config.items()}
        answer.entries = [label for label in labels if label]
        answers.append(answer)
    sweep = Sweep(answers, ignored)
    if not sweep.fitting:  # the autotuner has nothing to turn to
        for answer in answers:
            answer.excused = False
    return sweep


def measure(kernel: Any, target: Target, launch: Config, is_candidate: bool = False) -> Answer:
    """Compile one configuration. Call it in a fork, since the compiler may abort."""
    try:
        needs = figures(kernel, target, **launch)
    except UsageError:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = cause.error_message if isinstance(cause, CompilationError) else None
        text = str(reason or traceback.format_exception_only(cause)[-1]).strip()
        failed = Observation(End.FAILED, text.splitlines()[-1], said=text, native=printed())
        failed.origin = Evidence.COMPILED
        answer = _judged(failed)
        answer.excused = is_candidate and isinstance(error, CompileTimeAssertionFailure)
        return answer
    if overflow := needs.overflow(target):
        declared = Ending(Outcome.OUT_OF_RESOURCES, str(overflow))
        answer = _judged(Observation(End.FAILED, declared=declared))
        answer.resource, answer.excused = overflow.resource, is_candidate
    else:
        answer = _judged(Observation(End.SUCCEEDED))
    answer.lds, answer.threads = needs.lds, needs.threads
    return answer


def of_death(death: Died) -> Answer:
    """Return the answer for a compiler that crashed or hung."""
    how = f"the compiler {death.how}"
    if death.timed_out:
        return _judged(Observation(End.TIMED_OUT, how))
    last_line = death.printed.strip().rpartition("\n")[2]
    is_named = classify(death.printed).message
    summary = f"{last_line} ({how})" if last_line and not is_named else how
    return _judged(Observation(End.DIED, summary, said=death.printed))


def _judged(seen: Observation) -> Answer:
    seen.where = Where.COMPILER
    ending = judge(seen.redacted(_redactor()))
    return Answer(ending.outcome, ending.message)


@cache
def _redactor() -> Redactor:
    return Redactor(os.environ)


def _layers(reference: str) -> list[Any]:
    """Return the decorators' objects, outermost first, and then the JITFunction."""
    try:
        layers = [load(reference)]
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot import {reference}: {type(error).__name__}: {error}") from None
    while not isinstance(layers[-1], JITFunction):
        if not hasattr(layers[-1], "fn"):
            raise UsageError(f"{reference} is not a @triton.jit kernel.")
        layers.append(layers[-1].fn)
    try:  # Triton raises this once only, and then goes on with a hash that misses changes
        hash(layers[-1])
    except Exception as error:
        raise UsageError(f"Triton refuses {reference}: {error}") from None
    return layers


def _complete(launch: Config, wrappers: Sequence[Any], kernel: Any) -> Config:
    rules = {
        name: rule
        for layer in wrappers
        if isinstance(layer, Heuristics)
        for name, rule in layer.values.items()
    }
    required = [param.name for param in kernel.params if not param.has_default]
    if missing := [name for name in required if name not in launch and name not in rules]:
        raise UsageError(
            f"{kernel.__name__} needs a value for {', '.join(missing)}. "
            "Give each as --arg NAME=VALUE, such as --arg 'a,b=*fp16' --arg 'stride_*=4096'."
        )
    for name in (name for name in rules if name not in launch):
        try:
            launch[name] = rules[name](launch)
        except Exception as error:
            message = f"the heuristic for {name} failed ({error!r}). Give it with --arg."
            raise UsageError(message) from None
    return launch


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | str | None) else str(value)
