"""Floating point. 16-bit and 8-bit numbers are computed in fp32 and rounded back."""

from dataclasses import dataclass
from functools import cache

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.cursor import float_bits
from ..ir.types import BFLOAT, DOUBLE, FLOAT, HALF, Type
from . import bits

MANTISSA_BITS = {HALF: 10, BFLOAT: 7, FLOAT: 23, DOUBLE: 52}
_OPPOSITES = {"ueq": "one", "une": "oeq", "uno": "ord"}
_OPPOSITES |= {"ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt"}


@dataclass(frozen=True)
class Small:
    """A format of at most 8 bits, named as in ml_dtypes."""

    name: str
    bits: int
    mantissa: int
    bias: int
    largest: int
    """The code of the largest finite number. The next code is what an overflow gives."""
    nan: int = 0


FP8 = {
    ("fp8", "ocp"): Small("float8_e4m3fn", 8, 3, 7, 0x7E, nan=0x7F),
    ("bf8", "ocp"): Small("float8_e5m2", 8, 2, 15, 0x7B, nan=0x7F),
    ("fp8", "fnuz"): Small("float8_e4m3fnuz", 8, 3, 8, 0x7F, nan=0x80),
    ("bf8", "fnuz"): Small("float8_e5m2fnuz", 8, 2, 16, 0x7F, nan=0x80),
}
FP6, BF6 = Small("float6_e2m3fn", 6, 3, 1, 0x1F), Small("float6_e3m2fn", 6, 2, 3, 0x1F)
FP4, E8M0 = Small("float4_e2m1fn", 4, 1, 1, 0x7), Small("float8_e8m0fnu", 8, 0, 127, 0xFE)


def small_format(b: Builder, name: str) -> Small:
    if name == "fp4":
        return FP4
    if not b.target or (name, b.target.fp8) not in FP8:
        raise NotModelled(f"{name} instructions on a target whose fp8 format we do not know")
    return FP8[name, b.target.fp8]


@cache
def _values(small: Small) -> bytes:
    import ml_dtypes
    import numpy as np

    codes = np.arange(256, dtype=np.uint8) & np.uint8((1 << small.bits) - 1)
    return bytes(codes.view(getattr(ml_dtypes, small.name)).astype(np.float32))


def decode(b: Builder, small: Small, code: Register) -> Register:
    return b.op("lookup", code, b.number(b.image.data(_values(small))))


def _clamped(b: Builder, size: Register, largest: int, value: Register) -> Register:
    """In the FP16_OVFL mode, a finite number that overflows becomes the largest one."""
    if not b.clamps_overflow:
        return size
    finite = bits.with_number(b, "icmp.ult", magnitude(b, FLOAT, value), 0x7F800000)
    return b.select(finite, bits.with_number(b, "umin", size, largest), size)


def encode(b: Builder, small: Small, value: Register) -> Register:
    """Round an fp32 to the nearest, ties to even. Only formats with no NaN saturate."""
    code = b.op("narrow", value, b.number(small.mantissa), b.number(small.bias))
    code = bits.with_number(b, "umin", code, small.largest + bool(small.nan))
    code = _clamped(b, code, small.largest, value)
    sign = bits.extract(b, value, 32, 31, 1)
    if small.nan == 0x80:  # negative zero's code is the NaN
        sign = b.op("both", sign, bits.with_number(b, "icmp.ne", code, 0))
    code = b.op("insert32", code, sign, b.number(small.bits - 1))
    if not small.nan:
        return code
    return b.select(b.op("fcmp.ord32", value, value), code, b.number(small.nan))


def literal(b: Builder, number: float, kind: Type = FLOAT) -> Register:
    return b.number(float_bits(number, kind), kind.bits)


def convert(b: Builder, register: Register, old: Type, new: Type) -> Register:
    if old is new:
        return register
    if old is BFLOAT:
        register = bits.with_number(b, "shl", register, 16)
    elif old is not FLOAT:
        register = b.op(f"float.{old.kind}", register)
    result = register if new is FLOAT else b.op(f"{new.kind}.float", register)
    if new is HALF and b.clamps_overflow:
        size = _clamped(b, magnitude(b, HALF, result), 0x7BFF, register)
        return b.op("or32", size, bits.with_number(b, "and", result, 0x8000))
    return result


def computed_in(kind: Type) -> Type:
    return DOUBLE if kind is DOUBLE else FLOAT


def apply(b: Builder, name: str, kind: Type, *operands: Register) -> Register:
    if kind is FLOAT:
        return b.op(f"{name}32", *operands)
    wide = computed_in(kind)
    result = b.op(f"{name}{wide.bits}", *(convert(b, x, kind, wide) for x in operands))
    return convert(b, result, wide, kind)


def compare(b: Builder, predicate: str, kind: Type, left: Register, right: Register) -> Register:
    if predicate in ("true", "false"):
        return b.number(predicate == "true")
    if predicate in _OPPOSITES:
        return bits.with_number(b, "xor", compare(b, _OPPOSITES[predicate], kind, left, right), 1)
    wide = computed_in(kind)
    left, right = convert(b, left, kind, wide), convert(b, right, kind, wide)
    return b.op(f"fcmp.{predicate}{wide.bits}", left, right)


def negate(b: Builder, kind: Type, register: Register) -> Register:
    return bits.with_number(b, "xor", register, 1 << kind.bits - 1)


def magnitude(b: Builder, kind: Type, register: Register) -> Register:
    return bits.with_number(b, "and", register, (1 << kind.bits - 1) - 1)


def from_integer(b: Builder, register: Register, width: int, kind: Type, signed: bool) -> Register:
    through = DOUBLE if width > 32 else computed_in(kind)
    register = bits.resize(b, register, width, through.bits, signed)
    result = b.op(f"{'s' if signed else 'u'}itofp{through.bits}", register)
    return convert(b, result, through, kind)


def to_integer(b: Builder, register: Register, kind: Type, width: int, signed: bool) -> Register:
    through = DOUBLE if width > 32 else computed_in(kind)
    name = f"fpto{'s' if signed else 'u'}i{through.bits}"
    result = b.op(name, convert(b, register, kind, through))
    if through.bits > 32 >= width:  # saturate as the 32-bit instruction does
        if signed:
            result = bits.with_number(b, "smax", result, -(2**31))
            result = bits.with_number(b, "smin", result, 2**31 - 1)
        else:
            result = bits.with_number(b, "umin", result, 2**32 - 1)
    return bits.resize(b, result, through.bits, width)
