"""Compiles a HIP file's kernels to a code object."""

from collections.abc import Sequence
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import known_targets

from ..native.process import cached_compile, dependency_flags, run
from .toolchain import find_toolchain

WAVE64 = "-mwavefrontsize64"
# Host and device are compiled apart, and must give file-local names the same suffix.
SAME_UNIT = "-cuid=gfxmatrix"
# The driver would call a linker and a bundler that the clang from pip does not come with.
UNLINKED = ("--no-gpu-bundle-output", "-fhip-emit-relocatable")


def compile_device(source: Path, target: str, flags: Sequence[str] = ()) -> Path:
    """Return the code object. It has line tables, so that a fault can name its source line."""
    if not source.is_file():
        raise UsageError(f"{source} is not a file.")
    toolchain, source = find_toolchain(), source.absolute()
    wave_size = wave_size_of(target, flags)

    def build(folder: Path) -> None:
        compiled = folder / "device.o"
        lines = ["-gline-tables-only", f"-fdebug-prefix-map={source.parent}/="]
        command = [*toolchain.hip(target), *toolchain.device_libraries(target, wave_size, folder)]
        command += ["--cuda-device-only", *UNLINKED, SAME_UNIT, *lines, *flags]
        run([*command, *dependency_flags(folder), "-c", source, "-o", compiled])
        toolchain.link_code_object(compiled, target, folder / "device.hsaco")
        compiled.unlink()

    return cached_compile("hip-device", compile_key(source, target, flags), build) / "device.hsaco"


def wave_size_of(target: str, flags: Sequence[str]) -> int:
    processor = target.partition(":")[0]
    # Every processor since gfx10 has 32 lanes by default, so one that we do not know does too.
    default = known_targets()[processor].wave_size if processor in known_targets() else 32
    return 64 if WAVE64 in flags else default


def compile_key(source: Path, target: str, flags: Sequence[str]) -> list[str]:
    folder = str(Path.cwd()) if any(not flag.startswith(("-D", "-m")) for flag in flags) else ""
    return [str(source), target, folder, *flags, *find_toolchain().identity]
