"""The variables with which statuses.c watches the libraries of an installation."""

import platform
import re
from collections.abc import Mapping
from pathlib import Path

from ...common.cache import cached_build, file_identity
from ...rocm.installation import Installation
from .build import built, preloading

# For each library, its functions that return a status that matters.
_FUNCTIONS = {
    "rocblas": re.compile(
        r"rocblas_(?!is_|status_|internal_|device_malloc|pointer_|initialize|abort|shutdown"
        r"|get_commit_hash)\w+"
    ),
    "hipblaslt": re.compile(r"hipblasLt\w+|hipblasltExt\w+"),
    "hipsparselt": re.compile(r"hipsparseLt(?!Initialize)\w+"),
}


def variables(installation: Installation, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the changes to a command's environment."""
    files = {name: path for name in _FUNCTIONS if (path := installation.find(name))}
    if not files or platform.machine() != "x86_64":
        return {}

    def list_functions(folder: Path) -> None:
        names = (
            name
            for library, path in files.items()
            for name in filter(_FUNCTIONS[library].fullmatch, _exported_functions(path))
        )
        (folder / "list").write_text("".join(f"WATCH({name})\n" for name in sorted(set(names))))

    key = [Path(__file__).read_text(), *map(file_identity, files.values())]
    listed = (cached_build("functions", key, list_functions) / "list").read_text()
    return preloading(built("statuses", listed), environment)


def _exported_functions(path: Path) -> list[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with ELFFile.load_from_path(path) as elf:
            return [
                symbol.name
                for table in elf.iter_sections("SHT_DYNSYM")
                for symbol in table.iter_symbols()
                if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] == "STT_FUNC"
            ]
    except ELFError:  # the program will say so, if it needs this library
        return []
