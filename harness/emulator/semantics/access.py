"""Loads, stores and atomics, once the machine has located each lane's address."""

from dataclasses import dataclass

from ..builder import Builder, Value
from ..decoder import Instruction, Operand
from ..operations import Machine, Operation
from . import bits, operands

SIZE = r"([biu](?:8|16|32|64|96|128))(_d16|_d16_hi|)"
"""The end of a load's or a store's name: its type, and the half of a register that it uses."""
_CACHE_HINTS = ("glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope")
WRITES, IS_COHERENT, IS_COPY = 1 << 8, 1 << 9, 1 << 10  # as in machine/machine.h
_WORK = 3  # of a vector access, in ordinary instructions


@dataclass(frozen=True)
class Address:
    """One of the machine's operations that locate, with its operands."""

    operation: Machine
    operands: tuple[Value, ...]
    offset: int = 0
    flags: int = 0

    def locate(self, b: Builder, size: int, writes: bool) -> None:
        b.emit(
            self.operation,
            size | self.flags | (WRITES if writes else 0),
            *self.operands,
            k=self.offset,
        )
        b.work = _WORK


def coherence(instruction: Instruction) -> int:
    """Return IS_COHERENT for an atomic or volatile access, which two waves may make at once.

    Memory is always coherent here, so that is all that the cache hints are read for.
    """
    instruction.taken.update(_CACHE_HINTS)
    is_marked = not {"glc", "sc0", "sc1", "scope"}.isdisjoint(instruction.modifiers)
    return IS_COHERENT if is_marked or "_atomic_" in instruction.name else 0


def finish_load(b: Builder, target: Value, value: Value) -> None:
    """Put the result of a memory instruction in its registers."""
    b.assign(target, value)
    b.loaded = target


def copy_to_lds(b: Builder, places: Value, offset: int, value: Value, size: int) -> None:
    store_from(b, Address(Machine.LOCATE_LDS, (places,), offset, IS_COPY), value, size)
    b.copied_bytes = size


def returns_old_value(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    return "glc" in modifiers or "sc0" in modifiers or "RETURN" in modifiers.get("th", "")


def load_into(b: Builder, address: Address, target: Value, size: int) -> None:
    address.locate(b, size, writes=False)
    b.emit(Machine.LOAD, target, k=size)


def loaded(b: Builder, address: Address, size: int) -> Value:
    """Return temporaries that hold `size` bytes for each lane, with zeros after them."""
    result = b.new_vector((size + 3) // 4)
    load_into(b, address, result, size)
    return result


def store_from(b: Builder, address: Address, value: Value, size: int) -> None:
    address.locate(b, size, writes=True)
    b.emit(Machine.STORE, 0, value, k=size)


def load(b: Builder, address: Address, destination: Operand, kind: str, half: str) -> None:
    target, width = operands.registers(b, destination), bits.width_of(kind)
    if not half and kind[0] != "i":
        load_into(b, address, target, width // 8)
        b.loaded = target
        return
    value = loaded(b, address, width // 8)
    if kind[0] == "i":
        value = bits.field(b, value, 0, width, signed=True)
    if half:
        # The manuals say that the other half is kept. With ECC, the GPU clears it.
        rest = 0 if b.processor.ecc else target
        value = bits.insert(b, rest, value, 16 * half.endswith("hi"), 16)
    finish_load(b, target, value)


def store(b: Builder, address: Address, data: Operand, kind: str, half: str) -> None:
    value = operands.registers(b, data)
    if half or data.high_half:
        value = bits.field(b, value, 16, 16)
    store_from(b, address, value, bits.width_of(kind) // 8)


def update(
    b: Builder, address: Address, operation: Operation, words: int, data: list[Value]
) -> Value:
    """Apply an atomic in each active lane, the lowest first. Return what memory held before."""
    old = b.new_vector(words)
    address.locate(b, 4 * words, writes=True)
    b.emit(Machine.ATOMIC, old, data[0], data[-1], words, k=operation.scalar_code)
    return old
