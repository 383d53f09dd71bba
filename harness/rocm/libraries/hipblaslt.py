"""hipBLASLt's matmul, with the algorithms that its own heuristic offers."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from rocm.bindings import hipblas
from rocm.bindings import hipblaslt as api

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Outcome

from ...common.failures import CaseError, LibraryError
from ...worker.arrays import NUMPY_TYPES
from ...worker.device import Device
from ..hip import DATA_TYPES, checked, dotted_version
from .gemm import Gemm, Layout, Operands

# hipblasComputeType_t, the type of alpha and beta, and hipblaslt-bench's word.
_COMPUTE = {
    "fp16": (0, "fp16", "f16_r"),
    "fp32": (2, "fp32", "f32_r"),
    "tf32": (6, "fp32", "xf32_r"),
    "fp64": (7, "fp64", "f64_r"),
    "int32": (9, "int32", "i32_r"),
}
_EPILOGUES = {"none": 1, "relu": 2, "bias": 4, "bias_relu": 6, "gelu": 32, "bias_gelu": 36}
_OPERATIONS = {"N": 111, "T": 112}
_ATTRIBUTES = {
    "MatmulDesc": api.hipblasLtMatmulDescAttributes_t,
    "MatrixLayout": api.hipblasLtMatrixLayoutAttribute_t,
    "MatmulPreference": api.hipblasLtMatmulPreferenceAttributes_t,
}
_BLOCK_SCALES = 2  # one E8M0 for 32 elements
_PLAIN_FP32 = re.compile(r"Cijk_A\w{3}_B\w{3}_S_(?!MX_)")
_MOST_ALGORITHMS = 4
_RESULT_BYTES = 56  # a heuristic result, which starts with its algorithm


def multiply(gpu: Device, gemm: Gemm, operands: Operands) -> None:
    path = gpu.load("hipblaslt")[1]
    if gemm.compute_type not in _COMPUTE:
        raise CaseError(Outcome.NOT_RUN, f"hipBLASLt has no compute type {gemm.compute_type}")
    with gpu.step("starting hipBLASLt", same_for_every_case=True):
        handle, version = _start()
    gpu.note(versions={"hipblaslt": version}, library_path=str(path))
    with ExitStack() as cleanup, gpu.remembering_missing_kernels("hipblaslt"):
        descriptor = cleanup.enter_context(_descriptor(gemm, operands))
        a, b, d = (
            cleanup.enter_context(_layout(dtype, layout, gemm.batch))
            for dtype, layout in (
                (gemm.a_type, gemm.a),
                (gemm.b_type, gemm.b),
                (gemm.out_type, gemm.d),
            )
        )
        offers = (ctypes.c_char * (_RESULT_BYTES * _MOST_ALGORITHMS))()
        with _preference(gemm.workspace_bytes) as preference:
            question = (handle, descriptor, a, b, d, d, preference, _MOST_ALGORITHMS)
            count = checked(
                api.hipblasLtMatmulAlgoGetHeuristic, *question, ctypes.addressof(offers)
            )
        gpu.note(details={"algorithms": count})
        scale_type = NUMPY_TYPES[_COMPUTE[gemm.compute_type][1]]
        alpha, beta = (np.array(one, scale_type) for one in (gemm.alpha, gemm.beta))
        workspace = gpu.workspace(gemm.workspace_bytes)
        arguments = [handle, descriptor, alpha.ctypes.data, operands.a.address, a]
        arguments += [operands.b.address, b, beta.ctypes.data, operands.c.address, d]
        arguments += [operands.d.address, d]
        scratch = [workspace.address if workspace.nbytes else None, workspace.nbytes]
        algorithms = [ctypes.addressof(offers) + i * _RESULT_BYTES for i in range(count)]
        _launch_first(gpu, arguments, algorithms, scratch)
        workspace.check_guards("workspace")
    # A kernel that multiplies in tf32 has MX in its name. Without one, the library retries in fp32.
    if gemm.compute_type == "tf32" and any(map(_PLAIN_FP32.search, gpu.kernels())):
        gpu.note(outcome=Outcome.FALLBACK, message="hipBLASLt serves tf32 with an fp32 kernel")


def _launch_first(
    gpu: Device, arguments: list[Any], algorithms: list[int], scratch: list[Any]
) -> None:
    """An offer is not support: hipBLASLt has offered algorithms that all failed to launch."""
    message = "hipBLASLt accepted the problem, and offered no algorithm"
    for algorithm in algorithms:
        try:
            checked(api.hipblasLtMatmul, *arguments, algorithm, *scratch, None)
        except LibraryError as error:
            if classify(gpu.printed()).outcome is Outcome.MISSING_KERNELS:
                raise
            message = f"none of the {len(algorithms)} algorithms offered would launch: {error}"
        else:
            return
    raise CaseError(Outcome.NO_SOLUTION, message)


def bench_line(gemm: Gemm) -> str:
    if gemm.compute_type not in _COMPUTE:
        return ""
    a, b, out = (DATA_TYPES[name].bench for name in (gemm.a_type, gemm.b_type, gemm.out_type))
    words = [
        f"hipblaslt-bench {gemm.bench_flags()} --a_type {a} --b_type {b} --c_type {out}",
        f"--d_type {out} --compute_type {_COMPUTE[gemm.compute_type][2]}",
        f"--workspace {gemm.workspace_bytes}",
    ]
    parts = gemm.epilogue.split("_")
    words += [f"--bias_vector --bias_type {out}"] * ("bias" in parts)
    words += [f"--activation_type {part}" for part in parts if part in ("relu", "gelu")]
    words += ["--scaleA 3 --scaleB 3"] * (gemm.a_type == "mxfp4")
    return " ".join(words)


@cache
def _start() -> tuple[Any, str]:
    handle = checked(api.hipblasLtCreate)
    return handle, dotted_version(checked(api.hipblasLtGetVersion, handle))


@contextmanager
def _configured(kind: str, prefix: str, made: Any, values: dict[str, np.generic]) -> Iterator[Any]:
    """One of the library's objects, with these attributes, until it is destroyed."""
    try:
        for name, value in values.items():
            held = np.array(value)
            attribute = _ATTRIBUTES[kind][f"HIPBLASLT_{prefix}_{name}"]
            setter = getattr(api, f"hipblasLt{kind}SetAttribute")
            checked(setter, made, attribute, held.ctypes.data, held.nbytes)
        yield made
    finally:
        getattr(api, f"hipblasLt{kind}Destroy")(made)


def _descriptor(gemm: Gemm, operands: Operands) -> AbstractContextManager[Any]:
    compute, scale_type, _ = _COMPUTE[gemm.compute_type]
    kind = hipblas.hipblasComputeType_t(compute)
    descriptor = checked(api.hipblasLtMatmulDescCreate, kind, DATA_TYPES[scale_type].value)
    values: dict[str, np.generic] = {
        "TRANSA": np.int32(_OPERATIONS[gemm.trans[0]]),
        "TRANSB": np.int32(_OPERATIONS[gemm.trans[1]]),
        "EPILOGUE": np.int32(_EPILOGUES[gemm.epilogue]),
    }
    if operands.bias:
        values["BIAS_DATA_TYPE"] = np.int32(DATA_TYPES[gemm.out_type].value)
        values["BIAS_POINTER"] = np.uint64(operands.bias.address)
    for side, scales in ("A", operands.a_scales), ("B", operands.b_scales):
        if scales:
            values[f"{side}_SCALE_MODE"] = np.int32(_BLOCK_SCALES)
            values[f"{side}_SCALE_POINTER"] = np.uint64(scales.address)
    return _configured("MatmulDesc", "MATMUL_DESC", descriptor, values)


def _layout(dtype: str, layout: Layout, batch: int) -> AbstractContextManager[Any]:
    made = checked(api.hipblasLtMatrixLayoutCreate, DATA_TYPES[dtype].value, *layout)
    values: dict[str, np.generic] = {
        "BATCH_COUNT": np.int32(batch),
        "STRIDED_BATCH_OFFSET": np.int64(layout.batch_stride),
    }
    return _configured("MatrixLayout", "MATRIX_LAYOUT", made, values)


def _preference(workspace_bytes: int) -> AbstractContextManager[Any]:
    made = checked(api.hipblasLtMatmulPreferenceCreate)
    values: dict[str, np.generic] = {"MAX_WORKSPACE_BYTES": np.uint64(workspace_bytes)}
    return _configured("MatmulPreference", "MATMUL_PREF", made, values)
