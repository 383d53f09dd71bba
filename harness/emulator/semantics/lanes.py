"""Instructions that move values between the lanes of a wave."""

from ..builder import Builder, Value
from ..decoder import Instruction
from ..operations import Machine, Operation
from . import access, bits, operands
from .dpp import OTHER_LANE, gather
from .registry import models

_FIRST_LANE = bits.both_widths("u:x", "__builtin_ctzg(a, 0)", scalar_only=True)


@models(r"v_read(?:first)?lane_b32")
def _read_lane(b: Builder, instruction: Instruction) -> None:
    destination, given, *chosen = instruction.operands
    lane = operands.plain(b, chosen[0]) if chosen else _FIRST_LANE[b.lanes](b, b.exec)
    b.in_all_lanes = True
    value, result = b.as_vector(operands.plain(b, given)), b.new_scalar()
    b.emit(Machine.READ_LANE, result, value, b.as_scalar(lane))
    operands.assign(b, destination, result)


@models(r"ds_gws_barrier")
def _grid_barrier(b: Builder, instruction: Instruction) -> None:
    """Older families have this for a cooperative launch. Its first active lane gives the count."""
    instruction.taken.add("gds")
    others, given = b.new_scalar(), operands.registers(b, instruction.operands[0])
    b.emit(Machine.READ_LANE, others, given, _FIRST_LANE[b.lanes](b, b.exec))
    b.emit(Machine.GRID_BARRIER, 0, others)


@models(r"v_writelane_b32")
def _write_lane(b: Builder, instruction: Instruction) -> None:
    target, value, lane = (operands.plain(b, one) for one in instruction.operands)
    b.emit(Machine.WRITE_LANE, target, b.as_scalar(value), b.as_scalar(lane))


_LANE_AT_ADDRESS = Operation("u:u", "((a + (k >> 8)) >> 2 & (k & 63)) | (lane & ~(k & 63))")


@models(r"ds_(b?)permute(_fi)?_b32")
def _permute(b: Builder, instruction: Instruction, backward: str, any_lane: str) -> None:
    target, address, value = (operands.plain(b, one) for one in instruction.operands)
    # On RDNA before 4, a wave of 64 is two halves to these instructions.
    reach = 32 if b.processor.generation in (10, 11) else b.lanes
    lanes = _LANE_AT_ADDRESS(b, address, k=instruction.number("offset") << 8 | reach - 1)
    if backward:
        result, _ = gather(b, value, lanes, bool(any_lane), is_shuffle=True)
    else:
        result = b.new_vector()
        b.emit(Machine.SCATTER, result, value, lanes)
    access.finish_load(b, target, result)


_MASKED = Operation("u:", "(lane & 32) | (((lane & k) | k >> 5) ^ k >> 10) & 31")
_QUAD = Operation("u:", "(lane & ~3) | (k >> 2 * (lane & 3) & 3)")
_ROTATED = Operation("u:", "(lane & (32 | k)) | ((lane + (k >> 8)) & 31 & ~k)")
_REVERSED = Operation(
    "u:", "(lane & (32 | k)) | __builtin_bitreverse32(lane) >> 27 >> __builtin_popcount(k)"
)


def _swizzle_lanes(b: Builder, pattern: int) -> Value:
    """Return each lane's source. The pattern's highest bits say what the others mean."""
    kept = pattern & 31
    if pattern >= 0xE000:
        return _REVERSED(b, k=kept)
    if pattern >= 0xC000:
        step, to_the_right = pattern >> 5 & 31, pattern & 0x400
        return _ROTATED(b, k=kept | (-step if to_the_right else step) % 32 << 8)
    return (_QUAD if pattern >= 0x8000 else _MASKED)(b, k=pattern & 0x7FFF)


@models(r"ds_swizzle_b32")
def _swizzle(b: Builder, instruction: Instruction) -> None:
    target, value = (operands.plain(b, one) for one in instruction.operands)
    lanes = _swizzle_lanes(b, instruction.number("offset"))
    access.finish_load(b, target, gather(b, value, lanes, is_shuffle=True)[0])


_FROM_SELECTORS = Operation(
    "u:uu", "((lane & ~15) ^ k) | ((lane & 8 ? b : a) >> 4 * (lane & 7) & 15)"
)
_FROM_VECTOR = Operation("u:u", "((lane & ~15) ^ k) | (a & 15)")


@models(r"v_permlane(x?)16(_var)?_b32")
def _permute_in_rows(b: Builder, instruction: Instruction, across: str, per_lane: str) -> None:
    target, value, *selectors = (operands.plain(b, one) for one in instruction.operands)
    any_lane, reads_zero = instruction.numbers("op_sel")[:2]
    lanes = (_FROM_VECTOR if per_lane else _FROM_SELECTORS)(b, *selectors, k=16 if across else 0)
    result, found = gather(b, value, lanes, bool(any_lane))
    b.assign(target, result if reads_zero else bits.SELECT(b, target, result, found))


@models(r"v_permlane64_b32")
def _swap_halves(b: Builder, instruction: Instruction) -> None:
    target, value = (operands.plain(b, one) for one in instruction.operands)
    if b.lanes == 64:
        b.assign(target, gather(b, value, OTHER_LANE(b, k=32), any_lane=True)[0])


_BY_ROW = Operation("u:uu", "lane & k ? b : a")


@models(r"v_permlane(16|32)_swap_b32")
def _swap_rows(b: Builder, instruction: Instruction, size: str) -> None:
    """The odd rows of the first register trade places with the even rows of the second."""
    first, second = (operands.plain(b, one) for one in instruction.operands)
    across = OTHER_LANE(b, k=int(size))
    any_lane, _ = instruction.flag("fi"), instruction.flag("bound_ctrl")
    from_first, from_second = (gather(b, one, across, any_lane)[0] for one in (first, second))
    b.assign(first, _BY_ROW(b, first, from_second, k=int(size)))
    b.assign(second, _BY_ROW(b, from_first, second, k=int(size)))


# For element n of a lane's column, the lane that read it. `count` elements make a row.
_HOLDERS = {
    "16 columns": "(lane & ~15) + ((n * 16 + (lane & 15)) >> __builtin_ctz(count))",
    "8 columns": "(lane & ~7) + n",
    "8 columns of bytes": "(lane & ~15) + (lane & 8) / 2 + (n & 3) + (n & 4) * 2",
}
_WORD_OF_ELEMENT = {
    order: Operation(
        "u:",
        "({ u32 n = k & 31, count = k >> 8 & 31, width = k >> 16 & 31, lanes = k >> 24;"
        f" {holder} + (lane & (count - 1)) * width / 32 * lanes; }})",
    )
    for order, holder in _HOLDERS.items()
}
_ADD_ELEMENT = Operation("u:uu", "a >> (k & 31) | b >> (lane * k & 31) << (-k & 31)")


def transposed(b: Builder, rows: Value, width: int) -> Value:
    """Return a tile that some lanes have read by rows, with one column in each lane."""
    count, each = 32 * rows.words // width, 32 // width
    order = "16 columns" if b.lanes == 64 else "8 columns of bytes" if width == 8 else "8 columns"
    b.in_all_lanes = True
    columns = b.new_vector(rows.words)
    for n in range(count):
        places = _WORD_OF_ELEMENT[order](b, k=n | count << 8 | width << 16 | b.lanes << 24)
        b.emit(Machine.LOOK_UP, places, rows, places)
        word = columns.part(n // each)
        b.assign(word, _ADD_ELEMENT(b, word, places, k=width))
    return columns
