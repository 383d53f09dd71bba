"""Dot products of the numbers that are packed into two words."""

from ..builder import Builder, Value
from ..decoder import Instruction, Operand
from ..operations import Operation
from ..processor import NotModelled
from . import floats, operands
from .conversions import small_float
from .integers import SATURATING_ADD
from .packed import half_of_source
from .registry import models, rule


def _of_floats(convert: str) -> Operation:
    low, high = (f"{convert}(a{shift}), {convert}(b{shift})" for shift in ("", " >> 16"))
    return Operation("f:uuf", f"fmaf({high}, fmaf({low}, c))")


def _of_integers(width: int) -> Operation:
    """Bits 0 and 1 of k say whether the numbers in a and in b are signed."""

    def element(name: str, flag: int, first: int) -> str:
        extended = f"(i32)({name} << {32 - width - first}) >> {32 - width}"
        return f"({extended} & (k & {flag} ? ~0u : {(1 << width) - 1}u))"

    terms = [f"{element('a', 1, n)} * {element('b', 2, n)}" for n in range(0, 32, width)]
    return Operation("u:uuu", " + ".join(["c", *terms]))


_FLOAT_DOTS = {"f16": _of_floats("from_half"), "bf16": _of_floats("from_bfloat")}
_INTEGER_DOTS = {width: _of_integers(width) for width in (4, 8, 16)}
for kind, dot in _FLOAT_DOTS.items():
    rule(f"dot2c_f32_{kind}", dot, "f32 b32 b32 f32", accumulates=True)
_HALF_SELECTORS = {"op_sel", "op_sel_hi", "neg_lo", "neg_hi"}


def _sources(instruction: Instruction) -> list[Operand]:
    """Return the two factors and the sum, which the forms with a `c` take from the destination."""
    destination, *given = instruction.operands
    return given if len(given) == 3 else [*given, destination]


def _factor(b: Builder, instruction: Instruction, index: int, kind: str) -> Value:
    operand = _sources(instruction)[index]
    if operand.negate or operand.absolute:
        raise NotModelled("a modifier on this operand")
    if operand.kind == "float":
        return operands.raw(b, operand, kind)
    return operands.source(b, instruction, index, operand, "b32")


@models(r"v_dot2_(f32|f16|bf16)_(f16|bf16)")
def _float_dot(b: Builder, instruction: Instruction, result: str, kind: str) -> None:
    left, right, addend = _sources(instruction)
    total = operands.source(b, instruction, 2, addend, result)
    if result == "f32" and _HALF_SELECTORS & instruction.modifiers.keys():
        total = operands.with_sign(b, total, 31, False, bool(instruction.numbers("neg_lo")[2]))
        for high in False, True:
            pair = [
                half_of_source(b, instruction, n, x, kind, high)
                for n, x in enumerate((left, right))
            ]
            total = floats.FMA[32](b, *pair, total)
    else:
        total = _FLOAT_DOTS[kind](b, *(_factor(b, instruction, n, kind) for n in range(2)), total)
    if result == "f32":
        # ROCm's amd_mixed_dot always sets this bit, and its users get sums outside [0, 1].
        instruction.modifiers.pop("clamp", None)
    operands.write_result(b, instruction, total, result)


@models(r"v_dot[248]c?_([iu]32)_(i|u|iu)(16|8|4)")
def _integer_dot(b: Builder, instruction: Instruction, result: str, sign: str, width: str) -> None:
    factors = [_factor(b, instruction, n, "b32") for n in range(2)]
    addend = operands.plain(b, _sources(instruction)[2])
    signed = instruction.numbers("neg_lo") if sign == "iu" else [sign == "i"] * 2
    dot, signs = _INTEGER_DOTS[int(width)], signed[0] | signed[1] << 1
    if instruction.flag("clamp"):
        if width == "16":
            raise NotModelled("the modifier clamp")  # the products alone can overflow
        total = SATURATING_ADD[result](b, dot(b, *factors, 0, k=signs), addend)
    else:
        total = dot(b, *factors, addend, k=signs)
    operands.write_result(b, instruction, total, result)


@models(r"v_dot4_f32_(fp8|bf8)_(fp8|bf8)")
def _small_float_dot(b: Builder, instruction: Instruction, *names: str) -> None:
    factors = [
        (small_float(b, name), _factor(b, instruction, n, "b32")) for n, name in enumerate(names)
    ]
    total = operands.plain(b, instruction.operands[3], "f32")
    for n in range(4):
        total = floats.FMA[32](b, *(small.element(b, word, n) for small, word in factors), total)
    operands.write_result(b, instruction, total, "f32")
