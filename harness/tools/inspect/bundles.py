"""Clang's offload bundles, plain and compressed. Only the table of entries is read."""

import re
import zlib
from collections.abc import Iterator

import zstandard

from .fields import Damaged, Data, unpack

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
PORTABLE = "amdgcnspirv"
"""SPIR-V, which the runtime compiles for whatever device it finds."""
MAX_TABLE_BYTES = 64 << 10  # room for about a thousand targets

_COMPRESSED_HEADERS = {1: ("<8xI8x", 20), 2: ("<8xII8x", 24), 3: ("<8xQQ8x", 32)}
_ZLIB, _ZSTD = 0, 1
_NOT_PADDING = re.compile(rb"[^\0]")
# The triple's fourth field is empty or, from old compilers, absent.
_DEVICE_ENTRY = re.compile(rb"\w+-[\w.]+-amd-amdhsa-(?:unknown)?-?([\w:+-]+)")


def bundles(data: Data, start: int, end: int) -> Iterator[frozenset[str]]:
    """Return the target IDs of each bundle in a range.

    A library has a bundle for each source file.
    """
    while found := _NOT_PADDING.search(data, start, end):
        start = found.start()
        if data[start : start + len(COMPRESSED_MAGIC)] == COMPRESSED_MAGIC:
            targets, size = _compressed(data, start, end)
        else:
            targets, size = _table(data[start : min(start + MAX_TABLE_BYTES, end)], end - start)
        yield targets
        start += size


def entry_target(entry_id: bytes) -> str | None:
    """Return the target ID in the name of a bundle's entry.

    `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` gives `gfx90a:xnack-`. The host's gives None.
    """
    match = _DEVICE_ENTRY.fullmatch(entry_id)
    return match[1].decode() if match else None


def _table(head: bytes, available: int) -> tuple[frozenset[str], int]:
    """Return the targets of the bundle that starts with `head`, and the bundle's size."""
    if not head.startswith(MAGIC):
        raise Damaged("there are other bytes where an offload bundle should start")
    what = "an offload bundle's table"
    (count,) = unpack("<Q", head, len(MAGIC), available, what)
    if count * 24 > MAX_TABLE_BYTES:
        raise Damaged(f"an offload bundle claims {count} entries, which is past our limit")
    position = size = len(MAGIC) + 8
    targets = set()
    for _ in range(count):
        offset, length, id_length = unpack("<QQQ", head, position, available, what)
        position += 24 + id_length
        if position > len(head) or offset + length > available:
            raise Damaged("an offload bundle is cut off")
        size = max(size, position, offset + length)
        if length and (target := entry_target(head[position - id_length : position])):
            targets.add(target)
    return frozenset(targets), size


def _compressed(data: Data, start: int, end: int) -> tuple[frozenset[str], int]:
    what = "a compressed bundle's header"
    version, method = unpack("<4xHH", data, start, end, what)
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise Damaged(f"a compressed bundle has unknown version {version} or method {method}")
    layout, header_size = _COMPRESSED_HEADERS[version]
    *stated, full_size = unpack(layout, data, start, end, what)
    if stated:
        size = stated[0]
    else:  # version 1 does not state its size, so it runs to the next of its kind
        following = data.find(data[start : start + 8], start + header_size, end)
        size = (end if following < 0 else following) - start
    if not header_size < size <= end - start:
        raise Damaged("a compressed bundle is cut off")
    # A zstd block, the least that can be decoded, is at most 128 KiB.
    packed = data[start + header_size : start + min(size, 4 * MAX_TABLE_BYTES)]
    try:
        if method == _ZLIB:
            head = zlib.decompressobj().decompress(packed, MAX_TABLE_BYTES)
        else:
            reader = zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(packed)
            head = reader.read(MAX_TABLE_BYTES)
    except (zlib.error, zstandard.ZstdError) as error:
        raise Damaged(f"a compressed bundle does not decompress ({error})") from error
    return _table(head, full_size)[0], size
