"""Launches kernels on the virtual runtime in this process, on NumPy arrays."""

import ctypes as c
import os
import shutil
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from gfxmatrix.harness.compiler.device_code import compile_device
from gfxmatrix.harness.rocm.installation import Installation
from gfxmatrix.harness.virtual.environment import device_variables
from gfxmatrix.harness.virtual.journal import Journal
from gfxmatrix.matrix.targets import known_targets


class NotModelled(Exception):
    """The launch was only recorded."""


class Fault(Exception):
    pass


class Code(NamedTuple):
    target: str
    image: bytes


def compiled(source, target, *flags):
    return Code(target, compile_device(source, target, flags).read_bytes())


@cache
def _device(target):
    """A runtime and a machine each serve one target, so every target gets copies of its own."""
    journal, facts = Journal(), known_targets()[target]
    variables = device_variables(facts, target, Installation(()), journal.path)
    with tempfile.TemporaryDirectory() as folder:
        copies = {
            name: shutil.copy(variables[name], Path(folder, f"{target}-{name}.so"))
            for name in ("TRITON_LIBHIP_PATH", "GFXMATRIX_MACHINE")
        }
        runtime, _ = (c.CDLL(str(path)) for path in copies.values())
    return runtime, journal, variables | {name: str(path) for name, path in copies.items()}


@cache
def _module(code):
    module = c.c_void_p()
    assert _device(code.target)[0].hipModuleLoadData(c.byref(module), code.image) == 0
    return module


def run(code, kernel, grid, block, *arguments, lds=0, threads=None, **environment):
    """An array is an allocation. A NumPy scalar, an int (32 bits) or None goes by value.

    `threads` gives the grid in threads instead, so that its last workgroup can be partial.
    """
    runtime, journal, variables = _device(code.target)
    arrays = {a.ctypes.data: a.nbytes for a in arguments if isinstance(a, np.ndarray)}
    values = [np.array(_value(argument)) for argument in arguments]
    pointers = (c.c_void_p * len(values))(*(value.ctypes.data for value in values))
    launch = runtime.hipExtModuleLaunchKernel if threads else runtime.hipModuleLaunchKernel
    journal.clear()
    with mock.patch.dict(os.environ, variables | environment):
        function = c.c_void_p()
        assert runtime.hipModuleGetFunction(c.byref(function), _module(code), kernel.encode()) == 0
        for address, size in arrays.items():
            runtime.hipHostRegister(c.c_void_p(address), c.c_size_t(size))
        shape = (*_three(threads or grid), *_three(block))
        launch(function, *shape, c.c_size_t(lds), None, pointers, None, None, None)
        for address in arrays:
            runtime.hipHostUnregister(c.c_void_p(address))
    [event] = journal.events()
    if event.kind != "executed":
        raise {"recorded": NotModelled, "fault": Fault}[event.kind](event.detail)


@contextmanager
def fresh(code, size):
    """The bytes of a new allocation."""
    runtime, _, variables = _device(code.target)
    address = c.c_void_p()
    with mock.patch.dict(os.environ, variables):
        assert runtime.hipMalloc(c.byref(address), c.c_size_t(size)) == 0
        yield np.frombuffer((c.c_uint8 * size).from_address(address.value), np.uint8)
        runtime.hipFree(address)


def restart_seeds(code):
    _device(code.target)[0].gfxmatrixRestartSeeds()


def _value(argument):
    if isinstance(argument, np.ndarray):
        return np.uint64(argument.ctypes.data)
    if argument is None:
        return np.uint64(0)
    return np.int32(argument) if isinstance(argument, int) else argument


def _three(size):
    return (*(size if isinstance(size, tuple) else (size,)), 1, 1)[:3]
