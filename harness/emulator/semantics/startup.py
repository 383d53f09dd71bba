"""What a wave's registers hold as it starts, from the kernel's descriptor.

The fields are those of "Kernel Descriptor" and "Initial Kernel Execution State" in LLVM's AMDGPU
user guide.
"""

import struct

from ..builder import Builder, Value, constant
from ..operations import Machine, Operation
from ..registers import FIRST_ACCUMULATOR, Register
from . import bits
from .control import set_mode
from .memory import SCRATCH_DESCRIPTOR

_FIELDS = struct.Struct("<44xIIIHH4x")
_PRELOAD_HEADER = 256  # bytes of code that load the arguments where the firmware has not
_THREAD = Operation("u:u", "a * k + lane")
_QUOTIENT = Operation("u:ss", "(i32)((a + 0.5f) / b)")  # exact for the 1,024 threads of a group
_ID_BITS = 10


def _bits(word: int, first: int, width: int = 1) -> int:
    return word >> first & (1 << width) - 1


def start_up(b: Builder, descriptor: bytes) -> None:
    """Add the operations that ready a wave, and then jump to the kernel's first instruction."""
    resources3, resources1, resources2, properties, preload = _FIELDS.unpack(descriptor)
    processor = b.processor
    _poison_registers(b, resources1, resources3)

    mode = _bits(resources1, 12, 8) | _bits(resources1, 26) << 23
    if processor.generation < 12:
        mode |= _bits(resources1, 21) << 8 | _bits(resources1, 23) << 9
    set_mode(b, constant(mode))

    given = _user_registers(b, properties, preload)
    count = _bits(resources2, 1, 6 if processor.is_cdna5 else 5)
    system = [] if processor.generation >= 12 else _system_registers(b, resources2)
    for number, value in (*enumerate(given[:count]), *enumerate(system, start=count)):
        b.assign(Value(number), value)
    if processor.generation >= 12:
        x, y, z = Value(Register.GROUP_ID, 3).parts()
        b.assign(Value(Register.TTMP + 6), constant(0))  # it is in no cluster
        b.assign(Value(Register.TTMP + 7), bits.pack(b, [y, z], 16))
        b.assign(Value(Register.TTMP + 8), bits.insert(b, 0, Value(Register.WAVE_INDEX), 25, 5))
        b.assign(Value(Register.TTMP + 9), x)

    _set_thread_ids(b, dimensions=_bits(resources2, 11, 2) + 1)
    skips_header = _bits(preload, 0, 7) and not processor.is_cdna5
    b.emit(Machine.JUMP, k=_PRELOAD_HEADER if skips_header else 0)


def _poison_registers(b: Builder, resources1: int, resources3: int) -> None:
    """Fill the kernel's vector registers, so that no result rests on what they held before."""
    processor = b.processor
    granule = 16 if processor.is_cdna5 else 8 if processor.is_cdna2_to_4 or b.lanes == 32 else 4
    count = granule * (_bits(resources1, 0, 6) + 1)
    accumulators = count if processor.name == "gfx908" else 0
    if processor.is_cdna2_to_4:  # the two kinds share one allocation
        ordinary = 4 * (_bits(resources3, 0, 6) + 1)
        count, accumulators = ordinary, max(0, count - ordinary)
    b.emit(Machine.POISON, b.vector_register(0), k=min(count, 1024 if processor.is_cdna5 else 256))
    b.emit(Machine.POISON, b.vector_register(FIRST_ACCUMULATOR), k=min(accumulators, 256))


def _user_registers(b: Builder, properties: int, preload: int) -> list[Value]:
    arguments = Value(Register.ARGUMENTS, 2)
    offered = [
        constant(SCRATCH_DESCRIPTOR, 4),
        Value(Register.DISPATCH_PACKET, 2),
        Value(Register.QUEUE, 2),
        arguments,
        constant(0, 2),  # the dispatch's ID
        constant(0, 2),  # where flat scratch starts
        Value(Register.PRIVATE_BYTES),
    ]
    chosen = [value for bit, value in enumerate(offered) if _bits(properties, bit)]
    if count := _bits(preload, 0, 7):
        chosen.append(b.new_scalar(count))
        first = bits.DISPLACE(b, arguments, k=4 * _bits(preload, 7, 9))
        b.emit(Machine.SCALAR_LOAD, chosen[-1], first, k=4 * count)
    return [word for value in chosen for word in value.parts()]


_GROUP_INFO = Operation(
    "u:uu", "(b == 0) << 31 | b << 20 | b << 6 | (a + k - 1) / k", scalar_only=True
)


def _system_registers(b: Builder, resources2: int) -> list[Value]:
    ids = Value(Register.GROUP_ID, 3).parts()
    chosen = [value for n, value in enumerate(ids) if _bits(resources2, 7 + n)]
    if _bits(resources2, 10):
        x, y, z = Value(Register.GROUP_SIZE, 3).parts()
        threads = bits.MULTIPLY[32](b, bits.MULTIPLY[32](b, x, y), z)
        chosen.append(_GROUP_INFO(b, threads, Value(Register.WAVE_INDEX), k=b.lanes))
    places_scratch_itself = b.processor.is_cdna3_or_4 or b.processor.generation >= 11
    if _bits(resources2, 0) and not places_scratch_itself:
        chosen.append(constant(0))  # the wave's offset in scratch
    return chosen


def _set_thread_ids(b: Builder, dimensions: int) -> None:
    rest, ids = _THREAD(b, Value(Register.WAVE_INDEX), k=b.lanes), []
    for size in Value(Register.GROUP_SIZE, dimensions).parts():
        size = b.as_vector(size)
        quotient = _QUOTIENT(b, rest, size)
        ids.append(bits.SUBTRACT[32](b, rest, bits.MULTIPLY[32](b, quotient, size)))
        rest = quotient
    if b.processor.is_cdna2_to_4 or b.processor.generation >= 11:
        ids = [bits.pack(b, ids, _ID_BITS)]
    for number, value in enumerate(ids):
        b.assign(b.vector_register(number), value)
