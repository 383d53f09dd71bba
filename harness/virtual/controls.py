"""Calls to the virtual runtime in this process, beyond HIP's own. Without it they do nothing."""

import ctypes
from functools import cache


@cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def restart_seeds() -> None:
    """Give a test the same orders of workgroups, whichever tests ran before it."""
    if restart := getattr(_process(), "gfxmatrixRestartSeeds", None):
        restart()


def poison(address: int, size: int) -> None:
    """Fill memory as fresh device memory is filled. It is quick at any size."""
    if fill := getattr(_process(), "gfxmatrixPoison", None):
        fill(ctypes.c_void_p(address), ctypes.c_size_t(size))
