"""hipSPARSELt's 2:4 sparse GEMM: prune, check, compress, multiply."""

import ctypes
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache, partial
from typing import Any, Self

from ...worker.arrays import DeviceArray
from ...worker.device import Device
from ..datatypes import NAMES
from ..statuses import status_name
from .binding import Binding, dotted_version
from .gemm import Gemm, Layout, Operands

# The caller owns the library's structs. This is the largest size and alignment in any release.
_Opaque = ctypes.c_longdouble * (11024 // 16)
_ALIGNMENT = 16
_OPERATIONS = {"N": 0, "T": 1}
_COMPUTE = {"int32": 1, "fp32": 2}
_COLUMN_ORDER, _TWO_OF_FOUR, _DEFAULT_ALGORITHM, _PRUNE_STRIPS = 1, 0, 0, 1


class Plan:
    """One problem. `sparse` names the structured operand, `a` or `b`."""

    def __init__(self, gpu: Device, gemm: Gemm, sparse: str) -> None:
        self._gemm = gemm
        library, path = gpu.load("hipsparselt")
        with gpu.step("starting hipSPARSELt", same_for_every_case=True):
            self._lt, self._handle, version = _start(library)
        gpu.note(versions={"hipsparselt": version}, library_path=str(path))
        # These point at each other, so all of them must outlive the plan.
        self._matrices = a, b, d = (
            self._matrix(gemm.a_type, gemm.a, sparse == "a"),
            self._matrix(gemm.b_type, gemm.b, sparse == "b"),
            self._matrix(gemm.out_type, gemm.d, False),
        )
        self._matmul, self._selection, self._plan = _Opaque(), _Opaque(), _Opaque()
        operations = [_OPERATIONS[letter] for letter in gemm.trans]
        compute = _COMPUTE[gemm.compute_type]
        self._call("MatmulDescriptorInit", self._matmul, *operations, a, b, d, d, compute)
        self._call("MatmulAlgSelectionInit", self._selection, self._matmul, _DEFAULT_ALGORITHM)
        self._call("MatmulPlanInit", self._plan, self._matmul, self._selection)
        workspace, compressed, scratch = c_size_t(), c_size_t(), c_size_t()
        self._call("MatmulGetWorkspace", self._plan, byref(workspace))
        self._call("SpMMACompressedSize", self._plan, byref(compressed), byref(scratch))
        self.workspace_bytes = workspace.value
        self.compressed_bytes, self.scratch_bytes = compressed.value, scratch.value

    def prune(self, dense: DeviceArray, pruned: DeviceArray) -> None:
        self._call("SpMMAPrune", self._matmul, dense, pruned, _PRUNE_STRIPS, None)

    def prune_check(self, matrix: DeviceArray, invalid: DeviceArray) -> None:
        """Writes 0 if the matrix is 2:4 sparse."""
        self._call("SpMMAPruneCheck", self._matmul, matrix, invalid, None)

    def compress(self, pruned: DeviceArray, compressed: DeviceArray, scratch: DeviceArray) -> None:
        self._call("SpMMACompress", self._plan, pruned, compressed, scratch, None)

    def multiply(self, operands: Operands, workspace: DeviceArray) -> None:
        """The sparse one of `operands` is the compressed buffer."""
        # Alpha and beta are floats even for int8.
        alpha, beta = (byref(c_float(one)) for one in (self._gemm.alpha, self._gemm.beta))
        streams = ((c_void_p * 1)(), 1)  # with no stream at all, the library crashes
        product = (alpha, operands.a, operands.b, beta, operands.c, operands.d)
        self._call("Matmul", self._plan, *product, workspace, *streams)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lt.library.hipsparseLtMatmulPlanDestroy(self._plan)
        for matrix in self._matrices:
            self._lt.library.hipsparseLtMatDescriptorDestroy(matrix)

    def _matrix(self, dtype: str, layout: Layout, structured: bool) -> Any:
        matrix = _Opaque()
        sizes = map(c_int64, (layout.rows, layout.columns, layout.leading))
        common = (matrix, *sizes, _ALIGNMENT, NAMES[dtype].hip, _COLUMN_ORDER)
        if structured:
            self._call("StructuredDescriptorInit", *common, _TWO_OF_FOUR)
        else:
            self._call("DenseDescriptorInit", *common)
        return matrix

    def _call(self, function: str, *arguments: Any) -> None:
        self._lt.call(function, self._handle, *arguments)


def bench_line(gemm: Gemm, sparse: str) -> str:
    words = ["hipsparselt-bench -f spmm", *gemm.size_flags(), *gemm.common_flags()]
    words.append(f"--compute_type {NAMES[gemm.compute_type].bench}")
    if sparse == "b":
        words.append("--sparse_b")
    return " ".join(words)


@cache
def _start(library: ctypes.CDLL) -> tuple[Binding, Any, str]:
    lt = Binding(library, "hipsparseLt", partial(status_name, "hipsparseLt"))
    handle, version = _Opaque(), c_int()
    lt.call("Init", handle)
    lt.call("GetVersion", handle, byref(version))
    return lt, handle, dotted_version(version.value)
