"""Inline assembly: waits, barriers, and plain vector arithmetic with or without DPP."""

import re
from collections.abc import Callable
from functools import reduce

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir import types
from ..ir.types import BFLOAT, FLOAT, HALF, I32, Type
from . import bits, floats, intrinsics, lanes
from .values import Call, Value

_NO_EFFECT = re.compile(
    r"s_(waitcnt\w*|wait_\w+|nop|sleep|setprio|barrier_signal|delay_alu|clause)|v_nop"
    r"|buffer_(gl[01]_inv|inv|wbl2|wbinvl1\w*)"
)
_INSTRUCTION = re.compile(r"(\w+?)(?:_e32|_e64|_dpp)?\s+((?:[^\s,]+\s*,\s*)*[^\s,]+)\s*(.*)")
_SOURCE = re.compile(r"(-?)(?:abs\((.+)\)|\|(.+)\||(.+))")
_MODIFIER = re.compile(r"(\w+)(?:\s*:\s*(\[.*?\]|\w+))?")
_KINDS = {"f32": FLOAT, "f16": HALF, "b32": I32, "u32": I32, "i32": I32}
_FLOAT = {"add": "fadd", "sub": "fsub", "mul": "fmul", "max": "maxnum", "min": "minnum"}
_FLOAT_INTRINSICS = {"fma": "fma", "fmac": "fma", "med3": "amdgcn.fmed3", "rndne": "rint"}
_FLOAT_INTRINSICS |= {"exp": "exp2", "log": "log2", "rcp": "amdgcn.rcp", "rsq": "amdgcn.rsq"}
_DPP_CONTROLS = {"row_shl": 0x100, "row_shr": 0x110, "row_ror": 0x120, "row_share": 0x150}
_DPP_CONTROLS |= {"row_newbcast": 0x150, "row_xmask": 0x160, "row_mirror": 0x140}
_DPP_CONTROLS |= {"row_half_mirror": 0x141, "wave_shl": 0x12F, "wave_rol": 0x133}
_DPP_CONTROLS |= {"wave_shr": 0x137, "wave_ror": 0x13B}


def lower(b: Builder, call: Call, text: str, constraints: str) -> list[Register]:
    """Operands are held as 32-bit words, as the hardware's registers hold them."""
    wanted = [each for each in constraints.split(",") if each and each[0] != "~"]
    outputs = call.type.members if call.type.kind == "struct" else (call.type,)
    outputs = outputs[: sum(each[0] == "=" for each in wanted)]
    if any("*" in each for each in wanted):
        raise NotModelled(f"the inline assembly `{text.strip()}`")
    operands = [[b.number(0) for _ in _words(kind)] for kind in outputs]
    for constraint, (kind, registers) in zip(wanted[len(outputs) :], call.arguments, strict=True):
        words = bits.repack(b, registers, kind.widths, _words(kind))
        operands.append(operands[int(constraint)] if constraint.isdecimal() else [])
        operands[-1][:] = words
    for line in text.replace("$|", "|").splitlines():
        if statement := re.split(";|//", line)[0].strip():
            try:
                _run(b, statement, operands)
            except (KeyError, ValueError):
                raise NotModelled(f"the inline assembly `{statement}`") from None
    return [
        register
        for kind, words in zip(outputs, operands, strict=False)
        for register in bits.repack(b, words, _words(kind), kind.widths)
    ]


def _words(kind: Type) -> tuple[int, ...]:
    return (32,) * -(-sum(kind.widths) // 32)


def _run(b: Builder, statement: str, operands: list[list[Register]]) -> None:
    """Raises KeyError or ValueError for anything that we do not model."""
    if _NO_EFFECT.fullmatch(statement.split()[0]):
        return
    if statement in ("s_barrier", "s_barrier_wait -1"):
        intrinsics.barrier(b, Call("s_barrier", types.VOID, []))
        return
    if not (match := _INSTRUCTION.fullmatch(statement)):
        raise ValueError(statement)
    name, modifiers = match[1], dict(_MODIFIER.findall(match[3]))
    target, *texts = (text.strip() for text in match[2].split(","))
    result = operands[_operand_number(target)]
    kind = _KINDS[name.rpartition("_")[2]]
    sources = [_source(b, text, kind, operands) for text in texts]
    if name.startswith("v_fmac_"):
        sources.append(list(result))
    if name.startswith("v_pk_") and not modifiers:
        widths = (kind.bits,) * 2
        pairs = [bits.repack(b, words, (32,) * len(words), widths) for words in sources]
        if any(not text.startswith("$") for text in texts):
            raise ValueError(statement)
        halves = [_compute(b, name[5:], list(column)) for column in zip(*pairs, strict=True)]
        result[:] = bits.repack(b, halves, widths, (32,) * len(result))
    elif name.startswith("v_"):
        [old], values = result, [word for [word] in sources]

        def compute(first: Register) -> Register:
            return _compute(
                b, name[2:], [bits.wrap(b, x, kind.bits) for x in (first, *values[1:])], old
            )

        result[:] = [_with_dpp(b, modifiers, old, values[0], compute)]
    else:
        raise ValueError(statement)


def _operand_number(text: str) -> int:
    if not text.startswith("$"):
        raise ValueError(text)
    return int(text.strip("${}"))


def _source(b: Builder, text: str, kind: Type, operands: list[list[Register]]) -> list[Register]:
    if "$" not in text:
        return [
            floats.literal(b, float(text), kind)
            if "." in text and kind is not I32
            else b.number(int(text, 0))
        ]
    match = _SOURCE.fullmatch(text)
    assert match
    words = operands[_operand_number(match[2] or match[3] or match[4])]
    if not match[4]:
        words = [floats.magnitude(b, kind, word) for word in words]
    return [floats.negate(b, kind, word) if match[1] else word for word in words]


def _compute(b: Builder, name: str, x: list[Register], old: Register = 0) -> Register:
    operation, _, suffix = name.rpartition("_")
    kind = _KINDS[suffix]
    if name in ("cvt_f32_f16", "cvt_f16_f32"):
        return floats.convert(b, x[0], kind, FLOAT if kind is HALF else HALF)
    if name in ("cvt_pk_bf16_f32", "cvt_pk_f16_f32"):
        low, high = (floats.convert(b, v, FLOAT, BFLOAT if "bf16" in name else HALF) for v in x)
        return b.op("insert32", low, high, b.number(16))
    if name in ("cvt_pk_fp8_f32", "cvt_pk_bf8_f32"):
        arguments = [*(Value(FLOAT, [v]) for v in x), Value(I32, [old]), Value(I32, [b.number(0)])]
        return intrinsics.lower(b, Call(f"llvm.amdgcn.{name.replace('_', '.')}", I32, arguments))[0]
    if kind is not I32 and operation in _FLOAT_INTRINSICS:
        arguments = [Value(kind, [v]) for v in x]
        return intrinsics.lower(b, Call(f"llvm.{_FLOAT_INTRINSICS[operation]}", kind, arguments))[0]
    operation = operation.removesuffix("3").removesuffix("_nc")
    if kind is not I32:
        return reduce(lambda left, right: floats.apply(b, _FLOAT[operation], kind, left, right), x)
    if name == "mov_b32":
        return x[0]
    if name == "readfirstlane_b32":
        return lanes.read_first(b, x[0])
    if name in ("perm_b32", "and_or_b32"):
        return (
            b.op("permute_bytes", *x)
            if "perm" in name
            else b.op("or32", b.op("and32", *x[:2]), x[2])
        )
    if operation in ("lshlrev", "lshrrev", "ashrrev"):
        return b.op({"lshlrev": "shl32", "lshrrev": "lshr32"}.get(operation, "ashr32"), x[1], x[0])
    sign = "s" if suffix == "i32" else "u"
    known = {each: each for each in ("add", "sub", "and", "or", "xor")}
    known |= {"mul_lo": "mul", "min": f"{sign}min", "max": f"{sign}max"}
    return reduce(lambda left, right: b.op(f"{known[operation]}32", left, right), x)


def _with_dpp(
    b: Builder,
    modifiers: dict[str, str],
    old: Register,
    first: Register,
    compute: Callable[[Register], Register],
) -> Register:
    """DPP moves the first operand. A lane that gets nothing is not written at all."""
    if not modifiers:
        return compute(first)
    rows, banks = (int(modifiers.pop(mask, "15"), 0) for mask in ("row_mask", "bank_mask"))
    zero = modifiers.pop("bound_ctrl", None) is not None  # the assembler reads :0 as :1
    [(name, value)] = modifiers.items()
    if name == "quad_perm":
        control = sum(int(lane) << 2 * n for n, lane in enumerate(value.strip("[]").split(",")))
    elif name == "row_bcast":
        control = {"15": 0x142, "31": 0x143}[value]
    else:
        control = _DPP_CONTROLS[name] + int(value or "0", 0)
    no, yes = b.number(0), b.number(1)
    written = lanes.dpp(b, no, yes, control, rows, banks, zero=False)
    if zero:
        written = lanes.dpp(b, no, yes, 0xE4, rows, banks, zero=False)  # each lane reads itself
    return b.select(written, compute(lanes.dpp(b, no, first, control, rows, banks, zero)), old)
