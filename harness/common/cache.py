"""A folder of builds, safe under parallel workers, self-repairing and bounded in size."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from gfxmatrix.matrix.errors import UsageError

DEFAULT_LIMIT_MIB = 4096
_MANIFEST = ".manifest.json"
_IN_USE_SECONDS = 3600  # an entry used this recently may be open in another run


def cache_root() -> Path:
    if chosen := os.environ.get("GFXMATRIX_CACHE"):
        root = Path(chosen).absolute()
        root.mkdir(parents=True, exist_ok=True)
        return root
    with contextlib.suppress(OSError):
        root = platformdirs.user_cache_path("gfxmatrix", ensure_exists=True)
        if os.access(root, os.W_OK):
            return root
    # The home is read-only. We load code from the cache, so nobody else may own this folder.
    root = Path(tempfile.gettempdir(), f"gfxmatrix-cache-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    if root.lstat().st_uid != os.getuid():
        raise UsageError(f"{root} belongs to another user. Set GFXMATRIX_CACHE to your own folder.")
    return root


def file_identity(path: Path) -> str:
    """Return a key part for a file too large to hash, such as a compiler or a library."""
    status = path.stat()
    return f"{path.resolve()}:{status.st_size}:{status.st_mtime_ns}"


def cached_build(kind: str, key: Iterable[str | bytes], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled.

    `key` holds everything that can change its contents.
    """
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(os.fsencode(part)).digest())
    folder = cache_root() / "builds" / f"{kind}-{digest.hexdigest()[:32]}"
    if not _is_intact(folder):
        folder.parent.mkdir(exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_intact(folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                # Written last: a build that was cut off has no manifest, and is made again.
                (folder / _MANIFEST).write_text(json.dumps(_checksums(folder)))
    os.utime(folder)
    return folder


def _checksums(folder: Path) -> dict[str, int]:
    return {
        str(path.relative_to(folder)): zlib.crc32(path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file() and path.name != _MANIFEST
    }


def _is_intact(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_bytes()) == _checksums(folder))
    except (OSError, ValueError):
        return False


def trim() -> None:
    """Remove the least recently used entries until the cache is within its limit, once an hour."""
    limit = os.environ.get("GFXMATRIX_CACHE_MIB", str(DEFAULT_LIMIT_MIB))
    if not limit.isdecimal():
        raise UsageError(f"GFXMATRIX_CACHE_MIB must be a whole number, not {limit!r}.")
    # Measuring a full cache takes a good part of a second, which a short run would notice.
    stamp = cache_root() / f".trimmed-to-{limit}"
    if stamp.exists() and abs(time.time() - stamp.stat().st_mtime) < _IN_USE_SECONDS:
        return
    stamp.touch()
    entries = []
    for folder in cache_root().glob("builds/*/"):
        with contextlib.suppress(FileNotFoundError):  # another run is trimming too
            size = sum(path.lstat().st_size for path in folder.rglob("*"))
            entries.append((folder.stat().st_mtime, size, folder))
    excess = sum(size for _, size, _ in entries) - (int(limit) << 20)
    for used, size, folder in sorted(entries):
        if excess <= 0 or time.time() - used < _IN_USE_SECONDS:
            break
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)
        excess -= size
