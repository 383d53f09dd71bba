"""rocBLAS's `gemm_ex`, and its two batched forms."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_int64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from gfxmatrix.matrix.outcomes import Cause, Outcome

from ...common.failures import CaseError, LibraryError
from ...worker.arrays import NUMPY_TYPES, DeviceArray
from ...worker.device import Device
from ..datatypes import NAMES
from .binding import Binding
from .gemm import OPERATIONS, Gemm, Layout, Operands

_LOG_INTERNAL = 8  # a bit of ROCBLAS_LAYER, from ROCm 7 on
# The algorithm, solution and flags of a GEMM. With the second, rocBLAS chooses a kernel and stops.
_LAUNCH, _ONLY_LOOK_UP = (0, 0, 0), (1, 0, 8)
_BACKEND = re.compile(r"\brocblas_gemm_(\w+)_backend\b")


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    rocblas, version, path = _load(gpu)
    gpu.note(versions={"rocblas": version}, library_path=path)
    if unnamed := _unnamed_types(gemm):
        message = f"rocblas_gemm_ex has no way to ask for {unnamed[0]}"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.SKIPPED)
    with gpu.step("starting rocBLAS", same_for_every_case=True):
        handle = _start(gpu)
    gpu.forget_kernels()
    logged_before = len(_backends(gpu))
    try:
        _gemm_ex(gpu, rocblas, handle, gemm, operands)
    finally:
        if backends := _backends(gpu)[logged_before:]:
            gpu.note(details={"backend": backends[-1]})


def bench_line(gemm: Gemm) -> str:
    if _unnamed_types(gemm):
        return ""
    words = [f"rocblas-bench -f {_function(gemm)}", *gemm.size_flags(), *gemm.common_flags()]
    return " ".join([*words, f"--compute_type {NAMES[gemm.compute_type].bench}"])


def _unnamed_types(gemm: Gemm) -> list[str]:
    return [one for one in (*gemm.types.values(), gemm.compute_type) if not NAMES[one].rocblas]


def _function(gemm: Gemm) -> str:
    if gemm.pointers:
        return "gemm_batched_ex"
    return "gemm_strided_batched_ex" if gemm.batch > 1 else "gemm_ex"


@cache
def _load(gpu: Device) -> tuple[Binding, str, str]:
    library, path = gpu.load("rocblas")
    status_name = library.rocblas_status_to_string
    status_name.restype = ctypes.c_char_p
    rocblas = Binding(library, "rocblas_", lambda status: status_name(status).decode())
    version = ctypes.create_string_buffer(256)
    rocblas.call("get_version_string", version, ctypes.c_size_t(len(version)))
    return rocblas, version.value.decode().rstrip("."), str(path)


@cache
def _can_use_hipblaslt(gpu: Device) -> bool:
    """AMD's builds link it, and hand it some GEMMs. A look-up also searches what is linked."""
    return hasattr(_load(gpu)[0].library, "hipblasLtCreate")


def _backends(gpu: Device) -> list[str]:
    """Return the back end of each GEMM of this case, from rocBLAS's own log."""
    return _BACKEND.findall(gpu.printed()) if _can_use_hipblaslt(gpu) else []


@cache
def _start(gpu: Device) -> c_void_p:
    """Return a handle. rocBLAS reads its kernels at the first GEMM, and aborts if it has none.

    That GEMM launches nothing, since its kernel would count as one of the current case's.
    """
    rocblas = _load(gpu)[0]
    with _logging(0):  # this GEMM is no case, so it must not be in the user's log
        quiet = rocblas.make("create_handle")
    a, b, c, d = (gpu.array(np.zeros((16, 16), np.float32)) for _ in range(4))
    simplest = Gemm("fp32", "fp32", "fp32", "fp32", "NN", 16, 16, 16)
    with suppress(LibraryError):  # each case will get its own answer
        _gemm_ex(gpu, rocblas, quiet, simplest, Operands(a, b, c, d), _ONLY_LOOK_UP)
    layers = int(os.getenv("ROCBLAS_LAYER") or "0", 0)
    with _logging(layers | _LOG_INTERNAL if _can_use_hipblaslt(gpu) else layers):
        return rocblas.make("create_handle")


@contextmanager
def _logging(layers: int) -> Iterator[None]:
    """Set what the handles that are made meanwhile will log."""
    before = os.environ.get("ROCBLAS_LAYER", "0")
    os.environ["ROCBLAS_LAYER"] = str(layers)
    try:
        yield
    finally:
        os.environ["ROCBLAS_LAYER"] = before


def _gemm_ex(
    gpu: Device,
    rocblas: Binding,
    handle: c_void_p,
    gemm: Gemm,
    operands: Operands,
    how: tuple[int, int, int] = _LAUNCH,
) -> None:
    alpha, beta = (
        np.array(one, NUMPY_TYPES[gemm.compute_type]).ctypes.data_as(c_void_p)
        for one in (gemm.alpha, gemm.beta)
    )
    a, b, c, d = (
        _matrix(gpu, gemm, getattr(operands, name), gemm.types[name], layout)
        for name, layout in gemm.layouts.items()
    )
    arguments = [handle, *(OPERATIONS[letter] for letter in gemm.trans), gemm.m, gemm.n, gemm.k]
    arguments += [alpha, *a, *b, beta, *c, *d]
    if _function(gemm) != "gemm_ex":
        arguments.append(gemm.batch)
    rocblas.call(_function(gemm), *arguments, NAMES[gemm.compute_type].rocblas, *how)


def _matrix(gpu: Device, gemm: Gemm, array: DeviceArray, dtype: str, layout: Layout) -> list[Any]:
    """Return the arguments that describe one matrix."""
    if gemm.pointers:
        step = layout.batch_stride * array.numpy_type.itemsize
        array = gpu.array(array.address + step * np.arange(gemm.batch, dtype=np.int64))
    arguments = [array, NAMES[dtype].rocblas, layout.leading]
    is_strided = gemm.batch > 1 and not gemm.pointers
    return [*arguments, c_int64(layout.batch_stride)] if is_strided else arguments
