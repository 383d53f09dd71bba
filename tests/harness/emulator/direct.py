"""Calls an emulation as the virtual runtime does, on NumPy arrays."""

import ctypes as c

import numpy as np


class NotModelled(Exception):
    pass


class Fault(Exception):
    pass


_FIRST_FAULT = 4  # GFX_FAULT


class _Launch(c.Structure):
    _fields_ = (
        ("grid", c.c_uint32 * 3),
        ("block", c.c_uint32 * 3),
        ("dynamic_lds", c.c_uint32),
        ("arguments", c.c_void_p),
        ("packed", c.c_void_p),
        ("allocations", c.c_void_p),
        ("allocation_count", c.c_size_t),
        ("message", c.c_char * 1024),
    )


def run(emulation, kernel, grid, block, *arguments, lds=0):
    """An array is an allocation. A NumPy scalar, an int (32 bits) or None goes by value."""
    arrays = [a for a in arguments if isinstance(a, np.ndarray)]
    allocations = np.array(sorted({(a.ctypes.data, a.nbytes) for a in arrays}), np.uint64)
    values = [np.array(_value(argument)) for argument in arguments]
    pointers = np.array([value.ctypes.data for value in values], np.uint64)
    launch = _Launch(_three(grid), _three(block), lds, pointers.ctypes.data, None)
    launch.allocations, launch.allocation_count = allocations.ctypes.data, len(allocations)
    status = c.CDLL(str(emulation)).gfxmatrix_run(kernel.encode(), c.byref(launch))
    if status:
        raise (NotModelled if status < _FIRST_FAULT else Fault)(launch.message.decode())


def _value(argument):
    if isinstance(argument, np.ndarray):
        return np.uint64(argument.ctypes.data)
    if argument is None:
        return np.uint64(0)
    return np.int32(argument) if isinstance(argument, int) else argument


def _three(size):
    return (*(size if isinstance(size, tuple) else (size,)), 1, 1)[:3]
