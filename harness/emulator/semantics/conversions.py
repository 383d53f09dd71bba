"""Conversions between integers and floats, and to and from floats of 8 bits or fewer."""

from dataclasses import dataclass
from functools import partial

from ..builder import Builder, Value
from ..decoder import Instruction, Operand
from ..operations import Operation
from ..processor import NotModelled
from . import bits, operands
from .integers import SATURATE, packed_pair
from .registry import Compute, models, rule

# The GPU saturates, where C leaves the result undefined.
_TO_SIGNED = "a != a ? 0 : a >= 0x1p31f ? INT32_MAX : a < -0x1p31f ? INT32_MIN : (i32)a"
_TO_INTEGER = {
    "i": bits.both_widths("s:r", _TO_SIGNED),
    "u": bits.both_widths("u:r", "a >= 0x1p32f ? UINT32_MAX : a > 0 ? (u32)a : 0"),
}
_TO_FLOAT = {"i": bits.both_widths("r:s", "a"), "u": bits.both_widths("r:u", "a")}
_FLOOR = Operation("f:f", "floor((double)a + (i32)k * 0.5)")


def _to_short(sign: str) -> Compute:
    return lambda b, x: SATURATE[f"{sign}16"](b, _TO_INTEGER[sign][32](b, x))


for sign in "iu":
    for width in 32, 64:
        rule(f"cvt_{sign}32_f{width}", _TO_INTEGER[sign][width], f"{sign}32 f{width}")
        rule(f"cvt_f{width}_{sign}32", _TO_FLOAT[sign][width], f"f{width} {sign}32")
    rule(f"cvt_f16_{sign}16", _TO_FLOAT[sign][32], f"f16 {sign}16")
    rule(f"cvt_{sign}16_f16", _to_short(sign), f"{sign}16 f16")
    rule(f"cvt_pk_{sign}16_f32", packed_pair(_to_short(sign)), "b32 f32 f32")
rule("cvt_flr_i32_f32", lambda b, x: _TO_INTEGER["i"][32](b, _FLOOR(b, x)), "i32 f32")
rule("cvt_rpi_i32_f32", lambda b, x: _TO_INTEGER["i"][32](b, _FLOOR(b, x, k=1)), "i32 f32")
rule("cvt_f32_f64", Operation("f:F", "a"), "f32 f64")
rule("cvt_f64_f32", Operation("F:f", "a"), "f64 f32")
rule("cvt_f16_f32", lambda b, x: x, "f16 f32")
rule("cvt_f32_f16", lambda b, x: x, "f32 f16")
rule("cvt_f32_bf16", lambda b, x: x, "f32 bf16")
rule("cvt_hi_f32_f16", lambda b, x: bits.widen(b, x, "f16", 16), "f32 b32")
rule("cvt_off_f32_i4", Operation("f:s", "(a << 28 >> 28) / 16.0f"), "f32 i32")
_BYTE_TO_FLOAT = Operation("f:u", "(i32)(a >> (k & 31) & 255)")
for byte in range(4):
    rule(f"cvt_f32_ubyte{byte}", partial(_BYTE_TO_FLOAT, k=8 * byte), "f32 u32")

_BYTE = "(a >= 255 ? 255u : a > 0 ? (i32)__builtin_elementwise_roundeven(a) : 0)"
_INTO_BYTE = Operation("u:fuu", f"(c & ~(255u << 8 * (b & 3))) | {_BYTE} << 8 * (b & 3)")
_TOWARDS_ZERO = Operation("u:f", "to_half(a, 0) - (fabsf(from_half(to_half(a, 0))) > fabsf(a))")
rule("cvt_pk_u8_f32", _INTO_BYTE, "b32 f32 u32 b32")
rule("cvt_pkrtz_f16_f32", packed_pair(_TOWARDS_ZERO), "b32 f32 f32")
for kind in "f16", "bf16":
    rule(f"cvt_pk_{kind}_f32", packed_pair(partial(bits.narrow, kind=kind)), "b32 f32 f32")

# A normalised integer stands for a number from 0 to 1, or from -1 to 1 if it has a sign.
for sign, least, steps in ("i", -1, 32767), ("u", 0, 65535):
    bounded = f"a > 1 ? 1 : a < {least} ? {least} : a == a ? a : 0"
    normalised = Operation("s:f", f"__builtin_elementwise_roundeven(({bounded}) * {steps}.0)")
    rule(f"cvt_norm_{sign}16_f16", normalised, f"{sign}16 f16")
    for kind in "f16", "f32":
        rule(f"cvt_pknorm_{sign}16_{kind}", packed_pair(normalised), f"b32 {kind} {kind}")


@dataclass(frozen=True)
class SmallFloat:
    """A float of at most 8 bits."""

    bits: int
    decode: Operation
    """From the code at bit k of a word."""
    encode: Operation
    """Rounds to the nearest, ties to even."""

    def element(self, b: Builder, value: Value, index: int) -> Value:
        """Return one of the floats that are packed into the value's words."""
        word, first = divmod(index * self.bits, 32)
        if first + self.bits > 32:
            return self.decode(b, bits.field(b, value, index * self.bits, self.bits))
        return self.decode(b, value.part(word), k=first)


def _small_float(width: int, mantissa: int, bias: int, largest: int, nan: int = 0) -> SmallFloat:
    """`largest` is the code of the largest number. Any code above it is an infinity or a NaN."""
    sign = 1 << width - 1
    has_infinity = largest + 1 < nan < sign
    code, size = f"(a >> (k & 31) & {2 * sign - 1})", f"(a >> (k & 31) & {sign - 1})"
    special = f"{code} == {nan} ? NAN : " if nan == sign else ""
    if has_infinity:
        special += f"{size} == {largest + 1} ? INFINITY : "
    special += f"{size} > {largest} ? NAN : " if nan else ""
    magnitude = f"{special}from_narrow({size}, {mantissa}, {bias})"
    decode = f"from_float(to_float({magnitude}) | {code} >> {width - 1} << 31)"

    # A format with no NaN always saturates. The others do so for finite numbers, if MODE says to.
    limit = f"{largest} + !(saturates(mode) & isfinite(a))" if nan else str(largest)
    # In FNUZ, the code of -0 is the NaN.
    signed = "size != 0" if nan == sign else "1"
    encode = f"""({{
      u32 size = __builtin_elementwise_min(to_narrow(a, {mantissa}, {bias}), (u32)({limit}));
      a != a ? {nan or largest} : size | (to_float(a) >> 31 & ({signed})) << {width - 1};
    }})"""
    return SmallFloat(width, Operation("f:u", decode), Operation("u:f", encode))


_SMALL_FLOATS = {
    ("fp8", "ocp"): _small_float(8, 3, 7, 0x7E, nan=0x7F),
    ("bf8", "ocp"): _small_float(8, 2, 15, 0x7B, nan=0x7F),
    ("fp8", "fnuz"): _small_float(8, 3, 8, 0x7F, nan=0x80),
    ("bf8", "fnuz"): _small_float(8, 2, 16, 0x7F, nan=0x80),
    ("fp6", "ocp"): _small_float(6, 3, 1, 0x1F),
    ("bf6", "ocp"): _small_float(6, 2, 3, 0x1F),
    ("fp4", "ocp"): _small_float(4, 1, 1, 0x7),
}
SCALE_BY_EXPONENT = Operation(
    "f:fu", "b == 255 ? NAN : a * from_double((u64)(1023 - 127 + b) << 52)"
)
"""Multiplies by a scale in the E8M0 format, which is a biased exponent alone."""
_UNSCALE = Operation("f:fu", "b == 255 ? NAN : a * from_double((u64)(1023 + 127 - b) << 52)")


def small_float(b: Builder, name: str) -> SmallFloat:
    """Return fp8, bf8, fp6, bf6 or fp4, in this processor's flavour."""
    if (name, b.processor.fp8) not in _SMALL_FLOATS:
        raise NotModelled(f"{name} on a target whose flavour of it we do not know")
    return _SMALL_FLOATS[name, b.processor.fp8]


def _selected_part(instruction: Instruction, positions: slice) -> int:
    """Return the number that some bits of op_sel make, the lowest first."""
    chosen = [*instruction.numbers("op_sel"), 0, 0][positions]
    return sum(bit << n for n, bit in enumerate(chosen))


def _exponent(b: Builder, instruction: Instruction) -> Value:
    """Return the scale, which is the last source. Only its exponent counts."""
    return bits.field(b, operands.source(b, instruction, 2, instruction.operands[-1], "f32"), 23, 8)


@models(r"v_cvt_(scalef32_)?(pk_|pk32_)?(f32|f16|bf16)_([bf][fp][468])")
def _from_small_float(
    b: Builder, instruction: Instruction, scaled: str, packed: str, kind: str, name: str
) -> None:
    small, count = small_float(b, name), {"": 1, "pk_": 2, "pk32_": 32}[packed]
    destination, given = instruction.operands[:2]
    if count == 32:
        value, part = operands.plain(b, given), 0
    else:
        value = operands.source(b, instruction, 0, given._replace(high_half=False), "b32")
        is_word = count * small.bits == 16
        part = _selected_part(instruction, slice(1 if is_word else 2)) or given.high_half
        part = instruction.number("byte_sel", part)
    results = [small.element(b, value, part * count + n) for n in range(count)]
    if scaled:
        exponent = _exponent(b, instruction)
        results = [SCALE_BY_EXPONENT(b, one, exponent) for one in results]
    if count == 1:
        operands.write_result(b, instruction, results[0], kind)
    else:
        _write_floats(b, destination, results, kind)


def _write_floats(b: Builder, destination: Operand, floats: list[Value], kind: str) -> None:
    if kind != "f32":
        halves = [bits.narrow(b, one, kind) for one in floats]
        floats = [bits.pack(b, halves[n : n + 2], 16) for n in range(0, len(halves), 2)]
    operands.write_enabled(b, operands.registers(b, destination), b.joined(floats))


@models(r"v_cvt_scale_pk8_(f32|f16|bf16)_(fp8|bf8|fp4)")
def _from_eight_small_floats(b: Builder, instruction: Instruction, kind: str, name: str) -> None:
    """`scale_sel` chooses a lane and a byte of the scales. We model only a constant scale."""
    destination, given, scales = instruction.operands
    small, value = small_float(b, name), operands.plain(b, given)
    exponent, *others = (scales.number % 2**32).to_bytes(4, "little")
    takes_first = instruction.number("scale_sel") == 0 and small.bits == 8
    if scales.kind not in ("integer", "literal") or not (takes_first or set(others) == {exponent}):
        raise NotModelled("a choice among scales")
    results = [SCALE_BY_EXPONENT(b, small.element(b, value, n), exponent) for n in range(8)]
    _write_floats(b, destination, results, kind)


@models(r"v_cvt_scalef32_pk8_(fp8|bf8|fp4)_(f32|f16|bf16)")
def _to_eight_small_floats(b: Builder, instruction: Instruction, name: str, kind: str) -> None:
    small, exponent = small_float(b, name), _exponent(b, instruction)
    destination, given = (operands.plain(b, one) for one in instruction.operands[:2])
    if kind == "f32":
        values = given.parts()
    else:
        values = [bits.widen(b, given, kind, 16 * n) for n in range(8)]
    codes, each = [small.encode(b, _UNSCALE(b, one, exponent)) for one in values], 32 // small.bits
    words = [bits.pack(b, codes[n : n + each], small.bits) for n in range(0, 8, each)]
    b.assign(destination, b.joined(words))


@models(r"v_cvt_(scalef32_)?pk_(fp8|bf8|fp4)_(f32|f16|bf16)")
def _to_small_floats(
    b: Builder, instruction: Instruction, scaled: str, name: str, kind: str
) -> None:
    small = small_float(b, name)
    destination, *given = instruction.operands
    if kind == "f32":
        values = [operands.source(b, instruction, n, given[n], kind) for n in range(2)]
    else:
        values = [bits.widen(b, operands.plain(b, given[0], kind), kind, n) for n in (0, 16)]
    if scaled:
        exponent = _exponent(b, instruction)
        values = [_UNSCALE(b, one, exponent) for one in values]
    if small.bits == 4:
        part = _selected_part(instruction, slice(2, 4))
    else:
        part = instruction.numbers("op_sel")[-1] or destination.high_half
    target, width = operands.registers(b, destination), 2 * small.bits
    pair = packed_pair(small.encode, small.bits)(b, *values)
    operands.write_enabled(b, target, bits.insert(b, target, pair, part * width, width))
