"""Keeps Triton's builds in our cache, where they are checked for damage and bounded in size."""

import hashlib
import os
import uuid
import zlib
from pathlib import Path

import triton
from triton.runtime import cache as tritons_own

from ..common.cache import cache_root, file_identity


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
        content = data if isinstance(data, bytes) else str(data).encode()
        path = os.path.join(self.cache_dir, filename)
        # Triton makes and removes a folder for each file, which takes longer than the writing.
        draft = Path(self.cache_dir, f"tmp.{uuid.uuid4().hex}")
        draft.write_bytes(content)
        draft.replace(path)
        Path(f"{path}.crc").write_bytes(_checksum(content))
        return path

    def get_group(self, filename: str) -> dict[str, str] | None:
        group: dict[str, str] | None = super().get_group(filename)
        return group if group and all(map(self._has_intact_file, group)) else None

    def _has_intact_file(self, filename: str) -> bool:
        path = os.path.join(self.cache_dir, filename)
        try:
            return Path(f"{path}.crc").read_bytes() == _checksum(Path(path).read_bytes())
        except FileNotFoundError:
            return False


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content)


def install() -> None:
    """Make Triton use our cache. A user who has told Triton where to cache keeps that choice."""
    if not hasattr(triton, "knobs") or {"TRITON_CACHE_DIR", "TRITON_CACHE_MANAGER"} & {*os.environ}:
        return
    triton.knobs.cache.manager_class = CheckedCache
    if hasattr(tritons_own, "triton_key"):
        key = _compiler_key()
        tritons_own.triton_key = lambda: key


def _compiler_key() -> str:
    """Identify Triton's compiler by its files' sizes and dates, as we do other large tools.

    Triton itself hashes hundreds of megabytes for this, in every process.
    """
    root = Path(triton.__file__).parent
    files = sorted([*root.glob("_C/*.so"), *root.rglob("*.py")])
    return hashlib.sha256(os.fsencode("\n".join(map(file_identity, files)))).hexdigest()
