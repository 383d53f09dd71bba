"""The HIP runtime, real or virtual, through AMD's Python bindings."""

import ctypes
import os
from pathlib import Path
from typing import Any

from rocm.bindings import hip as api
from rocm.bindings.util import paths

from ..common.cache import cached_build
from ..common.failures import LibraryError
from .installation import HIP

__all__ = ["api", "bind", "checked", "unversioned"]


def bind(name: str, path: Path) -> ctypes.CDLL:
    """Load a library. If it is the runtime, AMD's bindings use it in place of their own search."""
    if name != HIP:
        return ctypes.CDLL(str(path))
    paths.get_library_path = lambda _: os.fsencode(path)
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


def unversioned(runtime: Path) -> Path:
    """Return the runtime as `libamdhip64.so`, which older Tritons need and wheels lack."""
    link = runtime.with_name("libamdhip64.so")
    if link.resolve() == runtime:
        return link

    def build(folder: Path) -> None:
        (folder / link.name).symlink_to(runtime)

    return cached_build("runtime-link", [str(runtime)], build) / link.name


def checked(function: Any, *arguments: Any) -> Any:
    """Call a function of the bindings. They return its status first, then its outputs."""
    returned = function(*arguments)
    status, *outputs = returned if isinstance(returned, tuple) else (returned,)
    if status != 0:
        words = status.name
        if isinstance(status, api.hipError_t):
            words += f" ({api.hipGetErrorString(status)[-1]})"
            api.hipGetLastError()  # HIP 7 would hand this error to the next case too
        raise LibraryError(f"{function.__name__} returned {words}")
    return outputs[0] if len(outputs) == 1 else outputs
