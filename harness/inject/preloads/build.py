"""Builds one of the libraries, and adds it to those that a program preloads."""

from collections.abc import Mapping
from pathlib import Path

from ...common.cache import cached_build, file_identity
from ...native import library, zig


def built(name: str, generated: str = "") -> Path:
    """Return the library of NAME.c. `generated` is the text of its `#include "generated.h"`."""
    source, file = Path(__file__).with_name(f"{name}.c"), f"libgfxmatrix-{name}.so"
    libc = zig.system_libraries() / "libc.so.6"

    def build(folder: Path) -> None:
        (folder / "generated.h").write_text(generated)
        # An audit library is loaded apart from the program, so it must name the C library itself.
        link = [str(libc)] if name == "loader" else []
        library.build_shared_library(
            [source], folder / file, ["-D_GNU_SOURCE", f"-I{folder}"], link
        )

    tools = zig.executable(), libc
    return (
        cached_build(name, [source.read_bytes(), generated, *map(file_identity, tools)], build)
        / file
    )


def preloading(path: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the changes to an environment that preload one more library."""
    added = {"LD_PRELOAD": str(path)}
    if " " in str(path):  # LD_PRELOAD splits at spaces
        added = {"LD_PRELOAD": path.name, "LD_LIBRARY_PATH": str(path.parent)}
    return {
        name: ":".join(filter(None, [value, environment.get(name)]))
        for name, value in added.items()
    }
