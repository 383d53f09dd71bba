"""Packed instructions, which compute two values at once, and the mixed-precision multiply-add."""

from ..builder import Builder, Value, constant
from ..decoder import Instruction, Operand
from ..operations import Operation
from ..processor import NotModelled
from . import bits, floats, operands, vector
from .registry import RULES, models


def half_of_source(
    b: Builder, instruction: Instruction, index: int, operand: Operand, kind: str, high: bool
) -> Value:
    """Return what a packed source gives to the low or the high half of the result."""
    select, negate = ("op_sel_hi", "neg_hi") if high else ("op_sel", "neg_lo")
    chosen = [*instruction.numbers(select, default=high), high][index]
    is_negated = bool([*instruction.numbers(negate), 0][index])
    if is_negated and "f" not in kind:
        raise NotModelled("the sign modifier of an integer")
    value = operands.plain(b, operand, kind)
    if kind.endswith("16"):
        value = operands.with_sign(b, value, 16 * chosen + 15, False, is_negated)
        return bits.widen(b, value, kind, 16 * chosen)
    if b.processor.is_cdna5 and not value.is_vector:
        chosen = 0  # it reads one word of a scalar, for both halves
    elif value.constant is not None:
        value = constant(operand.number if operand.kind == "integer" else value.constant, 2)
    return operands.with_sign(b, value.part(chosen), 31, False, is_negated)


@models(r"v_pk_mov_b32")
def _packed_move(b: Builder, instruction: Instruction) -> None:
    destination, *given = instruction.operands
    instruction.take("op_sel_hi")  # op_sel chooses for both sources
    words = [half_of_source(b, instruction, n, given[n], "b32", high=False) for n in range(2)]
    _write_words(b, destination, [b.copy(word) for word in words])


def _write_words(b: Builder, destination: Operand, words: list[Value]) -> None:
    for target, word in reversed(
        list(zip(operands.registers(b, destination).parts(), words, strict=True))
    ):
        b.assign(target, word)


@models(r"v_pk_(\w+)")
def _packed(b: Builder, instruction: Instruction, name: str) -> None:
    if name not in RULES:
        raise NotModelled
    found = RULES[name]
    destination, *given = instruction.operands
    if found.accumulates:
        if any(operand.kind == "float" for operand in given):
            raise NotModelled("an inline constant")  # families differ in which halves it fills
        given.append(destination)
    sources = list(enumerate(zip(given, found.sources, strict=True)))
    results = []
    for high in False, True:
        values = [half_of_source(b, instruction, n, *source, high) for n, source in sources]
        result = vector.compute(b, instruction, found, values)
        if "f" in found.result:
            result = operands.output_modifiers(b, instruction, result)
        results.append(bits.narrow(b, result, found.result))
    _write_words(
        b, destination, [bits.pack(b, results, 16)] if found.result.endswith("16") else results
    )


# GEMMs without a matrix unit spend their time in this form, so it is one operation.
_USUAL_MIX = Operation(
    "f:uuf", "fmaf(from_half(a >> 16 * (k & 1)), from_half(b >> 8 * (k & 2)), c)"
)


def _are_plain(given: list[Operand]) -> bool:
    return not any(operand.absolute or operand.negate for operand in given)


@models(r"v_(fma|mad)_mix(lo|hi|)_(?:f32_?)?(f16|bf16|)")
def _mixed(b: Builder, instruction: Instruction, name: str, half: str, kind: str) -> None:
    """Each source is a float, or with op_sel_hi the 16-bit float that op_sel chooses."""
    destination, *given = instruction.operands
    kind = kind or "f16"
    are_narrow, halves = instruction.numbers("op_sel_hi"), instruction.numbers("op_sel")
    if (name, kind, are_narrow[:3]) == ("fma", "f16", [1, 1, 0]) and not half and _are_plain(given):
        left, right = (operands.raw(b, one, kind) for one in given[:2])
        total = _USUAL_MIX(
            b, left, right, operands.raw(b, given[2], "f32"), k=halves[0] | halves[1] << 1
        )
        operands.assign(b, destination, operands.output_modifiers(b, instruction, total))
        return
    values = []
    for operand, is_narrow, high in zip(given, are_narrow, halves, strict=False):
        value = operands.raw(b, operand, kind if is_narrow else "f32")
        sign_bit = 16 * high + 15 if is_narrow else 31
        value = operands.with_sign(b, value, sign_bit, operand.absolute, operand.negate)
        values.append(bits.widen(b, value, kind, 16 * high) if is_narrow else value)
    compute = floats.FMA[32] if name == "fma" else RULES["mad_f32"].compute
    result = operands.output_modifiers(b, instruction, compute(b, *values))
    target = operands.registers(b, destination)
    if half:
        result = bits.insert(b, target, bits.narrow(b, result, kind), 16 * (half == "hi"), 16)
    b.assign(target, result)
