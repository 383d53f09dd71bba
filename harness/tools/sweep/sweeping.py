"""Which of a kernel's configurations fit one target."""

import dataclasses
import os
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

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
from ...triton.launches import UNKNOWN
from ...triton.resources import figures
from .arguments import parse_arguments, recorded_arguments
from .launches import Launch, launches_of
from .results import Answer, Sweep
from .tuning import Config, Tuning, read_tunings

_OPTIONS = [field.name for field in dataclasses.fields(HIPOptions) if field.name != "arch"]


@dataclasses.dataclass(frozen=True)
class Request:
    """A kernel to sweep, with the sources of its arguments and its configurations."""

    reference: str
    argument_words: Sequence[str] = ()
    tuning: Sequence[Path] = ()
    """Files and folders."""
    records: list[list[Launch]] = dataclasses.field(default_factory=list)
    launch_number: int = 1


def sweep_kernel(request: Request, target: Target, processes: int, seconds: float) -> Sweep:
    """Compile each configuration of a kernel.

    Call it on the target's virtual device, since an autotune list may depend on the GPU.
    """
    *wrappers, kernel = _layers(request.reference)
    tuner = next((layer for layer in wrappers if isinstance(layer, Autotuner)), None)
    tuning = read_tunings(request.tuning, [*kernel.arg_names, *_OPTIONS])
    is_candidate = bool(tuner and not request.tuning)
    configurations = _distinct_configurations(tuning, tuner.configs if tuner else [])
    sweep = Sweep([], sorted(tuning.ignored))
    if tuning.passed_over:
        names = ", ".join(map(str, tuning.passed_over))
        sweep.remarks.append(f"Passed over, as they set none of the kernel's parameters: {names}.")
    recorded = _recorded(request, kernel, target, sweep.remarks) if request.records else {}
    # The launch had options from a configuration of its own, which must not pass to the others.
    for name in {
        name for one in configurations for name in one.config if name not in kernel.arg_names
    }:
        recorded.pop(name, None)
    given = parse_arguments(request.argument_words, kernel.arg_names, _OPTIONS)
    # A configuration outweighs --arg, which may then give defaults and wildcards freely.
    launches = [_complete(given | one.config, recorded, wrappers, kernel) for one in configurations]
    replies = in_forks(
        lambda launch: measure(kernel, target, launch, is_candidate),
        launches,
        processes,
        seconds,
        reuse=True,
    )
    for reply, asked in zip(replies, configurations, strict=True):
        answer = of_death(reply) if isinstance(reply, Died) else reply
        answer.config = {key: _plain(value) for key, value in asked.config.items()}
        answer.entries, answer.files = asked.entries, asked.files
        sweep.answers.append(answer)
    if not sweep.fitting:  # the autotuner has nothing to turn to
        for answer in sweep.answers:
            answer.excused = False
    return sweep


class _Configuration(NamedTuple):
    config: Config
    entries: list[str]
    files: list[str]


def _distinct_configurations(tuning: Tuning, autotuned: Sequence[Any]) -> list[_Configuration]:
    """Return each configuration once. Tuning files repeat a few of them for many shapes."""
    distinct: dict[str, _Configuration] = {}

    def entry_for(config: Config) -> _Configuration:
        return distinct.setdefault(repr(sorted(config.items())), _Configuration(config, [], []))

    has_several_files = len({file for file, _, _ in tuning.entries}) > 1
    for file, label, config in tuning.entries:
        entry = entry_for(config)
        entry.entries.append(f"{file} {label}" if has_several_files else label)
        if str(file) not in entry.files[-1:]:
            entry.files.append(str(file))
    if not distinct:
        for config in [one.all_kwargs() for one in autotuned] or [{}]:
            entry_for(config)
    return list(distinct.values())


def _recorded(request: Request, kernel: Any, target: Target, remarks: list[str]) -> Config:
    """Return the arguments of the chosen launch, and say which that is."""
    launches = launches_of(kernel.__name__, target.name, request.records)
    number, count = request.launch_number, len(launches)
    if number > count:
        raise UsageError(f"--launch {number}: the record has {count} of {kernel.__name__}.")
    launch = launches[number - 1]
    others = " Choose another with --launch." if count > 1 else ""
    remarks.append(
        f"Arguments from launch {number} of {count} on {launch.target}, in {launch.case}.{others}"
    )
    return recorded_arguments(launch.arguments, [*kernel.arg_names, *_OPTIONS])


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


def _complete(chosen: Config, recorded: Config, wrappers: Sequence[Any], kernel: Any) -> Config:
    """Return a whole launch: what was chosen, then heuristics, then what was recorded."""
    rules = {
        name: rule
        for layer in wrappers
        if isinstance(layer, Heuristics)
        for name, rule in layer.values.items()
        if name not in chosen
    }
    launch = recorded | chosen
    needed = [
        param.name for param in kernel.params if param.name in launch or not param.has_default
    ]
    if missing := [
        one for one in needed if launch.get(one, UNKNOWN) is UNKNOWN and one not in rules
    ]:
        raise UsageError(
            f"{kernel.__name__} needs a value for {', '.join(missing)}. "
            "Give each as --arg NAME=VALUE, such as --arg 'a,b=*fp16' --arg 'stride_*=4096'."
            + ("" if recorded else " Or take them from a record of `gfxmatrix check`, with --from.")
        )
    for name, rule in rules.items():
        try:
            launch[name] = rule(launch)
        except Exception as error:  # it may need a real tensor
            if launch.get(name, UNKNOWN) is UNKNOWN:
                message = f"the heuristic for {name} failed ({error!r}). Give it with --arg."
                raise UsageError(message) from None
    return {name: value for name, value in launch.items() if value is not UNKNOWN}


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | str | None) else str(value)
