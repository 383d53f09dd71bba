"""Keeps Triton's builds in our cache, where they are checked for damage and bounded in size."""

import os
import zlib
from pathlib import Path

import triton
from triton.runtime import cache as tritons_own

from ..common.cache import cache_root, cached_build, file_identity


class CheckedCache(tritons_own.FileCacheManager):  # type: ignore[misc]
    """Triton's cache, kept in ours, with a checksum beside each file."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        if override or dump:
            super().__init__(key, override, dump)
            return
        self.key = key
        self.cache_dir = str(cache_root() / "builds" / f"triton-{key}")
        self.lock_path = os.path.join(self.cache_dir, "lock")
        os.makedirs(self.cache_dir, exist_ok=True)
        os.utime(self.cache_dir)
        self.has_file = self._has_intact_file

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        path: str = super().put(data, filename, binary)
        super().put(_checksum(path), f"{filename}.crc", False)
        return path

    def get_group(self, filename: str) -> dict[str, str] | None:
        group: dict[str, str] | None = super().get_group(filename)
        return group if group and all(map(self._has_intact_file, group)) else None

    def _has_intact_file(self, filename: str) -> bool:
        path = os.path.join(self.cache_dir, filename)
        try:
            return Path(f"{path}.crc").read_bytes() == _checksum(path)
        except FileNotFoundError:
            return False


def _checksum(path: str) -> bytes:
    return b"%08x" % zlib.crc32(Path(path).read_bytes())


def install() -> None:
    """Make Triton use our cache. A user who has told Triton where to cache keeps that choice."""
    if not hasattr(triton, "knobs") or {"TRITON_CACHE_DIR", "TRITON_CACHE_MANAGER"} & {*os.environ}:
        return
    triton.knobs.cache.manager_class = CheckedCache
    if hasattr(tritons_own, "triton_key"):
        key = _remembered_key()
        tritons_own.triton_key = lambda: key


def _remembered_key() -> str:
    """Return the hash of Triton's compiler, from the cache.

    Triton hashes its whole compiler, hundreds of megabytes, in every process.
    """
    root = Path(triton.__file__).parent
    files = sorted([*root.glob("_C/*.so"), *root.rglob("*.py")])

    def build(folder: Path) -> None:
        (folder / "key").write_text(tritons_own.triton_key())

    return (cached_build("triton-key", map(file_identity, files), build) / "key").read_text()
