"""Inside a checked process: notes each Triton launch that fails, with what would fit."""

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from gfxmatrix.matrix.errors import UsageError

from ..common.redaction import printable
from ..inject.candidates import EXECUTED, OUTLIER, try_candidate
from ..inject.outliers import Outliers
from ..inject.protocol import settings
from ..inject.site.sitecustomize import place
from ..virtual.journal import KernelFailure, Kind, append, note
from . import driver as triton_driver
from .launches import described
from .nearest import nearest_fit
from .resources import figures

_NOT_THE_USERS = ("triton.", "gfxmatrix.")
_TRITONS_NAMES = {"lds": "shared memory", "threads": "threads"}
_DOES_NOT_FIT = [float("inf")] * 3
_tuning_now = ContextVar["_Tuning | None"]("tuning_now", default=None)


def install() -> None:
    if settings().virtual:
        triton_driver.activate()
        # Our timings mean nothing, so they must not reach a cache that a real GPU would read.
        Autotuner.check_disk_cache = lambda self, key, configs, tune: bool(tune())
    note(Kind.IMPORTED, "triton", triton.__version__)
    JITFunction.run = _observed(JITFunction.run)
    Autotuner._bench = _tuning(Autotuner._bench)
    Autotuner.prune_configs = _starting_to_tune(Autotuner.prune_configs)


@dataclass
class _Tuning:
    """How far an autotuner has come with its candidates for one key."""

    tuner: Any
    candidates: int
    outliers: Outliers
    has_winner: bool = False
    timings: dict[Any, list[float]] = field(default_factory=dict)
    """Those of the candidates that fit, by configuration. The autotuner holds the same lists."""
    tried: int = 0


def _starting_to_tune(prune: Any) -> Any:
    @functools.wraps(prune)
    def prune_configs(tuner: Any, kwargs: Any) -> Any:
        configs = list(prune(tuner, kwargs))
        tuner._gfxmatrix_tuning = _Tuning(tuner, len(configs), Outliers(tuner.base_fn.__name__))
        if settings().first_fit:  # with few warps, a block can take minutes to compile
            configs.sort(key=lambda config: -config.num_warps)
        return configs

    return prune_configs


def _observed(run: Any) -> Any:
    @functools.wraps(run)
    def observed_run(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        tuning, is_virtual = _tuning_now.get(), settings().virtual
        is_candidate = tuning is not None
        try:
            if tuning and is_virtual:
                _reject_if_too_large(kernel, args, kwargs)
                warmup = warmup or settings().first_fit
            with _launchers_own_error():
                compiled = run(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        except Exception as error:
            kind = Kind.REJECTED if is_candidate else Kind.KERNEL_FAILED
            note(kind, kernel.__name__, _failure(kernel, args, kwargs, error, not is_candidate))
            _note_arguments(kernel, args, kwargs)
            raise
        if compiled and is_virtual and not warmup:
            if not tuning:
                _note_doubts(compiled, kernel, args, kwargs)
            elif kernel.fn is tuning.tuner.base_fn:  # and not one that a hook launches
                tuning.outliers.keep_outputs()
                _keep_doubts(compiled, tuning, _by_name(kernel, args, kwargs))
        # Once for each build of the kernel, which keeps this cheap and the record small.
        if compiled and not (is_candidate or "_gfxmatrix_is_noted" in vars(compiled)):
            compiled._gfxmatrix_is_noted = True
            _note_arguments(kernel, args, kwargs)
        if not (is_virtual or warmup or is_candidate):
            note(Kind.LAUNCHED, kernel.__name__)
        return compiled

    return observed_run


def _keep_doubts(compiled: Any, tuning: _Tuning, values: dict[str, Any]) -> None:
    """Keep a tuning's doubts with a candidate's build, under the arguments that it is for."""
    key = _key(tuning.tuner.keys, values)
    kept = vars(compiled).setdefault("_gfxmatrix_doubts", {})
    kept[key] = kept.get(key) or tuning.outliers.doubts


def _note_doubts(compiled: Any, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Note the doubts about a tuning at each launch of its winner, in later tests too."""
    kept = vars(compiled).get("_gfxmatrix_doubts", {})
    if not any(kept.values()):
        return
    values = _by_name(kernel, args, kwargs)
    own = [doubts for key, doubts in kept.items() if key == _key(dict(key), values)]
    # A subclass may round its keys, so other arguments can belong to any of the tunings.
    for doubts in own or kept.values():
        for doubt in doubts.values():
            append(doubt)


def _key(names: Iterable[str], values: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Return the plain values among the arguments that an autotuner tunes anew for."""
    pairs = ((name, values.get(name)) for name in names)
    return tuple((name, one) for name, one in pairs if isinstance(one, int | float | str))


def _by_name(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(kernel.arg_names, args, strict=False)) | kwargs


def _note_arguments(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    note(Kind.ARGUMENTS, kernel.__name__, described(_by_name(kernel, args, kwargs)))


@contextlib.contextmanager
def _launchers_own_error() -> Iterator[None]:
    """Raise a failed launch's error. Triton's launcher goes on after it, and Python objects."""
    try:
        yield
    except SystemError as error:
        if not isinstance(error.__cause__, RuntimeError):
            raise
        raise error.__cause__ from None


def _reject_if_too_large(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raise as loading the kernel would, but without the wait for its code."""
    target = settings().target
    if overflow := figures(kernel, target, *args, **kwargs).overflow(target):
        raise OutOfResources(overflow.required, overflow.limit, _TRITONS_NAMES[overflow.resource])


def _tuning(bench: Any) -> Any:
    """Wrap the autotuner's timing. On the virtual device, an executed candidate wins."""

    @functools.wraps(bench)
    def bench_candidate(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        name, config = tuner.base_fn.__name__, kwargs.get("config")
        # A subclass may choose its candidates in a way of its own.
        tuning = vars(tuner).get("_gfxmatrix_tuning")
        tuning = tuning or _Tuning(tuner, len(tuner.configs), Outliers(name))
        tuning.tried += 1
        # Its copies of memory go with the last candidate.
        tuner._gfxmatrix_tuning = tuning if tuning.tried < tuning.candidates else None
        # The autotuner keeps only the last timing of a configuration that is listed twice.
        if config in tuning.timings and (settings().virtual or settings().first_fit):
            return tuning.timings[config]
        if settings().first_fit and tuning.has_winner:
            note(Kind.UNTRIED, name)
            return _DOES_NOT_FIT
        if settings().virtual:
            tuner.do_bench = functools.partial(_time, tuning, config, [*args, *kwargs.values()])
        token = _tuning_now.set(tuning)
        try:
            timings = bench(tuner, *args, **kwargs)
        finally:
            _tuning_now.reset(token)
            if settings().virtual:
                del tuner.do_bench  # it holds the arguments
        if timings == _DOES_NOT_FIT:
            return timings
        note(Kind.CANDIDATE, name)
        tuning.timings[config] = timings
        tuning.has_winner |= settings().first_fit
        for one, held in tuning.timings.items():
            if settings().virtual and held in ([EXECUTED] * 3, [OUTLIER] * 3):
                held[:] = [OUTLIER if one is tuning.outliers.winner else EXECUTED] * 3
                tuning.has_winner = True
        return timings

    return bench_candidate


def _time(tuning: _Tuning, config: Any, arguments: list[Any], launch: Any, **_: Any) -> list[float]:
    """Stand in for the autotuner's timer, which gives three quantiles."""
    # The first may take the whole work limit, and the others share it once more.
    time = functools.partial(try_candidate, launch, tuning.candidates if tuning.has_winner else 1)
    if settings().first_fit:
        return [time()] * 3
    tuning.outliers.watch(arguments)
    try:
        return [tuning.outliers.attempt(config, time)] * 3
    finally:  # it may have been the last
        tuning.outliers.leave_winners_writes()


def _failure(
    kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception, advise: bool
) -> KernelFailure:
    values = _by_name(kernel, args, kwargs)
    run_time = {param.name for param in kernel.params if not param.is_constexpr}
    config = ", ".join(f"{name}={value}" for name, value in values.items() if name not in run_time)
    frame: Any = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_NOT_THE_USERS):
        frame = frame.f_back
    code = kernel.fn.__code__
    line = getattr(kernel, "def_file_line_number", code.co_firstlineno)
    return KernelFailure(
        kernel.__name__,
        printable(place(code.co_filename, line)),
        printable(place(frame.f_code.co_filename, frame.f_lineno)),
        printable(config),
        type(error).__name__,
        printable(_with_causes(error)),
        _nearest(kernel, args, kwargs) if advise and isinstance(error, OutOfResources) else "",
    )


def _nearest(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    try:
        fit = nearest_fit(kernel, settings().target, *args, **kwargs)
    except UsageError:
        return ""
    return str(fit) if fit and fit.changes else ""


def _with_causes(error: BaseException) -> str:
    """Return an error's text and its causes', since a nested function's reason comes last."""
    return f"{error}\n{_with_causes(error.__cause__)}" if error.__cause__ else str(error)
