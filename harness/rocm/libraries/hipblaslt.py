"""hipBLASLt's matmul, with the algorithms that its own heuristic offers."""

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Cause, Outcome

from ...common.failures import CaseError, LibraryError
from ...worker.arrays import NUMPY_TYPES
from ...worker.device import Device
from ..datatypes import NAMES
from ..statuses import status_name
from .binding import Binding, StatusError, dotted_version
from .gemm import OPERATIONS, Gemm, Layout, Operands
from .hipblaslt_grouped import GroupedGemm, Matmul, Offer


class _Compute(NamedTuple):
    number: int
    """Its `hipblasComputeType_t`."""
    factor_type: str
    """The type of alpha and beta."""


_COMPUTE = {
    "fp16": _Compute(0, "fp16"),
    "fp32": _Compute(2, "fp32"),
    "tf32": _Compute(6, "fp32"),
    "fp64": _Compute(7, "fp64"),
    "int32": _Compute(9, "int32"),
}
_INTERNAL_ERROR = 6
# Bits of hipblasLtEpilogue_t. With none of them, it is 1.
_ACTIVATION_BITS, _BIAS_BIT = {"none": 0, "relu": 2, "gelu": 32, "swish": 65536}, 4
# Attributes of a matmul descriptor.
_TRANS_A, _TRANS_B, _EPILOGUE, _BIAS, _BIAS_TYPE = range(5)
_A_SCALE, _B_SCALE, _C_SCALE, _D_SCALE = range(5, 9)
_A_SCALE_MODE, _B_SCALE_MODE = 31, 32
_A_ROW_SCALES, _B_ROW_SCALES = 102, 103  # only before hipBLASLt 1, which reuses these numbers
_BLOCK_MODE, _ROW_MODE = 2, 3
# Of a matrix layout, and of a preference.
_BATCH_COUNT, _BATCH_STRIDE = 0, 1
_MAX_WORKSPACE_BYTES = 1
_BENCH_SCALES = {"tensor": 1, "row": 2, "block": 3}
_PLAIN_FP32 = re.compile(r"Cijk_A\w{3}_B\w{3}_S_(?!MX_)")
_MOST_ALGORITHMS = 4


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    lt, handle, version = _started(gpu, gemm)
    workspace = (operands.workspace, c_size_t(gemm.workspace_bytes))
    with ExitStack() as cleanup, gpu.remembering_missing_kernels("hipblaslt"):
        objects = _Objects(lt, version, cleanup)
        call = objects.matmul(gemm, operands)
        offers, count = (Offer * _MOST_ALGORITHMS)(), c_int()
        layouts = (call.a_layout, call.b_layout, call.c_layout, call.d_layout)
        question = (call.descriptor, *layouts, objects.preference(gemm.workspace_bytes))
        with _knowing_fp4(gpu, gemm), gpu.remembering_missing_kernels("hipblaslt"):
            lt.call("MatmulAlgoGetHeuristic", handle, *question, len(offers), offers, byref(count))
        _launch_first(
            gpu,
            offers[: count.value],
            lambda offer: lt.call("Matmul", handle, *call, offer, *workspace, None),
        )
    _note_fallback(gpu, gemm)


def multiply_group(gpu: Device, gemms: Sequence[Gemm], operands: Sequence[Operands]) -> None:
    first = gemms[0]
    lt, handle, version = _started(gpu, first)
    with ExitStack() as cleanup, gpu.remembering_missing_kernels("hipblaslt"):
        objects = _Objects(lt, version, cleanup)
        calls = [objects.matmul(*member) for member in zip(gemms, operands, strict=True)]
        types = [OPERATIONS[letter] for letter in first.trans]
        types += [NAMES[dtype].hip for dtype in first.types.values()]
        types.append(_COMPUTE[first.compute_type].number)
        group = cleanup.enter_context(GroupedGemm(lt, handle, types, first.workspace_bytes))
        group.set_problem(calls)
        offers = group.offers(_MOST_ALGORITHMS)
        _launch_first(gpu, offers, lambda offer: group.run(offer, operands[0].workspace))
        gpu.synchronize()  # the group owns the memory from which its arguments are copied
    _note_fallback(gpu, first)


def bench_line(gemm: Gemm) -> str:
    return group_bench_line([gemm])


def group_bench_line(gemms: Sequence[Gemm]) -> str:
    gemm = gemms[0]
    if gemm.compute_type not in _COMPUTE:
        return ""
    words = ["hipblaslt-bench"] if len(gemms) == 1 else ["hipblaslt-bench --grouped_gemm"]
    words += [flag for member in gemms for flag in member.size_flags()]
    compute = "xf32_r" if gemm.compute_type == "tf32" else NAMES[gemm.compute_type].bench
    words += [*gemm.common_flags("--trans"), f"--compute_type {compute}"]
    words.append(f"--workspace {gemm.workspace_bytes}")
    if any(one.batch_stride < one.leading * one.columns for one in gemm.layouts.values()):
        words.append("--any_stride")  # or the client would widen the strides
    if gemm.bias_type:
        words.append(f"--bias_vector --bias_type {NAMES[gemm.bias_type].bench}")
    if gemm.activation != "none":
        words.append(f"--activation_type {gemm.activation}")
    for side, dtype in ("A", gemm.a_type), ("B", gemm.b_type):
        if mode := _BENCH_SCALES.get("block" if dtype == "mxfp4" else gemm.scale):
            words.append(f"--scale{side} {mode}")
    if gemm.scale_output:
        words.append("--scaleC --scaleD")
    return " ".join(words)


def _started(gpu: Device, gemm: Gemm) -> tuple[Binding, c_void_p, str]:
    library, path = gpu.load("hipblaslt")
    if gemm.compute_type not in _COMPUTE:
        message = f"hipBLASLt has no way to ask for {gemm.compute_type} compute"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.SKIPPED)
    with gpu.step("starting hipBLASLt", same_for_every_case=True):
        lt, handle, version = _start(library)
    gpu.note(versions={"hipblaslt": version}, library_path=str(path))
    return lt, handle, version


@cache
def _start(library: ctypes.CDLL) -> tuple[Binding, c_void_p, str]:
    lt, version = Binding(library, "hipblasLt", partial(status_name, "hipblasLt")), c_int()
    handle = lt.make("Create")
    lt.call("GetVersion", handle, byref(version))
    return lt, handle, dotted_version(version.value)


@contextmanager
def _knowing_fp4(gpu: Device, gemm: Gemm) -> Iterator[None]:
    """Name the failure of a build without fp4, which throws as it looks the type up.

    On a GPU that has fp4, the same status could be any fault of the library, so it stays one.
    """
    try:
        yield
    except StatusError as error:
        is_fp4 = error.status == _INTERNAL_ERROR and "mxfp4" in (gemm.a_type, gemm.b_type)
        if is_fp4 and not gpu.target.mxfp4 and gpu.diagnose(error).outcome is Outcome.FAILED:
            message = f"hipBLASLt cannot look up fp4 kernels ({error})"
            raise CaseError(Outcome.NOT_IMPLEMENTED, message, native=gpu.printed()) from error
        raise


def _launch_first(gpu: Device, offers: Sequence[Any], launch: Callable[[Any], None]) -> None:
    """Launch the first algorithm that will. hipBLASLt has offered some that all failed to."""
    gpu.note(details={"algorithms": len(offers)})
    message = "hipBLASLt accepted the problem, and offered no algorithm"
    for offer in offers:
        try:
            launch(offer)
        except LibraryError as error:
            if classify(gpu.printed()).outcome is Outcome.MISSING_KERNELS:
                raise
            message = f"none of the {len(offers)} algorithms offered would launch: {error}"
        else:
            return
    raise CaseError(Outcome.NO_SOLUTION, message)


def _note_fallback(gpu: Device, gemm: Gemm) -> None:
    # A kernel that multiplies in tf32 has MX in its name. Without one, the library retries in fp32.
    if gemm.compute_type == "tf32" and any(map(_PLAIN_FP32.search, gpu.kernels())):
        gpu.note(outcome=Outcome.FALLBACK, message="hipBLASLt serves tf32 with an fp32 kernel")


class _Objects:
    """Makes the library's descriptors, which last until `cleanup` closes."""

    def __init__(self, lt: Binding, version: str, cleanup: ExitStack) -> None:
        self._lt, self._cleanup = lt, cleanup
        self._has_scale_modes = not version.startswith("0.")

    def matmul(self, gemm: Gemm, operands: Operands) -> Matmul:
        factor_type = NUMPY_TYPES[_COMPUTE[gemm.compute_type].factor_type]
        alpha, beta = (
            np.array(one, factor_type).ctypes.data_as(c_void_p) for one in (gemm.alpha, gemm.beta)
        )
        a, b, c, d = (
            (c_void_p(getattr(operands, name).address), self._layout(gemm, name, layout))
            for name, layout in gemm.layouts.items()
        )
        return Matmul(self._descriptor(gemm, operands), alpha, *a, *b, beta, *c, *d)

    def preference(self, workspace_bytes: int) -> c_void_p:
        return self._make("MatmulPreference", (), {_MAX_WORKSPACE_BYTES: c_uint64(workspace_bytes)})

    def _descriptor(self, gemm: Gemm, operands: Operands) -> c_void_p:
        epilogue = _ACTIVATION_BITS[gemm.activation] | (_BIAS_BIT if gemm.bias_type else 0)
        values: dict[int, Any] = {
            _TRANS_A: c_int32(OPERATIONS[gemm.trans[0]]),
            _TRANS_B: c_int32(OPERATIONS[gemm.trans[1]]),
            _EPILOGUE: c_int32(epilogue or 1),
        }
        if gemm.bias_type:
            values[_BIAS_TYPE] = c_int32(NAMES[gemm.bias_type].hip)
        arrays = {_BIAS: operands.bias, _C_SCALE: operands.c_scale, _D_SCALE: operands.d_scale}
        if gemm.scale == "row" and not self._has_scale_modes:
            arrays |= {_A_ROW_SCALES: operands.a_scales, _B_ROW_SCALES: operands.b_scales}
        else:
            arrays |= {_A_SCALE: operands.a_scales, _B_SCALE: operands.b_scales}
            for mode, dtype in (_A_SCALE_MODE, gemm.a_type), (_B_SCALE_MODE, gemm.b_type):
                if dtype == "mxfp4" or gemm.scale == "row":
                    values[mode] = c_int32(_BLOCK_MODE if dtype == "mxfp4" else _ROW_MODE)
        values |= {key: c_void_p(array.address) for key, array in arrays.items() if array}
        compute = _COMPUTE[gemm.compute_type]
        return self._make("MatmulDesc", (compute.number, NAMES[compute.factor_type].hip), values)

    def _layout(self, gemm: Gemm, name: str, layout: Layout) -> c_void_p:
        sizes = map(c_int64, (layout.rows, layout.columns, layout.leading))
        values = {_BATCH_COUNT: c_int32(gemm.batch), _BATCH_STRIDE: c_int64(layout.batch_stride)}
        return self._make("MatrixLayout", (NAMES[gemm.types[name]].hip, *sizes), values)

    def _make(self, kind: str, arguments: tuple[Any, ...], attributes: dict[int, Any]) -> c_void_p:
        made = self._lt.make(f"{kind}Create", *arguments)
        self._cleanup.callback(self._lt.call, f"{kind}Destroy", made)
        for attribute, value in attributes.items():
            size = c_size_t(ctypes.sizeof(value))
            self._lt.call(f"{kind}SetAttribute", made, attribute, byref(value), size)
        return made
