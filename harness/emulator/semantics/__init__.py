"""What each instruction means, written once for all the families that share it.

To model an instruction, add a row to a table in integers.py or floats.py, or a function with
`@models`. The function gets a Builder and the Instruction, and adds operations to the Builder.
"""

from collections.abc import Sequence

from ..builder import Builder
from ..decoder import parse
from ..processor import NotModelled
from . import (  # noqa: F401 (importing them registers their models)
    banks,
    control,
    conversions,
    dot_products,
    floats,
    indexing,
    integers,
    lanes,
    lds,
    matrix,
    memory,
    packed,
    scalar,
    vector,
    waits,
)
from .registry import model_of, usual_name
from .startup import start_up

__all__ = ["start_up", "translate"]


def translate(b: Builder, texts: Sequence[str]) -> None:
    """Add the operations of an instruction, or of a sequence that has one meaning."""
    instructions = [parse(part) for text in texts for part in text.split(" :: ")]
    for instruction in instructions:
        instruction.name = usual_name(instruction.name, b.processor.generation)
        if b.processor.banks:
            banks.add_to_operands(instruction, b.processor.banks)
    first = instructions[0]
    if first.name.startswith("v_dual_"):
        vector.dual_issue(b, instructions)
    elif first.name == "s_set_gpr_idx_on":
        indexing.indexed_moves(b, instructions)
    elif found := model_of(first.name):
        model, groups = found
        model(b, first, *groups)
    else:
        raise NotModelled
    waits.count_as_pending(b, first)
    waits.note_uses(b, instructions)
    for instruction in instructions:
        if unknown := instruction.left_over():
            raise NotModelled(f"the modifier {unknown[0]}")
