# ruff: noqa: B023 (each lambda is called before its loop moves on)
"""MFMA and WMMA.

In all of these, lane `g * size + i` holds elements of row i of A, and of column i of B, for the
same values of k. The order of k is then of no importance, and the shapes differ only in the row
that each accumulator holds.
"""

import re
from collections.abc import Callable

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.types import BFLOAT, DOUBLE, FLOAT, HALF
from . import bits, floats, lanes
from .floats import BF6, FP4, FP6, FP8
from .values import Call, Value, models

RowOf = Callable[[int, int], int]
"""From an accumulator's index and its lane's group, the lane that holds its row of A."""

_FP8_PAIR = r"[bf][fp]8\.[bf][fp]8"
_MFMA = rf"amdgcn\.mfma\.[fi]\d+\.(\d+)x\1x(\d+)\.?(f16|bf16|f32|xf32|f64|i8|{_FP8_PAIR})(\.1k)?"
_WMMA = rf"amdgcn\.wmma\.(\w+)\.16x16x(16|32)\.(f16|bf16|iu8|iu4|{_FP8_PAIR})"
_SCALED_FORMATS = (FP8["fp8", "ocp"], FP8["bf8", "ocp"], FP6, BF6, FP4)
_XF32_MASK = 0xFFFFE000  # ten bits of mantissa


def _elements(b: Builder, value: Value, width: int, count: int = 0) -> list[Register]:
    widths = (width,) * (count or value.type.bits // width)
    return bits.repack(b, value.registers, value.type.widths, widths)


def _numbers(b: Builder, value: Value, name: str, signed: bool = True) -> list[Register]:
    """An operand's elements as fp32, fp64 or int32."""
    if name in ("f16", "bf16"):
        kind = HALF if name == "f16" else BFLOAT
        return [floats.convert(b, x, kind, FLOAT) for x in _elements(b, value, 16)]
    if name in ("fp8", "bf8"):
        return [floats.decode(b, floats.small_format(b, name), x) for x in _elements(b, value, 8)]
    if name[0] == "i":
        width = int(name[-1])
        return [bits.resize(b, x, width, 32, signed) for x in _elements(b, value, width)]
    if name == "xf32":
        return [bits.with_number(b, "and", x, _XF32_MASK) for x in value.registers]
    return value.registers


def _multiply(
    b: Builder, size: int, groups: int, row_of: RowOf, *operands: list[Register], kind: str
) -> list[Register]:
    """Sums over `groups` groups of lanes. Where that is 1, each group uses its own B."""
    left, right, sums = operands
    rows = [row_of(n, group) for group in range(b.wave_size // size) for n in range(len(sums))]
    shape = (size, groups, len(left), len(sums), b.image.words(rows), b.site())
    wide = [kind == "double"] * len(sums)
    return b.emit(f"matrix_{kind}", [*sums, *left, *right], shape, wide)


def _mfma_rows(size: int) -> RowOf:
    return lambda n, group: n // 4 * (256 // size) + 4 * group + n % 4


@models(_MFMA)
def _mfma(b: Builder, call: Call) -> list[Register]:
    match = re.search(_MFMA, call.name)
    assert match
    size, depth, formats = int(match[1]), int(match[2]), match[3].split(".")
    left = _numbers(b, call.arguments[0], formats[0])
    right = _numbers(b, call.arguments[1], formats[-1])
    sums, groups = call.arguments[2].registers, 64 // size
    broadcast_bits, broadcaster, right_pattern = call.immediates(b, 3)
    double = call.type.scalar is DOUBLE
    kind = "double" if double else "int" if formats == ["i8"] else "float"
    if right_pattern or (double and size == 4):
        raise NotModelled(f"{call.name} in this form")
    if depth == groups * len(left):
        if broadcast_bits:
            raise NotModelled(f"{call.name} with a broadcast")
        row_of: RowOf = (lambda n, group: 4 * n + group) if double else _mfma_rows(size)
        return _multiply(b, size, groups, row_of, left, right, sums, kind=kind)

    # Several independent blocks, each with its A and B in one group of lanes.
    def start(block: int) -> int:
        return size * (
            (block >> broadcast_bits << broadcast_bits) + broadcaster % (1 << broadcast_bits)
        )

    if size == 4:
        return _multiply(b, 4, 1, lambda n, group: start(group) + n, left, right, sums, kind=kind)
    results, each, rows = [], len(sums) // groups, _mfma_rows(size)
    for block in range(groups):
        source = b.per_lane(lambda lane: block * size + lane % size)
        own = [lanes.read(b, register, source) for register in right]
        part = sums[block * each : (block + 1) * each]
        row_of = lambda n, group: start(block) + rows(n, group)  # noqa: E731
        results += _multiply(b, size, 1, row_of, left, own, part, kind=kind)
    return results


def _scaled(b: Builder, value: Value, code: int, scale: Register, size: int) -> list[Register]:
    """32 elements a lane, in one block of k that shares the lane's scale."""
    small = _SCALED_FORMATS[code]
    if small.bits == 8:
        # A lane arrives with 16 elements from each half of k, and the scales follow k.
        words, groups = _elements(b, value, 32, 8), 64 // size
        second_half = b.per_lane(lambda lane: lane >= 32)
        gathered = []
        for part in range(2):
            holder = b.per_lane(
                lambda lane: (lane // size * 2 + part) % groups * size + lane % size
            )
            for low, high in zip(words[:4], words[4:], strict=True):
                found = (lanes.read(b, high, holder), lanes.read(b, low, holder))
                gathered.append(b.select(second_half, *found))
        codes = bits.repack(b, gathered, (32,) * 8, (8,) * 32)
    else:
        codes = _elements(b, value, small.bits, 32)
    return [b.op("fmul32", floats.decode(b, small, code), scale) for code in codes]


@models(r"amdgcn\.mfma\.scale\.f32\.(16x16x128|32x32x64)\.f8f6f4")
def _mfma_scaled(b: Builder, call: Call) -> list[Register]:
    size = 16 if "16x16" in call.name else 32
    scales = [call.arguments[6].one, call.arguments[8].one]
    # The back end turns constant zero scales into the instruction that has none.
    unscaled = all(b.known.get(scale) == 0 for scale in scales)
    operands = []
    for side, packed in enumerate(scales):
        [code] = call.immediates(b, 3 + side, 4 + side)
        [byte] = call.immediates(b, 5 + 2 * side, 6 + 2 * side)
        exponent = b.number(127) if unscaled else bits.extract(b, packed, 32, 8 * byte, 8)
        scale = floats.decode(b, floats.E8M0, exponent)
        operands.append(_scaled(b, call.arguments[side], code, scale, size))
    sums = call.arguments[2].registers
    return _multiply(b, size, 64 // size, _mfma_rows(size), *operands, sums, kind="float")


@models(_WMMA)
def _wmma(b: Builder, call: Call) -> list[Register]:
    match = re.search(_WMMA, call.name)
    assert match
    output, depth, formats = match[1], int(match[2]), match[3].split(".")
    values = [value for value in call.arguments if value.type.bits > 1]
    flags = [b.known[value.one] for value in call.arguments if value.type.bits == 1]
    signs = flags[:2] if output == "i32" else [1, 1]
    left = _numbers(b, values[0], formats[0], bool(signs[0]))
    right = _numbers(b, values[1], formats[-1], bool(signs[1]))
    replicated, groups = len(left) == depth, b.wave_size // 16  # RDNA 3 gives every lane all of k
    if output == "i32" and flags[2]:
        raise NotModelled(f"{call.name} with clamping")
    if len(values) != 3 or (
        not replicated and (groups != 2 or (depth == 32) != (match[3] == "iu4"))
    ):
        raise NotModelled(f"{call.name} in this form")

    accumulator = list(values[2].registers)
    narrow = {"f16": HALF, "bf16": BFLOAT}.get(output)
    used = slice(flags[0], None, 2) if narrow and replicated else slice(None)
    sums = [floats.convert(b, x, narrow, FLOAT) if narrow else x for x in accumulator[used]]
    row_of: RowOf = lambda n, group: 8 * group + n  # noqa: E731
    if replicated:
        row_of = lambda n, group: 16 * group + groups * n + group  # noqa: E731
    kind = "int" if output == "i32" else "float"
    sums = _multiply(b, 16, 1 if replicated else 2, row_of, left, right, sums, kind=kind)
    accumulator[used] = [floats.convert(b, x, FLOAT, narrow) if narrow else x for x in sums]
    return accumulator
