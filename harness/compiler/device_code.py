"""Compiles a HIP file's kernels: to IR for the emulator, and from that IR to a code object."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import known_targets

from ..emulator.from_ir.build import build_emulation
from ..native.process import cached_compile, dependency_flags, run
from .toolchain import find_toolchain, gpu_flags

WAVE64 = "-mwavefrontsize64"
# Host and device are compiled apart, and must give file-local names the same suffix.
SAME_UNIT = "-cuid=gfxmatrix"


@dataclass(frozen=True)
class DeviceCode:
    code_object: Path
    ir: Path
    wave_size: int

    def emulation(self) -> Path:
        return build_emulation(self.ir.read_text(encoding="utf-8"), self.wave_size)


def compile_device(source: Path, target: str, flags: Sequence[str] = ()) -> DeviceCode:
    """The code object is always built, since the back end rejects things that IR allows."""
    if not source.is_file():
        raise UsageError(f"{source} is not a file.")
    toolchain, source = find_toolchain(), source.absolute()
    processor = target.partition(":")[0]
    # Every processor since gfx10 has 32 lanes by default, so one that we do not know does too.
    default = known_targets()[processor].wave_size if processor in known_targets() else 32
    wave_size = 64 if WAVE64 in flags else default

    def build(folder: Path) -> None:
        ir, compiled = folder / "device.ll", folder / "device.o"
        lines = ["-gline-tables-only", f"-fdebug-prefix-map={source.parent}/="]
        front = [*toolchain.hip(target), *toolchain.device_libraries(target, wave_size, folder)]
        front += ["--cuda-device-only", SAME_UNIT, *lines, *flags]
        run([*front, *dependency_flags(folder), "-S", "-emit-llvm", source, "-o", ir])
        back = [*toolchain.clang, *gpu_flags(target), "-O3", "-Xclang", "-disable-llvm-passes"]
        run([*back, *_back_end_flags(flags), "-c", ir, "-o", compiled])
        toolchain.link_code_object(compiled, target, folder / "device.hsaco")
        compiled.unlink()

    folder = cached_compile("hip-device", compile_key(source, target, flags), build)
    return DeviceCode(folder / "device.hsaco", folder / "device.ll", wave_size)


def compile_key(source: Path, target: str, flags: Sequence[str]) -> list[str]:
    folder = str(Path.cwd()) if any(not flag.startswith(("-D", "-m")) for flag in flags) else ""
    return [str(source), target, folder, *flags, *find_toolchain().identity]


def _back_end_flags(flags: Sequence[str]) -> list[str]:
    return [
        flag
        for previous, flag in zip(("", *flags), flags, strict=False)
        if "-mllvm" in (previous, flag) or flag == WAVE64 or flag.startswith(("-mcode-", "-O"))
    ]
