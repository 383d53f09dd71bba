"""Intrinsics that compute within one lane."""

import math
from collections.abc import Callable

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir import types
from ..ir.types import BFLOAT, FLOAT, HALF, Type
from . import bits, floats
from .bits import with_number
from .values import Call, models

Scalar = Callable[[Builder, str, Type, list[Register]], Register | list[Register]]
_SAME_AS = {
    "fmuladd": "fma",
    "nearbyint": "rint",
    "roundeven": "rint",
    "minimumnum": "minnum",
    "maximumnum": "maxnum",
    "amdgcn.log": "log2",
}


def elementwise(*names: str) -> Callable[[Scalar], Scalar]:
    """Model intrinsics by what they do to one element, given its name and type."""

    def register(scalar: Scalar) -> Scalar:
        for name in names:
            models(name.replace(".", r"\."))(lambda b, call, n=name: _each(b, call, n, scalar))  # type: ignore[misc]
        return scalar

    return register


def _each(b: Builder, call: Call, name: str, scalar: Scalar) -> list[Register]:
    first = call.arguments[0]
    if first.type.scalar.bits > 64:
        raise NotModelled(call.name)
    rows = []
    for n in range(len(first.registers)):
        operands = [registers[n % len(registers)] for _, registers in call.arguments]
        result = scalar(b, name, first.type.scalar, operands)
        rows.append(result if isinstance(result, list) else [result])
    return [register for column in zip(*rows, strict=True) for register in column]


@elementwise("sqrt", "floor", "ceil", "trunc", "rint", "round", "exp", "exp2", "log", "log2")
@elementwise("log10", "sin", "cos", "pow", "fma", "minnum", "maxnum", "minimum", "maximum")
@elementwise("amdgcn.sqrt", "amdgcn.exp2", *_SAME_AS)
def _float_function(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    return floats.apply(b, _SAME_AS.get(name, name.removeprefix("amdgcn.")), kind, *x)


@elementwise("amdgcn.rcp", "amdgcn.rsq", "amdgcn.fdiv.fast", "amdgcn.sin", "amdgcn.cos", "exp10")
def _composed(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    wide = floats.computed_in(kind)
    x = [floats.convert(b, register, kind, wide) for register in x]
    if name.endswith(("sin", "cos")):  # the hardware takes turns, not radians
        turn = floats.apply(b, "fsub", wide, x[0], floats.apply(b, "rint", wide, x[0]))
        angle = floats.apply(b, "fmul", wide, turn, floats.literal(b, math.tau, wide))
        result = floats.apply(b, name[-3:], wide, angle)
    elif name == "exp10":
        result = floats.apply(b, "pow", wide, floats.literal(b, 10, wide), x[0])
    else:
        divisor = floats.apply(b, "sqrt", wide, x[0]) if name.endswith("rsq") else x[-1]
        dividend = x[0] if len(x) == 2 else floats.literal(b, 1, wide)
        result = floats.apply(b, "fdiv", wide, dividend, divisor)
    return floats.convert(b, result, wide, kind)


@elementwise("amdgcn.fract")
def _fraction(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    fraction = floats.apply(b, "fsub", kind, x[0], floats.apply(b, "floor", kind, x[0]))
    below_one = with_number(b, "sub", floats.literal(b, 1, kind), 1)
    return floats.apply(b, "minimum", kind, fraction, below_one)


@elementwise("amdgcn.fmed3")
def _median(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    low, high = (floats.apply(b, end, kind, x[0], x[1]) for end in ("minnum", "maxnum"))
    return floats.apply(b, "maxnum", kind, low, floats.apply(b, "minnum", kind, high, x[2]))


@elementwise("fabs", "copysign")
def _sign(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    size = floats.magnitude(b, kind, x[0])
    if name == "fabs":
        return size
    return bits.binary(b, "or", kind.bits, size, with_number(b, "and", x[1], 1 << kind.bits - 1))


@models("ldexp", "powi")
def _with_exponent(b: Builder, call: Call) -> list[Register]:
    width = call.arguments[1].type.scalar.bits

    def scalar(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
        wide = floats.computed_in(kind)
        exponent = bits.resize(b, x[1], width, 32, signed=True)
        if name == "pow":
            exponent = floats.from_integer(b, exponent, 32, wide, signed=True)
        result = b.op(f"{name}{wide.bits}", floats.convert(b, x[0], kind, wide), exponent)
        return floats.convert(b, result, wide, kind)

    return _each(b, call, "ldexp" if "ldexp" in call.name else "pow", scalar)


@models("frexp", r"amdgcn\.frexp\.(mant|exp)")
def _split(b: Builder, call: Call) -> list[Register]:
    def scalar(b: Builder, name: str, kind: Type, x: list[Register]) -> list[Register]:
        wide = floats.computed_in(kind)
        exponent = b.op(f"frexp.exponent{wide.bits}", floats.convert(b, x[0], kind, wide))
        exponent = bits.resize(b, exponent, 32, min(32, call.type.widths[-1]))
        mantissa = floats.apply(b, "frexp.mantissa", kind, x[0])
        return (
            [exponent]
            if ".exp" in name
            else [mantissa]
            if ".mant" in name
            else [mantissa, exponent]
        )

    return _each(b, call, call.name, scalar)


@elementwise("is.fpclass", "amdgcn.class")
def _is_class(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    shape = (b.number(kind.bits), b.number(floats.MANTISSA_BITS[kind]))
    found = b.op("class", bits.resize(b, x[0], kind.bits, 64), *shape)
    return b.op("field", x[1], found, b.number(1))


@models(r"l?l(round|rint)")
def _round_to_integer(b: Builder, call: Call) -> list[Register]:
    [value] = call.arguments
    rounded = floats.apply(b, "round" if "round" in call.name else "rint", value.type, value.one)
    return [floats.to_integer(b, rounded, value.type, call.type.bits, signed=True)]


@elementwise("smin", "smax", "umin", "umax")
def _extreme(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    return bits.binary(b, name, kind.bits, *x)


@elementwise("abs")
def _absolute(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    negated = bits.binary(b, "sub", kind.bits, b.number(0, kind.bits), x[0])
    return bits.binary(b, "smax", kind.bits, x[0], negated)


@models("[su]cmp")
def _three_way(b: Builder, call: Call) -> list[Register]:
    left, right = call.arguments
    above, below = (
        bits.compare(b, call.name[5] + test, left.type.bits, left.one, right.one)
        for test in ("gt", "lt")
    )
    return [bits.resize(b, b.op("sub32", above, below), 32, call.type.bits, signed=True)]


@elementwise("ctpop", "ctlz", "cttz", "bitreverse", "bswap")
def _bit_function(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    if name == "bswap":
        octets = (8,) * (kind.bits // 8)
        return bits.repack(b, bits.repack(b, x, kind.widths, octets)[::-1], octets, kind.widths)[0]
    size = bits.held_in(kind.bits)
    result, spare = b.op(f"{name}{size}", x[0]), size - kind.bits
    if not spare or name == "ctpop":
        return result
    if name == "cttz":
        return with_number(b, "umin", result, kind.bits)
    return with_number(b, "sub" if name == "ctlz" else "lshr", result, spare)


@elementwise("fshl", "fshr")
def _funnel_shift(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    width = kind.bits
    shift = with_number(
        b, "urem" if width & width - 1 else "and", x[2], width - (not width & width - 1)
    )
    rest = bits.binary(b, "sub", width, b.number(width, width), shift)
    up, down = (shift, rest) if name == "fshl" else (rest, shift)
    high, low = bits.binary(b, "shl", width, x[0], up), bits.binary(b, "lshr", width, x[1], down)
    unshifted = with_number(b, "icmp.eq", shift, 0)
    return b.select(unshifted, x[name == "fshr"], bits.binary(b, "or", width, high, low))


@elementwise(*(f"{s}{op}.with.overflow" for s in "su" for op in ("add", "sub", "mul")))
def _with_overflow(b: Builder, name: str, kind: Type, x: list[Register]) -> list[Register]:
    width, signed, operation = kind.bits, name[0] == "s", name[1:4]
    result = bits.binary(b, operation, width, *x)
    if operation == "mul":
        if width <= 32:
            exact = b.op("mul64", *(bits.resize(b, r, width, 64, signed) for r in x))
            return [result, b.op("icmp.ne64", exact, bits.resize(b, result, width, 64, signed))]
        if signed or width != 64:
            raise NotModelled(f"llvm.{name}.i{width}")
        return [result, with_number(b, "icmp.ne", b.op("mulhi64", *x), 0)]
    wrapped = bits.compare(b, name[0] + ("lt" if operation == "add" else "gt"), width, result, x[0])
    if signed:
        wrapped = b.op("xor32", wrapped, bits.compare(b, "slt", width, x[1], b.number(0, width)))
    return [result, wrapped]


@elementwise("uadd.sat", "usub.sat", "sadd.sat", "ssub.sat")
def _saturating(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    overflowing = _with_overflow(b, name, kind, x)
    assert isinstance(overflowing, list)
    limit = b.number(-1 if name == "uadd.sat" else 0, kind.bits)
    if name[0] == "s":
        top = 1 << kind.bits - 1
        negative = bits.compare(b, "slt", kind.bits, x[0], limit)
        limit = b.select(negative, b.number(top, kind.bits), b.number(top - 1, kind.bits))
    return b.select(overflowing[1], limit, overflowing[0])


@models(r"vector\.reduce\.(add|mul|and|or|xor|[su]m(in|ax)|fadd|fmul|fmin|fmax)")
def _reduce_vector(b: Builder, call: Call) -> list[Register]:
    name = call.name.split(".")[3]
    result, *rest = (register for value in call.arguments for register in value.registers)
    for register in rest:
        if call.type.kind == "int":
            result = bits.binary(b, name, call.type.bits, result, register)
        else:
            operation = {"fmin": "minnum", "fmax": "maxnum"}.get(name, name)
            result = floats.apply(b, operation, call.type, result, register)
    return [result]


@elementwise("amdgcn.perm")
def _permute_bytes(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    return b.op("permute_bytes", *x)


@elementwise("amdgcn.alignbyte")
def _align_bytes(b: Builder, name: str, kind: Type, x: list[Register]) -> Register | list[Register]:
    return _funnel_shift(b, "fshr", kind, [x[0], x[1], with_number(b, "shl", x[2], 3)])


@elementwise("amdgcn.ubfe", "amdgcn.sbfe")
def _bit_field(b: Builder, name: str, kind: Type, x: list[Register]) -> Register:
    if kind is not types.I32:
        raise NotModelled(f"llvm.{name}.i{kind.bits}")
    shift = "ashr32" if "sbfe" in name else "lshr32"
    spare = b.op("sub32", b.number(32), x[2])
    field = b.op(shift, b.op("shl32", b.op(shift, x[0], x[1]), spare), spare)
    return b.select(
        with_number(b, "icmp.eq", with_number(b, "and", x[2], 31), 0), b.number(0), field
    )


@models(r"amdgcn\.mul(hi)?\.[iu]24")
def _multiply_24(b: Builder, call: Call) -> list[Register]:
    signed = ".i24" in call.name
    factors = [bits.resize(b, bits.wrap(b, v.one, 24), 24, 64, signed) for v in call.arguments]
    product = b.op("mul64", *factors)
    return [bits.extract(b, product, 64, 32 * ("mulhi" in call.name), call.type.bits)]


@models(r"amdgcn\.fdot2(\.f32\.bf16|c\.f32\.bf16|\.f16\.f16|\.bf16\.bf16)?")
def _dot_of_floats(b: Builder, call: Call) -> list[Register]:
    left, right, start = call.arguments[:3]
    kind = BFLOAT if "bf16" in call.name else HALF
    output = FLOAT if call.type.bits == 32 else kind
    total = floats.convert(b, start.one, output, FLOAT)
    for pair in zip(left.registers, right.registers, strict=True):
        total = b.op("fma32", *(floats.convert(b, x, kind, FLOAT) for x in pair), total)
    if any(call.immediates(b, 3)):
        raise NotModelled(f"{call.name} with clamping")
    return [floats.convert(b, total, FLOAT, output)]


@models(r"amdgcn\.(s|u|su)dot[248]")
def _dot_of_integers(b: Builder, call: Call) -> list[Register]:
    *signs, clamp = (b.known[value.one] for value in call.arguments if value.type.bits == 1)
    *factors, start = (value for value in call.arguments if value.type.bits > 1)
    signs = signs or [".sdot" in call.name] * 2
    widths, size = (32 // int(call.name[-1]),) * int(call.name[-1]), 64 if clamp else 32
    left, right = (
        [
            bits.resize(b, x, widths[0], size, bool(signed))
            for x in bits.repack(b, value.registers, value.type.widths, widths)
        ]
        for value, signed in zip(factors, signs, strict=True)
    )
    unsigned = ".udot" in call.name
    total = bits.resize(b, start.one, 32, size, not unsigned)
    for pair in zip(left, right, strict=True):
        total = b.op(f"index{size}", total, *pair)
    if clamp:
        total = with_number(b, "smin", total, 2**32 - 1 if unsigned else 2**31 - 1)
        total = with_number(b, "smax", total, -(2**31))
    return [bits.resize(b, total, size, 32)]
