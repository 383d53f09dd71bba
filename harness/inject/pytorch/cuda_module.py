"""`torch.cuda`, as a ROCm build answers on the virtual device.

PyTorch's own Python code stays. We supply the functions of `torch._C` that it calls, which a GPU
build has in C++.
"""

import ctypes
import os
import uuid
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch

from ..protocol import settings
from . import backend, blas, graphs, streams
from .gaps import not_modelled

# The values of hipDeviceAttribute_t behind PyTorch's device properties.
_ATTRIBUTES = {
    "clock_rate": 5,
    "is_integrated": 16,
    "L2_cache_size": 19,
    "major": 23,
    "max_threads_per_block": 56,
    "max_threads_per_multi_processor": 57,
    "memory_bus_width": 59,
    "memory_clock_rate": 60,
    "minor": 61,
    "multi_processor_count": 63,
    "pci_bus_id": 67,
    "pci_device_id": 68,
    "pci_domain_id": 69,
    "regs_per_multiprocessor": 72,
    "shared_memory_per_block": 74,
    "shared_memory_per_block_optin": 75,
    "shared_memory_per_multiprocessor": 76,
    "warp_size": 87,
}
_COUNTED = "allocated_bytes reserved_bytes active_bytes requested_bytes"
_UNCOUNTED = "allocation segment active inactive_split inactive_split_bytes"
_DOING_NOTHING = """
    _accelerator_emptyCache _accelerator_emptyHostCache _accelerator_resetAccumulatedStats
    _cuda_clearCublasWorkspaces _cuda_emptyCache _cuda_init _cuda_ipc_collect
    _cuda_resetAccumulatedMemoryStats _cuda_setMemoryFraction _cuda_set_sync_debug_mode _cuda_sleep
    _cuda_synchronize _host_emptyCache _set_cached_tensors_enabled
"""


class DeviceProperties(SimpleNamespace):
    """What `torch.cuda.get_device_properties` returns."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.gcnArchName)


@cache
def _properties(index: int) -> DeviceProperties:
    def attribute(number: int) -> int:
        value = ctypes.c_int()
        backend.hip().hipDeviceGetAttribute(ctypes.byref(value), number, index)
        return value.value

    name = ctypes.create_string_buffer(256)
    backend.hip().hipDeviceGetName(name, len(name), index)
    return DeviceProperties(
        name=name.value.decode(),
        gcnArchName=os.environ["GFXMATRIX_DEVICE"].split()[0],
        total_memory=_free_and_total_memory()[1],
        is_multi_gpu_board=0,
        uuid=uuid.uuid5(uuid.NAMESPACE_OID, name.value.decode()),
        **{key: attribute(number) for key, number in _ATTRIBUTES.items()},
    )


def _free_and_total_memory(index: int = 0) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    backend.hip().hipMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


def _counter(name: str) -> ctypes.c_int64:
    return ctypes.c_int64.in_dll(backend.library(), name)


def _memory_statistics(index: int) -> dict[str, Any]:
    """Nothing is cached or rounded up, so every kind of byte has one count. The rest read 0."""
    none = dict.fromkeys(("current", "peak", "allocated", "freed"), 0)
    used = none | {
        "current": _counter("allocated_bytes").value,
        "peak": _counter("peak_bytes").value,
    }
    kinds = dict.fromkeys(_UNCOUNTED.split(), none) | dict.fromkeys(_COUNTED.split(), used)
    return {
        **{
            kind: {"all": one, "large_pool": one, "small_pool": none} for kind, one in kinds.items()
        },
        **dict.fromkeys(("oversize_allocations", "oversize_segments"), none),
        **dict.fromkeys(("num_ooms", "num_alloc_retries", "max_split_size"), 0),
    }


def _reset_peak(index: int) -> None:
    _counter("peak_bytes").value = _counter("allocated_bytes").value


def _exchange_device(index: int) -> int:
    if index > 0:
        raise not_modelled("a second GPU")
    return -1 if index < 0 else 0


def _set_stream(**identity: int) -> None:
    torch._C._accelerator_setStream(torch.Stream(**identity))


def _scatter(tensor: Any, devices: list[int], *_: Any) -> list[Any]:
    """`DataParallel` hands out its input even if there is one GPU."""
    if list(devices) != [0]:
        raise not_modelled("a second GPU")
    return [tensor.cuda()]


def _bindings() -> dict[str, Any]:
    """Each is a function of its own, since Dynamo refuses to load if two are one object."""
    current_stream = backend.library().current_stream
    return {name: lambda *_: None for name in _DOING_NOTHING.split()} | {
        "_has_cuda": True,
        "_has_cudnn": False,
        "_cuda_CUDAAllocator_AllocatorState": type("AllocatorState", (), {}),  # only imported
        "_cuda_getDeviceCount": lambda: 1,
        "_cuda_getDevice": lambda: 0,
        "_cuda_setDevice": lambda index: _exchange_device(index),
        "_cuda_exchangeDevice": lambda index: _exchange_device(index),
        "_cuda_maybeExchangeDevice": lambda index: _exchange_device(index),
        "_cuda_hasPrimaryContext": lambda index: True,
        "_cuda_getArchFlags": lambda: settings().target.name,
        "_cuda_getCompiledVersion": lambda: _hip_version() // 100_000,
        "_cuda_get_sync_debug_mode": lambda: 0,
        "_cuda_getCurrentRawStream": lambda index: current_stream() or 0,
        "_cuda_getCurrentStream": lambda index: streams.identity_of(current_stream()),
        "_cuda_getDefaultStream": lambda index: streams.identity_of(None),
        "_cuda_getStreamFromExternal": lambda handle, index: streams.identity_of(handle),
        "_cuda_setStream": _set_stream,
        "_cuda_isCurrentStreamCapturing": graphs.is_capturing,
        "_graph_pool_handle": graphs.new_pool,
        "_scatter": _scatter,
        "_get_blas_preferred_backend": blas.preferred_library,
        "_set_blas_preferred_backend": blas.prefer_library,
        "_cuda_getAllocatorBackend": lambda: "native",
        "_cuda_cudaCachingAllocator_is_enabled": lambda: True,
        "_cuda_getMemoryFraction": lambda index: 1.0,
        "_cuda_memoryStats": _memory_statistics,
        "_cuda_resetPeakMemoryStats": _reset_peak,
        "_accelerator_isAllocatorInitialized": lambda: True,
        "_accelerator_getDeviceStats": lambda index: _memory_statistics(index),
        "_accelerator_resetPeakStats": lambda index: _reset_peak(index),
        "_accelerator_getMemoryInfo": _free_and_total_memory,
    }


def _hip_version() -> int:
    version = ctypes.c_int()
    backend.hip().hipRuntimeGetVersion(ctypes.byref(version))
    return version.value


def _runtime_calls() -> SimpleNamespace:
    """Return what `torch.cuda.cudart()` gives."""
    hip = backend.hip()
    return SimpleNamespace(
        cudaError=SimpleNamespace(success=0),
        cudaMemGetInfo=_free_and_total_memory,
        cudaProfilerStart=lambda: 0,
        cudaProfilerStop=lambda: 0,
        cudaHostRegister=lambda address, size, flags: hip.hipHostRegister(
            ctypes.c_void_p(address), ctypes.c_size_t(size), flags
        ),
        cudaHostUnregister=lambda address: hip.hipHostUnregister(ctypes.c_void_p(address)),
    )


def install() -> None:
    major, rest = divmod(_hip_version(), 10_000_000)
    minor, patch = divmod(rest, 100_000)
    torch.version.hip, torch.version.rocm = f"{major}.{minor}.{patch}", f"{major}.{minor}.0"
    torch.version.cuda = None
    vars(torch._C).update(_bindings())
    # What `torch.cuda` and its modules bound as they were imported, or bind as a GPU starts.
    classes = {name: getattr(streams, name) for name in ("Stream", "ExternalStream", "Event")}
    vars(torch.cuda.streams).update(classes)
    vars(torch.cuda.graphs).update(
        CUDAGraph=graphs.CUDAGraph,
        _graph_pool_handle=graphs.new_pool,
        _cuda_isCurrentStreamCapturing=graphs.is_capturing,
    )
    vars(torch.cuda).update(
        classes,
        CUDAGraph=graphs.CUDAGraph,
        _initialized=True,
        _is_in_bad_fork=lambda: False,
        _cudart=_runtime_calls(),
        _exchange_device=torch._C._cuda_exchangeDevice,
        _maybe_exchange_device=torch._C._cuda_maybeExchangeDevice,
        _get_device_properties=_properties,
    )
    torch.backends.cudnn.m._init = lambda: False  # a CUDA build would look for cuDNN
    marks = ("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA")
    torch.cuda.nvtx._nvtx = SimpleNamespace(**dict.fromkeys(marks, lambda *_: 0))
