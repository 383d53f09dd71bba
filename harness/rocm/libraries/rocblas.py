"""rocBLAS's `gemm_ex`, through ctypes, since AMD's Python bindings lack rocBLAS."""

import ctypes
import os
import re
from ctypes import byref, c_int64, c_void_p
from functools import cache

import numpy as np

from gfxmatrix.matrix.outcomes import Outcome

from ...common.failures import CaseError, LibraryError
from ...worker.arrays import NUMPY_TYPES
from ...worker.device import Device
from .gemm import Gemm, Operands

_TYPES = {
    "fp16": (150, "f16_r"),
    "fp32": (151, "f32_r"),
    "fp64": (152, "f64_r"),
    "int8": (160, "i8_r"),
    "int32": (162, "i32_r"),
    "bf16": (168, "bf16_r"),
}
_OPERATIONS = {"N": 111, "T": 112}
_LOG_INTERNAL = 8  # a bit of ROCBLAS_LAYER, from ROCm 7 on
_BACKEND = re.compile(r"\brocblas_gemm_(\w+)_backend\b")


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    library, version, path = _load(gpu)
    gpu.note(versions={"rocblas": version}, library_path=path)
    if unnamed := [name for name in _types_of(gemm) if name not in _TYPES]:
        raise CaseError(Outcome.NOT_RUN, f"rocblas_gemm_ex has no way to ask for {unnamed[0]}")
    with gpu.step("starting rocBLAS", same_for_every_case=True):
        handle = _start(gpu)
    gpu.forget_kernels()
    logged_before = len(_backends(gpu))
    status = _gemm_ex(library, handle, gemm, operands)
    if backends := _backends(gpu)[logged_before:]:
        gpu.note(details={"backend": backends[-1]})
    _check(library, "rocblas_gemm_ex", status)


def bench_line(gemm: Gemm) -> str:
    if not all(name in _TYPES for name in _types_of(gemm)):
        return ""
    a, b, out, compute = (_TYPES[name][1] for name in _types_of(gemm))
    flags = gemm.bench_flags().replace("--trans", "--transpose")
    return (
        f"rocblas-bench -f gemm{'_strided_batched' * (gemm.batch > 1)}_ex {flags} --a_type {a} "
        f"--b_type {b} --c_type {out} --d_type {out} --compute_type {compute}"
    )


def _types_of(gemm: Gemm) -> tuple[str, ...]:
    return gemm.a_type, gemm.b_type, gemm.out_type, gemm.compute_type


@cache
def _load(gpu: Device) -> tuple[ctypes.CDLL, str, str]:
    library, path = gpu.load("rocblas")
    library.rocblas_status_to_string.restype = ctypes.c_char_p
    version = ctypes.create_string_buffer(256)
    library.rocblas_get_version_string(version, ctypes.c_size_t(len(version)))
    return library, version.value.decode().rstrip("."), str(path)


@cache
def _can_use_hipblaslt(gpu: Device) -> bool:
    """AMD's builds link it, and hand it some GEMMs. A look-up also searches what is linked."""
    return hasattr(_load(gpu)[0], "hipblasLtCreate")


def _backends(gpu: Device) -> list[str]:
    """The back end of each GEMM of this case, from rocBLAS's own log."""
    return _BACKEND.findall(gpu.printed()) if _can_use_hipblaslt(gpu) else []


@cache
def _start(gpu: Device) -> c_void_p:
    """rocBLAS reads its kernels at the first GEMM, and aborts if it has none for the target."""
    library, handle = _load(gpu)[0], c_void_p()
    if _can_use_hipblaslt(gpu):  # a handle reads this as it is made
        os.environ["ROCBLAS_LAYER"] = str(int(os.getenv("ROCBLAS_LAYER") or "0", 0) | _LOG_INTERNAL)
    _check(library, "rocblas_create_handle", library.rocblas_create_handle(byref(handle)))
    a, b, c, d = (gpu.array(np.zeros((16, 16), np.float32)) for _ in range(4))
    simplest = Gemm("fp32", "fp32", "fp32", "fp32", "NN", 16, 16, 16)
    _gemm_ex(library, handle, simplest, Operands(a, b, c, d))
    return handle


def _gemm_ex(library: ctypes.CDLL, handle: c_void_p, gemm: Gemm, operands: Operands) -> int:
    a_type, b_type, out_type, compute_type = (_TYPES[name][0] for name in _types_of(gemm))
    alpha, beta = (np.array(one, NUMPY_TYPES[gemm.compute_type]) for one in (gemm.alpha, gemm.beta))
    batched = gemm.batch > 1
    a, b, c, d = (
        (array, kind, layout.leading, *[c_int64(layout.batch_stride)] * batched)
        for array, kind, layout in (
            (operands.a, a_type, gemm.a),
            (operands.b, b_type, gemm.b),
            (operands.c, out_type, gemm.d),
            (operands.d, out_type, gemm.d),
        )
    )
    function = library.rocblas_gemm_strided_batched_ex if batched else library.rocblas_gemm_ex
    standard_algorithm, any_solution, no_flags = 0, 0, 0
    status: int = function(
        *(handle, *(_OPERATIONS[letter] for letter in gemm.trans), gemm.m, gemm.n, gemm.k),
        *(c_void_p(alpha.ctypes.data), *a, *b, c_void_p(beta.ctypes.data), *c, *d),
        *(*[gemm.batch] * batched, compute_type, standard_algorithm, any_solution, no_flags),
    )
    return status


def _check(library: ctypes.CDLL, function: str, status: int) -> None:
    if status:
        name = library.rocblas_status_to_string(status).decode()
        raise LibraryError(f"{function} returned {name}")
