"""Waits, and what each instruction adds to the counters that they wait on."""

import re
from collections.abc import Sequence

from ..builder import Builder
from ..decoder import Instruction, Operand
from ..operations import Machine
from ..registers import Counter
from .registry import models

_MOST_PENDING = 63
_MOST_PENDING_IN_LDS_ON_GFX9 = 15
_FIRST_VECTOR = 128  # in machine/waits.c, the scalar registers come first
_COUNTERS = {
    "vmcnt": [Counter.VECTOR_MEMORY],
    "lgkmcnt": [Counter.LDS, Counter.SCALAR_MEMORY],
    "loadcnt": [Counter.VECTOR_MEMORY],
    "dscnt": [Counter.LDS],
    "kmcnt": [Counter.SCALAR_MEMORY],
    "asynccnt": [Counter.ASYNC],
}
_VECTOR_MEMORY = re.compile(r"(global|flat|scratch|buffer)_(?!prefetch)")


def _wait(b: Builder, name: str, left: int) -> None:
    """The other counters are for stores and exports, which have nothing that we could read."""
    for counter in _COUNTERS.get(name, ()):
        if counter != Counter.SCALAR_MEMORY or left == 0:
            b.emit(Machine.WAIT, 0, 0, counter, k=left)


@models(r"s_waitcnt")
def _wait_for_several(b: Builder, instruction: Instruction) -> None:
    for name in instruction.modifiers:
        _wait(b, name, instruction.number(name))


@models(r"s_wait(?:cnt)?_([a-z]+cnt)(_dscnt|)")
def _wait_for_one(b: Builder, instruction: Instruction, name: str, and_lds: str) -> None:
    left = instruction.operands[-1].number
    if and_lds:
        _wait(b, "dscnt", left & _MOST_PENDING)
        left >>= 8
    _wait(b, name, left & _MOST_PENDING)


@models(r"s_wait_idle")
def _wait_for_all(b: Builder, instruction: Instruction) -> None:
    for counter in Counter:
        b.emit(Machine.WAIT, 0, 0, counter, k=0)


def _counter(b: Builder, instruction: Instruction) -> Counter | None:
    name = instruction.name
    if name.startswith("ds_"):
        return None if name == "ds_nop" else Counter.LDS
    if re.match(r"s_(load|atomic)_", name):
        return Counter.SCALAR_MEMORY
    if "_async_" in name:
        return Counter.ASYNC
    # From RDNA on, whatever returns nothing has a counter of its own.
    is_store = "_store_" in name or ("_atomic_" in name and not b.loaded)
    if _VECTOR_MEMORY.match(name) and not (is_store and b.processor.generation >= 10):
        return Counter.VECTOR_MEMORY
    return None


def count_as_pending(b: Builder, instruction: Instruction) -> None:
    """Add the instruction, which has just been translated, to its counter if it has one."""
    if instruction.name.startswith("flat_") and b.processor.generation >= 10:
        # It could be an access to LDS, so it also takes a place in that counter's order.
        b.emit(Machine.ISSUE, 0, 0, Counter.LDS, k=_MOST_PENDING)
    counter = _counter(b, instruction)
    if counter is None:
        return
    is_short = counter == Counter.LDS and b.processor.generation <= 9
    most = _MOST_PENDING_IN_LDS_ON_GFX9 if is_short else _MOST_PENDING
    if b.copied_bytes:
        b.emit(Machine.ISSUE_COPY, 0, b.copied_bytes, counter, k=most)
        return
    half = 0
    if "_d16" in instruction.name and not b.processor.ecc:
        half = 2 if instruction.name.endswith("_hi") else 1
    words = b.loaded.words if b.loaded else 0
    b.emit(Machine.ISSUE, b.loaded or 0, words, counter, half, k=most)


def note_uses(b: Builder, instructions: Sequence[Instruction]) -> None:
    """Put before the operations a list of the registers that must not be waiting for a load."""
    used = [one for instruction in instructions for one in instruction.operands]
    # Loads end in order, so one may follow another into the same register.
    if b.loaded and "_atomic_" not in instructions[0].name:
        used = used[1:]
    ranges = list(dict.fromkeys(_range(one) for one in used if one.kind in ("scalar", "vector")))
    rest, b.operations = b.operations, []
    for start in range(0, len(ranges), 4):
        four = ranges[start : start + 4]
        b.emit(Machine.USES, *four, k=len(four))
    b.operations += rest


def _range(operand: Operand) -> int:
    first = operand.number + (_FIRST_VECTOR if operand.kind == "vector" else 0)
    return first | operand.words - 1 << 11
