"""The LDS and threads that a Triton launch needs on a target, without generating its code."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import triton
from triton._C import libtriton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import Target

from ..common.cache import cached_build, file_identity

EARLY_STOP_VERSIONS = ("3.9.0",)
"""Versions on which the tests have shown that stopping early gives a full compile's figures."""


class Overflow(NamedTuple):
    """A resource of which a kernel needs more than the GPU has."""

    resource: Literal["threads", "lds"]
    required: int
    limit: int

    def __str__(self) -> str:
        unit = "bytes of LDS" if self.resource == "lds" else "threads"
        return f"needs {self.required} {unit}, and the limit is {self.limit}"


class Figures(NamedTuple):
    """The LDS and the threads that a compiled kernel needs."""

    lds: int
    threads: int

    def overflow(self, target: Target) -> Overflow | None:
        """Return the limit that Triton would report, which looks at LDS first."""
        if self.lds > target.lds_bytes:
            return Overflow("lds", self.lds, target.lds_bytes)
        if self.threads > target.max_threads:
            return Overflow("threads", self.threads, target.max_threads)
        return None


@dataclass(frozen=True)
class Pointer:
    """In place of a tensor argument: aligned and under 2 GiB, as most tensors are."""

    dtype: Any
    """Such as `triton.language.float16`."""

    def data_ptr(self) -> int:
        return 0

    def ptr_range(self) -> int:
        return 0


def figures(kernel: Any, target: Target, /, *args: Any, **kwargs: Any) -> Figures:
    """Return what `kernel[grid](*args, **kwargs)` needs.

    It needs no device, and raises what Triton does.

    `kernel` is a JITFunction. Its arguments are specialised as in a real launch, since
    alignment and unit strides decide whether loads are pipelined through LDS.
    """
    if triton.__version__ not in EARLY_STOP_VERSIONS or kernel.is_gluon():
        return compiled_figures(kernel, target, *args, **kwargs)
    backend, source, options = _bind(kernel, target, args, kwargs)
    if options.instrumentation_mode or triton.knobs.runtime.add_stages_inspection_hook:
        return compiled_figures(kernel, target, *args, **kwargs)  # these add passes of their own

    def build(folder: Path) -> None:
        (folder / "figures.json").write_text(json.dumps(_stop_early(backend, source, options)))

    key = [
        source.hash(),
        options.hash(),
        repr(sorted(libtriton.get_cache_invalidating_env_vars().items())),
        repr(triton.knobs.amd.knobs),
        file_identity(Path(libtriton.__file__)),
        file_identity(Path(str(sys.modules[type(backend).__module__].__file__))),
        file_identity(Path(__file__)),
    ]
    return Figures(*json.loads((cached_build("figures", key, build) / "figures.json").read_text()))


def compiled_figures(kernel: Any, target: Target, /, *args: Any, **kwargs: Any) -> Figures:
    """Return the same figures from a full compile."""
    backend, source, options = _bind(kernel, target, args, kwargs)
    metadata = triton.compile(source, target=backend.target, options=options.__dict__).metadata
    return Figures(metadata.shared, metadata.num_warps * metadata.warp_size)


def _bind(
    kernel: Any, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """Bind a kernel's arguments.

    The first half of `JITFunction.run`, for a target in place of the current device.
    """
    if not hasattr(kernel, "_pack_args"):
        raise UsageError(f"sweeps need Triton 3.5 or later, and this is {triton.__version__}.")
    backend = make_backend(GPUTarget("hip", target.name, target.wave_size))
    kwargs = kwargs | {"debug": kwargs.get("debug", kernel.debug) or triton.knobs.runtime.debug}
    if mode := getattr(triton.knobs.compilation, "instrumentation_mode", ""):
        kwargs["instrumentation_mode"] = mode
    binder = create_function_from_signature(kernel.signature, kernel.params, backend)
    with _without_importing_torch(type(backend)):
        options, *specialisation = kernel._pack_args(backend, kwargs, *binder(*args, **kwargs))
    if kernel.is_gluon():
        from triton.experimental.gluon._runtime import GluonASTSource

        return backend, GluonASTSource(kernel, *specialisation), options
    return backend, ASTSource(kernel, *specialisation), options


@contextmanager
def _without_importing_torch(backend_class: Any) -> Iterator[None]:
    """Keep Triton from importing PyTorch.

    Triton would spend a second importing PyTorch, to ask whether a pointer is a tensor.
    """
    before = getattr(backend_class, "_torch_available", None)
    backend_class._torch_available = "torch" in sys.modules
    try:
        yield
    finally:
        backend_class._torch_available = before


def _stop_early(backend: Any, source: Any, options: Any) -> Figures:
    ir, passes, amd = libtriton.ir, libtriton.passes, libtriton.amd
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    codegen = backend.get_codegen_implementation(options)
    module = source.make_ir(backend.target, options, codegen, backend.get_module_map(), context)
    module = backend.make_ttgir(backend.make_ttir(module, {}, options), {}, options)
    # The passes of `make_llir` up to the one that lays out LDS.
    manager = ir.pass_manager(context)
    amd.passes.ttgpuir.add_update_async_wait_count(manager, options.arch)
    amd.passes.ttgpuir.add_warp_pipeline_conversion(manager, options.arch)
    passes.convert.add_scf_to_cf(manager)
    passes.gluon.add_inliner(manager)
    passes.convert.add_index_to_llvmir(manager)
    amd.passes.ttgpuir.add_allocate_shared_memory(manager, options.arch)
    manager.run(module, "allocate_lds")
    warps = module.get_int_attr("ttg.total-num-warps") or options.num_warps
    return Figures(module.get_int_attr("ttg.shared"), warps * options.warp_size)
