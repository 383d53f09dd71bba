"""Caches the virtual device's answers for as long as nothing that could change them does.

Only our own suites and library modules qualify, since we cannot know what a user's code reads.
Nothing from hardware, or from behind a launcher, is ever cached.
"""

import contextlib
import hashlib
import importlib.util
import os
import re
import sys
import sysconfig
import zlib
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import msgspec

from gfxmatrix.matrix.outcomes import WORKING, Cause, Outcome
from gfxmatrix.matrix.schema import Stack
from gfxmatrix.matrix.targets import Target

from ..common.cache import cache_root
from ..common.messages import Call, Ending
from ..common.variables import read_by_libraries
from ..compiler.toolchain import find_toolchain
from ..native import zig
from ..rocm.installation import find_installation

# These can come from a lack of memory or time, and may not happen again.
_BY_CHANCE = (Outcome.CRASH, Outcome.FAILED, Outcome.RUNNER_FAULT)
# These depend on the machine in ways that the key cannot follow.
_ABOUT_THE_MACHINE = (Cause.LOAD_ERROR, Cause.HOST_MEMORY, Cause.FAILED_AT_LIMIT, Cause.UNKNOWN)
# Each of these names kernels, headers or code that live outside the installation.
_NAMES_MORE_FILES = re.compile(
    r"\w*(LIBPATH|LIB_PATH|OVERRIDE|PLUGIN|LOG|LAYER|DUMP|PRELOAD|PROBLEM_CACHE)\w*|CPATH|CPLUS\w*"
)
_KERNEL_FOLDERS = re.compile(r"rocblas|hipblaslt|hipsparselt|migraphx|\.kpack")
_WHOLE_PACKAGES = ("gfxmatrix", "triton")  # people edit these in place
_OTHER_PACKAGES = ("numpy", "ml_dtypes", "ziglang", "rocm.bindings.hip")
_Answers = dict[str, Ending | None]
"""None evicts an earlier answer."""


class AnswerCache:
    """The cached answers of one stack and target."""

    def __init__(self, target: Target, stack: Stack, fresh: bool, work_limit: int) -> None:
        self._target, self._stack = target, stack
        self._fresh, self._work_limit = fresh, work_limit
        self._new: _Answers = {}

    def get(self, call: Call) -> Ending | None:
        # The folder is named before any case runs, so a file that changes meanwhile is a miss.
        if not (self._covers(call) and self._folder) or self._fresh:
            return None
        return self._known.get(_name(call))

    def put(self, call: Call, ending: Ending, was_expected: bool) -> None:
        """Cache an answer that would recur. Any other evicts the one that it contradicts."""
        if not self._covers(call):
            return
        if _would_recur(ending, was_expected):
            self._new[_name(call)] = ending
        if ending.outcome not in WORKING and self._known.get(_name(call)):
            self._new.setdefault(_name(call), None)
            self.save()  # at once, since this run may be killed

    def save(self) -> None:
        """Write the new answers to a file named for its checksum, so that damage shows."""
        if self._new:
            # A full disk, or text that is not Unicode, costs only time.
            with contextlib.suppress(OSError, UnicodeError):
                data = msgspec.json.encode(self._new)
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / _checksum(data)).write_bytes(data)
        self._new = {}

    def _covers(self, call: Call) -> bool:
        modules = (call.module, *call.library_modules.values())
        is_ours = all(module.startswith("gfxmatrix.") for module in modules)
        return is_ours and self._can_see_everything and self._knows_compiler(call)

    @cached_property
    def _can_see_everything(self) -> bool:
        names_more = any(map(_NAMES_MORE_FILES.fullmatch, read_by_libraries(os.environ)))
        return not (self._stack.launcher or self._stack.python or names_more)

    def _knows_compiler(self, call: Call) -> bool:
        """Return False for ROCm's own compiler, which reads headers from all over."""
        return call.case.library != "hip" or self._uses_our_compiler

    @cached_property
    def _uses_our_compiler(self) -> bool:
        return find_toolchain(self._stack.path).installed is None

    @cached_property
    def _known(self) -> _Answers:
        known: _Answers = {}
        with contextlib.suppress(FileNotFoundError):
            os.utime(self._folder)
            # The newest answer wins, so that a fresh run corrects an earlier one.
            for path in sorted(self._folder.iterdir(), key=lambda path: path.stat().st_mtime_ns):
                if _checksum(data := path.read_bytes()) == path.name:
                    known |= msgspec.json.decode(data, type=_Answers)
        return known

    @cached_property
    def _folder(self) -> Path:
        key = repr([self._target, self._work_limit, sys.version, read_by_libraries(os.environ)])
        key += _state_of_files(self._stack.path)
        return cache_root() / "builds" / f"answers-{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def _would_recur(ending: Ending, was_expected: bool) -> bool:
    limit = ending.fields.get("our_limit")
    if (ending.fields.get("cause") or (limit and limit.cause)) in _ABOUT_THE_MACHINE:
        return False
    if ending.outcome is Outcome.TIMEOUT:  # the time limit is no part of the key
        return False
    return was_expected or ending.outcome not in _BY_CHANCE


@cache
def _state_of_files(stack_path: str) -> str:
    states: list[object] = [_state(str(zig.system_libraries() / "libc.so.6"))]
    states.append(_state(os.path.join(sysconfig.get_path("include"), "Python.h")))
    for folder in find_installation(stack_path).folders:
        states += _states(str(folder), _KERNEL_FOLDERS)
    for name in (*_WHOLE_PACKAGES, *_OTHER_PACKAGES):
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            is_whole = name in _WHOLE_PACKAGES
            states += _states(os.path.dirname(spec.origin)) if is_whole else [_state(spec.origin)]
    return repr(states)


def _states(folder: str, subfolders: re.Pattern[str] | None = None) -> Iterator[object]:
    with contextlib.suppress(OSError):  # LD_LIBRARY_PATH can name folders that do not exist
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not entry.is_dir():
                yield _state(entry.path)
            elif subfolders.match(entry.name) if subfolders else entry.name != "__pycache__":
                yield from _states(entry.path)


def _state(path: str) -> tuple[object, ...]:
    """Return a file's size and change time. Packagers set the modification time as they like."""
    try:
        status = os.stat(path)
    except OSError:  # a link to nothing
        return (path,)
    return path, status.st_size, status.st_ctime_ns


def _name(call: Call) -> str:
    return f"{call.module} {call.case.id} {call.case.params}"


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}-{len(data)}"
