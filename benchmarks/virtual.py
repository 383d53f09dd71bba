"""Launching on the virtual device from a benchmark's own process."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gfxmatrix.harness.rocm import hip
from gfxmatrix.harness.rocm.installation import HIP, find_installation
from gfxmatrix.harness.virtual.environment import device_variables
from gfxmatrix.harness.worker.arrays import DeviceArray
from gfxmatrix.matrix.targets import known_targets

_REPEATS = 3


def use_virtual_device(target: str) -> None:
    journal = Path(os.devnull)
    os.environ |= device_variables(known_targets()[target], target, find_installation(), journal)
    hip.bind(HIP, Path(os.environ["TRITON_LIBHIP_PATH"]))


def place(values: Any) -> DeviceArray:
    array = DeviceArray(values.shape, values.dtype)
    array.write(values)
    return array


def least_cpu_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return min(times)
