"""Kpack archives, which hold the device code that was split out of host libraries."""

from typing import TypeVar

import msgspec

from .fields import Damaged, Data, unpack

MAGIC = b"KPAK"
MAX_TABLE_BYTES = 64 << 20
TARGET_PLACEHOLDER = "@GFXARCH@"

T = TypeVar("T")


class Reference(msgspec.Struct):
    """What a host library keeps in place of its bundles."""

    kernel_name: str
    kpack_search_paths: list[str]


class _Kernel(msgspec.Struct):
    pass


class _Table(msgspec.Struct):
    toc: dict[str, dict[str, _Kernel]]


def archive_contents(data: Data) -> dict[str, frozenset[str]]:
    """Return the targets of each bundle, by a key such as `lib/librocblas.so#0`."""
    version, offset = unpack("<4xIQ", data, 0, len(data), "the kpack header")
    if version != 1:
        raise Damaged(f"the kpack archive has unknown version {version}")
    if offset >= len(data):
        raise Damaged("the kpack archive is cut off")
    table = _decode(data, offset, len(data), _Table, "the kpack table")
    return {key: frozenset(targets) for key, targets in table.toc.items()}


def reference(data: Data, start: int, end: int) -> Reference:
    return _decode(data, start, end, Reference, "the kpack reference")


def _decode(data: Data, start: int, end: int, kind: type[T], what: str) -> T:
    if end - start > MAX_TABLE_BYTES:
        raise Damaged(f"{what} is past our limit of {MAX_TABLE_BYTES >> 20} MiB")
    packed = data[start:end]
    try:
        # Skipping over it first proves that no stated length is larger than the data.
        msgspec.msgpack.decode(packed, type=msgspec.Raw)
        return msgspec.msgpack.decode(packed, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(f"{what} cannot be decoded ({error})") from error
