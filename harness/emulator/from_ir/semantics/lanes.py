"""Operations across the lanes of a wave. Nearly all are one gather with a table of source lanes."""

from collections.abc import Callable

from ..builder import Builder, Register
from ..errors import NotModelled
from . import bits, floats
from .values import Call, Value, models

NO_LANE = 0xFF
_INTEGER_PREDICATES = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")
_FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"),
)


def read(
    b: Builder, value: Register, source: Register, default: Register | None = None
) -> Register:
    """Each lane reads `value` in its `source` lane.

    Where that lane is inactive it gets `default`. With no default it gets a stale value, which is
    a fault if it ever reaches memory, an address or a branch.
    """
    size = 64 if b.wide[value] else 32
    operands = (value, source, b.number(0, size) if default is None else default)
    return b.emit(f"gather{size}", operands, (default is None, b.site()), [size == 64])[0]


def _first_lane(b: Builder) -> Register:
    return b.emit("first_lane", results=[False])[0]


def read_first(b: Builder, value: Register) -> Register:
    return read(b, value, _first_lane(b))


def _ballot(b: Builder, condition: Register, width: int) -> Register:
    return bits.resize(b, b.emit("ballot", [condition], results=[True])[0], 64, width)


def _lane_id(b: Builder) -> Register:
    return b.per_lane(lambda lane: lane)


@models(r"amdgcn\.ballot")
def _ballot_intrinsic(b: Builder, call: Call) -> list[Register]:
    return [_ballot(b, call.arguments[0].one, call.type.bits)]


@models(r"amdgcn\.[if]cmp")
def _compare_to_mask(b: Builder, call: Call) -> list[Register]:
    (left, right, _), [code] = call.arguments, call.immediates(b, 2)
    if left.type.kind == "int":
        met = bits.compare(b, _INTEGER_PREDICATES[code - 32], left.type.bits, left.one, right.one)
    else:
        met = floats.compare(b, _FLOAT_PREDICATES[code], left.type, left.one, right.one)
    return [_ballot(b, met, call.type.bits)]


@models(r"amdgcn\.inverse\.ballot")
def _inverse_ballot(b: Builder, call: Call) -> list[Register]:
    mask = bits.resize(b, call.arguments[0].one, call.arguments[0].type.bits, 64)
    return [bits.extract(b, b.op("lshr64", mask, b.op("zext64", _lane_id(b))), 64, 0, 1)]


@models(r"amdgcn\.mbcnt\.(lo|hi)")
def _count_lower_lanes(b: Builder, call: Call) -> list[Register]:
    mask, base = (value.one for value in call.arguments)
    shift = 32 if call.name.endswith("hi") else 0
    lower = b.per_lane(lambda lane: (1 << lane) - 1 >> shift & 0xFFFFFFFF)
    return [b.op("add32", b.op("ctpop32", b.op("and32", mask, lower)), base)]


@models(r"amdgcn\.readfirstlane")
def _read_first_lane(b: Builder, call: Call) -> list[Register]:
    return [read_first(b, register) for register in call.arguments[0].registers]


def _uniform_lane(b: Builder, lane: Value) -> Register:
    """The lane number sits in a scalar register, and only its low bits count."""
    number = lane.one if lane.one in b.known else read_first(b, lane.one)
    return bits.with_number(b, "and", number, b.wave_size - 1)


@models(r"amdgcn\.readlane")
def _read_lane(b: Builder, call: Call) -> list[Register]:
    source = _uniform_lane(b, call.arguments[1])
    return [read(b, register, source) for register in call.arguments[0].registers]


@models(r"amdgcn\.writelane")
def _write_lane(b: Builder, call: Call) -> list[Register]:
    value, lane, old = call.arguments
    chosen = b.op("icmp.eq32", _uniform_lane(b, lane), _lane_id(b))
    pairs = zip(value.registers, old.registers, strict=True)
    return [b.select(chosen, read_first(b, new), kept) for new, kept in pairs]


@models(r"amdgcn\.ds\.b?permute")
def _permute_through_lds(b: Builder, call: Call) -> list[Register]:
    address, value = (argument.one for argument in call.arguments)
    # Before RDNA 4, a wave of 64 is two halves to these instructions.
    halves = "+gfx10-insts" in b.features and "+gfx12-insts" not in b.features
    if b.target and b.target.wave_size < b.wave_size and "+gfx10-insts" not in b.features:
        raise NotModelled(f"{call.name} in a wave of 64, in IR that lists no target features")
    reach = 32 if halves else b.wave_size
    lane = b.op("field", address, b.number(2), b.number(reach - 1))
    if reach < b.wave_size:
        lane = b.op("or32", lane, b.per_lane(lambda own: own & 32))
    if "bpermute" in call.name:
        return [read(b, value, lane)]
    return b.emit("scatter", (value, lane), results=[False])


def _swizzle_source(pattern: int, lane: int) -> int:
    if pattern >= 0xE000:  # for FFTs
        mask = pattern & 31
        reverse = int(f"{lane & 31:05b}"[::-1], 2)
        return lane & 32 | reverse >> mask.bit_count() | lane & mask
    if pattern >= 0xC000:  # rotate
        mask, step = pattern & 31, pattern >> 5 & 31
        return lane & (32 | mask) | lane + (-step if pattern & 0x400 else step) & 31 & ~mask
    if pattern & 0x8000:
        return lane & ~3 | pattern >> 2 * (lane & 3) & 3
    return lane & 32 | (lane & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10 & 31


@models(r"amdgcn\.ds\.swizzle")
def _swizzle(b: Builder, call: Call) -> list[Register]:
    [pattern] = call.immediates(b, 1)
    return [read(b, call.arguments[0].one, b.per_lane(lambda lane: _swizzle_source(pattern, lane)))]


def _dpp_source(control: int, lane: int, wave_size: int) -> int:
    row, place, step = lane & ~15, lane & 15, control & 15
    if control < 0x100:  # quad_perm
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    sources = {
        0x100 + step: lane + step if place + step < 16 else -1,  # row_shl
        0x110 + step: lane - step if place >= step else -1,  # row_shr
        0x120 + step: row | (place - step) % 16,  # row_ror
        0x130: lane + 1,  # wave_shl
        0x134: (lane + 1) % wave_size,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: (lane - 1) % wave_size,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: row - 1,  # row_bcast:15
        0x143: 31 if lane >= 32 else -1,  # row_bcast:31
        0x150 + step: row | step,  # row_share, and CDNA's row_newbcast
        0x160 + step: lane ^ step,  # row_xmask
    }
    if control not in sources:
        raise NotModelled(f"the DPP control {control:#x}")
    return sources[control] if 0 <= sources[control] < wave_size else NO_LANE


def dpp(
    b: Builder, old: Register, value: Register, control: int, rows: int, banks: int, zero: int
) -> Register:
    """`zero` is bound_ctrl: a lane with no active source gets 0, instead of keeping `old`."""
    source = b.per_lane(lambda lane: _dpp_source(control, lane, b.wave_size))
    moved = read(b, value, source, b.number(0, 64 if b.wide[value] else 32) if zero else old)
    if rows & banks & 15 == 15:
        return moved
    enabled = b.per_lane(lambda lane: rows >> lane // 16 & banks >> lane % 16 // 4 & 1)
    return b.select(enabled, moved, old)


@models(r"amdgcn\.(update|mov)\.dpp")
def _dpp(b: Builder, call: Call) -> list[Register]:
    old, value = call.arguments[0], call.arguments[-5]
    pairs = zip(old.registers, value.registers, strict=True)
    return [dpp(b, kept, register, *call.immediates(b, -4)) for kept, register in pairs]


def _by_table(b: Builder, value: Value, source: Callable[[int], int]) -> list[Register]:
    return [read(b, register, b.per_lane(source)) for register in value.registers]


@models(r"amdgcn\.mov\.dpp8")
def _dpp8(b: Builder, call: Call) -> list[Register]:
    [selects] = call.immediates(b, 1)
    source = b.per_lane(lambda lane: lane & ~7 | selects >> 3 * (lane & 7) & 7)
    zero = b.number(0, call.type.widths[0])
    return [read(b, register, source, zero) for register in call.arguments[0].registers]


@models(r"amdgcn\.permlane64")
def _permlane64(b: Builder, call: Call) -> list[Register]:
    return _by_table(b, call.arguments[0], lambda lane: lane ^ 32 if b.wave_size == 64 else lane)


@models(r"amdgcn\.permlanex?16(\.var)?")
def _permlane16(b: Builder, call: Call) -> list[Register]:
    old, value, *selects = call.arguments[:-2]
    fetch_inactive, zero = call.immediates(b, -2)
    if len(selects) == 1:
        place = bits.with_number(b, "and", selects[0].one, 15)
    else:
        word = b.select(b.per_lane(lambda lane: lane >> 3 & 1), selects[1].one, selects[0].one)
        place = b.op("field", word, b.per_lane(lambda lane: 4 * (lane & 7)), b.number(15))
    other_row = 16 if "permlanex" in call.name else 0
    source = b.op("or32", place, b.per_lane(lambda lane: lane & ~15 ^ other_row))
    return [
        read(b, new, source, None if fetch_inactive else b.number(0, width) if zero else kept)
        for new, kept, width in zip(value.registers, old.registers, call.type.widths, strict=True)
    ]


@models(r"amdgcn\.permlane(16|32)\.swap")
def _permlane_swap(b: Builder, call: Call) -> list[Register]:
    """The odd rows, or the upper half, of the first trade places with the others of the second."""
    first, second = (value.one for value in call.arguments[:2])
    distance = 16 if "16" in call.name else 32
    upper = b.per_lane(lambda lane: bool(lane & distance))
    across = b.per_lane(lambda lane: lane ^ distance)
    return [
        b.select(upper, read(b, second, across), first),
        b.select(upper, second, read(b, first, across)),
    ]


@models(r"amdgcn\.wave\.reduce\.(add|and|or|xor|u?min|u?max)")
def _reduce(b: Builder, call: Call) -> list[Register]:
    name, width = call.name.split(".")[4], call.type.bits
    top = 1 << width - 1
    neutral = b.number({"and": -1, "umin": -1, "min": top - 1, "max": top}.get(name, 0), width)
    result = neutral
    for lane in range(b.wave_size):
        one = read(b, call.arguments[0].one, b.number(lane), neutral)
        result = bits.binary(b, f"s{name}" if name in ("min", "max") else name, width, result, one)
    return [result]


@models(r"amdgcn\.wavefrontsize")
def _wave_size(b: Builder, call: Call) -> list[Register]:
    return [b.number(b.wave_size)]
