"""Moves whose register is chosen at run time. Compilers keep small arrays in registers so."""

from collections.abc import Sequence

from ..builder import Builder, Value
from ..decoder import Instruction
from ..operations import Machine
from ..processor import NotModelled
from . import bits, operands
from .operands import M0
from .registry import models


def _move(b: Builder, instruction: Instruction, index: Value, reads: bool, writes: bool) -> None:
    target, value = (operands.plain(b, one) for one in instruction.operands)
    new = b.new_vector if target.is_vector else b.new_scalar
    if reads:
        if value.stride != target.stride:
            raise NotModelled("an index on this operand")
        first, value = value, new(value.words)
        for to, word in zip(value.parts(), first.parts(), strict=True):
            b.emit(Machine.READ_INDEXED, to, word, index, target.stride)
    if writes:
        value = b.as_vector(value) if target.is_vector else b.as_scalar(value)
        for to, word in zip(target.parts(), value.parts(), strict=True):
            b.emit(Machine.WRITE_INDEXED, to, word, index, target.stride)
    else:
        b.assign(target, value)


@models(r"[sv]_movrel(s?)(d?)_b(?:32|64)")
def _relative_move(b: Builder, instruction: Instruction, source: str, destination: str) -> None:
    _move(b, instruction, M0, bool(source), bool(destination))


def indexed_moves(b: Builder, sequence: Sequence[Instruction]) -> None:
    """Translate gfx9's `s_set_gpr_idx_on`, the moves that it indexes, and `s_set_gpr_idx_off`."""
    turn_on, *moves, _ = sequence
    indexed = turn_on.take("gpr_idx").split(",")
    index = bits.field(b, operands.plain(b, turn_on.operands[0]), 0, 8)
    for move in moves:
        if move.name == "v_mov_b32":
            _move(b, move, index, "SRC0" in indexed, "DST" in indexed)
        elif move.name != "s_nop":
            raise NotModelled(f"{move.name} with an indexed register")
    enables = sum(
        1 << n for n, name in enumerate(("SRC0", "SRC1", "SRC2", "DST")) if name in indexed
    )
    b.assign(M0, bits.insert(b, M0, bits.ADD_NUMBER(b, index, k=enables << 12), 0, 16))
