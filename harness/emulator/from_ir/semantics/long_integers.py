"""Integers of more than 64 bits. Compilers use them to move bits and for wide products."""

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.types import Type
from . import bits
from .values import Value


def cast(b: Builder, opcode: str, source: Value, to: Type) -> list[Register]:
    registers, widths = source.registers, source.type.widths
    if to.kind == "vector" or opcode not in ("trunc", "zext", "sext", "ptrtoint", "inttoptr"):
        raise NotModelled(f"`{opcode}` from {source.type.bits} to {to.bits} bits")
    if opcode == "sext":
        top = bits.resize(b, registers[-1], widths[-1], 64, signed=True)
        sign = bits.with_number(b, "ashr", top, 63)
        registers = [*registers, *[sign] * len(to.widths)]
        widths += (64,) * len(to.widths)
    return bits.repack(b, registers, widths, to.widths)


def binary(b: Builder, opcode: str, left: Value, right: Value) -> list[Register]:
    widths = left.type.widths
    if opcode in ("and", "or", "xor"):
        parts = zip(widths, left.registers, right.registers, strict=True)
        return [bits.binary(b, opcode, *part) for part in parts]
    shift = b.known.get(right.registers[0])
    if left.type.kind == "int" and shift and opcode == "lshr":
        dropped = (64,) * (shift // 64) + ((shift % 64,) if shift % 64 else ())
        return bits.repack(b, left.registers, widths, dropped + widths)[len(dropped) :]
    if left.type.kind == "int" and shift and opcode == "shl":
        zeros = [b.number(0)] * shift
        return bits.repack(b, zeros + left.registers, (1,) * shift + widths, widths)
    if widths != (64, 64) or opcode not in ("add", "sub", "mul"):
        raise NotModelled(f"`{opcode}` on integers of {left.type.scalar.bits} bits")
    (a_low, a_high), (b_low, b_high) = left.registers, right.registers
    low = b.op(f"{opcode}64", a_low, b_low)
    if opcode == "mul":
        high = b.op("index64", b.op("mulhi64", a_low, b_low), a_low, b_high)
        return [low, b.op("index64", high, a_high, b_low)]
    carry = b.op("icmp.ult64", *((low, a_low) if opcode == "add" else (a_low, b_low)))
    return [low, b.op(f"{opcode}64", b.op(f"{opcode}64", a_high, b_high), b.op("zext64", carry))]


def compare(b: Builder, predicate: str, left: Value, right: Value) -> Register:
    """The highest part that differs decides, and only the top part has a sign."""
    parts = list(zip(left.type.widths, left.registers, right.registers, strict=True))
    result = bits.compare(b, predicate.replace("s", "u"), *parts[0])
    for number, part in enumerate(parts[1:], start=2):
        here = bits.compare(b, predicate.replace("s", "u" if number < len(parts) else "s"), *part)
        result = b.select(bits.compare(b, "eq", *part), result, here)
    return result
