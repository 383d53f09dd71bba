"""Data-parallel primitives (DPP): the modifiers with which a source is read from another lane."""

from ..builder import Builder, Value, constant
from ..decoder import Instruction
from ..operations import Machine, Operation
from . import bits

# For each control, the lane that a lane reads. `k` is the control's argument, and -1 is no lane.
_IN_ROW = "(lane & 15)"
_SOURCES = {
    name: Operation("u:", expression)
    for name, expression in {
        "quad_perm": "(lane & ~3) | (k >> 2 * (lane & 3) & 3)",
        "dpp8": "(lane & ~7) | (k >> 3 * (lane & 7) & 7)",
        "row_shl": f"{_IN_ROW} + k < 16 ? lane + k : -1",
        "row_shr": f"{_IN_ROW} >= k ? lane - k : -1",
        "row_ror": "(lane & ~15) | ((lane - k) & 15)",
        "wave_shl": "lane + 1",
        "wave_shr": "lane - 1",
        "wave_rol": "(lane + 1) & 63",
        "wave_ror": "(lane - 1) & 63",
        "row_bcast": "k == 15 ? (lane & ~15) - 1 : lane >= 32 ? 31 : -1",
        "row_share": "(lane & ~15) | k",
        "row_xmask": "lane ^ k",
    }.items()
}
OTHER_LANE = _SOURCES["row_xmask"]
_SOURCES |= {"row_newbcast": _SOURCES["row_share"]}
_MIRRORS = {"row_mirror": 15, "row_half_mirror": 7}
_SELECTOR_BITS = {"quad_perm": 2, "dpp8": 3}


def gather(
    b: Builder, value: Value, lanes: Value, any_lane: bool = False, is_shuffle: bool = False
) -> tuple[Value, Value]:
    """Read the value in other lanes. Return it, and the mask of the lanes that found a source.

    A lane whose source does not exist gets 0. So does one whose source is inactive, unless
    `any_lane` is set. In a shuffle, that is a fault if the result depends on it.
    """
    b.in_all_lanes |= any_lane
    value, lanes = b.as_vector(value), b.as_vector(lanes)
    result, found = b.new_vector(value.words), b.new_scalar(b.processor.mask_words)
    for to, word in zip(result.parts(), value.parts(), strict=True):
        b.emit(Machine.GATHER, to, word, lanes, found, k=any_lane | is_shuffle << 1)
    return result, found


def moved(b: Builder, instruction: Instruction, value: Value) -> Value:
    """Return the first source as the instruction's DPP control moves it, if it has one."""
    control = next((one for one in instruction.modifiers if one in _SOURCES | _MIRRORS), None)
    if control is None:
        return value
    lanes = _source_lanes(b, instruction, control)
    value, found = gather(b, value, lanes, any_lane=instruction.flag("fi"))
    if control == "dpp8":
        return value
    rows, banks = instruction.number("row_mask", 15), instruction.number("bank_mask", 15)
    chosen = sum((rows >> n // 16 & banks >> n // 4 % 4 & 1) << n for n in range(b.lanes))
    # With bound_ctrl, a lane that has no source reads 0. Without it, the lane is not written.
    if not instruction.flag("bound_ctrl"):
        b.enabled = found if rows & banks == 15 else bits.AND[b.lanes](b, found, chosen)
    elif rows & banks != 15:
        b.enabled = constant(chosen, b.processor.mask_words)
    return value


def _source_lanes(b: Builder, instruction: Instruction, control: str) -> Value:
    if control in _MIRRORS:
        instruction.take(control)
        return OTHER_LANE(b, k=_MIRRORS[control])
    if width := _SELECTOR_BITS.get(control):
        selectors = instruction.numbers(control)
        return _SOURCES[control](b, k=sum(one << width * n for n, one in enumerate(selectors)))
    return _SOURCES[control](b, k=instruction.number(control))
