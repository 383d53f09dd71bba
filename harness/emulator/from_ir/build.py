"""Builds an emulation: the machine as a shared object, with a lowered program appended."""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from ...common.cache import cached_build, file_identity
from ...native import zig
from ...native.library import build_shared_library
from .errors import Unreadable

__all__ = ["Unreadable", "build_emulation"]

_HERE = Path(__file__).parent
_INTERFACE = _HERE.parents[1] / "virtual" / "emulation.h"
_FLAGS = (
    *("-march=native", "-mprefer-vector-width=512", "-fvisibility=hidden"),
    *("-fwrapv", "-fno-math-errno", "-fno-strict-aliasing", "-std=gnu23", "-Wall"),
)


def build_emulation(ir: str, wave_size: int) -> Path:
    """A shared object whose `gfxmatrix_run` runs the kernels in this AMDGPU LLVM IR."""

    def build(folder: Path) -> None:
        from .lowering import lower

        program = lower(ir, wave_size)
        size = len(program).to_bytes(8, "little")
        (folder / "emulation.so").write_bytes(_machine(wave_size).read_bytes() + program + size)

    return cached_build("emulation", (ir, str(wave_size), *_identity()), build) / "emulation.so"


@cache
def _identity() -> tuple[str, ...]:
    sources = sorted(path for path in _HERE.rglob("*") if path.suffix in (".py", ".c", ".h"))
    digest = sha256(b"".join(path.read_bytes() for path in [*sources, _INTERFACE])).hexdigest()
    # The machine is built for this CPU, and a cache may be shared with others.
    cpu = re.findall(r"(?m)^(?:flags|Features).*", Path("/proc/cpuinfo").read_text())[0]
    libc = file_identity(zig.system_libraries() / "libc.so.6")
    return digest, cpu, libc, file_identity(zig.executable())


def _machine(wave_size: int) -> Path:
    from .operations import generated_header

    sources = [*sorted((_HERE / "machine").iterdir()), _INTERFACE]
    key = (str(wave_size), generated_header(), *_FLAGS, *_identity()[1:])

    def build(folder: Path) -> None:
        (folder / "operations.h").write_text(generated_header())
        build_shared_library(
            [_HERE / "machine" / "launch.c"],
            folder / "machine.so",
            flags=[*_FLAGS, f"-DWAVE={wave_size}", f"-I{folder}", f"-I{_INTERFACE.parent}"],
            link=[f"-L{zig.system_libraries()}", "-l:libc.so.6", "-l:libm.so.6"],
        )

    return cached_build("machine", [*key, *map(Path.read_bytes, sources)], build) / "machine.so"
