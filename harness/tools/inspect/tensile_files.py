"""What the files of a Tensile folder, and the libraries that read one, say must be in it."""

import os
import re
import zlib
from typing import IO, NamedTuple

import msgspec

from .fields import Damaged, Data

MAX_TABLE_BYTES = 256 << 20
INDEX = re.compile(r"TensileLibrary(?:(?:_lazy)?_(gfx\w+)[\w+-]*)?\.(?:dat|yaml)(?:\.zlib)?")
TABLE = re.compile(r"(TensileLibrary_.*)\.(?:dat|yaml)(?:\.zlib)?")
OPERATORS = "hipblasltExtOpLibrary.dat"
"""hipBLASLt's list of its kernels that are no GEMMs."""

_LIBRARY = re.compile(r"lib(rocblas|hipblaslt|hipsparselt)(?:-\w+)?\.so[\d.]*")
_NAMED_FILE = re.compile(rb"TensileLibrary_[\w-]+|extop_gfx\w+\.co")
_SHARED_FILE = re.compile(
    rb"hipblasltTransform\.hsaco|hipblasltExtOpLibrary\.dat|TensileLiteLibrary_lazy_Mapping"
)
_MESSAGEPACK_MAPS = (*range(0x80, 0x90), 0xDE, 0xDF)
# A solution says whether it was compiled from source, into an .hsaco, or assembled into a .co.
_KINDS_OF_CODE = {".hsaco": b"\xacsourceKernel\xc3", ".co": b"\xacsourceKernel\xc2"}


class Needs(NamedTuple):
    """What a BLAS library looks for beside itself."""

    folder: str
    """Such as `rocblas`."""
    version: str
    """The folder between that one and `library`, in builds that have one."""
    files: frozenset[str]
    """Those that it reads on every GPU. A name may lack its suffix."""


def needs_of_library(path: str, data: Data, constants: tuple[int, int] | None) -> Needs | None:
    """Return what a host file needs, if it is a BLAS library. `constants` is its .rodata."""
    if not (library := _LIBRARY.fullmatch(os.path.basename(path))):
        return None
    start, end = constants or (0, 0)
    if constants and data.find(b"TensileLibrary", start, end) < 0:  # built without Tensile
        return None
    version = re.compile(rb"/%b/([\d.]+)/library" % library[1].encode()).search(data, start, end)
    files = frozenset(name.decode() for name in _SHARED_FILE.findall(data, start, end))
    return Needs(library[1], version[1].decode() if version else "", files)


def named_in(name: str, head: bytes, rest: IO[bytes]) -> frozenset[str]:
    """Return what a file names: an index its tables, and a table the suffixes of its code."""
    is_index = name == OPERATORS or (INDEX.fullmatch(name) and "_lazy_" in name)
    if not is_index and (INDEX.fullmatch(name) or not TABLE.fullmatch(name)):
        return frozenset()
    data = _contents(name, head + rest.read(MAX_TABLE_BYTES))
    if is_index:
        return frozenset(found.decode() for found in _NAMED_FILE.findall(data))
    # Only rocBLAS has both kinds of code, and its tables are named like this.
    if not name.startswith("TensileLibrary_Type_"):
        return frozenset()
    return frozenset(suffix for suffix, sign in _KINDS_OF_CODE.items() if sign in data)


def _contents(name: str, data: bytes) -> bytes:
    try:
        if name.endswith(".zlib"):
            data = zlib.decompressobj().decompress(data, MAX_TABLE_BYTES + 1)
        if len(data) > MAX_TABLE_BYTES:
            raise Damaged(f"the table is past our limit of {MAX_TABLE_BYTES >> 20} MiB")
        if not data:
            raise Damaged("the table is empty")
        if ".yaml" not in name:
            if data[0] not in _MESSAGEPACK_MAPS:  # such as the pointer that Git LFS leaves
                raise Damaged("the table is not in MessagePack format")
            msgspec.msgpack.decode(data, type=msgspec.Raw)
    except (zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise Damaged(f"the table cannot be decoded ({error})") from error
    return data
