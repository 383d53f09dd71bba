"""Builds a whole HIP program: its kernels, its launcher code and its `main`."""

import os
import re
import struct
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from ..common.cache import cached_build
from ..native import zig
from ..native.process import CompileError, cached_compile, dependency_flags, run
from .device_code import SAME_UNIT, compile_device, compile_key
from .toolchain import find_toolchain

__all__ = ["CompileError", "build_program"]

_COMPILER_ONLY = re.compile(r"-([DUIOg]|std=)")
_FOR_C_TOO = re.compile(r"-([DUIO]|isystem)")
_CODE_OFFSET = 4096  # the runtime maps the code object in place, so it starts on a page


def build_program(
    source: Path, target: str, flags: Sequence[str] = (), more_sources: Sequence[Path] = ()
) -> Path:
    """Build it, or raise CompileError. It finds libamdhip64 by name, so either one will do."""
    objects: list[Path] = []
    for file in {one.resolve(): one.absolute() for one in (source, *more_sources)}.values():
        # A file's host and device code must agree on this id, and two files must not.
        own = [f"-cuid=unit{len(objects)}", *flags] if objects else flags
        objects.append(
            _compile_c(file, own) if file.suffix == ".c" else _compile_hip(file, target, own)
        )

    def link(folder: Path) -> None:
        run([zig.executable(), "ld.lld", "--relocatable", *objects, "-o", folder / "all.o"])
        find_toolchain().link_program(folder / "all.o", flags, folder / "program")

    # Only the linker knows which files a flag brings in, so such a program is linked each time.
    may_link_more = not all(_COMPILER_ONLY.match(flag) for flag in flags)
    key = [*(one.parent.name for one in objects), os.urandom(16).hex() if may_link_more else ""]
    return cached_build("hip-program", key, link) / "program"


def _compile_hip(source: Path, target: str, flags: Sequence[str]) -> Path:
    """Return the host's object file, with the kernels' code inside."""
    code = compile_device(source, target, flags).read_bytes()

    def build(folder: Path) -> None:
        bundle = folder / "device.hipfb"
        bundle.write_bytes(_bundle(target, code))
        host = [*find_toolchain().hip(target), "--cuda-host-only", SAME_UNIT, "-fPIC", *flags]
        host += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(bundle)]
        run([*host, *dependency_flags(folder), "-c", source, "-o", folder / "host.o"])

    key = [*compile_key(source, target, flags), sha256(code).hexdigest()]
    return cached_compile("hip-host", key, build) / "host.o"


def _compile_c(source: Path, flags: Sequence[str]) -> Path:
    """Return the object file of plain C, which has no kernels."""
    flags = [flag for flag in flags if _FOR_C_TOO.match(flag)]

    def build(folder: Path) -> None:
        command = [str(zig.executable()), "clang", *zig.c_library_flags(), "-O2", "-fPIC", *flags]
        run([*command, *dependency_flags(folder), "-c", source, "-o", folder / "host.o"])

    return cached_compile("c-host", compile_key(source, "", flags), build) / "host.o"


def _bundle(target: str, code: bytes) -> bytes:
    """Return clang's offload bundle, with an empty entry for the host."""
    entries = {f"host-{zig.host_triple()}-": 0, f"hipv4-amdgcn-amd-amdhsa--{target}": len(code)}
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    for name, size in entries.items():
        header += struct.pack("<3Q", _CODE_OFFSET, size, len(name)) + name.encode()
    return header.ljust(_CODE_OFFSET, b"\0") + code
