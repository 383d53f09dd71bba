"""Builds the virtual runtime so that it can stand in for an installation's real one."""

import re
from pathlib import Path

from ..common.cache import cached_build, file_identity
from ..emulator.build import INTERFACE
from ..native import library, zig

LIBRARY_NAME = "libamdhip64.so"
_SOURCES = Path(__file__).parent
_SONAMES = ("libamdhip64.so.6", "libamdhip64.so.7")
# For programs built on another machine, when this one has no ROCm to read them from.
_VERSION_NODES = [f"hip_{major}.{minor}" for major in (4, 5, 6, 7) for minor in range(8)]


def build_runtime(real_runtime: Path | None) -> Path:
    """It takes the real runtime's soname and every export, so no call can reach the real one."""
    files = sorted([*_SOURCES.glob("*.[ch]"), Path(__file__), INTERFACE, Path(library.__file__)])
    tools = [
        zig.executable(),
        zig.system_libraries() / "libc.so.6",
        *([real_runtime] if real_runtime else []),
    ]
    key: list[str | bytes] = [*map(Path.read_bytes, files), *map(file_identity, tools)]
    return cached_build("runtime", key, lambda folder: _build(folder, real_runtime)) / LIBRARY_NAME


def _build(folder: Path, real_runtime: Path | None) -> None:
    soname, exports = _surface(real_runtime) if real_runtime else (_SONAMES[-1], [])
    nodes = dict.fromkeys(_VERSION_NODES + [name for name in exports if name.startswith("hip_")])
    # HIP 6 also exports hipRTC, which is a compiler. Those calls must reach libhiprtc.
    functions = [name for name in exports if re.fullmatch(r"\w*hip(?!rtc)[A-Z]\w*", name)]
    gaps, versions = folder / "gaps.c", folder / "versions.map"
    gaps.write_text("\n".join(['#include "runtime.h"', *(f"GAP({name})" for name in functions)]))
    # The loader insists that each node exists, and then accepts symbols that have no version.
    versions.write_text("".join(f"{node} {{}};\n" for node in nodes))
    library.build_shared_library(
        [*sorted(_SOURCES.glob("*.c")), gaps],
        folder / LIBRARY_NAME,
        flags=[
            f"-I{_SOURCES}",
            f"-I{INTERFACE.parent}",
            "-D_GNU_SOURCE",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
        ],
        link=[f"--soname={soname}", f"--version-script={versions}"],
    )
    for name in {soname, *_SONAMES} - {LIBRARY_NAME}:
        (folder / name).symlink_to(LIBRARY_NAME)


def _surface(runtime: Path) -> tuple[str, list[str]]:
    from elftools.elf.elffile import ELFFile

    with ELFFile.load_from_path(runtime) as elf:
        tags = elf.get_section_by_name(".dynamic").iter_tags("DT_SONAME")
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        exports = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
        return next((tag.soname for tag in tags), LIBRARY_NAME), sorted(exports)
