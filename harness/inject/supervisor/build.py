"""Builds the two libraries, and gives the variables that put the first into a command."""

import os
import sys
from functools import cache
from pathlib import Path

from ...common.cache import cached_build, file_identity
from ...native import library, zig

DETECT, RELAY = "libgfxmatrix-detect.so", "libgfxmatrix-relay.so"
FOLDER_VARIABLE = "GFXMATRIX_PRELOADS"
_SOURCES = {
    DETECT: Path(__file__).with_name("detect.c"),
    RELAY: Path(__file__).with_name("relay.c"),
}


def supervisor_variables(environment: dict[str, str]) -> dict[str, str]:
    """Return the changes to a command's environment that have its test runners supervised."""
    folder = _libraries()
    # The supervisor is our own Python, and must not heed the command's PYTHON variables.
    path = [str(Path(__file__).parents[4]), *filter(os.path.isabs, sys.path)]
    start = f"import sys; sys.path[:] = {path!a}; from {__package__}.main import main; main()"
    # AddressSanitizer ends a program in which another library comes before its own.
    sanitizer = ["verify_asan_link_order=0", environment.get("ASAN_OPTIONS")]
    return {
        "GFXMATRIX_PYTHON": sys.executable,
        "GFXMATRIX_SUPERVISOR": start,
        FOLDER_VARIABLE: str(folder),
        "ASAN_OPTIONS": ":".join(filter(None, sanitizer)),
        **preloading(folder / DETECT, environment),
    }


def preloading(path: Path, environment: dict[str, str]) -> dict[str, str]:
    """Return the changes to an environment that preload one more library."""
    added = {"LD_PRELOAD": str(path)}
    if " " in str(path):  # LD_PRELOAD splits at spaces
        added = {"LD_PRELOAD": path.name, "LD_LIBRARY_PATH": str(path.parent)}
    return {
        name: ":".join(filter(None, [environment.get(name), value]))
        for name, value in added.items()
    }


@cache
def _libraries() -> Path:
    def build(folder: Path) -> None:
        for name, source in _SOURCES.items():
            library.build_shared_library([source], folder / name, ["-D_GNU_SOURCE"])

    tools = zig.executable(), zig.system_libraries() / "libc.so.6"
    sources = [source.read_bytes() for source in _SOURCES.values()]
    return cached_build("supervisor", [*sources, *map(file_identity, tools)], build)
