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
_CODE_OFFSET = 4096  # the runtime maps the code object in place, so it starts on a page


def build_program(source: Path, target: str, flags: Sequence[str] = ()) -> Path:
    """Build it, or raise CompileError. It finds libamdhip64 by name, so either one will do."""
    device, toolchain = compile_device(source, target, flags), find_toolchain()
    source, code = source.absolute(), device.read_bytes()

    def build(folder: Path) -> None:
        bundle, compiled = folder / "device.hipfb", folder / "host.o"
        bundle.write_bytes(_bundle(target, code))
        host = [*toolchain.hip(target), "--cuda-host-only", SAME_UNIT, "-fPIC", *flags]
        host += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(bundle)]
        run([*host, *dependency_flags(folder), "-c", source, "-o", compiled])

    key = [*compile_key(source, target, flags), sha256(code).hexdigest()]
    compiled = cached_compile("hip-host", key, build)
    # Only the linker knows which files a flag brings in, so such a program is linked each time.
    may_link_more = not all(_COMPILER_ONLY.match(flag) for flag in flags)
    folder = cached_build(
        "hip-program",
        [compiled.name, os.urandom(16) if may_link_more else ""],
        lambda made: toolchain.link_program(compiled / "host.o", flags, made / "program"),
    )
    return folder / "program"


def _bundle(target: str, code: bytes) -> bytes:
    """Return clang's offload bundle, with an empty entry for the host."""
    entries = {f"host-{zig.host_triple()}-": 0, f"hipv4-amdgcn-amd-amdhsa--{target}": len(code)}
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    for name, size in entries.items():
        header += struct.pack("<3Q", _CODE_OFFSET, size, len(name)) + name.encode()
    return header.ljust(_CODE_OFFSET, b"\0") + code
