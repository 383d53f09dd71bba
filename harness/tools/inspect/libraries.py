"""Finds the Tensile folder of each BLAS library, where the library itself would look."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from .files import File
from .tensile import is_table
from .tensile_files import Needs


def folders_on_disk(library: File) -> Iterator[Path]:
    """Yield the Tensile folders that are beside a library which is not in a wheel."""
    if library.needs and os.path.exists(library.path):
        for folder in _searched(os.path.dirname(os.path.realpath(library.path)), library.needs):
            if os.path.isdir(folder):
                yield Path(folder)


class Folders:
    """The folders of all that is inspected, each under every name by which a library may find it.

    Packages that are named together are installed together, so their paths overlay each other.
    """

    def __init__(self, read: Mapping[Path, list[File]]) -> None:
        self._files: dict[str, list[File]] = {}
        for root, files in read.items():
            by_folder: dict[str, list[File]] = {}
            for file in files:
                by_folder.setdefault(os.path.dirname(file.path), []).append(file)
            for folder, members in by_folder.items():
                for name in _names_of(root, folder):
                    self._files.setdefault(name, []).extend(members)

    def lack_of(self, root: Path, library: File) -> str:
        """Return what a library lacks on every device, or nothing."""
        if not (needs := library.needs):
            return ""
        homes = _names_of(root, os.path.dirname(library.path))
        if os.path.exists(library.path):
            homes.add(os.path.dirname(os.path.realpath(library.path)))
        wanted = {folder for home in homes for folder in _searched(home, needs)}
        wanted |= {os.path.realpath(folder) for folder in wanted if os.path.isabs(folder)}
        files = [
            file
            for name, members in self._files.items()
            if name in wanted or os.path.dirname(name) in wanted  # a folder for each target
            for file in members
        ]
        if not any(map(is_table, files)):
            return f"its kernels are missing: there is no {needs.folder}/library beside it"
        names = {os.path.basename(file.path) for file in files}
        stems = [os.path.splitext(name)[0] for name in sorted(needs.files)]
        missing = [stem for stem in stems if not any(name.startswith(stem) for name in names)]
        return f"{needs.folder}/library has no {' or '.join(missing)}" if missing else ""


def _names_of(root: Path, folder: str) -> set[str]:
    inside = re.sub(r"^.*\.whl(/|$)", "", os.path.relpath(folder or ".", root))
    names = {os.path.realpath(folder or ".")}
    return names if inside.startswith("..") else names | {os.path.normpath(f"installed/{inside}")}


def _searched(home: str, needs: Needs) -> list[str]:
    inside = [f"{needs.folder}/library", f"../{needs.folder}/library", "library"]
    inside += ["../Tensile/library", "../../Tensile/library"]  # in a build tree
    if needs.version:
        inside.append(f"{needs.folder}/{needs.version}/library")
    return [os.path.normpath(os.path.join(home, one)) for one in inside]
