"""Which compiler builds HIP, and how to call it."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ..common.cache import file_identity
from ..common.variables import VIRTUAL_SYSTEM
from ..native import zig
from ..native.process import Word, run
from . import bundled

STACK_PATH = "GFXMATRIX_STACK_PATH"  # in a worker, the root of the stack that it runs in
# What clang reads from the environment to find headers and libraries.
_ENVIRONMENT = (
    *("ROCM_PATH", "HIP_PATH", "HIP_DEVICE_LIB_PATH", "CCC_OVERRIDE_OPTIONS"),
    *("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
)


@dataclass(frozen=True)
class Toolchain:
    installed: Path | None
    """ROCm's clang++. Without it, the compiler comes from ziglang and the headers from Triton."""
    bare: bool = False
    """It uses no header and no device library, so it works where those are missing."""

    @property
    def clang(self) -> list[Word]:
        return [self.installed] if self.installed else [zig.executable(), "clang"]

    @property
    def identity(self) -> list[str]:
        ours = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
        files = [self.installed or zig.executable()]
        if not (self.installed or self.bare):
            files += bundled.libraries()
        return [
            f"bare={self.bare}",
            *map(file_identity, [*files, zig.system_libraries() / "libc.so.6"]),
            *(path.read_text(encoding="utf-8") for path in ours),
            *(f"{name}={os.environ.get(name)}" for name in _ENVIRONMENT),
        ]

    def hip(self, target: str) -> list[Word]:
        """Return the start of a command that compiles HIP."""
        own: list[Word] = []
        if self.bare:
            own = ["-nogpuinc", "-nogpulib"]
        elif not self.installed:
            own = bundled.header_flags()
        return [*self.clang, "-x", "hip", f"--offload-arch={target}", "-O3", *own]

    def device_libraries(self, target: str, wave_size: int, folder: Path) -> list[Word]:
        if self.installed or self.bare:
            return []
        return bundled.device_library_flags(target, wave_size, folder)

    def link_code_object(self, compiled: Path, target: str, output: Path) -> None:
        if self.installed:
            run([self.installed, *gpu_flags(target), compiled, "-o", output])
        else:
            run([zig.executable(), "ld.lld", "--no-undefined", "-shared", compiled, "-o", output])

    def link_program(self, compiled: Path, flags: Sequence[str], output: Path) -> None:
        if self.installed:
            run([self.installed, "--hip-link", compiled, *flags, "-o", output])
        else:
            bundled.link_program(compiled, flags, output)


_chosen: ContextVar[Toolchain | None] = ContextVar("toolchain", default=None)


def gpu_flags(target: str) -> list[str]:
    return ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]


def find_toolchain(stack_path: str = "") -> Toolchain:
    """Return the compiler of the stack at this path, or else of this machine, or else our own."""
    choice = os.environ.get("GFXMATRIX_COMPILER", "auto")
    if choice not in ("auto", "bundled"):
        raise UsageError(f"GFXMATRIX_COMPILER must be auto or bundled, not {choice!r}.")
    if chosen := _chosen.get():
        return chosen
    # A stack's results carry its name, so another installation's compiler must not make them.
    if root := stack_path or os.environ.get(STACK_PATH, ""):
        folders = _program_folders(root)
    else:
        root = os.environ.get("ROCM_PATH", "")
        folders = [*_program_folders(root), *os.environ.get("PATH", "").split(os.pathsep)]
        folders += _program_folders("/opt/rocm")
        # On the virtual device PATH has a stand-in for hipconfig, which would hide ROCm's.
        stand_ins = _program_folders(os.environ.get(VIRTUAL_SYSTEM, ""))
        folders = [folder for folder in folders if folder not in stand_ins]
    hipconfig = shutil.which("hipconfig", path=os.pathsep.join(folders))
    if not hipconfig or choice == "bundled":
        return Toolchain(None)
    return Toolchain(_clang_of(hipconfig, bool(stack_path or os.environ.get(STACK_PATH))))


@contextmanager
def using(toolchain: Toolchain) -> Iterator[None]:
    """Make `find_toolchain` return this one."""
    token = _chosen.set(toolchain)
    try:
        yield
    finally:
        _chosen.reset(token)


def _program_folders(root: str) -> list[str]:
    """From ROCm 7.9, the prefix is a folder inside the root."""
    return [f"{root}/bin", f"{root}/core/bin"] if root else []


@cache
def _clang_of(hipconfig: str, ignore_environment: bool) -> Path | None:
    """Return the compiler behind hipcc, which itself passes its arguments through a shell."""
    ignored = ("ROCM_PATH", "HIP_PATH", "HIP_CLANG_PATH") if ignore_environment else ()
    environment = {name: value for name, value in os.environ.items() if name not in ignored}
    command = [hipconfig, "--hipclangpath"]
    answer = subprocess.run(command, capture_output=True, text=True, env=environment)
    clang = Path(answer.stdout.strip(), "clang++")
    return clang if clang.is_absolute() and clang.exists() else None
