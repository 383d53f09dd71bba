"""Instructions on the local data share (LDS): the memory that a workgroup's waves share."""

from ..builder import Builder, Value
from ..decoder import Instruction
from ..operations import Machine
from . import access, operands
from .access import SIZE, Address
from .atomics import atomic_operation
from .lanes import transposed
from .registry import models


def _at(addresses: Value, offset: int) -> Address:
    return Address(Machine.LOCATE_LDS, (addresses,), offset)


def _address(b: Builder, instruction: Instruction, index: int) -> Address:
    return _at(operands.registers(b, instruction.operands[index]), instruction.number("offset"))


@models(rf"ds_load_{SIZE}")
def _load(b: Builder, instruction: Instruction, kind: str, half: str) -> None:
    access.load(b, _address(b, instruction, 1), instruction.operands[0], kind, half)


@models(rf"ds_store_{SIZE}")
def _store(b: Builder, instruction: Instruction, kind: str, half: str) -> None:
    access.store(b, _address(b, instruction, 0), instruction.operands[1], kind, half)


@models(r"ds_(load|store)_2addr(_stride64)?_b(32|64)")
def _two_addresses(b: Builder, instruction: Instruction, verb: str, far: str, width: str) -> None:
    size = int(width) // 8
    offsets = [instruction.number(f"offset{n}") * size * (64 if far else 1) for n in range(2)]
    given = [operands.registers(b, one) for one in instruction.operands]
    if verb == "store":
        for offset, value in zip(offsets, given[1:], strict=True):
            access.store_from(b, _at(given[0], offset), value, size)
        return
    target, addresses = given
    b.loaded = target
    if target.overlaps(addresses):
        addresses = b.copy(addresses)
    for n, offset in enumerate(offsets):
        access.load_into(b, _at(addresses, offset), target.part(n * size // 4, size // 4), size)


@models(r"ds_load_b64_tr_b(4|8|16)")
def _load_transposed(b: Builder, instruction: Instruction, width: str) -> None:
    rows = access.loaded(b, _address(b, instruction, 1), 8)
    access.finish_load(
        b, operands.registers(b, instruction.operands[0]), transposed(b, rows, int(width))
    )


@models(r"ds_load_tr(16)_b128", r"ds_load_tr(8)_b64")
def _load_eight_transposed(b: Builder, instruction: Instruction, width: str) -> None:
    rows = access.loaded(b, _address(b, instruction, 1), size=int(width))
    access.finish_load(
        b, operands.registers(b, instruction.operands[0]), transposed(b, rows, int(width))
    )


@models(r"ds_((?:pk_|cond_)?[a-z]+(?:_clamp)?)(_rtn)?_([biuf](?:16|32|64)|bf16)")
def _atomic(b: Builder, instruction: Instruction, verb: str, returns: str, kind: str) -> None:
    operation, words = atomic_operation(f"{verb}_{kind}")
    first = 1 if returns else 0
    data = [operands.registers(b, one) for one in instruction.operands[first + 1 :]]
    if verb == "cmpst":  # before RDNA 3 renamed it, the value to compare with came first
        data.reverse()
    old = access.update(b, _address(b, instruction, first), operation, words, data)
    if returns:
        access.finish_load(b, operands.registers(b, instruction.operands[0]), old)
