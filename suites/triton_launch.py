"""Launches a Triton kernel for a case, and notes what it used or what would fit."""

import re
from typing import Any

from triton.runtime.errors import OutOfResources

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.errors import UsageError

_SPILLS = re.compile(r"\.vgpr_spill_count:\s*(\d+)")


def launch(gpu: Device, kernel: Any, grid: tuple[int, ...], /, *args: Any, **options: Any) -> Any:
    """Launch a kernel, and return it compiled. Triton itself checks whether it fits."""
    gpu.note(kernel=kernel.__name__)
    compiled = kernel.run(*args, grid=grid, warmup=True, **options)
    metadata, spills = compiled.metadata, _SPILLS.search(compiled.asm["amdgcn"])
    used = {"lds": metadata.shared, "threads": metadata.num_warps * metadata.warp_size}
    gpu.note(details=used | ({"spills": int(spills[1])} if spills else {}))
    try:
        kernel[grid](*args, **options)
    except OutOfResources as error:
        diagnosis = classify(str(error))
        advice = _what_fits(gpu, kernel, args, options)
        message = f"{error.name}: needs {error.required}, and the limit is {error.limit}{advice}"
        raise CaseError(
            diagnosis.outcome, message, native=str(error), **diagnosis.fields
        ) from error
    gpu.note(details={"registers": compiled.n_regs})
    return compiled


def _what_fits(gpu: Device, kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> str:
    try:
        from gfxmatrix.harness.triton.nearest import nearest_fit

        fit = nearest_fit(kernel, gpu.target, *args, **options)
    except (ImportError, UsageError):  # the search needs a newer Triton than the check does
        return ""
    return f". It would fit with {fit}" if fit else ". We found no smaller configuration that fits"
