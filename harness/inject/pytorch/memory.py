"""Device tensors. They are real `cuda` tensors in hipMalloc's memory, which the host can reach."""

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from . import backend
from .gaps import not_modelled, unanswered

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
_DLPACK_CUDA = 2
_HOST_TO_DEVICE = 1  # a hipMemcpyKind
_LARGE_BYTES = 1 << 20
_aten = torch.ops.aten
_new_storage = torch._C.StorageBase.__new__

pools: list[list[Any]] = []
"""Each list here is given every new storage. A graph keeps the memory of its capture that way."""


def kernel_for(operator: Any, key: str = "CPU") -> Any:
    """Return an operator's kernel for a dispatch key, to be called whatever its arguments are."""
    redispatch = operator._handle.redispatch_boxed
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    return lambda *args, **kwargs: redispatch(keys, *args, **kwargs)


_as_strided = kernel_for(_aten.as_strided.default)
_set_storage = kernel_for(_aten.set_.source_Storage_storage_offset)


def new_storage(size: int) -> Any:
    try:
        storage = _new_storage(torch.UntypedStorage, size, allocator=_allocator())
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        message = f"HIP out of memory. Tried to allocate {size / 2**30:.2f} GiB."
        raise torch.OutOfMemoryError(message) from None
    for pool in pools:
        pool.append(storage)
    return storage


def _allocator() -> int | None:
    address, first_process = _first_use()
    if os.getpid() != first_process:
        raise RuntimeError(
            "Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing, "
            "you must use the 'spawn' start method"
        )
    return address


@cache
def _first_use() -> tuple[int | None, int]:
    """Return the allocator, and the process that started the GPU. No fork of that can use it."""
    return backend.allocator("device").value, os.getpid()


@cache
def _template(dtype: Any, is_inference: bool) -> Any:
    """Return a device tensor to derive others from. DLPack is the one way to make the first."""
    capsule = torch._C._to_dlpack(torch.empty(16, dtype=torch.uint8, device=CPU))
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    device = (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
    device[:] = [_DLPACK_CUDA, 0]
    return torch._C._from_dlpack(capsule).view(dtype)


def _bytes_spanned(size: Sequence[int], stride: Sequence[int], dtype: Any) -> int:
    if 0 in size:
        return 0
    last = sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    return int((last + 1) * dtype.itemsize)


def allocate(size: Sequence[int], stride: Sequence[int], dtype: Any) -> Any:
    """Return a new device tensor. It holds poison, as all fresh device memory does."""
    storage = new_storage(_bytes_spanned(size, stride, dtype))
    tensor = _as_strided(_template(dtype, torch.is_inference_mode_enabled()), (0,), (1,))
    _set_storage(tensor, storage, 0, size, stride)
    return tensor


def on_host(tensor: Any, storages: dict[int, Any]) -> Any:
    """Return a CPU tensor in the memory of a device tensor, which must outlive it.

    Tensors that are given the same `storages` alias each other as the device's do.
    """
    storage = tensor.untyped_storage()
    address = storage.data_ptr()
    if address not in storages:
        wrap = torch._C._construct_storage_from_data_pointer
        storages[address] = wrap(address, CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=CPU)
    view.set_(storages[address], tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj():
        torch._C._set_conj(view, True)
    if tensor.is_neg():
        torch._C._set_neg(view, True)
    return view


def to_device(host: Any) -> Any:
    """Return a device copy of a CPU tensor, with the same strides."""
    if host.is_quantized or host.is_nested:
        raise not_modelled("a nested or quantized tensor on the device")
    if host.is_conj() or host.is_neg():
        host = host.resolve_conj().resolve_neg()
    tensor = allocate(host.shape, host.stride(), host.dtype)
    size = tensor.untyped_storage().nbytes()
    if size < _LARGE_BYTES or pools:  # HIP refuses to copy during a capture
        ctypes.memmove(tensor.data_ptr(), host.data_ptr(), size)
    else:  # it replaces pages of poison, which is quicker than writing to them
        source, copy = ctypes.c_void_p(host.data_ptr()), ctypes.c_void_p(tensor.data_ptr())
        backend.hip().hipMemcpy(copy, source, ctypes.c_size_t(size), _HOST_TO_DEVICE)
    return tensor


def take_shape(tensor: Any, host: Any) -> None:
    """Give a device tensor the sizes and strides of another. Its storage grows if it must."""
    storage = tensor.untyped_storage()
    _set_storage(tensor, storage, tensor.storage_offset(), host.shape, host.stride())


def _empty(size: Sequence[int], *, memory_format: Any = None, **options: Any) -> Any:
    shape = torch.empty(size, device="meta", dtype=torch.uint8, memory_format=memory_format)
    return _empty_strided(size, shape.stride(), **options)


def _empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: Any = None, **options: Any
) -> Any:
    if options.get("pin_memory"):
        raise RuntimeError("Only dense CPU tensors can be pinned")
    if (options.get("device") or CUDA).index not in (None, 0):
        raise not_modelled("a second GPU")
    if len(size) != len(stride) or min((*size, *stride), default=0) < 0:
        torch.empty_strided(size, stride, device="meta")  # for PyTorch's own error
    return allocate(size, stride, dtype or torch.get_default_dtype())


def _set_empty(tensor: Any) -> Any:
    return _set_storage(tensor, new_storage(0), 0, (0,), (1,))


def _zeros_without_memory(size: Sequence[int], **options: Any) -> Any:
    return _empty(size, **options).zero_()


def kernels() -> dict[str, Any]:
    """Return the `cuda` kernels of the operators that manage memory, by name."""
    # These only rearrange sizes, strides and storage, so the CPU's serve any device.
    shared = """
        _reshape_alias as_strided is_set_to resize_ set_.source_Storage set_.source_Tensor
        set_.source_Storage_storage_offset unfold view view_as_complex view_as_real
    """
    return {name: kernel_for(operator_named(name)) for name in shared.split()} | {
        "empty.memory_format": _empty,
        "empty_strided": _empty_strided,
        "_efficientzerotensor": _zeros_without_memory,
        "set_": _set_empty,
        "record_stream": lambda tensor, stream: None,
    }


def operator_named(name: str) -> Any:
    """Return an operator of `aten`, given a name such as `add.Tensor`."""
    packet, _, overload = name.partition(".")
    return getattr(getattr(_aten, packet), overload or "default")


def support_storages() -> None:
    """Let a program make and resize device storages, as `torch.load` and `deepcopy` do.

    For these PyTorch names its own allocator, and does not ask for the registered one.
    """
    base = torch._C.StorageBase

    def new(cls: Any, *args: Any, device: Any = None, **options: Any) -> Any:
        if device is None or torch.device(device).type != "cuda":
            return base.__new__(cls, *args, **options, **({"device": device} if device else {}))
        if args and not isinstance(args[0], int):
            return new_storage(len(args[0])).copy_(base.__new__(cls, *args))
        return new_storage(args[0] if args else options.get("size", 0))

    def resize(storage: Any, size: int) -> Any:
        if storage.device.type != "cuda":
            return base.resize_(storage, size)
        function = backend.core()._ZN2at6native16resize_bytes_cpuEPN3c1011StorageImplEm
        if not storage.resizable():
            raise RuntimeError("Trying to resize storage that is not resizable")
        function(ctypes.c_void_p(storage._cdata), ctypes.c_size_t(size))
        return storage

    torch.UntypedStorage._share_cuda_ = unanswered("a device tensor that processes share")
    torch.UntypedStorage.__new__ = staticmethod(new)
    torch.UntypedStorage.resize_ = resize
