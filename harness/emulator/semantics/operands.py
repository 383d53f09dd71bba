"""Reads sources and writes results, with the modifiers that any vector instruction can have."""

import struct

from ..builder import Builder, Value, constant
from ..decoder import Instruction, Operand
from ..operations import Operation
from ..processor import NotModelled
from ..registers import Register
from . import bits, dpp

_FLOAT_FORMATS = {"f16": "<e", "h16": "<e", "f64": "<d", "b64": "<d", "u64": "<d", "i64": "<d"}
_SET_SIGN = {
    1: Operation("u:u", "(a & ~((k >> 8 & 1) << (k & 31))) ^ (k >> 9 & 1) << (k & 31)"),
    2: Operation("U:U", "(a & ~((u64)(k >> 8 & 1) << 63)) ^ (u64)(k >> 9 & 1) << 63"),
}
_CLAMP = bits.both_widths("r:r", "a > 1 ? 1 : a > 0 ? a : 0")
_SCALE = bits.both_widths("r:r", "a * ((i32)k * 0.5f)")
_SUB_DWORD = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {"WORD_0": (0, 16), "WORD_1": (16, 16)}


def registers(b: Builder, operand: Operand) -> Value:
    """Return the registers that an operand names."""
    if operand.kind == "vector":
        return b.vector_register(operand.number, operand.words)
    if operand.kind == "scalar":
        return Value(operand.number, operand.words)
    raise NotModelled("an operand that is not a register")


def raw(b: Builder, operand: Operand, kind: str = "b32") -> Value:
    """Return an operand's bits. The type decides only what a constant stands for."""
    if operand.kind in ("vector", "scalar"):
        return registers(b, operand)
    words = 2 if kind.endswith("64") else 1
    number = operand.number
    if operand.kind == "float":
        number = int.from_bytes(struct.pack(_FLOAT_FORMATS.get(kind, "<f"), operand.real), "little")
        number >>= 16 if kind == "bf16" else 0
    elif operand.kind == "literal" and 0 <= number < 2**32:
        if kind == "f64":
            number <<= 32
        elif kind == "i64":
            number -= number >> 31 << 32
    return constant(number, words)


def plain(b: Builder, operand: Operand, kind: str = "b32") -> Value:
    """Return the bits of an operand that must have no modifiers."""
    if operand.negate or operand.absolute or operand.sign_extend or operand.high_half:
        raise NotModelled("a modifier on this operand")
    return raw(b, operand, kind)


def mask(b: Builder, operand: Operand) -> Value:
    """Return an operand that has one bit for each lane."""
    return plain(b, operand, f"b{b.lanes}")


def assign(b: Builder, operand: Operand, value: Value) -> None:
    """Write an operand's registers, unless it is `null`."""
    if operand.kind != "none":
        b.assign(registers(b, operand), value)


def assign_mask(b: Builder, operand: Operand, value: Value) -> None:
    if b.enabled:
        value = bits.AND[b.lanes](b, value, b.enabled)
    assign(b, operand, value)


def with_sign(b: Builder, value: Value, sign_bit: int, absolute: bool, negate: bool) -> Value:
    if not (absolute or negate):
        return value
    return _SET_SIGN[value.words](b, value, k=sign_bit | absolute << 8 | negate << 9)


def source(b: Builder, instruction: Instruction, index: int, operand: Operand, kind: str) -> Value:
    """Return source number `index` as a 32-bit or 64-bit value, with its modifiers applied."""
    value, width, first = raw(b, operand, kind), bits.width_of(kind), 0
    if instruction.modifiers:
        if index == 0:
            value = dpp.moved(b, instruction, value)
        selected = instruction.take(f"src{index}_sel")
        if selected == "WORD_1" and width == 16:
            first = 16
        elif selected in _SUB_DWORD:
            start, size = _SUB_DWORD[selected]
            value = bits.field(b, value, start, size, operand.sign_extend)
        if width == 16 and "op_sel" in instruction.modifiers:
            first = 16 * [*instruction.numbers("op_sel")[:-1], 0, 0][index]
    if operand.high_half:
        first = 16
    if (operand.negate or operand.absolute) and kind[0] in "iu":
        raise NotModelled("the sign modifier of an integer")
    value = with_sign(b, value, first + width - 1, operand.absolute, operand.negate)
    return bits.widen(b, value, kind, first) if width == 16 else value


def output_modifiers(b: Builder, instruction: Instruction, value: Value) -> Value:
    """Apply a float result's `mul`, `div` and `clamp`."""
    halves = 2 * instruction.number("mul", 1) // instruction.number("div", 1)
    if halves != 2:
        value = _SCALE[32 * value.words](b, value, k=halves)
    return _CLAMP[32 * value.words](b, value) if instruction.flag("clamp") else value


def write_result(
    b: Builder, instruction: Instruction, value: Value, kind: str, keeps_half: bool = True
) -> None:
    """Write the destination, or the part of it that the instruction selects.

    `keeps_half` says whether a 16-bit result leaves the other half alone, or clears it.
    """
    operand = instruction.operands[0]
    target = registers(b, operand)
    if instruction.modifiers and "f" in kind:
        value = output_modifiers(b, instruction, value)
    value = bits.narrow(b, value, kind)
    is_half = kind.endswith("16")
    if "dst_sel" in instruction.modifiers:
        value = _sub_dword(
            b, instruction, target, bits.field(b, value, 0, 16) if is_half else value
        )
    elif is_half:
        high = instruction.numbers("op_sel")[-1] or operand.high_half
        rest = target if (keeps_half or high) and target.is_vector else 0
        value = bits.insert(b, rest, value, 16 * high, 16)
    write_enabled(b, target, value)


def write_enabled(b: Builder, target: Value, value: Value) -> None:
    """Write vector registers in the lanes that EXEC, and any DPP control, leave enabled."""
    if b.enabled:
        pairs = zip(target.parts(), value.parts(), strict=True)
        value = b.joined([bits.SELECT(b, old, new, b.enabled) for old, new in pairs])
    b.assign(target, value)


def _sub_dword(b: Builder, instruction: Instruction, target: Value, value: Value) -> Value:
    selected, unused = instruction.take("dst_sel"), instruction.take("dst_unused")
    if selected == "DWORD":
        return value
    first, width = _SUB_DWORD[selected]
    if unused == "UNUSED_SEXT":
        value, width = bits.field(b, value, 0, width, signed=True), 32 - first
    return bits.insert(b, target if unused == "UNUSED_PRESERVE" else 0, value, first, width)


SCC, M0, MODE = (Value(one) for one in (Register.SCC, Register.M0, Register.MODE))
