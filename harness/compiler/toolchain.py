"""Which compiler builds HIP, and how to call it."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ..common.cache import file_identity
from ..native import zig
from ..native.process import Word, run
from . import bundled

# What clang reads from the environment to find headers and libraries.
_ENVIRONMENT = (
    *("ROCM_PATH", "HIP_PATH", "HIP_DEVICE_LIB_PATH", "CCC_OVERRIDE_OPTIONS"),
    *("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
)


@dataclass(frozen=True)
class Toolchain:
    installed: Path | None
    """ROCm's clang++. Without it, the compiler comes from ziglang and the headers from Triton."""

    @property
    def clang(self) -> list[Word]:
        return [self.installed] if self.installed else [zig.executable(), "clang"]

    @property
    def identity(self) -> list[str]:
        ours = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
        files = [self.installed] if self.installed else [zig.executable(), *bundled.libraries()]
        return [
            *map(file_identity, [*files, zig.system_libraries() / "libc.so.6"]),
            *(path.read_text(encoding="utf-8") for path in ours),
            *(f"{name}={os.environ.get(name)}" for name in _ENVIRONMENT),
        ]

    def hip(self, target: str) -> list[Word]:
        """The start of a command that compiles HIP."""
        own = [] if self.installed else bundled.header_flags()
        return [*self.clang, "-x", "hip", f"--offload-arch={target}", "-O3", *own]

    def device_libraries(self, target: str, wave_size: int, folder: Path) -> list[Word]:
        return [] if self.installed else bundled.device_library_flags(target, wave_size, folder)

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


def gpu_flags(target: str) -> list[str]:
    return ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]


def find_toolchain() -> Toolchain:
    choice = os.environ.get("GFXMATRIX_COMPILER", "auto")
    if choice not in ("auto", "bundled"):
        raise UsageError(f"GFXMATRIX_COMPILER must be auto or bundled, not {choice!r}.")
    folders = [os.environ.get("PATH", ""), "/opt/rocm/bin"]
    if root := os.environ.get("ROCM_PATH"):
        folders.insert(0, f"{root}/bin")
    hipconfig = shutil.which("hipconfig", path=os.pathsep.join(folders))
    return Toolchain(_clang_of(hipconfig) if hipconfig and choice == "auto" else None)


@cache
def _clang_of(hipconfig: str) -> Path | None:
    """hipcc passes its arguments through a shell, so we call the compiler behind it."""
    answer = subprocess.run([hipconfig, "--hipclangpath"], capture_output=True, text=True)
    clang = Path(answer.stdout.strip(), "clang++")
    return clang if clang.is_absolute() and clang.exists() else None
