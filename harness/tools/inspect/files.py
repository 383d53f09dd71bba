"""The device code in each file of a folder or a wheel."""

import mmap
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from lzma import LZMAError
from pathlib import Path
from typing import IO

from gfxmatrix.matrix.errors import UsageError

from . import bundles, elf, kpack, tensile_files
from .fields import Damaged, Data

MAX_WHEEL_BYTES = 64 << 30
MAX_EXPANSION = 200
"""Libraries deflate to about a fifth. A member that expands far more is not one."""

_MAGICS = (elf.MAGIC, bundles.MAGIC, bundles.COMPRESSED_MAGIC, kpack.MAGIC)
# zipfile raises RuntimeError for encryption and NotImplementedError for unknown methods.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, ValueError)


@dataclass
class File:
    """A file to inspect, on disk or inside an archive."""

    path: str
    """A wheel's members are written as if the wheel were a folder."""
    kind: str = ""
    """Empty if it has no device code."""
    bundles: list[frozenset[str]] = field(default_factory=list)
    """Each is loaded on its own, and needs one target ID that suits the device."""
    archive: dict[str, frozenset[str]] = field(default_factory=dict)
    reference: kpack.Reference | None = None
    unread: str = ""
    """Device code in a form that we do not read."""
    needs: tensile_files.Needs | None = None
    names: frozenset[str] = frozenset()
    """For an index or a table of a Tensile folder, what it names."""


def read_path(path: Path) -> list[File]:
    with _naming(path):
        if path.is_dir():
            return [file for member in _walk(path, set()) for file in _read(member, False)]
        path.stat()
        if not path.is_file():
            raise Damaged("it is neither a file nor a folder")
        return _read(path, True)


def read_data(path: str, data: Data) -> File:
    magic = data[: len(bundles.MAGIC)]
    if magic.startswith(kpack.MAGIC):
        archive = kpack.archive_contents(data)
        return File(path, "kpack archive", list(archive.values()), archive)
    if not magic.startswith(elf.MAGIC):
        return _with_bundles(path, "offload bundle", list(bundles.bundles(data, 0, len(data))))
    if elf.is_code_object(data):
        return File(path, "code object", [frozenset({elf.code_object_target(data)})])
    return _read_host_file(path, data)


def _read_host_file(path: str, data: Data) -> File:
    sections = {name: (start, end) for name, start, end in elf.sections(data)}
    file = _with_device_code(path, data, sections)
    if needs := tensile_files.needs_of_library(path, data, sections.get(b".rodata")):
        file.needs, file.kind = needs, file.kind or "BLAS library"
    return file


def _with_device_code(path: str, data: Data, sections: dict[bytes, tuple[int, int]]) -> File:
    if span := sections.get(b".rocm_kpack_ref"):
        return File(path, "split binary", reference=kpack.reference(data, *span))
    if span := sections.get(b".hip_fatbin"):
        return _with_bundles(path, "fat binary", list(bundles.bundles(data, *span)))
    if b".llvm.offloading" in sections:
        return File(path, unread="OpenMP or relocatable device code")
    # An object file from -fgpu-rdc has a section for each entry.
    entries = [name.removeprefix(bundles.MAGIC) for name in sections]
    targets = frozenset(filter(None, map(bundles.entry_target, entries)))
    return _with_bundles(path, "fat binary", [targets])


def _with_bundles(path: str, kind: str, found: list[frozenset[str]]) -> File:
    found = [targets for targets in found if targets]
    return File(path, kind if found else "", found)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, as package managers' views are made of them."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    with _naming(folder):
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    for entry in entries:
        path = folder / entry.name
        if os.path.isdir(entry):
            yield from _walk(path, seen)
        elif os.path.isfile(entry):
            is_version_link = entry.is_symlink() and path.resolve().parent == real
            if not (is_version_link and ".so" in path.suffixes):
                yield path


def _read(path: Path, named_by_user: bool) -> list[File]:
    with _naming(path), path.open("rb") as file:
        head = file.read(elf.HEADER_BYTES)
        if head.startswith(_MAGICS):
            return [_read_mapped(str(path), file)]
        if path.suffix == ".whl" or (named_by_user and head.startswith(b"PK")):
            return list(_read_wheel(path))
        if named_by_user:
            raise Damaged("it is not a wheel, ELF file, offload bundle or kpack archive")
        return [File(str(path), names=tensile_files.named_in(path.name, head, file))]


def _read_mapped(path: str, file: IO[bytes]) -> File:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        data.madvise(mmap.MADV_RANDOM)  # we touch a page or two of each bundle
        return read_data(path, data)


def _read_wheel(path: Path) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as wheel:
            members = [member for member in wheel.infolist() if not member.filename.endswith("/")]
            size = sum(member.file_size for member in members)
            if size > min(MAX_WHEEL_BYTES, (64 << 20) + MAX_EXPANSION * path.stat().st_size):
                raise Damaged(f"it would unpack to {size >> 20} MiB, which is past our limit")
            for member in members:
                name = f"{path}/{member.filename}"
                with _naming(name), wheel.open(member) as packed:
                    yield _read_member(name, packed)
    except _ZIP_ERRORS as error:
        raise Damaged(f"it is not a sound zip archive ({error})") from error


def _read_member(name: str, packed: IO[bytes]) -> File:
    head = packed.read(elf.HEADER_BYTES)
    if not head.startswith(_MAGICS):
        return File(name, names=tensile_files.named_in(os.path.basename(name), head, packed))
    if head.startswith(elf.MAGIC) and elf.is_code_object(head):
        return read_data(name, head)
    # The section table comes last, and a deflated stream cannot be read backwards.
    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(packed, copy, 1 << 20)
        copy.flush()
        return _read_mapped(name, copy)


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise UsageError(f"cannot inspect {path}: {error}.") from error
    except OSError as error:
        raise UsageError(f"cannot inspect {path}: {error.strerror or error}.") from error
