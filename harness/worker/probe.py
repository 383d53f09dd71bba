"""Preflight's work inside a worker: find the device, launch a real kernel, check its result."""

import os
from pathlib import Path

import numpy as np

from ..common.failures import CaseError
from ..compiler.toolchain import Toolchain, find_toolchain, using
from ..hardware.placement import overrides
from ..hardware.topology import is_on_a_virtual_device
from ..rocm.hip import api, checked
from .device import Device
from .hip_module import HipModule

_SOURCE = Path(__file__).with_suffix(".hip")
_GROUPS, _THREADS = 64, 256


def probe(gpu: Device) -> None:
    """Check the device, noting each finding at once, so that a hang shows how far it got."""
    gpu.note(details={"override": overrides(), "has_runtime": gpu.runtime is not None})
    gpu.note(details={"is_virtual": is_on_a_virtual_device() and not gpu.is_virtual})
    if gpu.runtime is None:
        return
    count = checked(api.hipGetDeviceCount)
    found = [_text(checked(api.hipGetDeviceProperties, i).gcnArchName) for i in range(count)]
    gpu.note(details={"found": found})
    # An integrated GPU can sit at index 0.
    ours = [i for i, name in enumerate(found) if name.split(":")[0] == gpu.target.name]
    if not ours:
        return
    checked(api.hipSetDevice, ours[0])
    properties = checked(api.hipGetDeviceProperties, ours[0])
    free_bytes, total_bytes = checked(api.hipMemGetInfo)
    facts = {
        "target_id": found[ours[0]],
        "name": _text(properties.name),
        "wave_size": properties.warpSize,
        "lds_bytes": properties.sharedMemPerBlock,
        "max_threads": properties.maxThreadsPerBlock,
        "integrated": bool(properties.integrated),
        "free_bytes": int(free_bytes),
        "total_bytes": int(total_bytes),
    }
    gpu.note(details=facts)
    _launch(gpu)


def _text(name: bytes | str) -> str:
    return os.fsdecode(name).partition("\0")[0]


def _test_kernel(gpu: Device) -> HipModule | None:
    """Compile with whichever compiler can, and no header: a broken compiler is no broken GPU."""
    problem = ""
    for clang in dict.fromkeys([None, find_toolchain().installed]):
        try:
            with using(Toolchain(clang, bare=True)):
                # Every ROCm from 6 loads version 5, and a newer compiler would choose 6.
                return gpu.hip_module(_SOURCE, ["-mcode-object-version=5"])
        except CaseError as error:
            problem = error.message
    gpu.note(details={"no_compiler": problem})
    return None


def _launch(gpu: Device) -> None:
    # A new one each time, so that an earlier probe's output cannot pass for ours.
    seed = np.uint32(int.from_bytes(os.urandom(4)))
    if not (module := _test_kernel(gpu)):
        return
    out = gpu.output((_GROUPS * _THREADS,), np.uint32)
    module.launch("probe", _GROUPS, _THREADS, out, seed)
    gpu.check(out, np.arange(out.shape[0], dtype=np.uint32) * np.uint32(2654435761) + seed)
