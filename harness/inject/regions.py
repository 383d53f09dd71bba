"""The allocations that a launch's arguments point into, on the virtual device."""

import ctypes
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

# Each is well above what another order of summing does to numbers of that type.
_TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 5e-3, "bf16": 2e-2}
_FLOAT = re.compile(r"(b?f)(?:loat|p)?(16|32|64)$")  # as PyTorch, NumPy or Triton spells it
_ADDRESSES = range(1 << 32, 1 << 57)  # where a 64-bit process maps memory
_MOST_TABLE_BYTES = 1 << 20
_BUFFER_ID = 7  # in hipPointer_attribute


@dataclass(frozen=True)
class Region:
    """One allocation. The host can reach it, so no operator that a program may override is used."""

    address: int
    size: int
    buffer_id: int
    """Tells it from a later allocation at the same address."""
    dtype: str = ""
    """That of the arrays in it, or empty if it is unknown or they have several."""

    @property
    def float_type(self) -> str:
        """A key of `_TOLERANCES`, or empty if its bytes must be equal."""
        named = _FLOAT.search(self.dtype)
        return named[1] + named[2] if named else ""

    @property
    def is_freed(self) -> bool:
        """A plain address does not keep its array alive, so that can go during a tuning."""
        return _region_at(self.address, self.dtype) != self

    @property
    def memory(self) -> Any:
        return (ctypes.c_char * self.size).from_address(self.address)

    def differs_from(self, content: bytearray) -> bool:
        """Tell whether it is still there, and holds something else."""
        return not self.is_freed and content != self.memory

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
            # A sum that cancels is only as exact as its terms, so small numbers get the leeway of
            # typical ones. Equal ones say nothing of that: they may be masks, or another view's.
            differ = one != other
            one, other = one[differ], other[differ]
            finite = np.abs(one[np.isfinite(one)])
            typical = np.median(finite.astype(np.float64)) if finite.size else 0.0
            return bool(np.allclose(one, other, tolerance, tolerance * typical, equal_nan=True))

    def _numbers(self, content: bytearray) -> Any:
        import numpy as np

        width = int(self.float_type[-2:]) // 8
        bits = np.frombuffer(content, f"u{width}", self.size // width)
        if self.float_type == "bf16":
            return (bits.astype(np.uint32) << 16).view(np.float32)
        return bits.view(f"f{width}").astype(f"f{max(width, 4)}", copy=False)


def regions_among(arguments: Iterable[Any]) -> list[Region]:
    """Return the distinct allocations of the arrays and addresses among a kernel's arguments."""
    found: dict[int, Region] = {}
    for address, dtype in _pointers(arguments):
        if region := _region_at(address, dtype):
            is_mixed = found.get(region.address, region) != region
            found[region.address] = replace(region, dtype="") if is_mixed else region
    return list(found.values())


def regions_behind(regions: list[Region]) -> list[Region]:
    """Return the further allocations that tables of pointers in these regions lead to."""
    addresses: set[int] = set()
    for one in regions:
        if one.dtype.endswith("int64") and one.size <= _MOST_TABLE_BYTES:
            addresses.update((ctypes.c_uint64 * (one.size // 8)).from_address(one.address))
    known = {one.address for one in regions}
    return [one for one in regions_among(addresses) if one.address not in known]


def _region_at(address: int, dtype: str) -> Region | None:
    base, size, buffer_id = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_uint32()
    pointer = ctypes.c_void_p(address)
    if _hip().hipMemGetAddressRange(ctypes.byref(base), ctypes.byref(size), pointer):
        _hip().hipGetLastError()  # the program must not find an error of ours
        return None
    _hip().hipPointerGetAttribute(ctypes.byref(buffer_id), _BUFFER_ID, pointer)
    return Region(base.value, size.value, buffer_id.value, dtype) if base.value else None


def _pointers(values: Iterable[Any]) -> Iterator[tuple[int, str]]:
    """Yield each address among some values, with the datatype of what it points to, if known."""
    for value in values:
        if type(value) is int:
            if value in _ADDRESSES:
                yield value, ""
        elif isinstance(value, tuple | list):
            yield from _pointers(value)
        elif hasattr(value, "data_ptr"):
            yield value.data_ptr(), str(getattr(value, "dtype", ""))
        elif hasattr(getattr(value, "base", None), "data_ptr"):  # a tensor descriptor
            yield from _pointers([value.base])


@cache
def _hip() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])
