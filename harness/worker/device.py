"""The GPU that a test is given. A test never asks whether it is real."""

import ctypes
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gfxmatrix.matrix.outcomes import Cause, Outcome
from gfxmatrix.matrix.versions import VersionRange

from ..common.failures import CaseError, not_installed
from ..common.messages import Call, Controller, Setup
from ..common.user_code import load_module
from ..inject.protocol import watch_this_process
from ..rocm import hip
from ..rocm.installation import HIP, find_installation
from ..virtual.controls import restart_seeds
from ..virtual.discovery.in_process import redirect_this_process
from ..virtual.environment import device_variables, program_variables
from ..virtual.journal import Journal
from .arrays import GUARD_BYTES, Array, DeviceArray, check_untouched, compare
from .observer import Observer

if TYPE_CHECKING:
    from .hip_module import HipModule

_OLDEST_TRITON = "3.5"
_GET_ROCM = (
    "Run `gfxmatrix stack add` (no GPU or root is needed), or set ROCM_PATH: see docs/stacks.md."
)


class Device(Observer):
    """One GPU, real or virtual: its memory, its libraries, and the checks of a test's results.

    A test gets it as the `gpu` fixture. docs/extending.md lists its members.
    """

    def __init__(self, setup: Setup, controller: Controller, journal: Journal | None) -> None:
        super().__init__(controller, journal)
        self.is_virtual = setup.virtual
        self.target = setup.target
        self.target_id = setup.target_id
        self.installation = find_installation(setup.stack_path, self.target.name)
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
        """Copy an input to the device. It has no guards, so that a read beyond it shows."""
        made = self._keep(DeviceArray(values.shape, values.dtype))
        made.write(values)
        return made

    def output(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """Allocate an array that is filled with a sentinel, and has guard bytes on both sides."""
        made = self._keep(DeviceArray(shape, np.dtype(dtype), GUARD_BYTES, GUARD_BYTES))
        made.poison()
        return made

    def empty(self, shape: tuple[int, ...], dtype: Any, guard: int = 0) -> DeviceArray:
        """Allocate an array without filling it, with `guard` guard bytes on both sides."""
        return self._keep(DeviceArray(shape, np.dtype(dtype), guard, guard))

    def workspace(self, size: int, guard: int = GUARD_BYTES) -> DeviceArray:
        """Allocate bytes at the start of their own allocation, with guard bytes after them."""
        return self._keep(DeviceArray((size,), np.dtype(np.uint8), after=guard))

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
            if np.size(allowed) and np.isposinf(allowed).all():
                raise ValueError("`allowed` is infinite, so this check could not fail")
            self.compared = True
            values = actual.read()
            compare(values[region], wanted, allowed, name)
            if region is not ...:
                check_untouched(values, region, name)

    def check_every_guard(self) -> None:
        """Raise if a kernel has written to the guard bytes of any array of this case."""
        if self.executed:
            for array in self._arrays:
                array.check_guards("array")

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
            with self.step(f"loading {name}", same_for_every_case=True, loading=str(path)):
                return hip.bind(name, path), path
        except OSError as error:
            message = f"{path} does not load here: {error}"
            raise CaseError(Outcome.NOT_RUN, message, cause=Cause.LOAD_ERROR) from error

    def triton(self) -> None:
        """Make Triton launch on this device. Call it before importing kernels."""
        if importlib.util.find_spec("triton") is None:
            raise not_installed("Triton", "Install it, or gfxmatrix's [virtual] extra.")
        triton = importlib.import_module("triton")
        if triton.__version__ not in VersionRange.parse(f">={_OLDEST_TRITON}"):
            wanted = f"Triton {_OLDEST_TRITON} or later (this is {triton.__version__})"
            raise not_installed(wanted, "Upgrade it, or exclude the library triton.")
        from ..triton import driver as triton_driver

        triton_driver.activate()
        self.note(versions={"triton": triton.__version__}, library_path=triton.__path__[0])

    def load_tests(self, source: str) -> ModuleType:
        """Import a module of tests."""
        with nullcontext() if source.startswith("gfxmatrix.") else self.importing_users_code():
            module: ModuleType = load_module(source)
        return module

    @contextmanager
    def importing_users_code(self) -> Iterator[None]:
        """Give what is imported inside Triton, PyTorch's `cuda` device and the driver's files."""
        if self._journal and not self._has_stand_ins:
            self._has_stand_ins = True
            device = self.target, self.target_id, self.installation, self._journal.path
            os.environ.update(program_variables(*device))
            redirect_this_process()
            watch_this_process(self.target, self._journal.path)
        yield
        # With PyTorch on hardware, Triton's own driver must stay, to share PyTorch's stream.
        if "triton" in sys.modules and (self._journal or "torch" not in sys.modules):
            self.triton()

    def hip_module(self, source: Path | str, flags: Sequence[str] = ()) -> "HipModule":
        """Return the kernels of a HIP file. A worker compiles and loads each file once."""
        from .hip_module import load

        module = load(Path(source), self.target_id, tuple(flags))
        if isinstance(module, CaseError):
            raise module.with_traceback(None)
        return module

    def library_module(self, name: str) -> ModuleType:
        """Return the module that the matrix defines for a library."""
        if name not in self._library_modules:
            raise CaseError(Outcome.FAILED, f"the matrix has no [define.library.{name}]")
        module: ModuleType = load_module(self._library_modules[name])
        return module

    @cached_property
    def properties(self) -> Any:
        """The runtime's `hipDeviceProp_t`."""
        return hip.checked(hip.api.hipGetDeviceProperties, hip.checked(hip.api.hipGetDevice))

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """Start a case afresh, and free its arrays when it ends."""
        self._begin(call.fatal_steps)
        restart_seeds()
        self._library_modules, self.compared = call.library_modules, False
        self.fields["versions"] = dict(self.installation.versions)  # the controller knows these
        try:
            yield
        finally:
            while self._arrays:
                self._arrays.pop().free()
