"""Makes PyTorch's CPU tensors answer as device tensors, so that programs reach their kernels.

Every tensor lives in CPU memory. We mark the storage of those that the program put on the
host, and all others count as on the device. The marks cannot go the other way round, because
autograd makes gradients where Python does not see it.
"""

import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device as default_device

from ...virtual.controls import poison
from .precision import call_as_on_a_gpu

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
_KEYS_OF_KERNELS = ("", "CPU", "CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
_UNFILLED = {torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted}
_UNFILLED |= {torch.Tensor.new_empty, torch.Tensor.new_empty_strided}
_HOST_MARK = "_gfxmatrix_on_host"


class DeviceTensors(TorchFunctionMode):  # type: ignore[misc]
    """Makes tensors in CPU memory answer as device tensors."""

    def __init__(self, expose: Callable[[Any], None]) -> None:
        """`expose` is given a device tensor's storage whenever a program takes its address."""
        super().__init__()
        self._expose = expose
        tensor = torch.Tensor
        self._constructors = default_device._device_constructors()
        self._special: dict[Any, Callable[..., Any]] = {
            tensor.device.__get__: _device_of,
            tensor.is_cuda.__get__: lambda self: _device_of(self) == CUDA,
            tensor.is_cpu.__get__: lambda self: _device_of(self) == CPU,
            tensor.get_device: _index_of,
            torch.get_device: _index_of,
            tensor.to: _to,
            tensor.cuda: lambda self, *_, **options: _to(self, CUDA, **_layout(options)),
            tensor.cpu: lambda self, **options: _to(self, CPU, **options),
            tensor.type_as: _to,
            tensor.pin_memory: lambda self, *_: _mark(self.clone()),
            tensor.record_stream: lambda *_: None,
            tensor.data_ptr: self._data_ptr,
            torch.device: _parse_device,
            torch._C._nn._parse_to: torch._C._nn._parse_to,
        }

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if special := self._special.get(func):
            return special(*args, **kwargs)
        result = self._call(func, args, kwargs)
        if func in _UNFILLED and "out" not in kwargs and _device_of(result) == CUDA:
            _poison(result)
        return result

    def _call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs = list(_tensors((*args, *kwargs.values())))
        wanted = kwargs.get("device")
        if wanted is None and func in self._constructors:
            wanted = default_device.CURRENT_DEVICE
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if wanted is not None and (wanted := _parse_device(wanted)).type in ("cpu", "cuda"):
            return _placed(func(*args, **kwargs | {"device": CPU}), wanted, inputs)
        if not all(map(_is_on_host, inputs)):
            return call_as_on_a_gpu(func, args, kwargs)
        result = func(*args, **kwargs)
        for tensor in _tensors((result,)):
            _mark(tensor)
        return result

    def _data_ptr(self, tensor: Any) -> Any:
        if _device_of(tensor) == CUDA and (storage := _storage(tensor)) is not None:
            self._expose(storage)
        return tensor.data_ptr()

    def active(self) -> AbstractContextManager[object]:
        return nullcontext() if self in _get_current_function_mode_stack() else self

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def in_mode(*args: Any, **kwargs: Any) -> Any:
            with self.active():
                return function(*args, **kwargs)

        return in_mode


def install(expose: Callable[[Any], None]) -> None:
    mode = DeviceTensors(expose)
    mode.__enter__()
    # A mode belongs to one thread, and is off inside the calls that it handles. These are the
    # ways in which a program's own code is reached from there.
    threading.Thread._bootstrap_inner = mode.around(threading.Thread._bootstrap_inner)  # type: ignore[attr-defined]
    torch.autograd._engine_run_backward = mode.around(torch.autograd._engine_run_backward)
    _redirect_custom_operators(mode)
    from_numpy = torch.from_numpy
    torch.from_numpy = lambda array: _mark_outside_mode(from_numpy(array))
    torch.serialization.register_package(
        0, lambda _: None, lambda storage, place: storage if place.startswith("cuda") else None
    )


def _redirect_custom_operators(mode: DeviceTensors) -> None:
    """An operator's CUDA implementation, written in Python, takes the place of its CPU one."""
    register = torch.library.Library.impl
    on_device = set()

    def impl(library: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any) -> Any:
        key = dispatch_key or library.dispatch_key
        module = getattr(function, "__module__", None) or ""
        # torch.library.custom_op registers a wrapper from torch._library.
        is_pytorchs = module.startswith("torch.") and not module.startswith("torch._library")
        if is_pytorchs or library.ns in ("aten", "prims") or key not in _KEYS_OF_KERNELS:
            return register(library, name, function, key, **options)
        if key == "CUDA":
            on_device.add((library.ns, name))
            key = "CPU"
        elif key == "CPU" and (library.ns, name) in on_device:
            return None
        with warnings.catch_warnings(action="ignore"):  # about replacing the CPU's
            return register(library, name, mode.around(function), key, **options)

    torch.library.Library.impl = impl


def _to(tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    other = args[0] if args else kwargs.get("other")
    if isinstance(other, torch.Tensor):
        device, dtype, layout = _device_of(other), other.dtype, kwargs.get("memory_format")
    else:
        if type(other) is int:
            args = (CUDA, *args[1:])
        if type(kwargs.get("device")) is int:
            kwargs["device"] = CUDA
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    device = device or _device_of(tensor)
    options = {"dtype": dtype, "copy": copy, "memory_format": layout or torch.preserve_format}
    if device.type not in ("cpu", "cuda"):
        return tensor.to(device, **options)
    return _placed(tensor.to(CPU, **options), device, [tensor])


def _layout(options: dict[str, Any]) -> dict[str, Any]:
    return {"memory_format": options.get("memory_format") or torch.preserve_format}


def _placed(result: Any, device: Any, inputs: list[Any]) -> Any:
    """A move between host and device is a copy: a program may rely on keeping the original."""
    if not isinstance(result, torch.Tensor):
        return [_placed(one, device, inputs) for one in result] if type(result) is list else result
    to_host = device.type == "cpu"
    storage = _storage(result)
    if any(_storage(one) is storage and _is_on_host(one) != to_host for one in inputs):
        result = result.clone()
    return _mark(result) if to_host else result


def _poison(tensor: Any) -> None:
    """The CPU's fresh memory is often zero or an earlier right answer, and either hides faults."""
    if type(tensor) is torch.Tensor and (storage := _storage(tensor)) is not None:
        poison(storage.data_ptr(), storage.nbytes())


def _parse_device(*args: Any, **kwargs: Any) -> Any:
    return CUDA if args and type(args[0]) is int else torch.device(*args, **kwargs)


def _device_of(tensor: Any) -> Any:
    return CUDA if tensor.is_cpu and not _is_on_host(tensor) else tensor.device


def _index_of(tensor: Any) -> int:
    return 0 if _device_of(tensor) == CUDA else -1


def _storage(tensor: Any) -> Any:
    return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def _is_on_host(tensor: Any) -> bool:
    return hasattr(_storage(tensor), _HOST_MARK)


def _mark(tensor: Any) -> Any:
    if (storage := _storage(tensor)) is not None:
        setattr(storage, _HOST_MARK, True)
    return tensor


def _mark_outside_mode(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return _mark(tensor)


def _tensors(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from (item for item in value if isinstance(item, torch.Tensor))
