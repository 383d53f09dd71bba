"""LLVM's instructions, other than control flow and calls. Vectors are lists of registers."""

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.instructions import CASTS, FLOAT_BINARY, INTEGER_BINARY, Instruction
from ..ir.types import Type
from . import bits, floats, long_integers, memory
from .values import Value


def lower(b: Builder, it: Instruction, operands: list[Value]) -> list[Register]:
    opcode = it.opcode
    if opcode == "fence":  # one thread runs every lane, so memory is always in order
        return []
    first, kind = operands[0], operands[0].type.scalar
    if opcode in ("extractelement", "insertelement"):
        return _element(b, operands)
    if opcode in CASTS:
        return _cast(b, opcode, first, it.type)
    if opcode in INTEGER_BINARY:
        if kind.bits > 64:
            return long_integers.binary(b, opcode, first, operands[1])
        return [bits.binary(b, opcode, kind.bits, x, y) for x, y in _pairs(*operands)]
    if opcode in FLOAT_BINARY:
        return [floats.apply(b, opcode, kind, x, y) for x, y in _pairs(*operands)]
    match opcode:
        case "icmp":
            return compare(b, it.words[0], *operands)
        case "fcmp":
            return [floats.compare(b, it.words[0], kind, x, y) for x, y in _pairs(*operands)]
        case "select":
            pairs = _pairs(operands[1], operands[2])
            each = len(pairs) // len(first.registers)
            return [b.select(first.registers[n // each], *pair) for n, pair in enumerate(pairs)]
        case "shufflevector":
            both = first.registers + operands[1].registers
            return [both[b.known[index]] for index in operands[2].registers]
        case "extractvalue" | "insertvalue":
            return _member(operands, it.words)
        case "freeze":
            return first.registers
        case "fneg":
            return [floats.negate(b, kind, x) for x in first.registers]
        case "load":
            return memory.load(b, it.type, memory.locate(b, first, it.type, "read"))
        case "store":
            memory.store(b, first, memory.locate(b, operands[1], first.type, "write"))
            return []
        case "atomicrmw":
            place = memory.locate(b, first, operands[1].type, "write")
            return memory.atomic(b, it.words[0], place, operands[1])
        case "cmpxchg":
            place = memory.locate(b, first, operands[1].type, "write")
            old = memory.atomic(b, "cmpxchg", place, operands[2], operands[1].one)
            return [*old, *compare(b, "eq", Value(operands[1].type, old), operands[1])]
    raise NotModelled(f"the instruction `{opcode}` in the middle of a block")


def _pairs(left: Value, right: Value) -> list[tuple[Register, Register]]:
    return list(zip(left.registers, right.registers, strict=True))


def compare(b: Builder, predicate: str, left: Value, right: Value) -> list[Register]:
    width = left.type.scalar.bits
    if width > 64:
        return [long_integers.compare(b, predicate, left, right)]
    return [bits.compare(b, predicate, width, x, y) for x, y in _pairs(left, right)]


def _element(b: Builder, operands: list[Value]) -> list[Register]:
    vector, index = operands[0], operands[-1]
    if vector.type.scalar.bits > 64:
        raise NotModelled("vectors with elements of more than 64 bits")
    elements = list(vector.registers)
    if index.one in b.known:
        place = b.known[index.one] % len(elements)
        if len(operands) == 2:
            return [elements[place]]
        elements[place] = operands[1].one
        return elements
    chosen = [bits.with_number(b, "icmp.eq", index.one, n) for n in range(len(elements))]
    if len(operands) == 3:
        return [b.select(c, operands[1].one, old) for c, old in zip(chosen, elements, strict=True)]
    result = elements[0]
    for condition, element in zip(chosen[1:], elements[1:], strict=True):
        result = b.select(condition, element, result)
    return [result]


def _member(operands: list[Value], indices: list[str]) -> list[Register]:
    kind, registers = operands[0]
    start = 0
    for index in indices:
        kind, offset = kind.field(int(index))
        start += offset
    stop = start + len(kind.widths)
    if len(operands) == 1:
        return registers[start:stop]
    return registers[:start] + operands[1].registers + registers[stop:]


def _cast(b: Builder, opcode: str, source: Value, to: Type) -> list[Register]:
    old, new = source.type.scalar, to.scalar
    if opcode == "bitcast":
        return bits.repack(b, source.registers, source.type.widths, to.widths)
    if max(old.bits, new.bits) > 64:
        return long_integers.cast(b, opcode, source, to)

    def one(x: Register) -> Register:
        match opcode:
            case "fpext" | "fptrunc":
                return floats.convert(b, x, old, new)
            case "sitofp" | "uitofp":
                return floats.from_integer(b, x, old.bits, new, opcode == "sitofp")
            case "fptosi" | "fptoui":
                return floats.to_integer(b, x, old, new.bits, opcode == "fptosi")
            case "addrspacecast":
                return memory.cast_space(b, x, old, new)
        return bits.resize(b, x, old.bits, new.bits, opcode == "sext")

    return [one(x) for x in source.registers]
