"""Compares the candidates of Inductor's two autotuners, and lets the most suspect one win.

One tunes the block sizes of a kernel as it is first launched. The other chooses among templates,
such as a GEMM's, as the graph is compiled.
"""

import sys
from functools import partial, wraps
from typing import Any

from ...virtual.journal import append
from ..candidates import EXECUTED, OUTLIER
from ..outliers import Outliers
from ..site.sitecustomize import after_import

_KERNELS, _TEMPLATES = (
    "torch._inductor.runtime.triton_heuristics",
    "torch._inductor.select_algorithm",
)


def install() -> None:
    after_import(_KERNELS, _compare_block_sizes)
    after_import(_TEMPLATES, _compare_templates)


def _compare_block_sizes() -> None:
    autotuner: Any = sys.modules[_KERNELS].CachingAutotuner
    bench, bench_all, run = autotuner.bench, autotuner.benchmark_all_configs, autotuner.run

    @wraps(bench)
    def comparing(tuner: Any, launcher: Any, *args: Any, **kwargs: Any) -> float:
        name = tuner.inductor_meta.get("kernel_name") or tuner.fn.__name__
        outliers = vars(tuner).setdefault("_gfxmatrix_outliers", Outliers(name))
        mutated = tuner.mutated_arg_names
        if outliers.watch([*args, *kwargs.values()]):
            # Inductor would hand the kernel copies of these, which we could not read.
            tuner.mutated_arg_names = []
        try:
            time: float = outliers.attempt(
                launcher, partial(bench, tuner, launcher, *args, **kwargs)
            )
        finally:
            tuner.mutated_arg_names = mutated
        return time

    @wraps(bench_all)
    def choosing(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        vars(tuner).pop("_gfxmatrix_outliers", None)
        timings = bench_all(tuner, *args, **kwargs)
        return _with_winner(timings, vars(tuner).get("_gfxmatrix_outliers"))

    @wraps(run)
    def noting_doubts(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(tuner, *args, **kwargs)
        finally:
            if outliers := vars(tuner).pop("_gfxmatrix_outliers", None):
                tuner._gfxmatrix_doubts = outliers.doubts
            for doubt in vars(tuner).get("_gfxmatrix_doubts", {}).values():
                append(doubt)

    autotuner.bench, autotuner.benchmark_all_configs = comparing, choosing
    autotuner.run = noting_doubts


def _compare_templates() -> None:
    selector: Any = sys.modules[_TEMPLATES].AlgorithmSelectorCache
    bench, bench_all = selector.benchmark_choice, selector.benchmark_choices

    def comparing(choice: Any, arguments: Any) -> float:
        time = partial(bench, choice, arguments)
        outliers = vars(arguments).get("_gfxmatrix_outliers")
        if not outliers:
            return float(time())
        outliers.watch(arguments.get_benchmark_tensors().unpack())
        if selector._is_extern(choice):  # PyTorch's own operator, which runs on the CPU
            with outliers.undoing():
                return float(time())
        return float(outliers.attempt(choice, time))

    def choosing(choices: Any, arguments: Any, *args: Any, **kwargs: Any) -> Any:
        outliers = arguments._gfxmatrix_outliers = Outliers("one of Inductor's templates")
        timings = bench_all(choices, arguments, *args, **kwargs)
        for doubt in outliers.doubts.values():
            append(doubt)
        return _with_winner(timings, outliers)

    selector.benchmark_choice = staticmethod(comparing)
    selector.benchmark_choices = staticmethod(choosing)


def _with_winner(timings: dict[Any, float], outliers: Outliers | None) -> dict[Any, float]:
    if outliers and timings.get(outliers.winner) == EXECUTED:
        timings[outliers.winner] = OUTLIER
    return timings
