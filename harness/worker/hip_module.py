"""Kernels from a HIP file, compiled for the device and loaded into its runtime."""

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gfxmatrix.matrix.outcomes import Cause, Outcome

from ..common.failures import CaseError, not_installed
from ..compiler.bundled import CompilerMissing
from ..compiler.device_code import compile_device
from ..emulator.from_ir.build import Unreadable
from ..native.process import CompileError
from ..rocm.hip import api, checked
from .arrays import DeviceArray

Argument = DeviceArray | int | float | np.generic | tuple["Argument", ...]
"""An int or a float has 32 bits. Use a NumPy scalar for other types, and a tuple for a struct."""
Shape = int | tuple[int, ...]


class HipModule:
    def __init__(
        self, source: Path, target: str, flags: Sequence[str], virtual: ctypes.CDLL | None
    ) -> None:
        try:
            code = compile_device(source, target, flags)
        except CompilerMissing as error:
            raise not_installed("a HIP compiler", str(error)) from error
        except CompileError as error:
            outcome, message, fields = error.explained()
            raise CaseError(outcome, message, **fields) from error
        # HIP keeps the pointer, and reads the code object again when it first needs a kernel.
        self._code_object = code.code_object.read_bytes()
        self._handle = checked(api.hipModuleLoadData, self._code_object)
        if virtual:
            try:
                emulation = os.fsencode(code.emulation())
            except Unreadable as error:
                raise CaseError(
                    Outcome.NOT_RUN, f"not modelled: {error}", cause=Cause.NOT_MODELLED
                ) from error
            virtual.gfxmatrixAttach(ctypes.c_void_p(int(self._handle)), emulation)

    def launch(
        self, kernel: str, grid: Shape, block: Shape, *arguments: Argument, lds: int = 0
    ) -> None:
        function = checked(api.hipModuleGetFunction, self._handle, kernel.encode())
        values = [np.array(*_typed(argument)) for argument in arguments]
        pointers = np.array([value.ctypes.data for value in values] or [0], np.uint64)
        shape = (*_three(grid), *_three(block))
        checked(api.hipModuleLaunchKernel, function, *shape, lds, None, pointers.ctypes.data, None)


@cache
def load(
    source: Path, target: str, flags: tuple[str, ...], virtual: ctypes.CDLL | None
) -> HipModule | CaseError:
    """A failure is returned, so that it is remembered too."""
    try:
        return HipModule(source, target, flags, virtual)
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
