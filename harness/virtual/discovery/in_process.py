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


class _Redirected:
    """Wraps a call that takes a path. Like a built-in, it never becomes a method of a class."""

    def __init__(self, call: Callable[..., Any], is_redirected: Callable[[bytes], bool]) -> None:
        functools.update_wrapper(self, call)
        self._call, self._is_redirected, self._root = call, is_redirected, os.environ[VARIABLE]

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        path = arguments[0] if arguments else None
        if isinstance(path, str | os.PathLike) and self._is_redirected(os.fsencode(path)):
            arguments = (self._root + os.fsdecode(path), *arguments[1:])
        return self._call(*arguments, **options)


def redirect_this_process() -> None:
    """Wrap Python's own file calls. It cannot be undone, so call it in a fork or a worker."""
    is_redirected = ctypes.CDLL(str(build_redirection())).gfxmatrix_is_redirected
    is_redirected.restype = ctypes.c_bool
    for module, name in ((builtins, "open"), (io, "open"), *((os, one) for one in _TAKE_A_PATH)):
        call = getattr(module, name)
        setattr(module, name, wrapper := _Redirected(call, is_redirected))
        # shutil looks a call up in these sets before it uses one of its options.
        for calls in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if call in calls:
                calls.add(wrapper)
    # Python 3.13's pathlib keeps its own references to two of them.
    for name in vars(globber := getattr(glob, "_StringGlobber", object)).keys() & _TAKE_A_PATH:
        setattr(globber, name, staticmethod(getattr(os, name)))
    # AMD's library would read the files through libc, and find no GPU.
    sys.path.insert(0, str(STAND_INS))
