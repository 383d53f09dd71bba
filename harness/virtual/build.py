"""Builds the virtual runtime so that it can stand in for an installation's real one."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..common.cache import cached_build, file_identity
from ..emulator.build import INTERFACE
from ..native import library, zig

LIBRARY_NAME = "libamdhip64.so"
_SOURCES = Path(__file__).parent
_SONAMES = ("libamdhip64.so.6", "libamdhip64.so.7")
_HSA_NAMES = ("libhsa-runtime64.so", "libhsa-runtime64.so.1")
_HIPRTC_NAMES = ("libhiprtc.so", "libhiprtc.so.6", "libhiprtc.so.7")
# For programs built on another machine, when this one has no ROCm to read them from.
_VERSION_NODES = [f"hip_{major}.{minor}" for major in (4, 5, 6, 7) for minor in range(8)]
_VERSION_NODES += ["ROCR_1"]
_CALL = re.compile(r"\w*hip[A-Z]\w*|hsa_\w+")
# Only these are worth optimising. The others do little in a call, and take most of a build's time.
_BUSY = ("metadata.c", "loader.c", "arguments.c")
_UNOPTIMISED = "#pragma clang optimize off"


def build_runtime(real_runtime: Path | None) -> Path:
    """Return the library.

    It takes the soname of the real runtime, and every export of that and of the HSA runtime below
    it, so that no call can reach either.
    """
    real = [real_runtime, *real_runtime.parent.glob(_HSA_NAMES[-1])] if real_runtime else []
    files = sorted([*_SOURCES.glob("*.[ch]"), Path(__file__), INTERFACE, Path(library.__file__)])
    tools = [zig.executable(), zig.system_libraries() / "libc.so.6", *real]
    key: list[str | bytes] = [*map(Path.read_bytes, files), *map(file_identity, tools)]
    return cached_build("runtime", key, lambda folder: _build(folder, real)) / LIBRARY_NAME


def _build(folder: Path, real: list[Path]) -> None:
    surfaces = [_surface(path) for path in real]
    soname = surfaces[0][0] if surfaces else _SONAMES[-1]
    exports = [name for _, names in surfaces for name in names]
    nodes = dict.fromkeys(_VERSION_NODES + [name for name in exports if name.startswith("hip_")])
    whole, gaps, versions = folder / "whole.c", folder / "gaps.c", folder / "versions.map"
    # One file for all, since starting the compiler takes longer than most of them do.
    others = sorted(path.name for path in _SOURCES.glob("*.c") if path.name not in _BUSY)
    whole.write_text(_source(_BUSY, _UNOPTIMISED) + _source(others))
    stubs = (f"GAP({name})" for name in exports if _CALL.fullmatch(name))
    gaps.write_text(_source(["runtime.h"], _UNOPTIMISED, *stubs))
    # The loader insists that each node exists, and then accepts symbols that have no version.
    versions.write_text("".join(f"{node} {{}};\n" for node in nodes))
    library.build_shared_library(
        [whole, gaps],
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
    for name in {soname, *_SONAMES, *_HSA_NAMES, *_HIPRTC_NAMES} - {LIBRARY_NAME}:
        (folder / name).symlink_to(LIBRARY_NAME)


def _source(included: Sequence[str], *lines: str) -> str:
    return "".join(f"{line}\n" for line in (*(f'#include "{name}"' for name in included), *lines))


def _surface(runtime: Path) -> tuple[str, list[str]]:
    from elftools.elf.elffile import ELFFile

    with ELFFile.load_from_path(runtime) as elf:
        tags = elf.get_section_by_name(".dynamic").iter_tags("DT_SONAME")
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        exports = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
        return next((tag.soname for tag in tags), LIBRARY_NAME), sorted(exports)
