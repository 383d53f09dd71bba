"""hipBLASLt's grouped GEMM, which has only a C++ interface.

A method is a function whose first argument is the object, and a `std::vector` is three pointers.
The symbols spell out each signature, so a release with another one is noticed and never called.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_bool, c_size_t, c_void_p
from typing import Any, NamedTuple, Self

from gfxmatrix.matrix.outcomes import Cause, Outcome

from ...common.failures import CaseError
from ...worker.arrays import DeviceArray
from .binding import Binding

Offer = ctypes.c_uint64 * 7  # a heuristic's result, which starts with its algorithm
_Object = ctypes.c_longdouble * 64  # far more than any of the classes needs
_SYMBOLS = {
    "GroupedGemm": "11GroupedGemmC1EPv18hipblasOperation_tS2_11hipDataTypeS3_S3_S3_"
    "20hipblasComputeType_t",
    "~GroupedGemm": "12GemmInstanceD2Ev",
    "setProblem": "11GroupedGemm10setProblemERSt6vectorIP27hipblasLtMatmulDescOpaque_tSaIS3_EE"
    "RS1_IPvSaIS7_EESA_RS1_IP29hipblasLtMatrixLayoutOpaque_tSaISC_EESA_SF_SA_SA_SF_SA_SF_",
    "setMaxWorkspaceBytes": "12GemmInstance20setMaxWorkspaceBytesEm",
    "algoGetHeuristic": "12GemmInstance16algoGetHeuristicEiRKNS_14GemmPreferenceERSt6vectorI"
    "33_hipblasLtMatmulHeuristicResult_tSaIS5_EE",
    "initialize": "12GemmInstance10initializeERK22_hipblasLtMatmulAlgo_tPvbP12ihipStream_t",
    "run": "12GemmInstance3runEP12ihipStream_tP11ihipEvent_tS4_",
    "GemmPreference": "14GemmPreferenceC1Ev",
    "~GemmPreference": "14GemmPreferenceD1Ev",
    "GemmPreference::setMaxWorkspaceBytes": "14GemmPreference20setMaxWorkspaceBytesEm",
}


class Matmul(NamedTuple):
    """The arguments that describe one product, in the order that both interfaces take them."""

    descriptor: c_void_p
    alpha: c_void_p
    a: c_void_p
    a_layout: c_void_p
    b: c_void_p
    b_layout: c_void_p
    beta: c_void_p
    c: c_void_p
    c_layout: c_void_p
    d: c_void_p
    d_layout: c_void_p


class GroupedGemm:
    """A `hipblaslt_ext::GroupedGemm` on the null stream."""

    def __init__(self, lt: Binding, handle: c_void_p, types: Sequence[int], workspace: int) -> None:
        """`types` are the two transposes, the types of A to D, and the compute type."""
        try:
            self._methods = {
                name: lt.library[f"_ZN13hipblaslt_ext{symbol}"] for name, symbol in _SYMBOLS.items()
            }
        except AttributeError as error:
            message = "we call grouped GEMM only through the C++ interface of ROCm 7.1 and later"
            raise CaseError(Outcome.NOT_RUN, message, cause=Cause.NOT_MODELLED) from error
        self._lt, self._this, self._preference = lt, _Object(), _Object()
        self._methods["GroupedGemm"](self._this, handle, *types)
        self._methods["setMaxWorkspaceBytes"](self._this, c_size_t(workspace))
        self._methods["GemmPreference"](self._preference)
        self._methods["GemmPreference::setMaxWorkspaceBytes"](self._preference, c_size_t(workspace))

    def set_problem(self, members: Sequence[Matmul]) -> None:
        arrays = [(c_void_p * len(members))(*column) for column in zip(*members, strict=True)]
        self._call("setProblem", *(_vector(array, ctypes.sizeof(array)) for array in arrays))

    def offers(self, most: int) -> list[Any]:
        results = (c_size_t * 3)()  # an empty vector, whose few bytes we never free
        self._call("algoGetHeuristic", most, self._preference, results)
        start, end, _ = results
        return [Offer.from_address(at) for at in range(start, end, ctypes.sizeof(Offer))]

    def run(self, offer: Any, workspace: DeviceArray | None) -> None:
        uses_user_arguments = c_bool(False)
        self._call("initialize", byref(offer), workspace, uses_user_arguments, None)
        self._call("run", None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._methods["~GemmPreference"](self._preference)
        self._methods["~GroupedGemm"](self._this)

    def _call(self, method: str, *arguments: Any) -> None:
        self._lt.check(f"'s GroupedGemm::{method}", self._methods[method](self._this, *arguments))


def _vector(array: Any, size: int) -> Any:
    start = ctypes.addressof(array)
    return (c_size_t * 3)(start, start + size, start + size)
