"""The ROCm releases that `gfxmatrix stack add` has put in the cache."""

import contextlib
import re
from pathlib import Path
from typing import Literal

import msgspec

from ..common.cache import cache_root
from .installation import HIP, MULTIARCH_FOLDER, find_installation

Source = Literal["amd", "debian"]
MANIFEST = "stack.json"


class FetchedStack(msgspec.Struct, frozen=True):
    source: Source
    release: str
    """In full, such as 7.2.4."""
    processors: tuple[str, ...] = ()
    """Those whose kernels were fetched. Empty for all that the build has."""

    @property
    def name(self) -> str:
        return f"{self.source}-{self.release}"

    @property
    def folder(self) -> Path:
        return stacks_folder() / self.name

    @property
    def path(self) -> Path:
        """The installation's root."""
        return self.folder / "usr" if self.source == "debian" else self.folder

    @property
    def loader(self) -> list[str]:
        """The words that start a program that can load these libraries.

        Debian's need Debian's C library, which is newer than most machines have. Its dynamic
        loader runs as an ordinary program, so this takes no root, namespace or container.
        """
        if self.source != "debian":
            return []
        libraries = self.path / MULTIARCH_FOLDER
        folders = [
            libraries,
            *sorted(libraries.glob("migraphx/lib")),
            *self.path.glob("lib/llvm*/lib"),
        ]
        loader = next(libraries.glob("ld-linux*.so.?"), libraries / "ld.so")
        return [str(loader), "--library-path", ":".join(map(str, folders))]

    def serves(self, processor: str) -> bool:
        return not self.processors or processor in self.processors

    def is_release(self, release: str) -> bool:
        return is_release(self.release, release)


def is_release(full: str, wanted: str) -> bool:
    """Tell whether a release is the wanted one, which can be shorter (7.2) or empty (any)."""
    return not wanted or bool(re.match(rf"{re.escape(wanted)}(?!\d)", full))


def stacks_folder() -> Path:
    return cache_root() / "stacks"


def fetched_stacks() -> list[FetchedStack]:
    """Return the complete ones, with the one that was added last in front."""
    found = []
    for manifest in stacks_folder().glob(f"[!.]*/{MANIFEST}"):
        with contextlib.suppress(OSError, msgspec.DecodeError):  # adding it again mends it
            stack = msgspec.json.decode(manifest.read_bytes(), type=FetchedStack)
            found.append((manifest.stat().st_mtime_ns, stack))
    return [stack for _, stack in sorted(found, key=lambda pair: -pair[0])]


def is_in_cache(stack: FetchedStack) -> bool:
    return stack in fetched_stacks() and has_libraries(stack.path)


def has_libraries(path: Path) -> bool:
    installation = find_installation(str(path))
    return bool(installation.find(HIP) and installation.find("rocblas"))


def find_fetched(release: str = "", source: str = "") -> FetchedStack | None:
    fitting = (one for one in fetched_stacks() if source in ("", one.source))
    return next((one for one in fitting if one.is_release(release)), None)
