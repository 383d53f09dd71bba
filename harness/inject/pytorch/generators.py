"""Random numbers on the device. The values are not a GPU's, but they repeat as a GPU's do."""

import ctypes
import struct
import weakref
from collections.abc import Callable
from typing import Any, Self

import torch

from .gaps import unanswered
from .memory import CPU

_HostGenerator: Any = torch.Generator
_STATE = struct.Struct("=QQ")
_OFFSET_STEP = 4  # Philox, the GPU's generator, makes four numbers at a time
_BEFORE_FIELDS, _FIELD_BYTES = 16, 64  # in a c10::GeneratorImpl
_HOST_DEVICE, _GPU_DEVICE = b"\x00\xff", b"\x01\x00"  # a c10::Device is a type and an index
_by_address: "weakref.WeakValueDictionary[int, DeviceGenerator]" = weakref.WeakValueDictionary()


class DeviceGenerator(_HostGenerator):  # type: ignore[misc]
    """A generator whose state is a seed and an offset, which kernels with their own Philox read."""

    graphsafe_get_state = graphsafe_set_state = unanswered("a generator's graph-safe state")

    def __init__(self) -> None:
        self._seed, self._offset = super().initial_seed(), 0
        _by_address[self._cdata] = self  # an operator gets the C++ object in a new wrapper
        _move_to_device(self._cdata)

    def manual_seed(self, seed: int) -> Self:
        self._seed, self._offset = seed % 2**64, 0
        return self

    def seed(self) -> int:
        return self.manual_seed(super().seed()).initial_seed()

    def initial_seed(self) -> int:
        return int(self._seed)

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> Self:
        if offset % _OFFSET_STEP:
            raise RuntimeError(f"offset must be a multiple of {_OFFSET_STEP}")
        self._offset = int(offset)
        return self

    def get_state(self) -> Any:
        state = _STATE.pack(self._seed, self._offset)
        return torch.tensor(list(state), dtype=torch.uint8, device=CPU)

    def set_state(self, state: Any) -> Self:
        if state.dtype != torch.uint8 or state.numel() != _STATE.size:
            raise RuntimeError("RNG state is wrong size")
        self._seed, self._offset = _STATE.unpack(bytes(state.tolist()))
        return self

    def clone_state(self) -> "DeviceGenerator":
        return DeviceGenerator().set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceGenerator, (), (self._seed, self._offset)

    def __setstate__(self, state: tuple[int, int]) -> None:
        self._seed, self._offset = state

    def next_seed(self) -> int:
        """Move on, and return a seed for the CPU's generator that stands for the state passed."""
        self._offset += _OFFSET_STEP
        return hash((self._seed, self._offset))


def _move_to_device(address: int) -> None:
    """Change the device of a C++ generator, so that operators on the host refuse it.

    Only a GPU build can make one for `cuda`. The device is the first field that is not zero after
    the table of methods and the reference counts.
    """
    fields = address + _BEFORE_FIELDS
    offset = ctypes.string_at(fields, _FIELD_BYTES).index(_HOST_DEVICE)
    ctypes.memmove(fields + offset, _GPU_DEVICE, len(_GPU_DEVICE))


def drawing(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a random operator draw from the device's generator, and leave the host's as it was."""

    def draw(**values: Any) -> Any:
        generator = torch.cuda.default_generators[0]
        if given := values.get("generator"):
            generator, values["generator"] = _by_address.get(given._cdata), None
            if generator is None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        host = torch.default_generator
        state = host.get_state()
        host.manual_seed(generator.next_seed())
        try:
            return function(**values)
        finally:
            host.set_state(state)

    return draw


class _OfAnyDevice(type(_HostGenerator)):  # type: ignore[misc]
    """Makes `torch.Generator(device)` give the generator of that device."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Generator:
            return super().__call__(*args, **kwargs)
        device = args[0] if args else kwargs.get("device")
        if device is not None and torch.device(device).type == "cuda":
            return DeviceGenerator()
        return _HostGenerator(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(_HostGenerator if cls is Generator else cls, instance)


class Generator(_HostGenerator, metaclass=_OfAnyDevice):  # type: ignore[misc]
    __module__ = "torch"


def install() -> None:
    torch.Generator = Generator
    torch.cuda.default_generators = (DeviceGenerator(),)
