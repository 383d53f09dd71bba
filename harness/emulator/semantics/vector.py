"""Vector instructions that follow a Rule, and those that read or write a mask of lanes."""

from collections.abc import Sequence
from itertools import product

from ..builder import Builder, Value
from ..decoder import Instruction, Operand
from ..operations import Operation
from ..processor import NotModelled
from ..registers import Register
from . import bits, operands
from .registry import RULES, Rule, models, rule

rule("mov_b32 mov_b16 mov_b64", Builder.copy, 1)
rule("accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32", Builder.copy, 1)


def compute(b: Builder, instruction: Instruction, found: Rule, sources: Sequence[Value]) -> Value:
    """Apply a Rule to values, in its saturating form if the instruction asks for that."""
    if found.clamped and instruction.flag("clamp"):
        return found.clamped(b, *sources)
    return found.compute(b, *sources)


def read_sources(
    b: Builder, instruction: Instruction, given: Sequence[Operand], kinds: Sequence[str]
) -> list[Value]:
    return [
        operands.source(b, instruction, index, operand, kind)
        for index, (operand, kind) in enumerate(zip(given, kinds, strict=True))
    ]


def _evaluate(b: Builder, instruction: Instruction, found: Rule) -> Value:
    destination, *given = instruction.operands
    if found.accumulates:
        given.append(destination)
    if found.first_negated and given[0].negate:
        given[0] = given[0]._replace(negate=False)
        return found.first_negated(b, *read_sources(b, instruction, given, found.sources))
    return compute(b, instruction, found, read_sources(b, instruction, given, found.sources))


@models("v_RULE")
def follow_rule(b: Builder, instruction: Instruction, name: str = "") -> None:
    name = name or instruction.name.removeprefix("v_")
    if name not in RULES:
        raise NotModelled
    found = RULES[name]
    # GCN clears the upper half of a 16-bit result. gfx9 keeps it for the instructions that it
    # added or gave op_sel, and RDNA keeps it always.
    is_newer = len(found.sources) == 3 or name in ("add_i16", "sub_i16")
    generation = b.processor.generation
    keeps_half = generation > 9 or (generation == 9 and is_newer and "legacy" not in name)
    value = _evaluate(b, instruction, found)
    operands.write_result(b, instruction, value, found.result, keeps_half)


def dual_issue(b: Builder, pair: Sequence[Instruction]) -> None:
    """Translate `v_dual_X :: v_dual_Y`. Both read their sources before either writes."""
    results = []
    for instruction in pair:
        name = instruction.name.removeprefix("v_dual_")
        if name == "cndmask_b32":
            results.append(_selected(b, instruction, "b32"))
        elif name == "bitop2_b32":
            results.append(_from_truth_table(b, instruction, "b32"))
        elif name in RULES:
            results.append(_evaluate(b, instruction, RULES[name]))
        else:
            raise NotModelled(instruction.name)
    for instruction, value in reversed(list(zip(pair, results, strict=True))):
        operands.assign(b, instruction.operands[0], value)


def _selected(b: Builder, instruction: Instruction, kind: str) -> Value:
    _, *given = instruction.operands
    condition = operands.mask(b, given.pop()) if len(given) == 3 else b.vcc
    return bits.SELECT(b, *read_sources(b, instruction, given, [kind] * 2), condition)


@models(r"v_cndmask_(b16|b32)")
def _select(b: Builder, instruction: Instruction, kind: str) -> None:
    operands.write_result(b, instruction, _selected(b, instruction, kind), kind)


_ROWS = product(("~a", "a"), ("~b", "b"), ("~c", "c"))
_TRUTH_TABLE = Operation(
    "u:uuu", " | ".join(f"(-(k >> {n} & 1) & {' & '.join(row)})" for n, row in enumerate(_ROWS))
)


def _from_truth_table(b: Builder, instruction: Instruction, kind: str) -> Value:
    given = [*instruction.operands[1:], Operand("integer", 0)][:3]
    values = read_sources(b, instruction, given, [kind] * 3)
    return _TRUTH_TABLE(b, *values, k=instruction.number("bitop3"))


@models(r"v_bitop3_(b16|b32)")
def _truth_table(b: Builder, instruction: Instruction, kind: str) -> None:
    operands.write_result(b, instruction, _from_truth_table(b, instruction, kind), kind)


@models(r"v_swap_(b16|b32)")
def _swap(b: Builder, instruction: Instruction, kind: str) -> None:
    values = [b.copy(x) for x in read_sources(b, instruction, instruction.operands, [kind] * 2)]
    for operand, value in zip(instruction.operands, reversed(values), strict=True):
        target = operands.registers(b, operand)
        if kind == "b16":
            value = bits.insert(b, target, value, 16 * operand.high_half, 16)
        b.assign(target, value)


def _wide_comparison(flip: int) -> Operation:
    """Signed numbers compare as unsigned ones do, once their sign bits are flipped."""
    a, b = f"a ^ {flip}ull", f"b ^ {flip}ull"
    return Operation("m:UU", f"(is_below({a}, {b}) ? 1 : is_below({b}, {a}) ? 4 : 2) & k")


_COMPARE = {
    "u": {32: Operation("m:uu", bits.HAS_ORDERING), 64: _wide_comparison(flip=0)},
    "i": {32: Operation("m:ss", bits.HAS_ORDERING), 64: _wide_comparison(flip=2**63)},
    "f": bits.both_widths("m:rr", bits.HAS_ORDERING),
}
_CLASS = {
    "f16": Operation("m:uu", "b >> float_class(a, 16, 10) & 1"),
    "f32": Operation("m:uu", "b >> float_class(a, 32, 23) & 1"),
    "f64": Operation("m:Uu", "b >> float_class(a, 64, 52) & 1"),
}


@models(r"v_cmp(x?)_([a-z]+)_([fiu](?:16|32|64))")
def _compare(b: Builder, instruction: Instruction, to_exec: str, test: str, kind: str) -> None:
    *destinations, left, right = instruction.operands
    if test == "class":
        kinds = ["h16", "u16"] if kind == "f16" else [kind, "u32"]
        result = _CLASS[kind](b, *read_sources(b, instruction, [left, right], kinds))
    else:
        values = read_sources(b, instruction, [left, right], [kind] * 2)
        comparison = _COMPARE[kind[0]][max(32, bits.width_of(kind))]
        result = comparison(b, *values, k=bits.PREDICATES[test])
    if to_exec:
        destinations.append(Operand("scalar", Register.EXEC, b.processor.mask_words))
    for destination in destinations:
        operands.assign_mask(b, destination, result)


_SUM = {"add": Operation("u:uum", "a + b + c"), "sub": Operation("u:uum", "a - b - c")}
_CARRY = {
    "add": Operation("m:uum", "(a + b < a) | (a + b + c < a + b)"),
    "sub": Operation("m:uum", "(a < b) | (a - b < c)"),
}


@models(r"v_(add|sub)[cb]?(rev)?_co_u32")
def _add_with_carry(b: Builder, instruction: Instruction, name: str, swapped: str) -> None:
    _, carry_out, left, right, *carry_in = instruction.operands
    values = [b.as_vector(x) for x in read_sources(b, instruction, [left, right], ["u32"] * 2)]
    if swapped:
        values.reverse()
    carry = operands.mask(b, carry_in[0]) if carry_in else 0
    carried = _CARRY[name](b, *values, carry)
    total = _SUM[name](b, *values, carry)
    if instruction.flag("clamp"):
        total = bits.SELECT(b, total, -1 if name == "add" else 0, carried)
    operands.write_result(b, instruction, total, "u32")
    operands.assign_mask(b, carry_out, carried)


_WIDE_PRODUCT = {
    "u": Operation("U:uuU", "(u64)a * b + c"),
    "i": Operation("S:ssS", "(i64)a * b + c"),
}
_WIDE_CARRY = {
    "u": Operation("m:uuU", "is_below((u64)a * b + c, c)"),
    "i": Operation("m:ssS", "(__int128)((i64)a * b) + c < 0"),  # bit 64 of the sum
}


@models(r"v_mad_([ui])64_[ui]32")
def _wide_multiply_add(b: Builder, instruction: Instruction, sign: str) -> None:
    given, carry_out = instruction.operands[-3:], instruction.operands[1:-3]
    kinds = [f"{sign}32", f"{sign}32", f"{sign}64"]
    values = [b.as_vector(x) for x in read_sources(b, instruction, given, kinds)]
    carries = [(one, _WIDE_CARRY[sign](b, *values)) for one in carry_out if one.kind != "none"]
    operands.write_result(b, instruction, _WIDE_PRODUCT[sign](b, *values), kinds[2])
    for operand, carried in carries:
        operands.assign_mask(b, operand, carried)
