"""The Rules of integer and bitwise vector instructions."""

from ..builder import Builder, Value
from ..operations import Operation
from . import bits
from .registry import Compute, rule


def swapped(compute: Compute) -> Compute:
    return lambda b, x, y: compute(b, y, x)


def chained(inner: Compute, outer: Compute) -> Compute:
    """Return `outer(inner(x, y), z)`."""
    return lambda b, x, y, z: outer(b, inner(b, x, y), z)


def median(low: Compute, high: Compute) -> Compute:
    return lambda b, x, y, z: high(b, low(b, x, y), low(b, high(b, x, y), z))


def _then(first: Compute, second: Compute) -> Compute:
    return lambda b, *values: second(b, first(b, *values))


ADD, SUBTRACT, MULTIPLY, AND = bits.ADD[32], bits.SUBTRACT[32], bits.MULTIPLY[32], bits.AND[32]
OR, XOR, NOT = Operation("u:uu", "a | b"), Operation("u:uu", "a ^ b"), Operation("u:u", "~a")
_MULTIPLY_ADD = Operation("u:uuu", "a * b + c")

# Sums. With `clamp`, they saturate.
SATURATE = {
    "u8": Operation("u:s", "a < 0 ? 0 : a > 255 ? 255 : a"),
    "i8": Operation("s:s", "a < -128 ? -128 : a > 127 ? 127 : a"),
    "u16": Operation("u:u", "a > 65535 ? 65535 : a"),
    "i16": Operation("s:s", "a < -32768 ? -32768 : a > 32767 ? 32767 : a"),
}
SATURATING_ADD: dict[str, Compute] = {
    "u32": Operation("u:uu", "__builtin_elementwise_add_sat(a, b)"),
    "i32": Operation("s:ss", "__builtin_elementwise_add_sat(a, b)"),
    "u16": _then(ADD, SATURATE["u16"]),
    "i16": _then(ADD, SATURATE["i16"]),
}
_SATURATING_SUBTRACT: dict[str, Compute] = {
    **dict.fromkeys(("u32", "u16"), Operation("u:uu", "a > b ? a - b : 0")),
    "i32": Operation("s:ss", "__builtin_elementwise_sub_sat(a, b)"),
    "i16": _then(SUBTRACT, SATURATE["i16"]),
}
for kind, saturating in _SATURATING_SUBTRACT.items():
    rule(f"add_{kind}", ADD, clamped=SATURATING_ADD[kind])
    rule(f"sub_{kind}", SUBTRACT, clamped=saturating)
    rule(f"subrev_{kind}", swapped(SUBTRACT), 2, clamped=swapped(saturating))
rule("add_u64", bits.ADD[64])
rule("sub_u64", bits.SUBTRACT[64])
rule("add3_u32", Operation("u:uuu", "a + b + c"))
rule("xad_u32", chained(XOR, ADD), 3)
rule("sad_u32", Operation("u:uuu", "(a > b ? a - b : b - a) + c"))
_HALF_DISTANCES = "__builtin_abs((u16)a - (u16)b) + __builtin_abs((i32)(a >> 16) - (i32)(b >> 16))"
rule("sad_u16", Operation("u:uuu", f"{_HALF_DISTANCES} + c"), "u32 " * 4)

# Products.
_LOW_24 = {"u": ("(a & 0xffffff)", "(b & 0xffffff)"), "i": ("(a << 8 >> 8)", "(b << 8 >> 8)")}
MULTIPLY_HIGH = {
    "u": Operation("u:uu", "(u64)a * b >> 32"),
    "i": Operation("s:ss", "(i64)a * b >> 32"),
}
rule("mul_lo_u32 mul_lo_u16", MULTIPLY)
rule("mul_u64", bits.MULTIPLY[64])
rule("mad_u32", _MULTIPLY_ADD)
for sign, word in ("u", "u"), ("i", "s"):
    x, y = _LOW_24[sign]
    full, half = f"{sign}32", f"{sign}16"
    rule(f"mul_hi_{full}", MULTIPLY_HIGH[sign])
    two, three = " ".join([full] * 3), " ".join([full] * 4)
    rule(f"mul_{full}_{sign}24", Operation(f"u:{word * 2}", f"{x} * {y}"), two)
    rule(f"mul_hi_{full}_{sign}24", Operation(f"u:{word * 2}", f"(i64){x} * {y} >> 32"), two)
    rule(f"mad_{full}_{sign}24", Operation(f"u:{word * 3}", f"{x} * {y} + c"), three)
    saturating = _then(_MULTIPLY_ADD, SATURATE[half])
    rule(f"mad_{half} mad_legacy_{half}", _MULTIPLY_ADD, clamped=saturating)
    rule(f"mad_{full}_{half}", _MULTIPLY_ADD, f"{full} {half} {half} {full}")
    rule(f"cvt_{full}_{half}", Builder.copy, f"{full} {half}")

# The least and the greatest.
MINIMUM = {"u": bits.both_widths("x:xx", "a < b ? a : b")}
MINIMUM["i"] = bits.both_widths("i:ii", "a < b ? a : b")
MAXIMUM = {"u": bits.both_widths("x:xx", "a > b ? a : b")}
MAXIMUM["i"] = bits.both_widths("i:ii", "a > b ? a : b")


def extremes(kinds: str, low: Compute, high: Compute, names: str = "min max") -> None:
    """Define the instructions that are made of a minimum and a maximum."""
    least, most = names.split()
    for kind in kinds.split():
        rule(f"{least}_{kind}", low, 2)
        rule(f"{most}_{kind}", high, 2)
        rule(f"{least}3_{kind}", chained(low, low), 3)
        rule(f"{most}3_{kind}", chained(high, high), 3)
        rule(f"{least}{most}_{kind}", chained(low, high), 3)
        rule(f"{most}{least}_{kind}", chained(high, low), 3)


for sign in "ui":
    low, high = MINIMUM[sign][32], MAXIMUM[sign][32]
    extremes(f"{sign}16 {sign}32", low, high)
    extremes(f"{sign}64", MINIMUM[sign][64], MAXIMUM[sign][64])
    rule(f"med3_{sign}16 med3_{sign}32", median(low, high), 3)
    rule(f"add_min_{sign}32", chained(SATURATING_ADD[f"{sign}32"], low), 3)
    rule(f"add_max_{sign}32", chained(SATURATING_ADD[f"{sign}32"], high), 3)

# Logic.
rule("and_b32 and_b16", AND)
rule("or_b32 or_b16", OR)
rule("xor_b32 xor_b16", XOR)
rule("not_b32 not_b16", NOT)
rule("xnor_b32", _then(XOR, NOT), 2)
rule("or3_b32", chained(OR, OR), 3)
rule("xor3_b32", chained(XOR, XOR), 3)
rule("and_or_b32", Operation("u:uuu", "(a & b) | c"))
rule("bfi_b32", Operation("u:uuu", "(a & b) | (~a & c)"))

# Shifts. The count comes first.
SHIFT_LEFT = bits.both_widths("x:ux", "b << a % {bits}")
SHIFT_RIGHT = bits.both_widths("x:ux", "b >> a % {bits}")
SHIFT_SIGNED = bits.both_widths("i:ui", "b >> a % {bits}")
for width in 32, 64:
    rule(f"lshlrev_b{width}", SHIFT_LEFT[width], f"b{width} u32 b{width}")
    rule(f"lshrrev_b{width}", SHIFT_RIGHT[width], f"b{width} u32 b{width}")
    rule(f"ashrrev_i{width}", SHIFT_SIGNED[width], f"i{width} u32 i{width}")
rule("lshlrev_b16", Operation("u:uu", "b << (a & 15)"))
rule("lshrrev_b16 ashrrev_i16", Operation("s:ss", "b >> (a & 15)"))
rule("lshl_add_u32", Operation("u:uuu", "(a << (b & 31)) + c"))
_SHIFTED_HIGH = "(u32)(a >> 32) << (b & 7) | (u32)a >> 1 >> (~b & 7 | 24)"
_SHIFT_AND_ADD = f"wide_sum(joined((u32)a << (b & 7), {_SHIFTED_HIGH}), c)"
rule("lshl_add_u64", Operation("U:UuU", _SHIFT_AND_ADD), "u64 u64 u32 u64")
rule("add_lshl_u32", Operation("u:uuu", "(a + b) << (c & 31)"))
rule("lshl_or_b32", Operation("u:uuu", "a << (b & 31) | c"))
rule("alignbit_b32", Operation("u:uuu", "b >> (c & 31) | a << 1 << (~c & 31)"))
rule("alignbyte_b32", Operation("u:uuu", "b >> (8 * c & 31) | a << 1 << (~(8 * c) & 31)"))

# Fields and single bits.
_FIELD = "a >> (b & 31) << (-c & 31) >> (-c & 31)"
FIELD_MASK = bits.both_widths("x:uu", "(((u{bits})1 << a % {bits}) - 1) << b % {bits}")
REVERSE = bits.both_widths("x:x", "__builtin_bitreverse{bits}(a)")
LEADING_ZEROS = bits.both_widths("s:x", "__builtin_clzg(a, -1)")
LEADING_SIGNS = bits.both_widths("s:i", "__builtin_clzg((u{bits})(a < 0 ? ~a : a), -1)")
TRAILING_ZEROS = bits.both_widths("s:x", "__builtin_ctzg(a, -1)")
rule("bfe_u32", Operation("u:uuu", f"c & 31 ? {_FIELD} : 0"))
rule("bfe_i32", Operation("s:suu", f"c & 31 ? {_FIELD} : 0"))
rule("bfm_b32", FIELD_MASK[32])
rule("bfrev_b32", REVERSE[32])
rule("ffbh_u32", LEADING_ZEROS[32])
rule("ffbh_i32", LEADING_SIGNS[32])
rule("ffbl_b32", TRAILING_ZEROS[32])
rule("bcnt_u32_b32", Operation("u:uu", "__builtin_popcount(a) + b"))
_LOWER_LANES = "(1u << (lane & 31)) - 1"
rule(
    "mbcnt_lo_u32_b32",
    Operation("u:uu", f"__builtin_popcount(a & (lane < 32 ? {_LOWER_LANES} : ~0u)) + b"),
)
rule(
    "mbcnt_hi_u32_b32",
    Operation("u:uu", f"__builtin_popcount(a & (lane < 32 ? 0 : {_LOWER_LANES})) + b"),
)


# Bytes.
def _each_byte(term: str, joiner: str = " | ") -> str:
    """Join a term for each byte. In it, {a}, {b} and {c} are that byte, and {n} its first bit."""
    names = ({name: f"({name} >> {n} & 255)" for name in "abc"} | {"n": n} for n in (0, 8, 16, 24))
    return joiner.join(f"({term.format(**each)})" for each in names)


_CHOSEN_BYTE = (
    "({c} < 8 ? ({c} & 4 ? a : b) >> 8 * ({c} & 3) & 255"
    " : {c} < 12 ? (({c} & 2 ? a : b) >> ({c} & 1 ? 31 : 15) & 1) * 255"
    " : {c} == 12 ? 0 : 255) << {n}"
)
_DISTANCE = "({a} > {b} ? {a} - {b} : {b} - {a})"
rule("perm_b32", Operation("u:uuu", _each_byte(_CHOSEN_BYTE)))
rule("lerp_u8", Operation("u:uuu", _each_byte("({a} + {b} + ({c} & 1)) >> 1 << {n}")), "u32 " * 4)
_DISTANCES = _each_byte(_DISTANCE, " + ")
rule("sad_u8", Operation("u:uuu", f"c + {_DISTANCES}"), "u32 " * 4)
rule("sad_hi_u8", Operation("u:uuu", f"c + (({_DISTANCES}) << 16)"), "u32 " * 4)
rule(
    "msad_u8",
    Operation("u:uuu", "c + " + _each_byte("{b} ? " + _DISTANCE + " : 0", " + ")),
    "u32 " * 4,
)


def packed_pair(convert: Compute, width: int = 16) -> Compute:
    """Return what converts two sources, and packs them into the low bits of one word."""
    return lambda b, x, y: bits.pack(b, [convert(b, x), convert(b, y)], width)


def _shift_and_pack(kind: str) -> Compute:
    def compute(b: Builder, x: Value, y: Value, count: Value) -> Value:
        shifted = (SHIFT_SIGNED[32](b, count, one) for one in (x, y))
        return packed_pair(SATURATE[kind], 8)(b, *shifted)

    return compute


def _halves_to_bytes(b: Builder, word: Value) -> Value:
    return packed_pair(SATURATE["u8"], 8)(b, *(bits.widen(b, word, "i16", n) for n in (0, 16)))


rule("pack_b32_f16", packed_pair(lambda b, x: x), "b32 h16 h16")
rule("cvt_pk_u16_u32", packed_pair(SATURATE["u16"]), 2)
rule("cvt_pk_i16_i32", packed_pair(SATURATE["i16"]), 2)
rule("sat_pk_u8_i16", _halves_to_bytes, "b16 b32")
rule("ashr_pk_i8_i32", _shift_and_pack("i8"), "b16 i32 i32 u32")
rule("ashr_pk_u8_i32", _shift_and_pack("u8"), "b16 i32 i32 u32")
