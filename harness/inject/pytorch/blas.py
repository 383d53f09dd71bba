"""Records each GEMM that PyTorch would make, and puts it to the library that PyTorch would call."""

import os
from dataclasses import dataclass
from typing import Any

import torch

from gfxmatrix.matrix.outcomes import UNANSWERED, WORKING, Cause, Evidence, Outcome

from ...virtual.journal import Event, Kind, append
from .. import libraries
from ..protocol import settings
from .gaps import not_modelled, note_gap

_BENCH_TYPES = {
    torch.float64: "f64_r",
    torch.float32: "f32_r",
    torch.float16: "f16_r",
    torch.bfloat16: "bf16_r",
    torch.int8: "i8_r",
    torch.int32: "i32_r",
    torch.float8_e4m3fn: "f8_r",
    torch.float8_e5m2: "bf8_r",
    torch.float8_e4m3fnuz: "f8_fnuz_r",
    torch.float8_e5m2fnuz: "bf8_fnuz_r",
}
_COMPUTE_TYPES = {torch.float64: "f64_r", torch.int8: "i32_r"}
# The library is absent, or the `gemm` suite has no way to make this call.
_NOTHING_TO_ASK = (Cause.NOT_INSTALLED, Cause.NOT_MODELLED, Cause.TOO_LARGE, Cause.SKIPPED)
_BENCH_SCALES = {"tensor": 1, "row": 2}
# Where PyTorch tries hipBLASLt before rocBLAS, and from which ROCm on
# (getHipblasltPreferredArchs in ATen/cuda/detail/CUDAHooks.cpp).
_PREFERS_HIPBLASLT = {
    **dict.fromkeys(("gfx90a", "gfx942"), (6, 0)),
    **dict.fromkeys(("gfx1200", "gfx1201"), (6, 4)),
    "gfx950": (7, 0),
    **dict.fromkeys(("gfx1100", "gfx1101", "gfx1151"), (7, 13)),
}
_Library = torch._C._BlasBackend
_preferred = _Library.Default


@dataclass
class Call:
    """A product of two matrices, or of two batches of them, as PyTorch has it: row by row."""

    left: Any
    right: Any
    out_type: Any
    alpha: float = 1
    beta: float = 0
    bias_type: Any = None
    scale: str = ""
    scales_output: bool = False

    @property
    def reaches_a_library(self) -> bool:
        """PyTorch answers empty products itself. We cannot ask for complex or sparse ones."""
        is_dense = self.left.layout == self.right.layout == torch.strided
        has_types = {self.left.dtype, self.right.dtype, self.out_type} <= _BENCH_TYPES.keys()
        return bool(is_dense and has_types and self.left.numel() and self.right.numel())

    def bench_line(self) -> str:
        """Return it as the command that `run --gemms` reads.

        The libraries go column by column, so they compute the transpose, with the factors swapped.
        """
        (n, k), m = self.left.shape[-2:], self.right.shape[-1]
        batch = len(self.left) if self.left.dim() == 3 else 1
        words = [f"hipblaslt-bench -m {m} -n {n} -k {k}"]
        for name, matrix in ("a", self.right), ("b", self.left):
            trans, leading, stride = layout_of(matrix)
            words.append(f"--trans{name.upper()} {trans} --ld{name} {leading}")
            words.append(f"--{name}_type {_BENCH_TYPES[matrix.dtype]}")
            if batch > 1:
                words.append(f"--stride_{name} {stride}")
        for name in "cd":
            words.append(f"--ld{name} {m} --{name}_type {_BENCH_TYPES[self.out_type]}")
        words.append(f"--compute_type {_COMPUTE_TYPES.get(self.left.dtype, 'f32_r')}")
        words.append(f"--alpha {self.alpha:g} --beta {self.beta:g}")
        if batch > 1:
            words.append(f"--batch_count {batch} --any_stride")
        if self.bias_type:
            words.append(f"--bias_vector --bias_type {_BENCH_TYPES[self.bias_type]}")
        if mode := _BENCH_SCALES.get(self.scale):
            words.append(f"--scaleA {mode} --scaleB {mode}")
        if self.scales_output:
            words.append("--scaleD")
        return " ".join(words)


def layout_of(matrix: Any) -> tuple[str, int, int]:
    """Return a factor's transpose, leading dimension and batch stride, as the library gets them."""
    (rows, columns), (row_step, column_step) = matrix.shape[-2:], matrix.stride()[-2:]
    if row_step == 1 and column_step >= rows and (column_step > 1 or columns == 1):
        return "T", column_step if columns > 1 else rows, matrix.stride(0)
    if column_step == 1 and row_step >= columns:
        return "N", row_step if rows > 1 else columns, matrix.stride(0)
    return "N", columns, rows * columns  # PyTorch makes a packed copy


def put_ordinary(call: Call) -> None:
    """Raise if the installed libraries refuse a product of a type that every GPU has.

    The library only chooses and launches its kernel. With no library, the CPU's answer stands.
    """
    if not call.reaches_a_library:
        return
    line = call.bench_line()
    # PyTorch turns to rocBLAS whenever hipBLASLt fails.
    for library in ("hipblaslt", "rocblas") if _tries_hipblaslt(call) else ("rocblas",):
        answer = libraries.ask(library, line, execute=False)
        if answer.outcome in WORKING:
            append(Event(Kind.GEMM, library, line))
            return
    append(Event(Kind.GEMM, "", line))
    if answer.outcome not in UNANSWERED:
        raise _error(library, answer)
    if answer.cause not in _NOTHING_TO_ASK:
        note_gap(f"a GEMM, since {library} is installed and gave no answer", answer.message)


def _tries_hipblaslt(call: Call) -> bool:
    if call.left.dtype == torch.float64:
        return False
    return bool(call.bias_type or preferred_library() == _Library.Cublaslt)


def preferred_library() -> Any:
    """Return what `torch.backends.cuda.preferred_blas_library` gives. cuBLASLt means hipBLASLt."""
    if _preferred != _Library.Default:
        return _preferred
    since = _PREFERS_HIPBLASLT.get(settings().target.name)
    is_default = since and tuple(map(int, torch.version.hip.split(".")[:2])) >= since
    chosen = os.environ.get("TORCH_BLAS_PREFER_HIPBLASLT")
    return _Library.Cublaslt if chosen == "1" or (is_default and chosen != "0") else _Library.Cublas


def prefer_library(library: Any) -> None:
    global _preferred
    if library == _Library.Ck:
        raise not_modelled("GEMMs through Composable Kernel")
    _preferred = library


def put_to_hipblaslt(operator: str, call: Call) -> None:
    """Raise if hipBLASLt refuses a product that only some GPUs have.

    The library's kernel is executed and checked, on inputs of the `gemm` suite's. Without the
    library, the case has no answer.
    """
    if not call.reaches_a_library:
        return
    answer = libraries.ask("hipblaslt", line := call.bench_line(), execute=True)
    append(Event(Kind.GEMM, "hipblaslt" if answer.outcome in WORKING else "", line))
    if answer.outcome in UNANSWERED:
        note_gap(f"aten::{operator}, which only hipBLASLt can answer for", answer.message)
    elif answer.outcome not in WORKING:
        raise _error("hipblaslt", answer)
    elif answer.evidence is Evidence.EMULATED:
        append(Event(Kind.EXECUTED, answer.kernel))
    elif limit := answer.our_limit:
        append(Event(Kind.RECORDED, answer.kernel, limit.detail, limit.cause))


def _error(library: str, answer: libraries.Answer) -> RuntimeError:
    # PyTorch gives this status when hipBLASLt offers no algorithm.
    is_unsupported = library == "hipblaslt" and answer.outcome is Outcome.NO_SOLUTION
    status = "HIPBLAS_STATUS_NOT_SUPPORTED: " if is_unsupported else ""
    return RuntimeError(f"HIP error: {status}{answer.message} (when calling {library})")
