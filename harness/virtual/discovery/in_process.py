"""Shows the virtual device to Python code in a process that began without redirection.c."""

import builtins
import ctypes
import functools
import glob
import io
import os
import sys
from collections.abc import Callable
from typing import Any

from .build import build_redirection
from .system import STAND_INS, VARIABLE

_TAKE_A_PATH = ("open", "stat", "lstat", "access", "listdir", "scandir", "readlink")


def redirect_this_process() -> None:
    """Wrap Python's own file calls. It cannot be undone, so call it in a fork."""
    is_redirected = ctypes.CDLL(str(build_redirection())).gfxmatrix_is_redirected
    is_redirected.restype = ctypes.c_bool
    root = os.environ[VARIABLE]

    def redirecting(call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            path = arguments[0] if arguments else None
            if isinstance(path, str | os.PathLike) and is_redirected(os.fsencode(path)):
                arguments = (root + os.fsdecode(path), *arguments[1:])
            return call(*arguments, **options)

        return wrapper

    for module, name in ((builtins, "open"), (io, "open"), *((os, one) for one in _TAKE_A_PATH)):
        setattr(module, name, redirecting(getattr(module, name)))
    # Python 3.13's pathlib keeps its own references to two of them.
    for name in vars(globber := getattr(glob, "_StringGlobber", object)).keys() & _TAKE_A_PATH:
        setattr(globber, name, staticmethod(getattr(os, name)))
    # AMD's library would read the files through libc, and find no GPU.
    sys.path.insert(0, str(STAND_INS))
