"""The allocations that a launch's arguments point into, on the virtual device."""

import ctypes
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

# Each is well above what another order of summing does to numbers of that type.
_TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 5e-3, "bf16": 2e-2}
_FLOAT = re.compile(r"(b?f)(?:loat|p)?(16|32|64)$")  # as PyTorch, NumPy or Triton spells it


@dataclass(frozen=True)
class Region:
    """One allocation. The host can reach it, so no operator that a program may override is used."""

    address: int
    size: int
    float_type: str
    """A key of `_TOLERANCES`, or empty if its bytes must be equal."""

    @property
    def memory(self) -> Any:
        return (ctypes.c_char * self.size).from_address(self.address)

    @property
    def tolerance(self) -> float:
        return _TOLERANCES.get(self.float_type, 0)

    def agree(self, first: bytearray, second: bytearray, tolerance: float) -> bool:
        """Tell whether two contents of this region are the same but for rounding."""
        if first == second:
            return True
        if not self.float_type:
            return False
        import numpy as np  # most tunings never need it

        with np.errstate(all="ignore"):
            one, other = self._numbers(first), self._numbers(second)
            finite = np.abs(one[np.isfinite(one)])
            typical = finite.sum(dtype=np.float64) / max(np.count_nonzero(finite), 1)
            return bool(np.allclose(one, other, tolerance, tolerance * typical, equal_nan=True))

    def _numbers(self, content: bytearray) -> Any:
        import numpy as np

        width = int(self.float_type[-2:]) // 8
        bits = np.frombuffer(content, f"u{width}", self.size // width)
        if self.float_type == "bf16":
            return (bits.astype(np.uint32) << 16).view(np.float32)
        return bits.view(f"f{width}").astype(f"f{max(width, 4)}", copy=False)


def regions_among(arguments: Iterable[Any]) -> list[Region]:
    """Return the distinct allocations of the arrays among a kernel's arguments."""
    found: dict[int, Region] = {}
    for array in _arrays(arguments):
        base, size = ctypes.c_void_p(), ctypes.c_size_t()
        address = ctypes.c_void_p(array.data_ptr())
        if _hip().hipMemGetAddressRange(ctypes.byref(base), ctypes.byref(size), address):
            _hip().hipGetLastError()  # the program must not find an error of ours
        elif base.value:
            named = _FLOAT.search(str(getattr(array, "dtype", "")))
            region = Region(base.value, size.value, named[1] + named[2] if named else "")
            found.setdefault(region.address, region)
    return list(found.values())


def _arrays(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from _arrays(value)
        elif hasattr(value, "data_ptr"):
            yield value
        elif hasattr(getattr(value, "base", None), "data_ptr"):  # a tensor descriptor
            yield value.base


@cache
def _hip() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])
