"""The GPU that a test is given. A test never asks whether it is real."""

import ctypes
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gfxmatrix.matrix.outcomes import Outcome

from ..common.failures import CaseError, not_installed
from ..common.messages import Call, Controller, Setup
from ..common.user_code import load_module
from ..inject.protocol import pytorch_allocations, watch_this_process
from ..rocm import hip
from ..rocm.installation import HIP, find_installation
from ..virtual.environment import device_variables
from ..virtual.journal import Journal
from .arrays import GUARD_BYTES, Array, DeviceArray, check_untouched, compare
from .observer import Observer

if TYPE_CHECKING:
    from .hip_module import HipModule

_GET_ROCM = (
    "Install ROCm (no GPU is needed), set ROCM_PATH, or use a container: see docs/stacks.md."
)


class Device(Observer):
    def __init__(self, setup: Setup, controller: Controller) -> None:
        super().__init__(controller, Journal() if setup.virtual else None)
        self.target = setup.target
        self.target_id = setup.target_id
        self.installation = find_installation(setup.stack_path)
        self._arrays: list[DeviceArray] = []
        self._library_modules: dict[str, str] = {}
        self._loaded: dict[str, tuple[ctypes.CDLL, Path]] = {}
        self._has_stand_ins = False
        self.compared = False
        path = self.installation.find(HIP)
        if self._journal:
            variables = device_variables(
                self.target, self.target_id, self.installation, self._journal.path
            )
            path = Path(variables["TRITON_LIBHIP_PATH"])
            os.environ.update(variables)
        elif path:
            os.environ.setdefault("TRITON_LIBHIP_PATH", str(hip.unversioned(path)))
        self.runtime: ctypes.CDLL | None = hip.bind(HIP, path) if path else None

    # Memory. It is freed when the case ends.

    def array(self, values: Array) -> DeviceArray:
        """An input. It has no guards, so that the virtual device sees any read beyond it."""
        made = self._keep(DeviceArray(values.shape, values.dtype))
        made.write(values)
        return made

    def output(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """Filled with a sentinel, and with guard bytes on both sides."""
        made = self._keep(DeviceArray(shape, np.dtype(dtype), GUARD_BYTES, GUARD_BYTES))
        made.poison()
        return made

    def empty(self, shape: tuple[int, ...], dtype: Any, guard: int = 0) -> DeviceArray:
        """Allocate an array without filling it, with `guard` guard bytes on both sides."""
        return self._keep(DeviceArray(shape, np.dtype(dtype), guard, guard))

    def workspace(self, size: int, guard: int = GUARD_BYTES) -> DeviceArray:
        """At the start of its own allocation, and with guard bytes after it."""
        return self._keep(DeviceArray((size,), np.dtype(np.uint8), after=guard))

    @property
    def allocations(self) -> int:
        """A count that grows when a test takes device memory, from us or from PyTorch."""
        return len(self._arrays) + pytorch_allocations()

    def _keep(self, array: DeviceArray) -> DeviceArray:
        self._arrays.append(array)
        return array

    # Checking.

    def synchronize(self) -> None:
        """Wait for the work on every stream."""
        if self.runtime:
            hip.checked(hip.api.hipDeviceSynchronize)

    def check(
        self,
        actual: DeviceArray,
        expected: Array | Callable[[], tuple[Array, Array | float]],
        allowed: Array | float = 0,
        name: str = "output",
        region: Any = ...,
    ) -> None:
        """Compare with a reference, unless a kernel was only recorded.

        `expected` can be a function that gives both it and `allowed`, to spare a costly reference.
        `region` is the part that the kernel was to write. The rest must still hold the sentinel.
        """
        self.synchronize()
        if self.executed:
            actual.check_guards(name)
            wanted, allowed = expected() if callable(expected) else (expected, allowed)
            self.compared = True
            values = actual.read()
            compare(values[region], wanted, allowed, name)
            if region is not ...:
                check_untouched(values, region, name)

    # Libraries.

    def load(self, name: str) -> tuple[ctypes.CDLL, Path]:
        """Load `lib<name>.so` from this run's ROCm installation."""
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> tuple[ctypes.CDLL, Path]:
        path = self.installation.find(name)
        if path is None:
            raise not_installed(f"lib{name}.so", _GET_ROCM)
        try:
            return hip.bind(name, path), path
        except OSError as error:
            raise CaseError(Outcome.NOT_RUN, f"{path} does not load here: {error}") from error

    def triton(self) -> None:
        """Make Triton launch on this device. Call it before importing kernels."""
        if importlib.util.find_spec("triton") is None:
            raise not_installed("Triton", "Install it, or gfxmatrix's [virtual] extra.")
        from ..triton import driver as triton_driver

        triton_driver.activate()
        triton = sys.modules["triton"]
        self.note(versions={"triton": triton.__version__}, library_path=triton.__path__[0])

    def load_tests(self, source: str) -> ModuleType:
        """A user's tests get Triton, and PyTorch's `cuda` device, without asking."""
        is_users = not source.startswith("gfxmatrix.")
        if is_users and self._journal and not self._has_stand_ins:
            self._has_stand_ins = True
            watch_this_process(self.target, self._journal.path)
        module: ModuleType = load_module(source)
        # With PyTorch on hardware, Triton's own driver must stay, to share PyTorch's stream.
        if is_users and "triton" in sys.modules and (self._journal or "torch" not in sys.modules):
            self.triton()
        return module

    def hip_module(self, source: Path | str, flags: Sequence[str] = ()) -> "HipModule":
        """The kernels of a HIP file. A worker compiles and loads each file once."""
        from .hip_module import load

        # Not `self._journal`: a launcher can supply a virtual runtime too.
        virtual = self.runtime if hasattr(self.runtime, "gfxmatrixAttach") else None
        module = load(Path(source), self.target_id, tuple(flags), virtual)
        if isinstance(module, CaseError):
            raise module.with_traceback(None)
        return module

    def library_module(self, name: str) -> ModuleType:
        """The module that the matrix defines for a library."""
        if name not in self._library_modules:
            raise CaseError(Outcome.NOT_RUN, f"the matrix has no [define.library.{name}]")
        module: ModuleType = load_module(self._library_modules[name])
        return module

    @cached_property
    def properties(self) -> Any:
        """The runtime's `hipDeviceProp_t`."""
        return hip.checked(hip.api.hipGetDeviceProperties, hip.checked(hip.api.hipGetDevice))

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        self._begin(call.fatal_steps)
        self._library_modules, self.compared = call.library_modules, False
        if version := self._hip_version:
            self.fields["versions"] = {"hip": version}
        try:
            yield
        finally:
            while self._arrays:
                self._arrays.pop().free()

    @cached_property
    def _hip_version(self) -> str:
        return self.installation.hip_version
