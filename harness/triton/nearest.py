"""The nearest configuration that fits a target, found by compiling smaller ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import Target

from .resources import Figures, figures

MAX_STEPS = 8
_KEPT_PER_STEP = 3
_SMALLEST_BLOCK = 16  # of a matrix instruction
_DEFAULT_OPTIONS = {"num_warps": 4, "num_stages": 2}  # those of Triton's AMD back end
_BLOCK_NAME = re.compile(r"(?i:.*(block|tile).*)|B[A-Z]{1,2}")


class Fit(NamedTuple):
    """A configuration that fits, as changes to one that does not."""

    changes: dict[str, int]
    figures: Figures

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.changes.items())
        return f"{changes} ({self.figures.threads} threads, {self.figures.lds} bytes of LDS)"


def nearest_fit(kernel: Any, target: Target, /, *args: Any, **kwargs: Any) -> Fit | None:
    """Changes with which `kernel[grid](*args, **kwargs)` fits, or None if we find none.

    A step halves the warps, drops a stage or halves a block. Warps and stages are tried first,
    since changing them cannot change what the kernel computes.
    """
    launch = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    values = _DEFAULT_OPTIONS | launch
    blocks = [p.name for p in kernel.params if p.is_constexpr and _BLOCK_NAME.fullmatch(p.name)]
    blocks = [name for name in blocks if type(launch.get(name)) is int]
    blocks.sort(key=lambda name: -launch[name])
    most_warps = target.max_threads // target.wave_size
    candidates: list[dict[str, int]] = [{}]
    if values["num_warps"] > most_warps:
        candidates = [{"num_warps": most_warps}]
    for _ in range(MAX_STEPS + 1):
        too_large = []
        for changes in candidates:
            try:
                fit = Fit(changes, figures(kernel, target, **launch | changes))
            except UsageError:  # this Triton is too old for the search
                raise
            except Exception:  # the kernel does not compile with these values
                continue
            if not fit.figures.overflow(target):
                return fit
            too_large.append(fit)
        closest = sorted(too_large, key=lambda fit: fit.figures)[:_KEPT_PER_STEP]
        smaller = (
            fit.changes | step for fit in closest for step in _steps(values | fit.changes, blocks)
        )
        candidates = list({frozenset(changes.items()): changes for changes in smaller}.values())
    return None


def _steps(values: Mapping[str, Any], blocks: Sequence[str]) -> Iterator[dict[str, int]]:
    if values["num_stages"] > 1:
        yield {"num_stages": values["num_stages"] - 1}
    for name in blocks:
        if values[name] > _SMALLEST_BLOCK:
            yield {name: values[name] // 2}
