"""Lets Inductor, the compiler behind `torch.compile`, build and tune for the virtual device."""

import atexit
import os
import shutil
import sys
import uuid
from collections.abc import Callable
from typing import Any

import torch

from ...common.cache import cache_root
from ...virtual.journal import Kind, note
from ..candidates import EXECUTED, try_candidate
from ..protocol import settings
from ..site.sitecustomize import after_import

_SHARES = 16  # of the work limit, for each candidate. Inductor does not say how many will follow


def install(is_stand_in: bool) -> None:
    _use_a_new_cache()
    after_import("torch._inductor.runtime.benchmarking", _replace_timing)
    if is_stand_in:
        # This launcher is C++ that only a GPU build has. Triton's own serves as well.
        os.environ["TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"] = "0"
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        torch._C._dynamo.guards._empty_strided_cuda = _empty_strided
        after_import("torch._inductor.compile_fx", _leave_out_graphs)


def _use_a_new_cache() -> None:
    """Our timings must reach no real GPU's cache, and no earlier run's may spare a candidate.

    The kernels' builds are kept all the same, in Triton's cache.
    """
    folder, owner = cache_root() / "builds" / f"inductor-{uuid.uuid4().hex}", os.getpid()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    for cache in ("FX_GRAPH", "AUTOTUNE", "AUTOGRAD", "BUNDLED_AUTOTUNE"):
        os.environ[f"TORCHINDUCTOR_{cache}_REMOTE_CACHE"] = "0"

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a fork of it
            shutil.rmtree(folder, ignore_errors=True)


def _replace_timing() -> None:
    module: Any = sys.modules["torch._inductor.runtime.benchmarking"]

    def time_of(launch: Callable[[], object], *_: Any, **__: Any) -> float:
        if settings().first_fit:
            note(Kind.UNTRIED, "Inductor's kernels")
            return EXECUTED
        note(Kind.CANDIDATE, "Inductor's kernels")
        return try_candidate(launch, _SHARES)

    module.benchmarker.benchmark_gpu = module.benchmarker.benchmark_gpu_with_cuda_graph = time_of
    if hasattr(module, "register_benchmarker"):
        module.register_benchmarker("cuda", lambda _, launch, **__: time_of(launch), override=True)


def _empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _leave_out_graphs() -> None:
    """Inductor's CUDA graphs only save time, and they need PyTorch's caching allocator."""
    module: Any = sys.modules["torch._inductor.compile_fx"]
    module.cudagraphify = lambda model, *_, **__: model
