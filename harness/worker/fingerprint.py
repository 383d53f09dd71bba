"""A digest of the builds that a worker would use, which is the same on any copy of a machine."""

import hashlib
import importlib.util
import os
import re
import zlib
from pathlib import Path

from ..rocm.installation import Installation

_ROCM_LIBRARY = re.compile(r"lib(amd|hip|roc|migraphx).*\.so")
# For each package, the file that holds its version, and its compiled parts.
_PACKAGES = {"triton": ("__init__.py", "_C/*.so"), "torch": ("version.py", "lib/libtorch*.so")}


def fingerprint(installation: Installation) -> str:
    """Return a digest of ROCm's libraries, Triton and PyTorch."""
    parts: list[object] = [installation.versions]
    for folder in filter(Path.is_dir, installation.folders):
        libraries = sorted(
            folder / name for name in os.listdir(folder) if _ROCM_LIBRARY.match(name)
        )
        parts += [_identity(path) for path in libraries]
    for name, (version, compiled) in _PACKAGES.items():
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            package = Path(spec.origin).parent
            parts += [path.read_bytes() for path in package.glob(version)]
            parts += [_identity(path) for path in sorted(package.glob(compiled))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _identity(path: Path) -> tuple[object, ...]:
    """Return a library's real name, its size and a checksum of its start, which has its build ID.

    Its times would differ from one machine to the next.
    """
    try:
        with path.open("rb") as file:
            return path.resolve().name, zlib.crc32(file.read(4096)), file.seek(0, os.SEEK_END)
    except OSError:  # a link to nothing
        return (path.name,)
