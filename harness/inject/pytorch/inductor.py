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
from ..candidates import EXECUTED, NOT_EXECUTED, try_candidate
from ..protocol import settings
from ..site.sitecustomize import after_import
from . import inductor_candidates
from .gaps import note_gap

_SHARES = 16  # of the work limit, for each candidate. Inductor does not say how many will follow


def install(is_stand_in: bool) -> None:
    _use_a_new_cache()
    after_import("torch._inductor.runtime.benchmarking", _replace_timing)
    if not settings().first_fit:
        inductor_candidates.install()
    if is_stand_in:
        # This launcher is C++ that only a GPU build has. Triton's own serves as well.
        os.environ["TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"] = "0"
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        torch._C._dynamo.guards._empty_strided_cuda = _empty_strided
        after_import("torch._inductor.compile_fx", _leave_out_graphs)
        after_import("torch._dynamo.exc", _note_suppressed_failures)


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
        note(Kind.CANDIDATE, "Inductor's kernels")
        if not settings().first_fit:
            return try_candidate(launch, _SHARES)
        # It is launched with no work to spend, which tells a kernel from an operator on the CPU.
        time = try_candidate(launch, sys.maxsize)
        return EXECUTED if time == NOT_EXECUTED else time

    module.benchmarker.benchmark_gpu = module.benchmarker.benchmark_gpu_with_cuda_graph = time_of
    if hasattr(module, "register_benchmarker"):
        module.register_benchmarker("cuda", lambda _, launch, **__: time_of(launch), override=True)


def _empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _leave_out_graphs() -> None:
    """Inductor's CUDA graphs only save time, and they need PyTorch's caching allocator."""
    module: Any = sys.modules["torch._inductor.compile_fx"]
    module.cudagraphify = lambda model, *_, **__: model


def _note_suppressed_failures() -> None:
    """With `suppress_errors`, Dynamo hides a compiler's failure, and the CPU's operators run.

    The stand-in may be why it failed, and a GPU would then run kernels that we never saw.
    """
    # The base class of the errors of every back end, Inductor's included.
    failure: Any = sys.modules["torch._dynamo.exc"].ShortenTraceback
    initialise = failure.__init__

    def noting(error: Exception, *args: Any, **kwargs: Any) -> None:
        initialise(error, *args, **kwargs)
        if torch._dynamo.config.suppress_errors:
            reason = " ".join(str(error).split())
            note_gap("a torch.compile that failed and fell back to eager mode", reason)

    failure.__init__ = noting
