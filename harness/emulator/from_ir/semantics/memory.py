"""Memory. An access first locates each lane's address, which is where bounds are checked."""

from collections.abc import Sequence
from typing import Literal

from ..builder import Builder, Register
from ..errors import NotModelled
from ..image import LDS_APERTURE, PRIVATE_APERTURE
from ..ir import types
from ..ir.types import Type
from ..operations import ATOMICS
from . import bits
from .values import Call, Value, models

Access = Literal["read", "write"]

_LARGEST_VALUE = 4096  # the size of the machine's stand-in memory for idle lanes
_APERTURES = {types.LDS: LDS_APERTURE, types.PRIVATE: PRIVATE_APERTURE}
_LOCATORS = {types.LDS: "locate_lds", types.PRIVATE: "locate_private"}
_LOCATORS |= dict.fromkeys((types.FLAT, types.GLOBAL, types.CONSTANT), "locate_flat")


def displace(
    b: Builder, base: Value, offset: int, terms: Sequence[tuple[Value, int]] = ()
) -> list[Register]:
    """`base + offset + index * stride + ...`"""
    width = base.type.scalar.bits
    if width > 64:
        raise NotModelled("arithmetic on buffer pointers")
    results = []
    for n in range(max(len(value.registers) for value in (base, *(index for index, _ in terms)))):
        address = base.registers[n % len(base.registers)]
        for (kind, registers), stride in terms:
            index = bits.resize(b, registers[n % len(registers)], kind.scalar.bits, width, True)
            address = b.op(f"index{width}", address, index, b.number(stride, width))
        results.append(bits.with_number(b, "add", address, offset) if offset else address)
    return results


def cast_space(b: Builder, address: Register, old: Type, new: Type) -> Register:
    if old.bits == new.bits:
        return address
    if old.space in _APERTURES:
        flat = bits.with_number(b, "or", b.op("zext64", address), _APERTURES[old.space])
        return b.select(bits.with_number(b, "icmp.eq", address, -1), b.number(0, 64), flat)
    if new.space in _APERTURES:
        is_null = bits.with_number(b, "icmp.eq", address, 0)
        return b.select(is_null, b.number(-1), b.op("low_half", address))
    raise NotModelled(f"a cast from address space {old.space} to {new.space}")


def locate(
    b: Builder, pointer: Value, what: Type | Register, access: Access, when: Register | None = None
) -> Register:
    """Host addresses for a type or a number of bytes. Where `when` is false, reads give zero."""
    if pointer.type.space not in _LOCATORS:
        raise NotModelled(f"memory in address space {pointer.type.space}")
    if isinstance(what, Type):
        if what.size > _LARGEST_VALUE:
            raise NotModelled(f"a single {access} of {what.size} bytes")
        what = b.number((what.bits + 7) // 8 or what.size)
    operands = (pointer.one, what, b.number(1) if when is None else when)
    name = _LOCATORS[pointer.type.space]
    return b.emit(name, operands, (access == "write", b.site()), [True])[0]


def word_widths(leaf: Type) -> tuple[int, ...]:
    """The pieces in which a scalar or vector crosses to or from memory."""
    if leaf.widths[0] == 64 and leaf.bits % 64 == 0:
        return (64,) * (leaf.bits // 64)
    size = (leaf.bits + 7) // 8
    return (32,) * (size // 4) + (16,) * (size >> 1 & 1) + (8,) * (size & 1)


def load(b: Builder, kind: Type, place: Register) -> list[Register]:
    registers = []
    for offset, leaf in kind.leaves:
        words, widths = [], word_widths(leaf)
        for width in widths:
            words += b.emit(f"load{width}", [place], [offset], [width > 32])
            offset += width // 8
        registers += bits.repack(b, words, widths, leaf.widths)
    return registers


def store(b: Builder, value: Value, place: Register) -> None:
    start = 0
    for offset, leaf in value.type.leaves:
        registers, widths = value.registers[start : start + len(leaf.widths)], word_widths(leaf)
        start += len(registers)
        for width, word in zip(widths, bits.repack(b, registers, leaf.widths, widths), strict=True):
            b.emit(f"store{width}", [place, word], [offset, b.site()])
            offset += width // 8


def atomic(
    b: Builder, name: str, place: Register, operand: Value, expected: Register | None = None
) -> list[Register]:
    kind = operand.type.scalar
    key = name if name in ATOMICS else f"{name}.{kind.kind}"
    if key not in ATOMICS or kind.bits > 64:
        raise NotModelled(f"the atomic operation `{name}` on {kind.bits} bits")
    size, number = kind.bits // 8, list(ATOMICS).index(key)
    return [
        b.emit(
            "atomic",
            (place, element, element if expected is None else expected),
            (number, size, n * size, b.site()),
            [size == 8],
        )[0]
        for n, element in enumerate(operand.registers)
    ]


def copy(b: Builder, target: Value, source: Value, size: Register) -> None:
    some = bits.with_number(b, "icmp.ne", size, 0)
    places = (locate(b, target, size, "write", some), locate(b, source, size, "read", some))
    b.emit("copy", (*places, size), [b.site()])


@models(r"mem(cpy|move|set)(\.inline)?")
def _block_operation(b: Builder, call: Call) -> list[Register]:
    target, source, length = call.arguments[:3]
    size = length.one
    if b.wide[size]:
        size = b.op("low_half", bits.with_number(b, "umin", size, 2**32 - 1))
    if source.type.kind == "ptr":
        copy(b, target, source, size)
    else:
        place = locate(b, target, size, "write", bits.with_number(b, "icmp.ne", size, 0))
        b.emit("fill", (place, source.one, size), [b.site()])
    return []


@models(r"masked\.load")
def _masked_load(b: Builder, call: Call) -> list[Register]:
    pointer, *_, mask, other = call.arguments
    kind, results = call.type.scalar, []
    for n, (on, fallback) in enumerate(zip(mask.registers, other.registers, strict=True)):
        element = Value(pointer.type, displace(b, pointer, n * kind.size))
        results.append(
            b.select(on, load(b, kind, locate(b, element, kind, "read", on))[0], fallback)
        )
    return results


@models(r"masked\.store")
def _masked_store(b: Builder, call: Call) -> list[Register]:
    value, pointer, *_, mask = call.arguments
    kind = value.type.scalar
    for n, (on, register) in enumerate(zip(mask.registers, value.registers, strict=True)):
        element = Value(pointer.type, displace(b, pointer, n * kind.size))
        store(b, Value(kind, [register]), locate(b, element, kind, "write", on))
    return []


@models(r"amdgcn\.is\.(shared|private)")
def _is_in_aperture(b: Builder, call: Call) -> list[Register]:
    aperture = LDS_APERTURE if "shared" in call.name else PRIVATE_APERTURE
    upper = bits.extract(b, call.arguments[0].one, 64, 32, 32)
    return [bits.with_number(b, "icmp.eq", upper, aperture >> 32)]


@models("ptrmask")
def _mask_pointer(b: Builder, call: Call) -> list[Register]:
    return [bits.binary(b, "and", call.type.bits, *(value.one for value in call.arguments))]
