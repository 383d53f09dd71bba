"""Builds the library that sends a program's reads of the driver's files to our own."""

from pathlib import Path

from ...common.cache import cached_build, file_identity
from ...native import library, zig

_SOURCE = Path(__file__).with_name("redirection.c")
_NAME = "libgfxmatrix-redirection.so"


def build_redirection() -> Path:
    libdrm = list(zig.system_libraries().glob("libdrm_amdgpu.so.1"))

    def build(folder: Path) -> None:
        library.build_shared_library([_SOURCE], folder / _NAME, ["-D_GNU_SOURCE", "-O0", "-w"])
        # ROCm SMI asks for this name, which distributions keep in a development package.
        for path in libdrm:
            (folder / "libdrm_amdgpu.so").symlink_to(path)

    key = [_SOURCE.read_text(encoding="utf-8"), *map(file_identity, [zig.executable(), *libdrm])]
    return cached_build("redirection", key, build) / _NAME
