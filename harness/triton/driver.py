"""Triton on the HIP runtime that TRITON_LIBHIP_PATH names, with no need for PyTorch."""

import ctypes
import os
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

import triton
from triton.backends.amd.compiler import HIPBackend
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

from ..common.failures import not_installed
from ..native.library import build_shared_library
from . import cache as triton_cache


class Driver(HIPDriver):  # type: ignore[misc]
    """Triton's own driver, except that it asks HIP for what it would ask PyTorch."""

    def __init__(self, runtime: ctypes.CDLL) -> None:
        self._runtime = runtime
        self._is_virtual = "GFXMATRIX_DEVICE" in os.environ
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        index = ctypes.c_int()
        self._runtime.hipGetDevice(ctypes.byref(index))
        return index.value

    def set_current_device(self, index: int) -> None:
        self._runtime.hipSetDevice(index)

    def get_current_stream(self, device: int | None = None) -> int:
        """Return PyTorch's stream if the program has one, so that a graph can capture a launch."""
        bindings = sys.modules.get("torch._C")
        current = getattr(bindings, "_cuda_getCurrentRawStream", None)
        return int(current(device or 0)) if current and self._is_virtual else 0


@cache
def activate() -> Driver:
    """Make our driver Triton's active one, and return it."""
    runtime = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise not_installed("Python.h, which Triton needs", "Install python3-dev.")
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        triton.knobs.build.impl = _build_extension
    triton_cache.install()
    if "torch" not in sys.modules:  # or Triton imports it, to ask whether a pointer is a tensor
        HIPBackend.is_within_2gb = staticmethod(_without_torch(HIPBackend.is_within_2gb))
    driver = Driver(runtime)
    triton.runtime.driver.set_active(driver)
    return driver


def _without_torch(is_within_2gb: Any) -> Any:
    def check(argument: Any) -> bool:
        if hasattr(argument, "ptr_range"):
            return bool(argument.ptr_range() < 2**31)
        return bool(is_within_2gb(argument))

    return check


def _build_extension(
    name: str, source: str, folder: str, _folders: list[str], includes: list[str], _libs: list[str]
) -> str:
    output = Path(folder, name + sysconfig.get_config_var("EXT_SUFFIX"))
    flags = [f"-I{one}" for one in (*includes, sysconfig.get_path("include"))]
    # Debian's pyconfig.h includes the real one from a folder for the architecture.
    build_shared_library([Path(source)], output, [*flags, "-idirafter/usr/include"])
    return str(output)
