"""Global, flat, scratch, buffer and scalar memory instructions."""

from ..builder import Builder, Value, constant
from ..decoder import Instruction, Operand
from ..operations import Machine, Operation
from ..processor import NotModelled
from ..registers import Aperture
from . import access, bits, operands
from .access import SIZE, Address
from .atomics import atomic_operation
from .lanes import transposed
from .operands import M0
from .registry import models

_ADDS_LANE = 1 << 23  # in a buffer descriptor's last word
SCRATCH_DESCRIPTOR = (0xFFFFFFFF | _ADDS_LANE << 32) << 64
"""The buffer through which families before gfx942 and gfx11 reach scratch."""


def _flat_address(
    b: Builder, instruction: Instruction, space: str, given: list[Operand], size: int
) -> Address:
    """`given` is the vector part of the address, and then any scalar part."""
    flags = access.coherence(instruction)
    offset = instruction.number("offset")
    parts = [operands.registers(b, one) for one in given if one.kind != "none"]
    if instruction.flag("scale_offset"):
        parts[0] = bits.MULTIPLY[32](b, parts[0], size)
    if space == "scratch":
        total = bits.ADD[32](b, *parts) if len(parts) == 2 else parts[0] if parts else constant(0)
        return Address(Machine.LOCATE_PRIVATE, (b.as_vector(total),), offset)
    if len(parts) == 2:
        offsets, base = parts
        if b.processor.is_cdna5:  # its offsets are signed
            offsets, base = bits.ADD_NUMBER(b, offsets, k=2**31), bits.DISPLACE(b, base, k=-(2**31))
        return Address(Machine.LOCATE_GLOBAL, (offsets, base), offset, flags)
    return Address(Machine.LOCATE_FLAT, (b.as_vector(parts[0]),), offset, flags)


def _descriptor_operation(signature: str, expression: str) -> Operation:
    return Operation(signature, expression, scalar_only=True)


# In these, a and b are a descriptor's two halves, and c is the scalar offset.
# A scratch buffer interleaves its lanes, and counts its scalar offset for the whole wave.
_IS_SCRATCH = f"b >> 32 & {_ADDS_LANE}"
_BASE = _descriptor_operation(
    "U:UUu", f"{_IS_SCRATCH} ? {Aperture.PRIVATE << 32}ull + ((u32)a + c) / k : (a << 16 >> 16) + c"
)
_IS_MODELLED = _descriptor_operation("u:UU", f"{_IS_SCRATCH} ? a >> 32 == 0 : a >> 63 == 0")
_AFTER_OFFSET = "((u32)b > c ? (u32)b - c : 0)"
# gfx9 checks every offset. RDNA's OOB_SELECT chooses that, a check against the stride, or none.
_GFX9_LIMIT = _descriptor_operation("u:UUu", _AFTER_OFFSET)
_RDNA_LIMIT = _descriptor_operation(
    "u:UUu",
    f"{_IS_SCRATCH} || (b >> 60 & 3) == 3 ? {_AFTER_OFFSET}"
    " : !(u32)b ? 0 : b >> 60 & 3 ? UINT32_MAX : a >> 48 & 0x3fff",
)
# CDNA 5 has 57 bits of address, and then 45 of size.
_CDNA5_BASE = _descriptor_operation("U:UUu", "(a << 7 >> 7) + c")
_CDNA5_LIMIT = _descriptor_operation(
    "u:UUu",
    "({ u64 size = a >> 57 | (b << 26 >> 19), left = size > c ? size - c : 0;"
    " left >> 32 ? UINT32_MAX : left; })",
)


def _buffer_address(b: Builder, instruction: Instruction, given: list[Operand]) -> Address:
    """`given` is the vector offset, the descriptor and the scalar offset.

    A dword that lies past the descriptor's size reads as zero and is not written, which is no
    fault. The scalar offset counts towards that size: AMD's GEMM kernels rely on it.
    """
    flags = access.coherence(instruction)
    vector_offset, resource, scalar_offset = given
    descriptor = operands.registers(b, resource)
    parts = (
        descriptor.part(0, 2),
        descriptor.part(2, 2),
        b.as_scalar(operands.plain(b, scalar_offset)),
    )
    if b.processor.is_cdna5:
        base, limit = _CDNA5_BASE(b, *parts), _CDNA5_LIMIT(b, *parts)
    else:
        b.emit(Machine.REQUIRE, 0, _IS_MODELLED(b, *parts[:2]))
        base = _BASE(b, *parts, k=b.lanes)
        limit = (_RDNA_LIMIT if b.processor.generation >= 10 else _GFX9_LIMIT)(b, *parts)
    offsets = operands.plain(b, vector_offset) if instruction.flag("offen") else constant(0)
    return Address(
        Machine.LOCATE_BUFFER,
        (b.as_vector(offsets), base, limit),
        instruction.number("offset"),
        flags,
    )


def _address(
    b: Builder, instruction: Instruction, space: str, given: list[Operand], size: int
) -> Address:
    if space == "buffer":
        return _buffer_address(b, instruction, given)
    return _flat_address(b, instruction, space, given, size)


_SPACES = "(global|flat|scratch|buffer)"


@models(rf"{_SPACES}_load_(lds_)?{SIZE}")
def _load(
    b: Builder, instruction: Instruction, space: str, to_lds: str, kind: str, half: str
) -> None:
    size = bits.width_of(kind) // 8
    if to_lds or instruction.flag("lds"):
        given = instruction.operands[-3 if space == "buffer" else -2 :]
        _load_to_lds(b, instruction, _address(b, instruction, space, given, size), kind)
    else:
        destination, *given = instruction.operands
        access.load(b, _address(b, instruction, space, given, size), destination, kind, half)


_LDS_SLOT = Operation("u:u", "(a & 0x3ffff) + lane * k")


def _load_to_lds(b: Builder, instruction: Instruction, address: Address, kind: str) -> None:
    """M0 holds the wave's place in LDS, and each lane's data goes to its own slot after that."""
    width = bits.width_of(kind)
    value = access.loaded(b, address, width // 8)
    if kind[0] == "i":
        value = bits.field(b, value, 0, width, signed=True)
    slots = _LDS_SLOT(b, M0, k=16 if width > 32 else 4)
    access.copy_to_lds(b, slots, instruction.number("offset"), value, 4 * value.words)


@models(r"global_load_async_to_lds_b(8|32|64|128)")
def _copy_to_lds(b: Builder, instruction: Instruction, width: str) -> None:
    (place, *given), size = instruction.operands, int(width) // 8
    value = access.loaded(b, _flat_address(b, instruction, "global", given, size), size)
    access.copy_to_lds(b, operands.registers(b, place), instruction.number("offset"), value, size)


@models(r"global_load_tr(?:16)?_b(128)", r"global_load_tr8?_b(64)")
def _load_transposed(b: Builder, instruction: Instruction, width: str) -> None:
    """Each lane reads a row of eight elements."""
    (destination, *given), size = instruction.operands, int(width) // 8
    if b.lanes != 32:
        raise NotModelled("a wave of 64")
    rows = access.loaded(b, _flat_address(b, instruction, "global", given, size), size)
    access.finish_load(b, operands.registers(b, destination), transposed(b, rows, width=size))


def _split_data(space: str, given: list[Operand]) -> tuple[Operand, list[Operand]]:
    """Return the data of a store or an atomic, and the operands of its address."""
    index = 0 if space == "buffer" else 1
    return given[index], given[:index] + given[index + 1 :]


@models(rf"{_SPACES}_store_{SIZE}")
def _store(b: Builder, instruction: Instruction, space: str, kind: str, half: str) -> None:
    data, given = _split_data(space, instruction.operands)
    address = _address(b, instruction, space, given, bits.width_of(kind) // 8)
    access.store(b, address, data, kind, half)


@models(rf"{_SPACES}_atomic_(\w+)")
def _atomic(b: Builder, instruction: Instruction, space: str, name: str) -> None:
    operation, words = atomic_operation(name)
    returns = access.returns_old_value(instruction)
    data, given = _split_data(space, instruction.operands[returns and space != "buffer" :])
    both = operands.registers(b, data)  # a comparison's operand follows the new value
    values = [both.part(first, words) for first in range(0, both.words, words)]
    old = access.update(
        b, _address(b, instruction, space, given, 4 * words), operation, words, values
    )
    if returns:
        access.finish_load(b, operands.registers(b, instruction.operands[0]).part(0, words), old)


_SCALAR_ADDRESS = Operation("U:Uu", "a + b + (i32)k", scalar_only=True)


def _scalar_address(b: Builder, instruction: Instruction, size: int) -> Value:
    _, base, given = instruction.operands
    offset, register = instruction.number("offset"), constant(0)
    if given.kind == "scalar":
        register = operands.registers(b, given)
    else:
        offset += given.number
    if instruction.flag("scale_offset"):
        register = bits.MULTIPLY[32](b, register, size)
    return _SCALAR_ADDRESS(b, operands.registers(b, base), register, k=offset)


@models(r"s_(load|store)_([biu]\d+)")
def _scalar_access(b: Builder, instruction: Instruction, verb: str, kind: str) -> None:
    data, width = operands.registers(b, instruction.operands[0]), bits.width_of(kind)
    address, flags = _scalar_address(b, instruction, width // 8), access.coherence(instruction)
    if verb == "store":
        b.emit(Machine.SCALAR_STORE, 0, address, data, flags, k=width // 8)
        return
    b.emit(Machine.SCALAR_LOAD, data, address, 0, flags, k=width // 8)
    b.loaded = data
    if kind[0] == "i":
        b.assign(data, bits.field(b, data, 0, width, signed=True))


@models(r"s_atomic_(\w+)")
def _scalar_atomic(b: Builder, instruction: Instruction, name: str) -> None:
    """No other wave runs between the load and the store."""
    operation, words = atomic_operation(name)
    data, old = operands.registers(b, instruction.operands[0]), b.new_scalar(words)
    address, flags = _scalar_address(b, instruction, 4 * words), access.coherence(instruction)
    b.emit(Machine.SCALAR_LOAD, old, address, 0, flags, k=4 * words)
    values = [old, data.part(0, words), data.part(data.words - words, words)]
    new = operation(b, *values[: len(operation.operands)])
    b.emit(Machine.SCALAR_STORE, 0, address, new, flags, k=4 * words)
    if access.returns_old_value(instruction):
        access.finish_load(b, data.part(0, words), old)
