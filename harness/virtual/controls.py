"""Calls to the virtual runtime in this process, beyond HIP's own. Without it they do nothing."""

import ctypes
from collections.abc import Callable
from functools import cache


@cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def restart_seeds() -> None:
    """Give a test the same orders of workgroups, whichever tests ran before it."""
    if restart := getattr(_process(), "gfxmatrixRestartSeeds", None):
        restart()


_callbacks: list[object] = []  # the runtime holds only their addresses


def before_first_launch(prepare: Callable[[], None]) -> None:
    """Have the runtime call this just before it next launches a kernel."""
    if register := getattr(_process(), "gfxmatrixBeforeFirstLaunch", None):
        _callbacks.append(ctypes.CFUNCTYPE(None)(prepare))
        register(_callbacks[-1])


def poison(address: int, size: int) -> None:
    """Fill memory as fresh device memory is filled. It is quick at any size."""
    if fill := getattr(_process(), "gfxmatrixPoison", None):
        fill(ctypes.c_void_p(address), ctypes.c_size_t(size))
