"""The clang and lld inside the ziglang wheel, aimed at this machine's own C library.

`zig cc` would first build stubs of glibc, which takes several seconds on a cold cache.
"""

import importlib.util
import os
import platform
from functools import cache
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError


@cache
def root() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise UsageError("ziglang is missing. Install gfxmatrix with its [run] extra.")
    return Path(spec.origin).parent


def executable() -> Path:
    return root() / "zig"


@cache
def system_libraries() -> Path:
    """Return the folder of the C library that this process runs on."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    mapped = (Path(line.split(maxsplit=5)[-1]) for line in lines)  # a path may hold spaces
    return next(path.parent for path in mapped if path.name.startswith(("libc.so", "libc-2")))


def glibc_minor() -> int:
    return int((os.confstr("CS_GNU_LIBC_VERSION") or "").split(".")[1])


def host_triple() -> str:
    return f"{platform.machine()}-linux-gnu"


def c_library_flags() -> list[str]:
    family = platform.machine().removesuffix("_64")
    headers = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    folders = [root() / "lib/include", *(root() / "lib/libc/include" / name for name in headers)]
    return [
        *(f"--target={host_triple()}", "-nostdinc", f"-D__GLIBC_MINOR__={glibc_minor()}"),
        *(f"-isystem{folder}" for folder in folders),
    ]
