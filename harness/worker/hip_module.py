"""Kernels from a HIP file, compiled for the device and loaded into its runtime."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gfxmatrix.matrix.outcomes import Cause, Outcome

from ..common.failures import CaseError, not_installed
from ..compiler.bundled import CompilerMissing
from ..compiler.device_code import compile_device
from ..compiler.toolchain import Toolchain, find_toolchain, using
from ..native.process import CompileError
from ..rocm.hip import api, checked
from .arrays import DeviceArray

Argument = DeviceArray | int | float | np.generic | tuple["Argument", ...]
"""An int or a float has 32 bits. Use a NumPy scalar for other types, and a tuple for a struct."""
Shape = int | tuple[int, ...]


class HipModule:
    def __init__(self, source: Path, target: str, flags: Sequence[str]) -> None:
        try:
            code = compile_device(source, target, flags)
        except CompilerMissing as error:
            raise not_installed("a HIP compiler", str(error)) from error
        except CompileError as error:
            raise explain_compile_error(error, target) from error
        # HIP keeps the pointer, and reads the code object again when it first needs a kernel.
        self._code_object = code.read_bytes()
        self._handle = checked(api.hipModuleLoadData, self._code_object)

    def launch(
        self, kernel: str, grid: Shape, block: Shape, *arguments: Argument, lds: int = 0
    ) -> None:
        function = checked(api.hipModuleGetFunction, self._handle, kernel.encode())
        values = [np.array(*_typed(argument)) for argument in arguments]
        pointers = np.array([value.ctypes.data for value in values] or [0], np.uint64)
        shape = (*_three(grid), *_three(block))
        checked(api.hipModuleLaunchKernel, function, *shape, lds, None, pointers.ctypes.data, None)


def explain_compile_error(error: CompileError, target: str) -> CaseError:
    """Blame the source, unless this compiler cannot build anything for the target."""
    outcome, message, fields = error.explained()
    toolchain = find_toolchain()
    if toolchain.bare:
        return CaseError(outcome, message, **fields)
    if not _compiles("probe.hip", target, replace(toolchain, bare=True)):
        if not toolchain.installed:
            message = f"gfxmatrix's own compiler lacks {target}. Install ROCm's (hipcc)."
            return CaseError(Outcome.NOT_RUN, message, cause=Cause.NO_COMPILER, **fields)
    elif toolchain.installed and not _compiles("headers.hip", target, toolchain):
        message = (
            f"{toolchain.installed} cannot compile HIP's own headers: {message}. Install the C++ "
            "headers of this machine's newest GCC (such as libstdc++-14-dev) and ROCm's "
            "development packages, or set GFXMATRIX_COMPILER=bundled."
        )
        return CaseError(Outcome.NOT_RUN, message, cause=Cause.LOAD_ERROR, **fields)
    return CaseError(outcome, message, **fields)


@cache
def _compiles(name: str, target: str, toolchain: Toolchain) -> bool:
    with using(toolchain), suppress(CompileError):
        compile_device(Path(__file__).with_name(name), target)
        return True
    return False


def load(source: Path, target: str, flags: tuple[str, ...]) -> HipModule | CaseError:
    """Compile and load a file once. A failure is returned, so that it is remembered too."""
    return _load(source, target, flags, find_toolchain())


@cache
def _load(source: Path, target: str, flags: tuple[str, ...], _: Toolchain) -> HipModule | CaseError:
    try:
        return HipModule(source, target, flags)
    except CaseError as error:
        return error


def _typed(argument: Argument) -> tuple[Any, np.dtype[Any]]:
    if isinstance(argument, tuple):
        values, kinds = zip(*map(_typed, argument), strict=True)
        return values, np.dtype([("", kind) for kind in kinds], align=True)
    if isinstance(argument, DeviceArray):
        return argument.address, np.dtype(np.uint64)
    if isinstance(argument, np.generic):
        return argument, argument.dtype
    return argument, np.dtype(np.int32 if isinstance(argument, int) else np.float32)


def _three(shape: Shape) -> tuple[int, ...]:
    return (*(shape if isinstance(shape, tuple) else (shape,)), 1, 1)[:3]
