"""NumPy's view of our datatypes, and arrays in device memory that notice stray writes."""

import ctypes
import math
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from gfxmatrix.matrix.outcomes import Outcome

from ..common.failures import CaseError
from ..rocm.hip import api, checked

Array = NDArray[Any]

NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "fp64": np.dtype(np.float64),
    "fp32": np.dtype(np.float32),
    "tf32": np.dtype(np.float32),
    "fp16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "int8": np.dtype(np.int8),
    "int32": np.dtype(np.int32),
    "fp8_e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "fp8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "fp8_e4m3fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "fp8_e5m2fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "mxfp4": np.dtype(ml_dtypes.float4_e2m1fn),
}
GUARD_BYTES = 4096
_GUARD = 0xC3


def sentinel_byte(dtype: np.dtype[Any]) -> int:
    """Return the byte that marks memory as never written.

    All ones is NaN in most float types. In integers it is -1, which is too likely a result.
    """
    return 0xA5 if dtype.kind in "iu" else 0xFF


class DeviceArray:
    """Triton and ctypes take this wherever they take a pointer."""

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], before: int = 0, after: int = 0
    ) -> None:
        self.shape, self.numpy_type = shape, dtype
        # A name, because Triton tells types apart by hash, and three fp8 types share one.
        self.dtype = dtype.name
        self.nbytes = math.prod(shape) * dtype.itemsize
        self._before, self._after = before, after
        self._base = int(checked(api.hipMalloc, max(1, before + self.nbytes + after)))
        self.address = self._base + before
        self._as_parameter_ = ctypes.c_void_p(self.address)
        for start, size in self._guards():
            checked(api.hipMemset, start, _GUARD, size)

    def data_ptr(self) -> int:
        return self.address

    def ptr_range(self) -> int:
        """Return the array's size in bytes.

        Triton uses buffer instructions when it knows that a tensor is small.
        """
        return self.nbytes

    def fill_bytes(self, byte: int) -> None:
        checked(api.hipMemset, self.address, byte, self.nbytes)

    def poison(self) -> None:
        """Fill with the sentinel, so that a part that is never written shows."""
        self.fill_bytes(sentinel_byte(self.numpy_type))

    def write(self, values: Array) -> None:
        host = np.ascontiguousarray(values, self.numpy_type).reshape(self.shape)
        kind = api.hipMemcpyKind.hipMemcpyHostToDevice
        checked(api.hipMemcpy, self.address, host.ctypes.data, self.nbytes, kind)

    def read(self) -> Array:
        return _download(self.address, self.nbytes).view(self.numpy_type).reshape(self.shape)

    def check_guards(self, name: str) -> None:
        for start, size in self._guards():
            if changed := np.count_nonzero(_download(start, size) != _GUARD):
                side = "before" if start < self.address else "after"
                raise CaseError(
                    Outcome.WRONG_RESULT,
                    f"{changed} bytes {side} the {name}'s {self.nbytes} were overwritten",
                    wrong="out_of_bounds",
                )

    def free(self) -> None:
        api.hipFree(self._base)

    def _guards(self) -> list[tuple[int, int]]:
        both = [(self._base, self._before), (self.address + self.nbytes, self._after)]
        return [(start, size) for start, size in both if size]


def _download(address: int, size: int) -> Array:
    host = np.empty(size, np.uint8)
    checked(api.hipMemcpy, host.ctypes.data, address, size, api.hipMemcpyKind.hipMemcpyDeviceToHost)
    return host


def check_untouched(values: Array, region: Any, name: str) -> None:
    outside = np.ones(values.shape, bool)
    outside[region] = False
    if changed := np.count_nonzero(~_is_sentinel(values[outside])):
        message = f"{changed} elements of the {name}'s padding were overwritten"
        raise CaseError(Outcome.WRONG_RESULT, message, wrong="out_of_bounds")


def _is_sentinel(flat: Array) -> Array:
    as_bytes = flat.view(np.uint8).reshape(-1, flat.itemsize)
    return np.asarray((as_bytes == sentinel_byte(flat.dtype)).all(axis=1))


def compare(actual: Array, expected: Array, allowed: Array | float, name: str) -> None:
    """Raise a CaseError unless the values match the reference.

    `allowed` is the largest absolute error of each element. A NaN is never within it.
    """
    if not actual.size:
        raise ValueError(f"the {name} is empty, so this check could not fail")
    wide: Any = (
        np.complex128 if np.iscomplexobj(actual) or np.iscomplexobj(expected) else np.float64
    )
    if actual.dtype.kind in "iu" and actual.itemsize == 8 and wide is np.float64:
        wide = np.longdouble  # float64 cannot tell large integers apart
    wanted = np.broadcast_to(np.asarray(expected, wide), actual.shape)
    with np.errstate(invalid="ignore"):
        # NumPy would read the sentinel as True.
        got = (actual.view(np.uint8) if actual.dtype == bool else actual).astype(wide)
        # An error relative to an infinite reference is infinite too, and would allow anything.
        bad = ~(((np.abs(got - wanted) <= allowed) & np.isfinite(wanted)) | (got == wanted))
    if not bad.any():
        return
    unwritten = np.count_nonzero(_is_sentinel(actual[bad]))
    first = tuple(int(index) for index in np.argwhere(bad)[0])
    if unwritten:
        problem = f"{unwritten} of {actual.size} elements of the {name} were never written"
    else:
        problem = f"{np.count_nonzero(bad)} of {actual.size} elements of the {name} are wrong"
    shown = [f"{one[first]:.9g}" for one in (got, wanted)]
    if wide is np.longdouble:  # every digit counts
        shown = [np.format_float_positional(one[first], trim="-") for one in (got, wanted)]
    raise CaseError(
        Outcome.WRONG_RESULT,
        f"{problem}: at {list(first)}, {shown[0]} should be {shown[1]}",
        wrong="unwritten" if unwritten else "inaccurate",
    )
