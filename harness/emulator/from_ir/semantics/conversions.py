"""The instructions that convert to and from fp8, fp4 and packed halves."""

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.types import FLOAT, HALF, Type
from . import bits, floats
from .values import Call, Value, models

_SMALL = "(fp8|bf8|fp4)"
_FP16_OVFL = 1 | 23 << 6  # register MODE, bit 23


def _small(b: Builder, call: Call) -> floats.Small:
    [name] = {"fp8", "bf8", "fp4"}.intersection(call.name.split("."))
    return floats.small_format(b, name)


def _power_of_two(b: Builder, scale: Value) -> Register:
    """The scaling conversions look only at the exponent of their scale."""
    return floats.decode(b, floats.E8M0, bits.extract(b, scale.one, 32, 23, 8))


@models(rf"amdgcn\.cvt(\.pk)?\.f32\.{_SMALL}", rf"amdgcn\.cvt\.scalef32\.f32\.{_SMALL}")
@models(rf"amdgcn\.cvt\.scalef32\.pk\.(f32|f16|bf16)\.{_SMALL}")
def _widen(b: Builder, call: Call) -> list[Register]:
    small, count = _small(b, call), call.type.count
    [group] = call.immediates(b, -1)
    results = []
    for n in range(group * count, (group + 1) * count):
        code = bits.extract(b, call.arguments[0].one, 32, n * small.bits, small.bits)
        value = floats.decode(b, small, code)
        if "scale" in call.name:
            value = b.op("fmul32", value, _power_of_two(b, call.arguments[1]))
        results.append(floats.convert(b, value, FLOAT, call.type.scalar))
    return results


@models(rf"amdgcn\.cvt\.pk\.{_SMALL}\.f32", rf"amdgcn\.cvt\.scalef32\.pk\.{_SMALL}\.(f32|f16|bf16)")
def _narrow(b: Builder, call: Call) -> list[Register]:
    small, scaled = _small(b, call), "scale" in call.name
    [group] = call.immediates(b, -1)
    old, sources = call.arguments[2], call.arguments[:2]
    if scaled:
        old, *sources, scale, _ = call.arguments
    values = [floats.convert(b, x, kind.scalar, FLOAT) for kind, each in sources for x in each]
    if scaled:
        values = [b.op("fdiv32", value, _power_of_two(b, scale)) for value in values]
    widths = (small.bits,) * (32 // small.bits)
    codes = bits.repack(b, old.registers, old.type.widths, widths)
    codes[2 * group : 2 * group + 2] = [floats.encode(b, small, value) for value in values]
    return bits.repack(b, codes, widths, call.type.widths)


@models(r"amdgcn\.s\.setreg")
def _set_mode(b: Builder, call: Call) -> list[Register]:
    """Triton sets FP16_OVFL before it converts to fp8. We model no other bit."""
    field, value = call.immediates(b, 0)
    if field != _FP16_OVFL:
        raise NotModelled(f"{call.name} of field {field:#x}")
    b.clamps_overflow = bool(value & 1)
    return []


def _towards_zero(b: Builder, value: Register, kind: Type) -> Register:
    nearest = floats.convert(b, value, FLOAT, kind)
    sizes = (
        floats.magnitude(b, FLOAT, x) for x in (floats.convert(b, nearest, kind, FLOAT), value)
    )
    return b.op("sub32", nearest, b.op("fcmp.ogt32", *sizes))


@models(r"amdgcn\.cvt\.pkrtz")
def _pack_towards_zero(b: Builder, call: Call) -> list[Register]:
    return [_towards_zero(b, value.one, HALF) for value in call.arguments]


@models(r"amdgcn\.cvt\.pk\.u8\.f32")
def _pack_byte(b: Builder, call: Call) -> list[Register]:
    value, byte, old = (argument.one for argument in call.arguments)
    code = bits.with_number(b, "umin", b.op("fptoui32", b.op("rint32", value)), 255)
    shift = bits.with_number(b, "shl", byte, 3)
    others = bits.with_number(b, "xor", b.op("shl32", b.number(255), shift), -1)
    return [b.op("insert32", b.op("and32", old, others), code, shift)]
