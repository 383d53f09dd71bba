"""The Rules of floating-point vector instructions. 16-bit floats are computed in fp32."""

import math
from fractions import Fraction

from ..builder import Builder, Value
from ..decoder import Instruction
from ..operations import Operation
from . import bits, operands, vector
from .integers import extremes, median, swapped
from .registry import models, rule

_KINDS = {"f16": 32, "bf16": 32, "f32": 32, "f64": 64}


def _define(names: str, signature: str, expression: str, **options: bool) -> dict[int, Operation]:
    """Define instructions for each type of float. `names` are without the type."""
    operations = bits.both_widths(signature, expression)
    for kind, width in _KINDS.items():
        with_kind = " ".join(f"{name}_{kind}" for name in names.split())
        rule(with_kind, operations[width], accumulates=options.get("accumulates", False))
    return operations


ADD = _define("add", "r:rr", "a + b")
_SUBTRACT = _define("sub", "r:rr", "a - b")
MULTIPLY = _define("mul", "r:rr", "a * b")
FMA = _define("fma fmaak fmamk", "r:rrr", "fma{f}(a, b, c)")
for kind, width in _KINDS.items():
    rule(f"subrev_{kind}", swapped(_SUBTRACT[width]), 2)
    rule(f"fmac_{kind}", FMA[width], accumulates=True)
rule("fma_f32", FMA[32], first_negated=Operation("f:fff", "fmaf(-a, b, c)"))

# To round to fp32 and then to fp16 can miss by a unit. It cannot if an inexact sum is first rounded
# to the neighbour whose last bit is odd. The product of two halves is exact.
_FMA_OF_HALVES = Operation(
    "f:fff",
    """({
      float product = a * b, sum = product + c, added = sum - product;
      float lost = (product - (sum - added)) + (c - added);
      u32 is_too_far = (to_float(lost) ^ to_float(sum)) >> 31;
      fabsf(lost) > 0 ? from_float((to_float(sum) - is_too_far) | 1) : sum;
    })""",
)
rule("fma_f16 fmaak_f16 fmamk_f16 fma_legacy_f16", _FMA_OF_HALVES)
rule("fmac_f16", _FMA_OF_HALVES, accumulates=True)

# These round the product first, and treat subnormals as zero.
_MAD = Operation("f:fff", "flushed(flushed(flushed(a) * flushed(b)) + flushed(c))")
rule("mad_f32 madak_f32 madmk_f32", _MAD)
rule("mac_f32", _MAD, accumulates=True)


def _mad_half(b: Builder, x: Value, y: Value, z: Value) -> Value:
    return ADD[32](b, bits.widen(b, bits.narrow(b, MULTIPLY[32](b, x, y), "f16"), "f16", 0), z)


rule("mad_f16 mad_legacy_f16 madak_f16 madmk_f16", _mad_half, 3)
rule("mac_f16", _mad_half, 3, accumulates=True)
rule("mul_legacy_f32", Operation("f:ff", "a == 0 || b == 0 ? 0 : a * b"))
_LEGACY_FMA = Operation("f:fff", "a == 0 || b == 0 ? c : fmaf(a, b, c)")
rule("fma_legacy_f32", _LEGACY_FMA)
rule("fmac_legacy_f32", _LEGACY_FMA, accumulates=True)

for name, function in {"trunc": "trunc", "floor": "floor", "ceil": "ceil"}.items():
    _define(name, "r:r", f"{function}{{f}}(a)")
_define("rndne", "r:r", "__builtin_elementwise_roundeven(a)")
for kind, largest in {"f16": "0x1.ffcp-1f", "f32": "0x1.fffffep-1f"}.items():
    rule(
        f"fract_{kind}", Operation("f:f", f"a - floorf(a) >= {largest} ? {largest} : a - floorf(a)")
    )
rule("fract_f64", Operation("F:F", "a - floor(a) >= 1 ? 0x1.fffffffffffffp-1 : a - floor(a)"))

# The GPU approximates these, to about one unit in the last place. So do we, or better.
for name, expression in {
    "rcp rcp_iflag": "1 / x",
    "sqrt": "sqrtf(x)",
    "rsq": "1 / sqrt(x)",
    "exp": "power_of_two(x)",
    "log": "log2f(x)",
    "sin": "sin(2 * M_PI * (x - trunc(x)))",  # these two take whole turns
    "cos": "cos(2 * M_PI * (x - trunc(x)))",
    "tanh": "tanhf(x)",
}.items():
    operation = Operation("f:f", f"({{ float x = flushed(a); flushed({expression}); }})")
    rule(
        " ".join(f"{one}_{kind}" for one in name.split() for kind in ("f16", "bf16", "f32")),
        operation,
    )
rule("rcp_f64", Operation("F:F", "1 / a"))
rule("sqrt_f64", Operation("F:F", "sqrt(a)"))
rule("rsq_f64", Operation("F:F", "1 / sqrt(a)"))

# Exponents. A double holds any float times any power that matters, so this rounds only once.
_POWER = "from_double((u64)(1023 + (b < -300 ? -300 : b > 300 ? 300 : b)) << 52)"
LOAD_EXPONENT = Operation(
    "f:fs", f"a * {_POWER}", usually=("(b > -127) & (b < 127)", "a * from_float((127 + b) << 23)")
)
rule("ldexp_f32", LOAD_EXPONENT, "f32 f32 i32")
rule("ldexp_f16", LOAD_EXPONENT, "f16 f16 i16")
rule("ldexp_f64", Operation("F:Fs", "ldexp(a, b)"), "f64 f64 i32")
_define("frexp_mant", "r:r", "frexp{f}(a, &(int){0})")
_EXPONENT = bits.both_widths("s:r", "({ int e = 0; if (isfinite(a)) frexp{f}(a, &e); e; })")
rule("frexp_exp_i16_f16", _EXPONENT[32], "i16 f16")
rule("frexp_exp_i32_f32", _EXPONENT[32], "i32 f32")
rule("frexp_exp_i32_f64", _EXPONENT[64], "i32 f64")

# min and max pass over a NaN, and minimum and maximum pass it on. -0 is less than 0 for all.
_IS_LESS = "(a < b) | ((a == b) & (signbit(a) != 0))"
_IS_MORE = "(a > b) | ((a == b) & (signbit(a) == 0))"
MINIMUM = bits.both_widths("r:rr", f"{_IS_LESS} | (b != b) ? a : b")
MAXIMUM = bits.both_widths("r:rr", f"{_IS_MORE} | (b != b) ? a : b")
_IEEE_MINIMUM = bits.both_widths("r:rr", f"{_IS_LESS} | (a != a) ? a : b")
_IEEE_MAXIMUM = bits.both_widths("r:rr", f"{_IS_MORE} | (a != a) ? a : b")
for kind, width in _KINDS.items():
    extremes(kind, MINIMUM[width], MAXIMUM[width])
    extremes(kind, _IEEE_MINIMUM[width], _IEEE_MAXIMUM[width], "minimum maximum")
_ANY_NAN = Operation("m:fff", "(a != a) | (b != b) | (c != c)")


def _median(b: Builder, x: Value, y: Value, z: Value) -> Value:
    least = MINIMUM[32](b, MINIMUM[32](b, x, y), z)
    middle = median(MINIMUM[32], MAXIMUM[32])(b, x, y, z)
    return bits.SELECT(b, middle, least, _ANY_NAN(b, x, y, z))


rule("med3_f16 med3_f32", _median, 3)

# Division is a sequence: scale the operands away from overflow, refine a reciprocal, scale the
# quotient back, and fix up the special cases. In each, b is the denominator and c the numerator.


def _division_steps(
    width: int, scale: int, gap: int, significand: int
) -> tuple[Operation, Operation, Operation]:
    """Return the scaled operand, whether the quotient is left scaled, and the last step.

    `scale` is a power of two. A quotient is near overflow if the exponents are `gap` apart.
    """
    r, f, bias = ("f", "f", 127) if width == 32 else ("F", "", 1023)
    exponent = (
        "(i32)(to_float({}) >> 23 & 255)" if width == 32 else "(i32)(to_double({}) >> 52 & 2047)"
    )
    of_b, of_c = exponent.format("b"), exponent.format("c")
    up, down, root = f"0x1p{scale}{f}", f"0x1p-{scale}{f}", f"0x1p{bias // 2}{f}"
    near_overflow = f"({of_c} - {of_b} >= {gap})"
    tiny_reciprocal = f"(fabs{f}(b) > {root} * {root})"
    tiny_quotient = f"(fabs{f}(c) * {root} * {root} < fabs{f}(b))"
    factor = (
        f"(b == 0) | (c == 0) ? NAN : {near_overflow} ? (a == b ? {up} : 1)"
        f" : {of_b} == 0 ? {up}"
        f" : {tiny_reciprocal} ? ((a == b) | !{tiny_quotient} ? {down} : 1)"
        f" : {tiny_quotient} ? (a == c ? {up} : 1)"
        f" : {of_c} <= {significand} ? {up} : 1"
    )
    is_scaled = f"(b != 0) & (c != 0) & ({near_overflow} | (({of_b} != 0) & {tiny_quotient}))"
    # A quotient that is scaled down can be subnormal, so it must not be rounded before that.
    wider = "(double)a * b + c" if width == 32 else "fmal(a, b, c)"
    unscaled = f"fabs{f}(c) >= 2 ? fma{f}(a, b, c) * {up} : ({wider}) * {down}"
    are_moderate = " & ".join(
        f"((u32)({one} - {bias - gap // 2 + 1}) < {gap - 1})" for one in (of_b, of_c)
    )
    fma = f"fma{f}(a, b, c)"
    return (
        Operation(f"{r}:{r * 3}", f"a * ({factor})", usually=(are_moderate, "a")),
        Operation(f"m:{r * 3}", is_scaled, usually=(are_moderate, "0")),
        Operation(f"{r}:{r * 3}", f"!vcc ? {fma} : {unscaled}", usually=("!vcc", fma)),
    )


_DIVISION_STEPS = {32: _division_steps(32, 64, 96, 23), 64: _division_steps(64, 128, 768, 53)}


@models(r"v_div_scale_(f32|f64)")
def _scale_for_division(b: Builder, instruction: Instruction, kind: str) -> None:
    _, flag, *given = instruction.operands
    values = [b.as_vector(one) for one in vector.read_sources(b, instruction, given, [kind] * 3)]
    scaled, is_scaled, _ = _DIVISION_STEPS[bits.width_of(kind)]
    lanes = None if flag.kind == "none" else is_scaled(b, *values)
    operands.write_result(b, instruction, scaled(b, *values), kind)
    if lanes:
        operands.assign_mask(b, flag, lanes)


rule("div_fmas_f32", _DIVISION_STEPS[32][2])
rule("div_fmas_f64", _DIVISION_STEPS[64][2])
# Where the quotient is not an ordinary number, the host's division gives the same special value.
_IS_ORDINARY = "isfinite(a) & isfinite(b) & isfinite(c) & (b != 0) & (c != 0)"
_define("div_fixup div_fixup_legacy", "r:rrr", f"{_IS_ORDINARY} ? copysign{{f}}(a, c / b) : c / b")


def _two_over_pi(bits_wanted: int) -> int:
    """Return the first bits of the fraction 2/π, by Machin's formula."""
    one = 1 << bits_wanted + 64

    def arctangent(inverse: int) -> int:
        terms = range(math.ceil(bits_wanted / math.log2(inverse) / 2) + 32)
        return sum((-1) ** n * (one // inverse ** (2 * n + 1) // (2 * n + 1)) for n in terms)

    return int(Fraction(2 * one << bits_wanted, 16 * arctangent(5) - 4 * arctangent(239)))


_TABLE_WORDS = 43  # enough for any segment. The GPU holds 1,201 bits, and zeros follow them
_TABLE = _two_over_pi(1201) << 64 * _TABLE_WORDS - 1201
_WORDS = ", ".join(hex(_TABLE >> 64 * n & 2**64 - 1) for n in reversed(range(_TABLE_WORDS)))
_SEGMENT = f"""({{
  static const u64 table[] = {{{_WORDS}}};
  i32 exponent = to_double(a) >> 52 & 2047;
  i32 shift = (b & 31) * 53 + (exponent > 1077 ? exponent - 1077 : 0);
  unsigned __int128 pair = (unsigned __int128)table[shift / 64] << 64 | table[shift / 64 + 1];
  ldexp((u64)(pair << shift % 64 >> 75), -53 - shift + (exponent >= 1968 ? 128 : 0));
}})"""
rule("trig_preop_f64", Operation("F:Fu", _SEGMENT), "f64 f64 u32")
