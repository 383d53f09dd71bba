"""`torch.cuda`'s streams and events, as PyTorch's own for any device, which use our guard."""

import ctypes
from typing import Any, Self

import torch

from .gaps import unanswered
from .memory import CUDA

_CUDA_TYPE = int(torch._C._autograd.DeviceType.CUDA)


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: Any = None, priority: int = 0, **identity: int) -> Self:
        stream: Self
        if identity:
            stream = super().__new__(cls, **identity)
        else:
            stream = super().__new__(cls, CUDA, priority=priority)
        stream.priority = priority
        return stream

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.cuda_stream)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def wait_stream(self, stream: Any) -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event


class ExternalStream(Stream):
    def __new__(cls, stream_ptr: int, device: Any = None) -> Self:
        return super().__new__(cls, stream_id=stream_ptr, device_index=0, device_type=_CUDA_TYPE)


class Event(torch.Event):  # type: ignore[misc]
    """It holds a `torch.Event`, since that class will not time an event of a subclass."""

    def __new__(cls, enable_timing: bool = False, *_: bool, **__: bool) -> Self:
        event: Self = super().__new__(cls, CUDA)
        event._event = torch.Event(CUDA, enable_timing=enable_timing)
        return event

    ipc_handle = from_ipc_handle = unanswered("an event that processes share")

    @property
    def cuda_event(self) -> int:
        return int(self._event.event_id)

    def record(self, stream: Any = None) -> None:
        self._event.record(stream)

    def wait(self, stream: Any = None) -> None:
        self._event.wait(stream)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Work is over when its launch returns."""

    def elapsed_time(self, end_event: "Event") -> float:
        return float(self._event.elapsed_time(end_event._event))


def identity_of(handle: int | None) -> tuple[int, int, int]:
    """Return a HIP stream as PyTorch's Python code passes one around."""
    return handle or 0, 0, _CUDA_TYPE
