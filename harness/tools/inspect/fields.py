"""Bounds-checked reading of binary fields."""

import mmap
import struct
from typing import Any

Data = bytes | mmap.mmap


class Damaged(Exception):
    """The bytes break their format, or pass one of our limits. The caller names the file."""


def unpack(layout: str, data: Data, offset: int, end: int, what: str) -> tuple[Any, ...]:
    if offset + struct.calcsize(layout) > min(end, len(data)):
        raise Damaged(f"{what} is cut off")
    return struct.unpack_from(layout, data, offset)
