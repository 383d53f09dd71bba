"""Inside a checked process: `torch.cuda` as a ROCm build would answer on the virtual device."""

import contextlib
import ctypes
import os
import time
import weakref
from functools import cache, wraps
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from ...virtual.journal import Kind, note
from ..protocol import settings
from . import tensors as torch_tensors

# The values of hipDeviceAttribute_t behind PyTorch's device properties.
_ATTRIBUTES = {
    "clock_rate": 5,
    "is_integrated": 16,
    "L2_cache_size": 19,
    "major": 23,
    "max_threads_per_block": 56,
    "max_threads_per_multi_processor": 57,
    "minor": 61,
    "multi_processor_count": 63,
    "regs_per_multiprocessor": 72,
    "shared_memory_per_block": 74,
    "shared_memory_per_block_optin": 75,
    "shared_memory_per_multiprocessor": 76,
    "warp_size": 87,
}
_DO_NOTHING = """
    _lazy_init empty_cache init ipc_collect reset_accumulated_memory_stats
    reset_max_memory_allocated reset_peak_memory_stats set_device set_per_process_memory_fraction
    set_stream synchronize
"""
_ZERO = """
    _exchange_device _maybe_exchange_device current_device max_memory_allocated max_memory_reserved
    memory_allocated memory_reserved
"""
_AUTOCAST = "is_autocast_enabled set_autocast_enabled get_autocast_dtype set_autocast_dtype"


def install() -> None:
    note(Kind.IMPORTED, "torch", str(torch.__version__))
    if not settings().virtual:
        return
    note(Kind.STAND_IN, "torch")
    version = ctypes.c_int()
    _runtime().hipRuntimeGetVersion(ctypes.byref(version))
    major, rest = divmod(version.value, 10_000_000)
    torch.version.hip, torch.version.cuda = f"{major}.{rest // 100_000}.{rest % 100_000}", None
    _answer_queries()
    _share_random_numbers()
    _share_autocast()
    torch_tensors.install(_expose)


@cache
def _runtime() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])


def _expose(storage: Any) -> None:
    """Make a storage device memory for as long as it lives, so that kernels are held to it."""
    span = (storage.data_ptr(), storage.nbytes())
    known, release = getattr(storage, "_gfxmatrix_exposed", (None, _nothing))
    if span != known and all(span):
        release()
        address = ctypes.c_void_p(span[0])
        _runtime().hipHostRegister(address, ctypes.c_size_t(span[1]), 0)
        release = weakref.finalize(storage, _runtime().hipHostUnregister, address)
        storage._gfxmatrix_exposed = span, release


@cache
def _properties() -> SimpleNamespace:
    def attribute(number: int) -> int:
        value = ctypes.c_int()
        _runtime().hipDeviceGetAttribute(ctypes.byref(value), number, 0)
        return value.value

    name = ctypes.create_string_buffer(256)
    _runtime().hipDeviceGetName(name, len(name), 0)
    return SimpleNamespace(
        name=name.value.decode(),
        gcnArchName=os.environ["GFXMATRIX_DEVICE"].split()[0],
        total_memory=_memory()[1],
        **{key: attribute(number) for key, number in _ATTRIBUTES.items()},
    )


def _memory(*_: Any, **__: Any) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _runtime().hipMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


def _nothing(*_: Any, **__: Any) -> None:
    return None


def _always(answer: Any) -> Any:
    return lambda *_, **__: answer


class _Stream(contextlib.nullcontext[None]):
    """Work is over when its launch returns, so there is never anything to wait for."""

    cuda_stream = stream_id = device_index = 0
    device = torch_tensors.CUDA
    synchronize = wait_event = wait_stream = _nothing
    query, is_capturing = _always(True), _always(False)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def record_event(self, event: Any = None) -> Any:
        event = event or _Event()
        event.record()
        return event


class _Event:
    __init__ = synchronize = wait = _nothing
    query = _always(True)

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return (end._time - self._time) * 1000


def _answer_queries() -> None:
    answers: dict[str, Any] = {
        **dict.fromkeys(_DO_NOTHING.split(), _nothing),
        **dict.fromkeys(_ZERO.split(), _always(0)),
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), _always(True)),
        **dict.fromkeys(("current_stream", "default_stream"), _always(_Stream())),
        **dict.fromkeys(("Stream", "ExternalStream", "stream"), _Stream),
        "Event": _Event,
        "device_count": _always(1),
        "get_arch_list": _always([settings().target.name]),
        # The name and the capability are read from these.
        "get_device_properties": lambda *_, **__: _properties(),
        "is_current_stream_capturing": _always(False),
        "mem_get_info": _memory,
    }
    _replace(torch.cuda, answers)
    _replace(torch.cuda.memory, answers)
    _replace(torch.cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark"), _nothing))
    torch._C._cuda_getCurrentRawStream = _always(0)
    if hasattr(torch, "accelerator"):
        answers["current_accelerator"] = _always(torch.device("cuda"))
        answers |= {"current_device_index": _always(0), "set_device_index": _nothing}
        _replace(torch.accelerator, answers)


def _replace(module: ModuleType, answers: dict[str, Any]) -> None:
    for name in answers.keys() & vars(module).keys():
        answer = answers[name]
        if callable(answer) and not isinstance(answer, type):
            answer = _in_place_of(getattr(module, name), answer)
        setattr(module, name, answer)


def _in_place_of(original: Any, answer: Any) -> Any:
    """A function of its own, because Dynamo refuses to load if two of these are one object."""

    @wraps(original, updated=())
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return answer(*args, **kwargs)

    return replacement


def _share_random_numbers() -> None:
    """Device tensors draw from the CPU's generator."""
    shared, real = torch.default_generator, torch.Generator
    answers = {
        "manual_seed": shared.manual_seed,
        "manual_seed_all": shared.manual_seed,
        "initial_seed": shared.initial_seed,
        "get_rng_state": lambda *_, **__: shared.get_state(),
        "get_rng_state_all": lambda: [shared.get_state()],
        "set_rng_state": lambda state, *_, **__: shared.set_state(state),
        "set_rng_state_all": lambda states: shared.set_state(states[0]),
        "default_generators": (shared,),
    }
    _replace(torch.cuda, answers)
    _replace(torch.cuda.random, answers)

    class AnyGenerator(type):
        """A CPU generator that accepts any device."""

        def __call__(cls, device: Any = "cpu") -> Any:
            return real()

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

    torch.Generator = AnyGenerator("Generator", (), {"__module__": "torch"})


def _share_autocast() -> None:
    """Autocast for "cuda" is kept as the CPU's, which is the one that applies to our tensors."""

    def redirected(function: Any) -> Any:
        def for_cpu(*args: Any) -> Any:
            return function("cpu", *(one for one in args if not isinstance(one, str)))

        return for_cpu

    for name in _AUTOCAST.split():
        setattr(torch, name, redirected(getattr(torch, name)))
    torch.get_autocast_gpu_dtype = torch.get_autocast_dtype
    torch.set_autocast_dtype("cuda", torch.float16)
