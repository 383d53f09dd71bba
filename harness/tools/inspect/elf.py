"""The two things that we need from ELF: a code object's target, and a host file's sections.

Only the section table is read, so the cost does not grow with a library's symbols.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gfxmatrix.matrix.targets import Processor, known_targets

from .fields import Damaged, Data, unpack

MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian: the only kind that ROCm has
HEADER_BYTES = 64
_EM_AMDGPU = 224
_SHT_NOBITS = 8
_SHN_XINDEX = 0xFFFF
_SECTION = "<II16xQQI20x"
_ABI_OF_V4 = 2


class Section(NamedTuple):
    """A section of an ELF file."""

    name: bytes
    start: int
    end: int


def is_code_object(header: Data) -> bool:
    return bool(unpack("<H", header, 18, HEADER_BYTES, "the ELF header")[0] == _EM_AMDGPU)


def code_object_target(header: Data) -> str:
    abi, flags = unpack("<8xB39xI", header, 0, HEADER_BYTES, "the ELF header")
    processor = _processors().get(flags & 0xFF)
    if not processor:
        return f"unknown-{flags & 0xFF:#x}"
    if abi >= _ABI_OF_V4:  # two bits each: unsupported, either, off, on
        modes = {"sramecc": flags >> 10 & 3, "xnack": flags >> 8 & 3}
    else:  # one bit each, so it cannot say "either"
        modes = {"sramecc": 2 | flags >> 9 & 1, "xnack": 2 | flags >> 8 & 1}
    settings = [name + "-+"[modes[name] - 2] for name in processor.features if modes[name] >= 2]
    return ":".join([processor.name, *settings])


def sections(data: Data) -> Iterator[Section]:
    """Return the sections that have contents in the file."""

    def entry(index: int) -> tuple[int, ...]:
        return unpack(_SECTION, data, table + index * 64, len(data), "the ELF section table")

    table, count, names_index = unpack("<40xQ12xHH", data, 0, len(data), "the ELF header")
    if not table:
        return
    # Counts that do not fit the header are kept in the first entry.
    count = count or entry(0)[3]
    names = entry(entry(0)[4] if names_index == _SHN_XINDEX else names_index)[2]
    entry(max(count - 1, 0))
    for name, kind, start, size, _ in map(entry, range(1, count)):
        if kind != _SHT_NOBITS:
            if start + size > len(data) or names + name > len(data):
                raise Damaged("an ELF section lies beyond the end of the file")
            text = data[names + name : names + name + 128].partition(b"\0")[0]
            yield Section(text, start, start + size)


@cache
def _processors() -> dict[int | None, Processor]:
    return {one.elf_mach: one for one in known_targets().processors.values()}
