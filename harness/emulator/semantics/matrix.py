"""Matrix instructions: CDNA's MFMA and RDNA's WMMA, dense and sparse.

A wave is divided into groups of `size` lanes. Lane i of a group holds elements of row i of A, and
of column i of B, for the same values of k. The order of k then does not matter, and the shapes
differ only in which row of the result each accumulator register holds.
"""

from dataclasses import dataclass

from ..builder import Builder, Value
from ..decoder import Instruction, Operand
from ..operations import Machine, Operation
from ..processor import NotModelled
from . import bits, operands
from .conversions import SCALE_BY_EXPONENT, small_float
from .dpp import gather
from .integers import SATURATING_ADD
from .registry import models

_PRODUCTS_PER_INSTRUCTION = 256  # so many take about as long as one ordinary instruction
_XF32_MASK = 0xFFFFE000  # ten bits of mantissa
_SCALED_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_FORMATS = r"(f16|bf16|f32|xf32|f64|i8|iu8|iu4|[bf][fp]8_[bf][fp]8)"
_MASKED = Operation("u:u", "a & k")
_FIRST_ROW = Operation("u:", "(lane >> (k & 7)) * (k >> 8)")
_FIRST_ROW_IN_WAVE64 = Operation("u:", "(lane & 16) / 2 + (lane & 32) / 8")


@dataclass(frozen=True)
class Shape:
    """Where a product's numbers lie among the lanes."""

    size: int
    groups: int
    """How many groups of lanes the sum runs over. Where it is 1, each uses its own B."""
    first_row: Value
    """For each lane, the lane that holds the row of A for its first accumulator."""
    row_step: int = 1
    """From one accumulator's row to the next, within each four."""
    step_after_four: int = 4


def _rows(b: Builder, size: int, step: int) -> Value:
    """Return first rows that are `step` apart from one group of lanes to the next."""
    return _FIRST_ROW(b, k=size.bit_length() - 1 | step << 8)


def _mfma_shape(b: Builder, size: int, groups: int) -> Shape:
    return Shape(size, groups, _rows(b, size, 4), step_after_four=256 // size)


def _elements(b: Builder, operand: Operand, kind: str, signed: bool) -> list[Value]:
    """Return an operand's elements in the order of k, in temporaries, as fp32, fp64 or int32."""
    value = operands.registers(b, operand)
    if kind in bits.FROM_16_BITS:
        steps = [(bits.FROM_16_BITS[kind], first) for first in (0, 16)]
    elif kind in ("fp8", "bf8"):
        steps = [(small_float(b, kind).decode, first) for first in range(0, 32, 8)]
    elif kind[0] == "i":
        width = int(kind[-1])
        steps = [bits.field_operation(first, width, signed) for first in range(0, 32, width)]
    elif kind == "f64":
        return [b.copy(value)]
    else:
        steps = [(_MASKED, _XF32_MASK if kind == "xf32" else -1)]
    converted = [b.apply_to_each(operation, value, k) for operation, k in steps]
    return [element for of_word in zip(*converted, strict=True) for element in of_word]


def _factors(b: Builder, instruction: Instruction, formats: str) -> list[list[Value]]:
    kinds = formats.split("_")
    signed = instruction.numbers("neg_lo") if formats.startswith("iu") else [1, 1]
    given = zip(instruction.operands[1:3], (kinds[0], kinds[-1]), signed, strict=False)
    return [_elements(b, operand, kind, bool(is_signed)) for operand, kind, is_signed in given]


def _addend(b: Builder, operand: Operand, kind: str, words: int) -> Value:
    """Return C, which can be a constant for all of its elements."""
    value = operands.plain(b, operand, kind)
    if value.is_vector:
        return value
    return b.joined([value] * (words // value.words))


def _multiply(
    b: Builder,
    shape: Shape,
    kind: str,
    result: Value,
    factors: list[list[Value]],
    addend: Value,
    positions: list[Value] | None = None,
) -> None:
    """For a sparse A, `positions` has the word among B's registers that each element multiplies."""
    left, right = factors
    b.in_all_lanes = True  # matrix instructions ignore EXEC
    sparse = positions is not None
    # The order of A's elements does not matter, so take the one in which they already lie.
    order = sorted(range(len(left)), key=lambda n: left[n].offset)
    left = [left[n] for n in order]
    if positions:
        positions = [positions[n] for n in order]
    else:
        right = [right[n] for n in order]
    count = result.words // (2 if kind == "f64" else 1)
    if addend.offset != result.offset and addend.overlaps(result):
        addend = b.joined([b.copy(word) for word in addend.parts()])
    a, placed = b.joined(left), b.joined(positions) if positions else 0
    sizes = shape.size, shape.groups, len(left), count, shape.row_step, shape.step_after_four
    b.emit(
        Machine.MATRIX_SHAPE,
        shape.size | shape.groups << 8,
        shape.first_row,
        placed,
        sparse,
        k=int.from_bytes(bytes(sizes[2:]), "little"),
    )
    operation = {"f64": Machine.MULTIPLY_DOUBLE, "i32": Machine.MULTIPLY_INTEGER}
    b.emit(operation.get(kind, Machine.MULTIPLY_FLOAT), result, a, b.joined(right), addend)
    b.work += b.lanes * count * shape.groups * len(left) // _PRODUCTS_PER_INSTRUCTION


_FROM_BLOCK = Operation("u:", "(lane & (k & 63)) | k >> 8")
# The lane that a lane takes B from, for each value of `blgp`.
_B_PATTERNS = Operation(
    "u:",
    "k == 1 ? lane & 31 : k == 2 ? lane | 32"
    " : k == 3 ? (lane + 16) & 63 : (lane & 15) | (k - 4) << 4",
)


def _moved(b: Builder, elements: list[Value], lanes: Value) -> list[Value]:
    return [gather(b, one, lanes, any_lane=True)[0] for one in elements]


@models(rf"v_mfma_(f32|f64|i32)_(\d+)x\d+x(\d+)(?:_\d+b)?_?{_FORMATS}(?:_1k)?")
def _mfma(
    b: Builder, instruction: Instruction, kind: str, rows: str, depth: str, formats: str
) -> None:
    size, result = int(rows), operands.registers(b, instruction.operands[0])
    if kind == "f64" and (size == 4 or "blgp" in instruction.modifiers):
        raise NotModelled
    addend = _addend(b, instruction.operands[3], kind, result.words)
    left, right = _factors(b, instruction, formats)
    if pattern := instruction.number("blgp"):
        right = _moved(b, right, _B_PATTERNS(b, k=pattern))
    groups = 64 // size
    if int(depth) == groups * len(left):
        shape = _mfma_shape(b, size, groups)
        if kind == "f64":
            shape = Shape(size, groups, _rows(b, size, 1), row_step=4)
        _multiply(b, shape, kind, result, [left, right], addend)
        return

    # Several independent blocks, each with its A and B in one group of lanes.
    if sharing := (1 << instruction.number("cbsz")) - 1:
        shared = (instruction.number("abid") & sharing) * size
        left = _moved(b, left, _FROM_BLOCK(b, k=63 & ~(sharing * size) | shared << 8))
    if size == 4:
        _multiply(b, Shape(4, 1, _rows(b, 4, 4)), kind, result, [left, right], addend)
        return
    each = result.words // groups
    for block in range(groups):
        lanes = _FROM_BLOCK(b, k=size - 1 | block * size << 8)
        factors = [_moved(b, left, lanes), _moved(b, right, lanes)]
        own_result, own_addend = (one.part(block * each, each) for one in (result, addend))
        _multiply(b, _mfma_shape(b, size, 1), kind, own_result, factors, own_addend)


_HOLDER_OF_HALF = Operation(
    "u:", "((lane & -(k & 63)) * 2 + (k >> 8) * (k & 63)) & 63 | (lane & ((k & 63) - 1))"
)
_BY_HALF_OF_WAVE = Operation("u:uu", "lane < 32 ? a : b")


def _in_order_of_k(b: Builder, value: Value, size: int) -> Value:
    """Give each lane 32 neighbouring bytes of k. It arrives with 16 from each half of k."""
    words = []
    for part in range(2):
        holder = _HOLDER_OF_HALF(b, k=size | part << 8)
        moved = gather(b, value, holder, any_lane=True)[0]
        words += [_BY_HALF_OF_WAVE(b, moved.part(n), moved.part(n + 4)) for n in range(4)]
    return b.joined(words)


@models(r"v_mfma_(scale_)?f32_(16|32)x\d+x\d+_f8f6f4")
def _mfma_with_scales(b: Builder, instruction: Instruction, scaled: str, rows: str) -> None:
    """Each lane has 32 elements of a format that a modifier names, and one scale for them."""
    size, result = int(rows), operands.registers(b, instruction.operands[0])
    factors = []
    for side, modifier in enumerate(("cbsz", "blgp")):
        small = small_float(b, _SCALED_FORMATS[instruction.number(modifier)])
        value = operands.registers(b, instruction.operands[1 + side])
        if small.bits == 8:
            value = _in_order_of_k(b, value, size)
        elements = [small.element(b, value, n) for n in range(32)]
        if scaled:
            byte = instruction.numbers("op_sel")[side] | instruction.numbers("op_sel_hi")[side] << 1
            scales = operands.registers(b, instruction.operands[4 + side])
            exponent = b.as_vector(bits.field(b, scales, 8 * byte, 8))
            elements = [SCALE_BY_EXPONENT(b, one, exponent) for one in elements]
        factors.append(elements)
    addend = _addend(b, instruction.operands[3], "f32", result.words)
    _multiply(b, _mfma_shape(b, size, 64 // size), "f32", result, factors, addend)


# In these, the low byte of k is the size of a group of lanes, and the next is B's elements a lane.
_GROUP, _EACH = "(k & 255)", "(k >> 8 & 255)"
_QUAD_IN_OWN_GROUP = Operation("u:", f"(k >> 16) + (lane & -{_GROUP})")
_DEPTH = f"((lane >> __builtin_ctz({_GROUP})) * {_EACH} + (k >> 16))"
_QUAD_IN_HALVES = Operation(
    "u:",
    f"""({{
      u32 each = __builtin_ctz({_EACH} / 2), half = each + 6 - __builtin_ctz({_GROUP});
      u32 element = ({_DEPTH} >> half << each) + ({_DEPTH} & ((1 << each) - 1));
      element * 64 + ({_DEPTH} >> each) * {_GROUP} % 64;
    }})""",
)
_POSITION = Operation("u:uu", "a + (b >> (k & 31) & 3) * (k >> 8)")


def _positions(
    b: Builder, indices: Value, index_set: int, size: int, count: int, in_halves: bool
) -> list[Value]:
    """Return, for each of A's `count` elements, the word among B's registers that it multiplies.

    Each two elements of A stand for four along k, and two bits of the index say which.
    `in_halves` says that B's first registers hold the first half of k, across all the lanes.
    """
    if in_halves:
        quads = [
            _QUAD_IN_HALVES(b, k=size | 2 * count << 8 | n << 16) for n in range(0, 2 * count, 4)
        ]
    else:
        quads = [_QUAD_IN_OWN_GROUP(b, k=size | n * b.lanes << 16) for n in range(0, 2 * count, 4)]
    firsts = [2 * (index_set * count + n) % 32 for n in range(count)]
    return [
        _POSITION(b, quads[n // 2], indices, k=first | b.lanes << 8)
        for n, first in enumerate(firsts)
    ]


@models(rf"v_smfmac_(f32|i32)_(\d+)x\d+x\d+_?{_FORMATS}")
def _sparse_mfma(b: Builder, instruction: Instruction, kind: str, rows: str, formats: str) -> None:
    result, _, right, indices = (operands.registers(b, one) for one in instruction.operands)
    size, factors = int(rows), _factors(b, instruction, formats)
    index_set = instruction.number("abid")
    if instruction.number("cbsz") & 3:
        index_set = 0
    positions = _positions(b, indices, index_set, size, len(factors[0]), in_halves=right.words == 8)
    _multiply(b, _mfma_shape(b, size, 64 // size), kind, result, factors, result, positions)


def _wmma_shape(b: Builder) -> Shape:
    groups = b.lanes // 16
    if b.processor.generation == 11:  # every group of lanes holds the whole of A and B
        return Shape(16, 1, _rows(b, 16, 17), row_step=groups, step_after_four=4 * groups)
    return Shape(16, groups, _rows(b, 16, 8) if groups == 2 else _FIRST_ROW_IN_WAVE64(b))


@models(rf"v_(wmma|swmmac)_(f32|i32|f16|bf16)_16x16x(\d+)_{_FORMATS}")
def _wmma(
    b: Builder, instruction: Instruction, name: str, kind: str, depth: str, formats: str
) -> None:
    instruction.taken.update(("matrix_a_reuse", "matrix_b_reuse"))
    target, shape = operands.registers(b, instruction.operands[0]), _wmma_shape(b)
    factors = _factors(b, instruction, formats)
    if int(depth) != shape.groups * len(factors[1]) or b.processor.name.startswith("gfx117"):
        raise NotModelled
    if name == "wmma":
        addend, positions = _addend(b, instruction.operands[3], kind, target.words), None
    else:
        if b.lanes != 32 or b.processor.is_cdna5:
            raise NotModelled
        indices, index_set = (
            operands.registers(b, instruction.operands[3]),
            instruction.number("index_key"),
        )
        addend, positions = (
            target,
            _positions(b, indices, index_set, 16, len(factors[0]), in_halves=False),
        )

    if kind in ("f16", "bf16"):
        _multiply_in_halves(b, instruction, shape, kind, factors, addend, positions)
    elif kind == "i32" and instruction.flag("clamp"):
        sums, zeros = b.new_vector(target.words), _addend(b, Operand("integer"), kind, target.words)
        _multiply(b, shape, kind, sums, factors, zeros, positions)
        pairs = zip(sums.parts(), addend.parts(), strict=True)
        b.assign(target, b.joined([SATURATING_ADD["i32"](b, *pair) for pair in pairs]))
    else:
        _multiply(b, shape, kind, target, factors, addend, positions)


_SCALES_LANE = Operation("u:", "(lane & 15) | k")
_BY_ROW_OF_LANES = Operation("u:uu", "lane & 16 ? b : a")


def _in_order_of_fp8(b: Builder, value: Value) -> Value:
    """Give each lane 16 elements of each block of 32, as fp8 has. fp4 comes in whole blocks."""
    holders = [gather(b, value, _SCALES_LANE(b, k=row), any_lane=True)[0] for row in (0, 16)]
    firsts = [(holder, word + n) for word in (0, 4) for holder in holders for n in range(2)]
    return b.joined([_BY_ROW_OF_LANES(b, of.part(n), of.part(n + 2)) for of, n in firsts])


@models(r"v_wmma_(scale_)?f32_16x16x128_f8f6f4")
def _wmma_with_scales(b: Builder, instruction: Instruction, scaled: str) -> None:
    """One lane has the four scales of a row of A, or of a column of B: one for each 32 of k."""
    instruction.taken.update(("matrix_a_reuse", "matrix_b_reuse"))
    target, factors = operands.registers(b, instruction.operands[0]), []
    for side, letter in enumerate("ab"):
        name = instruction.take(f"matrix_{letter}_fmt", "FP8").removeprefix("MATRIX_FMT_").lower()
        small, value = small_float(b, name), operands.registers(b, instruction.operands[1 + side])
        if small.bits == 6:
            raise NotModelled(name)
        if small.bits == 4:
            value = _in_order_of_fp8(b, value)
        elements = [small.element(b, value, n) for n in range(64)]
        if scaled:
            row = 16 * instruction.take(f"matrix_{letter}_scale").endswith("ROW1")
            scales = operands.registers(b, instruction.operands[4 + side])
            if not scales.is_vector:
                raise NotModelled("a scalar as the scales")
            scales = gather(b, scales, _SCALES_LANE(b, k=row), any_lane=True)[0]
            exponents = [bits.field(b, scales, first, 8) for first in range(0, 32, 8)]
            elements = [SCALE_BY_EXPONENT(b, x, exponents[n // 16]) for n, x in enumerate(elements)]
        factors.append(elements)
    addend = _addend(b, instruction.operands[3], "f32", target.words)
    _multiply(b, _wmma_shape(b), "f32", target, factors, addend)


def _multiply_in_halves(
    b: Builder,
    instruction: Instruction,
    shape: Shape,
    kind: str,
    factors: list[list[Value]],
    addend: Value,
    positions: list[Value] | None,
) -> None:
    """Accumulate in 16 bits. RDNA 3 uses one half of each register, and RDNA 4 both."""
    target = operands.registers(b, instruction.operands[0])
    if b.processor.generation == 11:
        places = range(16 * instruction.numbers("op_sel")[2], 32 * target.words, 32)
    else:
        places = range(0, 32 * target.words, 16)
    sums = b.joined([bits.widen(b, addend, kind, first) for first in places])
    _multiply(b, shape, "f32", sums, factors, sums, positions)
    for first, total in zip(places, sums.parts(), strict=True):
        word = target.part(first // 32)
        b.assign(word, bits.insert(b, word, bits.narrow(b, total, kind), first % 32, 16))
