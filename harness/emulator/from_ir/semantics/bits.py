"""Integers of any width up to 64 bits, and moving bits between registers."""

from collections.abc import Sequence

from ..builder import Builder, Register

_SIGNED = {"sdiv", "srem", "ashr", "smin", "smax"}
_CAN_OVERFLOW = {"add", "sub", "mul", "shl", *_SIGNED}


def held_in(width: int) -> int:
    return 64 if width > 32 else 32


def moved(b: Builder, register: Register) -> Register:
    return b.op("move64" if b.wide[register] else "move32", register)


def with_number(b: Builder, name: str, register: Register, number: int) -> Register:
    size = 64 if b.wide[register] else 32
    return b.op(f"{name}{size}", register, b.number(number, size))


def wrap(b: Builder, register: Register, width: int) -> Register:
    return register if width in (32, 64) else with_number(b, "and", register, (1 << width) - 1)


def sign_filled(b: Builder, register: Register, width: int) -> Register:
    """With the sign copied through the whole register."""
    spare = held_in(width) - width
    if not spare:
        return register
    return with_number(b, "ashr", with_number(b, "shl", register, spare), spare)


def resize(b: Builder, register: Register, old: int, new: int, signed: bool = False) -> Register:
    if new < old:
        return extract(b, register, old, 0, new)
    if signed and new > old:
        register = sign_filled(b, register, old)
    if old <= 32 < new:
        register = b.op("sext64" if signed else "zext64", register)
    return wrap(b, register, new) if signed and new > old else register


def binary(b: Builder, name: str, width: int, left: Register, right: Register) -> Register:
    if width == 1 and name in ("and", "or"):
        return b.op("both" if name == "and" else "either", left, right)
    if name in _SIGNED:
        left, right = sign_filled(b, left, width), sign_filled(b, right, width)
    result = b.op(f"{name}{held_in(width)}", left, right)
    return wrap(b, result, width) if name in _CAN_OVERFLOW else result


def compare(b: Builder, predicate: str, width: int, left: Register, right: Register) -> Register:
    if predicate[0] == "s":
        left, right = sign_filled(b, left, width), sign_filled(b, right, width)
    return b.op(f"icmp.{predicate}{held_in(width)}", left, right)


def extract(b: Builder, register: Register, width: int, shift: int, length: int) -> Register:
    """`length` bits, from `shift` upwards, of a register that holds `width`."""
    if length == width:
        return register
    if register in b.known:
        return b.number(b.known[register] >> shift, length)
    if width <= 32:
        result = b.op("field", register, b.number(shift), b.number((1 << length) - 1))
    else:
        result = with_number(b, "lshr", register, shift) if shift else register
        result = wrap(b, result if length > 32 else b.op("low_half", result), length)
    b.fields[result] = (register, width, shift)
    return result


def repack(
    b: Builder, registers: Sequence[Register], old: Sequence[int], new: Sequence[int]
) -> list[Register]:
    """The same bits, lowest first, cut into pieces of other widths. Zeros follow the last."""
    if old == new:
        return list(registers)
    results, index, used = [], 0, 0
    for width in new:
        pieces, filled = [], 0
        while filled < width and index < len(old):
            length = min(width - filled, old[index] - used)
            pieces.append((extract(b, registers[index], old[index], used, length), filled))
            filled, used = filled + length, used + length
            if used == old[index]:
                index, used = index + 1, 0
        results.append(_join(b, pieces, width, filled))
    return results


def _join(b: Builder, pieces: list[tuple[Register, int]], width: int, filled: int) -> Register:
    if all(piece in b.known for piece, _ in pieces):
        return b.number(sum(b.known[piece] << shift for piece, shift in pieces), width)
    result = pieces[0][0]
    whole = b.fields.get(result, (result,))[0]
    if filled == width and all(b.fields.get(p) == (whole, width, shift) for p, shift in pieces):
        return whole  # Triton takes words apart and puts them together again all the time
    if width > 32 and not b.wide[result]:
        result = b.op("zext64", result)
    for piece, shift in pieces[1:]:
        if b.wide[piece]:
            result = b.op("or64", result, with_number(b, "shl", piece, shift))
        else:
            result = b.op(f"insert{held_in(width)}", result, piece, b.number(shift))
    return result
