"""Scalar arithmetic. Most of it also sets SCC, the scalar condition code."""

from ..builder import Builder, Value, constant
from ..decoder import Instruction
from ..operations import Operation
from ..processor import NotModelled
from ..registers import Register
from . import bits, integers, operands, vector
from .operands import SCC
from .registry import RULES, Compute, models


def _scalar(signature: str, expression: str) -> Operation:
    return Operation(signature, expression, scalar_only=True)


def _both(signature: str, expression: str) -> dict[int, Operation]:
    return bits.both_widths(signature, expression, scalar_only=True)


NOT_ZERO = _both("u:x", "a != 0")
_CHOOSE = _both("x:xxu", "c ? a : b")
_COMPARE = {
    "u": _both("u:xx", bits.HAS_ORDERING),
    "i": _both("u:ii", bits.HAS_ORDERING),
    "f": _both("u:rr", bits.HAS_ORDERING),
}
_LOGIC = {
    name: _both("x:xx", expression)
    for name, expression in {
        "and": "a & b",
        "or": "a | b",
        "xor": "a ^ b",
        "nand": "~(a & b)",
        "nor": "~(a | b)",
        "xnor": "~(a ^ b)",
        "andn1": "~a & b",
        "andn2": "a & ~b",
        "orn1": "~a | b",
        "orn2": "a | ~b",
    }.items()
}
_SIZE = "(b >> 16 & 127)"
_FIELD = (
    f"!{_SIZE} ? 0 : {_SIZE} >= {{bits}} ? a >> b % {{bits}}"
    f" : a >> b % {{bits}} << ({{bits}} - {_SIZE}) >> ({{bits}} - {_SIZE})"
)
# By the name before the type: the operation for each width, and each source's type, where x is
# the name's own. These set SCC to whether their result is not zero.
_SETS_SCC: dict[str, tuple[dict[int, Operation] | dict[int, Compute], str]] = {
    **{f"{name}_b": (operations, "x x") for name, operations in _LOGIC.items()},
    "not_b": (_both("x:x", "~a"), "x"),
    "lshl_b": ({w: integers.swapped(one) for w, one in integers.SHIFT_LEFT.items()}, "x u32"),
    "lshr_b": ({w: integers.swapped(one) for w, one in integers.SHIFT_RIGHT.items()}, "x u32"),
    "ashr_i": ({w: integers.swapped(one) for w, one in integers.SHIFT_SIGNED.items()}, "x u32"),
    "bfe_u": (_both("x:xu", _FIELD), "x u32"),
    "bfe_i": (_both("i:iu", _FIELD), "x u32"),
    "abs_i": (_both("i:i", "a < 0 ? -a : a"), "x"),
    "absdiff_i": (_both("i:ii", "a - b < 0 ? b - a : a - b"), "x x"),
    "bcnt0_i32_b": (_both("u:x", "__builtin_popcountg(~a)"), "x"),
    "bcnt1_i32_b": (_both("u:x", "__builtin_popcountg(a)"), "x"),
}
_KEEPS_SCC: dict[str, tuple[dict[int, Operation] | dict[int, Compute], str]] = {
    "mov_b": (dict.fromkeys((32, 64), lambda b, x: x), "x"),
    "mul_i": (bits.MULTIPLY, "x x"),
    "mul_u": (bits.MULTIPLY, "x x"),
    "mul_hi_u": ({32: integers.MULTIPLY_HIGH["u"]}, "x x"),
    "mul_hi_i": ({32: integers.MULTIPLY_HIGH["i"]}, "x x"),
    "add_u": ({64: bits.ADD[64]}, "x x"),
    "sub_u": ({64: bits.SUBTRACT[64]}, "x x"),
    "bfm_b": (integers.FIELD_MASK, "u32 u32"),
    "brev_b": (integers.REVERSE, "x"),
    "ff0_i32_b": (_both("s:x", "__builtin_ctzg(~a, -1)"), "x"),
    "ff1_i32_b": (integers.TRAILING_ZEROS, "x"),
    "flbit_i32_b": (integers.LEADING_ZEROS, "x"),
    "flbit_i": (integers.LEADING_SIGNS, "x"),
    "flbit_i32_i": (integers.LEADING_SIGNS, "x"),
}


def _read(b: Builder, instruction: Instruction, kinds: list[str], first: int = 1) -> list[Value]:
    given = instruction.operands[first:]
    return [operands.plain(b, one, kind) for one, kind in zip(given, kinds, strict=True)]


def _write(b: Builder, instruction: Instruction, value: Value) -> None:
    operands.assign(b, instruction.operands[0], value)


# The sum, and what it leaves in SCC: the carry if it is unsigned, and else whether it overflows.
_SUMS = {
    "add_u32": (bits.ADD[32], _scalar("u:uu", "a + b < a")),
    "sub_u32": (bits.SUBTRACT[32], _scalar("u:uu", "a < b")),
    "add_i32": (bits.ADD[32], _scalar("u:ss", "(i64)a + b != a + b")),
    "sub_i32": (bits.SUBTRACT[32], _scalar("u:ss", "(i64)a - b != a - b")),
    "addc_u32": (_scalar("u:uuu", "a + b + c"), _scalar("u:uuu", "((u64)a + b + c) >> 32")),
    "subb_u32": (_scalar("u:uuu", "a - b - c"), _scalar("u:uuu", "a < (u64)b + c")),
    **{
        f"lshl{n}_add_u32": (
            _scalar("u:uu", f"(a << {n}) + b"),
            _scalar("u:uu", f"(((u64)a << {n}) + b) >> 32 != 0"),
        )
        for n in range(1, 5)
    },
    "min_u32": (integers.MINIMUM["u"][32], _scalar("u:uu", "a < b")),
    "min_i32": (integers.MINIMUM["i"][32], _scalar("u:ss", "a < b")),
    "max_u32": (integers.MAXIMUM["u"][32], _scalar("u:uu", "a >= b")),
    "max_i32": (integers.MAXIMUM["i"][32], _scalar("u:ss", "a >= b")),
}


def _sum(b: Builder, instruction: Instruction, name: str, values: list[Value]) -> None:
    compute, condition = _SUMS[name]
    values = [b.as_scalar(one) for one in (*values, SCC)[: len(compute.operands)]]
    flag = condition(b, *values)
    _write(b, instruction, compute(b, *values))
    b.assign(SCC, flag)


@models(f"s_({'|'.join(_SUMS)})")
def _sum_of_two(b: Builder, instruction: Instruction, name: str) -> None:
    _sum(b, instruction, name, _read(b, instruction, ["b32"] * 2))


def _short(instruction: Instruction, signed: bool = True) -> Value:
    """Return the 16-bit constant of an instruction whose name has a `k`."""
    number = instruction.operands[1].number & 0xFFFF
    return constant(number - (number >> 15 << 16) if signed else number)


@models(r"s_(mov|cmov|add|mul)k_i32")
def _with_short_constant(b: Builder, instruction: Instruction, name: str) -> None:
    old, number = operands.plain(b, instruction.operands[0]), _short(instruction)
    if name == "add":
        _sum(b, instruction, "add_i32", [old, number])
    elif name == "mul":
        _write(b, instruction, bits.MULTIPLY[32](b, old, number))
    else:
        _write(b, instruction, number if name == "mov" else _CHOOSE[32](b, number, old, SCC))


@models(r"s_cmp(k?)_([a-z]+)_([fiu](?:16|32|64))")
def _compare(b: Builder, instruction: Instruction, has_constant: str, test: str, kind: str) -> None:
    if has_constant:
        values = [operands.plain(b, instruction.operands[0]), _short(instruction, kind == "i32")]
    else:
        values = vector.read_sources(b, instruction, instruction.operands, [kind] * 2)
    comparison = _COMPARE[kind[0]][max(32, bits.width_of(kind))]
    b.assign(SCC, comparison(b, *values, k=bits.PREDICATES[test]))


@models(r"s_(cselect|cmov)_b(32|64)")
def _choose(b: Builder, instruction: Instruction, name: str, width: str) -> None:
    given = instruction.operands[1:] if name == "cselect" else instruction.operands[::-1]
    values = [operands.plain(b, one, f"b{width}") for one in given]
    _write(b, instruction, _CHOOSE[int(width)](b, *values, SCC))


_BIT_IS = _both("u:xu", "(a >> b % {bits} & 1) == k")
_WITH_BIT = _both("x:xu", "(a & ~((u{bits})1 << b % {bits})) | (u{bits})k << b % {bits}")


@models(r"s_bit(cmp|set)([01])_b(32|64)")
def _one_bit(b: Builder, instruction: Instruction, verb: str, bit: str, width: str) -> None:
    values = _read(b, instruction, [f"b{width}", "u32"], first=0)
    if verb == "cmp":
        b.assign(SCC, _BIT_IS[int(width)](b, *values, k=int(bit)))
    else:
        _write(b, instruction, _WITH_BIT[int(width)](b, *values, k=int(bit)))


@models(r"s_sext_i32_i(8|16)")
def _sign_extend(b: Builder, instruction: Instruction, width: str) -> None:
    [value] = _read(b, instruction, ["b32"])
    _write(b, instruction, bits.field(b, value, 0, int(width), signed=True))


@models(r"s_pack_([lh])([lh])_b32_b16")
def _pack(b: Builder, instruction: Instruction, *halves: str) -> None:
    pairs = zip(_read(b, instruction, ["b32"] * 2), halves, strict=True)
    _write(
        b,
        instruction,
        bits.pack(b, [bits.field(b, x, 16 * (half == "h"), 16) for x, half in pairs], 16),
    )


@models(rf"s_({'|'.join(_LOGIC)})_(save|wr)exec_b(32|64)")
def _update_exec(b: Builder, instruction: Instruction, name: str, kept: str, width: str) -> None:
    [value], execute = _read(b, instruction, [f"b{width}"]), Value(Register.EXEC, int(width) // 32)
    old = b.copy(execute)
    b.assign(execute, _LOGIC[name][int(width)](b, value, execute))
    b.assign(SCC, NOT_ZERO[int(width)](b, execute))
    _write(b, instruction, old if kept == "save" else execute)


@models(r"s_(\w+_f(?:16|32)|cvt_f32_[iu]32)", r"v_s_(\w+)")
def _float(b: Builder, instruction: Instruction, name: str) -> None:
    """RDNA 3.5 and later can do in the scalar unit what they do in the vector unit."""
    if name not in RULES:
        raise NotModelled
    vector.follow_rule(b, instruction, name)


@models(rf"s_({'|'.join(_SETS_SCC | _KEEPS_SCC)})(32|64)")
def _from_table(b: Builder, instruction: Instruction, name: str, width: str) -> None:
    operations, sources = _SETS_SCC.get(name) or _KEEPS_SCC[name]
    kinds = sources.replace("x", name[-1] + width).split()
    result = operations[int(width)](b, *_read(b, instruction, kinds))
    _write(b, instruction, result)
    if name in _SETS_SCC:
        b.assign(SCC, NOT_ZERO[32 * result.words](b, result))
