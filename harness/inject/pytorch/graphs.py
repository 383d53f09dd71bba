"""`torch.cuda.CUDAGraph`, on the virtual runtime's graphs.

The runtime captures kernels by itself. PyTorch's operators, which run on the host here, join the
same graph as host functions.
"""

import ctypes
import itertools
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import backend, memory
from .gaps import not_modelled

_HostFunction = ctypes.CFUNCTYPE(None, c_void_p)
_CAPTURE_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}
_NEEDING_DATA = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_pool_numbers = itertools.count(1)
_capturing: list["CUDAGraph"] = []


def is_capturing() -> bool:
    """Tell whether work on the current stream goes to a graph."""
    if not _capturing:
        return False
    status = ctypes.c_int()
    backend.hip().hipStreamIsCapturing(_stream(), byref(status))
    return bool(status.value)


def capture(operator: Any, run: Callable[[dict[str, Any]], Any], values: dict[str, Any]) -> Any:
    """Add an operator to the graph, and return its results, which each replay fills."""
    given = {}

    def without_data(tensor: Any) -> Any:
        size, stride = tensor.shape, tensor.stride()
        meta = torch.empty_strided(size, stride, dtype=tensor.dtype, device="meta")
        given[id(meta)] = meta, tensor
        return meta

    def on_device(meta: Any) -> Any:
        if id(meta) not in given:
            return memory.allocate(meta.shape, meta.stride(), meta.dtype)
        if (tensor := given[id(meta)][1]).shape != meta.shape:
            memory.take_shape(tensor, meta)
        return tensor

    shapes = _shapes_of(operator, tree_map_only(torch.Tensor, without_data, values))
    results = tree_map_only(torch.Tensor, on_device, shapes)
    # The program may give its tensors other shapes later. The graph keeps these.
    frozen, outputs = tree_map_only(torch.Tensor, _alias, (values, results))

    def replay() -> None:
        for output, new in zip(tree_leaves(outputs), tree_leaves(run(frozen)), strict=True):
            if output is not None and output.data_ptr() != new.data_ptr():
                output.copy_(new)

    _capturing[-1].add_host_function(replay)
    return results


def _shapes_of(operator: Any, values: dict[str, Any]) -> Any:
    """Return an operator's results without their data, which the capture has not yet computed."""
    try:
        return operator(**values | ({"device": "meta"} if "device" in values else {}))
    except RuntimeError as error:
        if _NEEDING_DATA.intersection(operator.tags):  # a GPU would have to wait for the stream
            message = "HIP error: operation not permitted when stream is capturing"
            raise RuntimeError(message) from None
        if isinstance(error, NotImplementedError):
            raise not_modelled(f"{operator.name()} in a graph") from error
        raise


def _alias(tensor: Any) -> Any:
    return tensor.detach()


def new_pool() -> tuple[int, int]:
    return 0, next(_pool_numbers)


def _stream() -> c_void_p:
    return c_void_p(backend.library().current_stream())


def _call(function: str, *arguments: Any) -> None:
    hip = backend.hip()
    if status := hip[function](*arguments):
        describe = hip["hipGetErrorString"]
        describe.restype = ctypes.c_char_p
        hip.hipGetLastError()
        raise RuntimeError(f"HIP error: {describe(status).decode()}")


class CUDAGraph:
    """Work that is captured once, and replayed on the same memory."""

    def __init__(self, keep_graph: bool = False) -> None:
        self.reset()

    def reset(self) -> None:
        self._executable = c_void_p()
        self._pool = new_pool()
        self._kept: list[Any] = []
        """The storages and host functions that a replay uses."""
        self._errors: list[Exception] = []

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global", **_: Any) -> None:
        if not _stream():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        _call("hipStreamBeginCapture", _stream(), _CAPTURE_MODES[capture_error_mode])
        self._pool = pool or self._pool
        _capturing.append(self)
        memory.pools.append(self._kept)

    def capture_end(self) -> None:
        _capturing.pop()
        memory.pools.pop()
        graph = c_void_p()
        _call("hipStreamEndCapture", _stream(), byref(graph))
        _call("hipGraphInstantiate", byref(self._executable), graph, None, None, ctypes.c_size_t())

    def add_host_function(self, function: Callable[[], None]) -> None:
        errors = self._errors

        def guarded(_: object) -> None:
            try:
                with torch.inference_mode():
                    function()
            except Exception as error:  # it cannot pass through the runtime
                errors.append(error)

        self._kept.append(callback := _HostFunction(guarded))
        _call("hipLaunchHostFunc", _stream(), callback, None)

    def replay(self) -> None:
        if not self._executable:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        self._errors.clear()
        _call("hipGraphLaunch", self._executable, _stream())
        if self._errors:
            raise self._errors[0]

    def pool(self) -> tuple[int, int]:
        return self._pool

    def instantiate(self) -> None:
        """The end of the capture has done this."""

    def register_generator_state(self, generator: Any) -> None:
        """Random operators draw anew at each replay, from any generator."""
