"""CDNA 5's 1,024 vector registers, which an instruction reaches in banks of 256.

An instruction has 8 bits for a register. The bank of each of its first three sources, and of its
destination, is set beforehand. The machine keeps a translation for each setting that it meets.
"""

import re

from ..builder import Builder, Value, constant
from ..decoder import Instruction
from ..operations import Machine
from ..processor import NotModelled
from ..registers import REGISTERS_OF_A_BANK, Register
from . import access
from .registry import models

_DESTINATION = 3  # the setting has two bits for each source, and then two for the destination
_MOST_REGISTERS = 4 * REGISTERS_OF_A_BANK


@models(r"s_set_vgpr_msb")
def _set_banks(b: Builder, instruction: Instruction) -> None:
    choose(b, instruction.operands[0].number & 0xFF)


def choose(b: Builder, banks: int) -> None:
    """Set the banks. That ends the block, since what follows needs other translations."""
    b.assign(Value(Register.BANKS), constant(banks))
    b.emit(Machine.JUMP)


def from_mode(mode: int) -> int:
    """Return the setting in a value of the MODE register, where the destination is first."""
    return (mode >> 14 & 0x3F) | (mode >> 12 & 3) << 2 * _DESTINATION


def add_to_operands(instruction: Instruction, banks: int) -> None:
    """Give each vector operand its full number."""
    for index, field in enumerate(_fields(instruction)[: len(instruction.operands)]):
        operand = instruction.operands[index]
        if field is not None and operand.kind == "vector":
            number = operand.number + (banks >> 2 * field & 3) * REGISTERS_OF_A_BANK
            if number + operand.words > _MOST_REGISTERS:
                raise NotModelled("a register past the last")
            instruction.operands[index] = operand._replace(number=number)


def _fields(instruction: Instruction) -> list[int | None]:
    """Return which part of the setting belongs to each operand, in the order that they print."""
    name, sources = instruction.name, [0, 1, 2]
    if name.startswith("buffer_"):
        return [_DESTINATION, 0]
    if re.match(r"v_((add|sub)\w*_co_u32|div_scale)", name) or _has_carry_out(instruction):
        return [_DESTINATION, None, *sources]
    return [_DESTINATION, *sources] if _has_destination(instruction) else [*sources]


def _has_carry_out(instruction: Instruction) -> bool:
    return instruction.name.startswith("v_mad_") and len(instruction.operands) == 5


def _has_destination(instruction: Instruction) -> bool:
    name = instruction.name
    if name.startswith("ds_"):
        return bool(re.search(r"load|_rtn_|permute|swizzle|append|consume", name))
    if "_atomic_" in name:
        return access.returns_old_value(instruction)
    return not re.search(r"^v_cmpx_|_store_|_prefetch_", name)
