"""Buffer instructions, and the loads that go straight to LDS or come from it transposed."""

from collections.abc import Iterator

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir import types
from ..ir.types import Type
from . import bits, lanes, memory
from .values import Call, Value, models

_RESOURCE = types.pointer(types.BUFFER).widths
_BASE_MASK = 2**48 - 1
_UNBOUNDED = 2**31 - 2  # Triton's size for a buffer whose range check only serves as a mask
_ATOMIC_NAMES = {"swap": "xchg", "smin": "min", "smax": "max", "cmpswap": "cmpxchg"}
_ATOMIC_NAMES |= {"inc": "uinc_wrap", "dec": "udec_wrap"}
_RAW = r"amdgcn\.raw(\.ptr)?\.buffer\."


@models(r"amdgcn\.make\.buffer\.rsrc")
def _make_resource(b: Builder, call: Call) -> list[Register]:
    base, _, records, flags = call.arguments
    if call.type.space != types.BUFFER:
        raise NotModelled(f"{call.name}, which makes a fat pointer")
    return [base.one, bits.resize(b, records.one, records.type.bits, 32), flags.one]


def _pieces(
    b: Builder, kind: Type, where: list[Value], access: memory.Access, whole: bool = False
) -> Iterator[tuple[Type, Register]]:
    """Each part of an access that the hardware checks separately, and its place.

    A part past the buffer's end reads as zero and is not written. The scalar offset is left out
    of that check, as LLVM's description of these intrinsics says.
    """
    resource, offset, scalar_offset = where[:3]
    base, records, _ = bits.repack(b, resource.registers, resource.type.widths, _RESOURCE)
    base = bits.with_number(b, "and", base, _BASE_MASK)
    if b.known.get(scalar_offset.one) != 0:
        base = b.op("add64", base, b.op("zext64", scalar_offset.one))
    if not (whole or kind.bits <= 32 or b.known.get(records, 0) >= _UNBOUNDED):
        parts = [types.integer(min(32, kind.bits - done)) for done in range(0, kind.bits, 32)]
    else:
        parts = [kind]
    for n, part in enumerate(parts):
        start = b.op("zext64", bits.with_number(b, "add", offset.one, 4 * n) if n else offset.one)
        end = bits.with_number(b, "add", start, part.bits // 8)
        inside = b.op("icmp.ule64", end, b.op("zext64", records))
        pointer = Value(types.pointer(types.GLOBAL), [b.op("add64", base, start)])
        yield part, memory.locate(b, pointer, part, access, inside)


def _read(b: Builder, kind: Type, where: list[Value]) -> list[Register]:
    registers: list[Register] = []
    widths: tuple[int, ...] = ()
    for part, place in _pieces(b, kind, where, "read"):
        registers += memory.load(b, part, place)
        widths += part.widths
    return bits.repack(b, registers, widths, kind.widths)


@models(_RAW + "load")
def _load(b: Builder, call: Call) -> list[Register]:
    return _read(b, call.type, call.arguments)


@models(_RAW + "store")
def _store(b: Builder, call: Call) -> list[Register]:
    value, *where = call.arguments
    pieces = list(_pieces(b, value.type, where, "write"))
    widths = tuple(width for part, _ in pieces for width in part.widths)
    registers = iter(bits.repack(b, value.registers, value.type.widths, widths))
    for part, place in pieces:
        memory.store(b, Value(part, [next(registers) for _ in part.widths]), place)
    return []


@models(_RAW + r"atomic\.[a-z]+")
def _atomic(b: Builder, call: Call) -> list[Register]:
    name = call.name.partition(".atomic.")[2].partition(".")[0]
    value, *where = call.arguments
    expected = where.pop(0).one if name == "cmpswap" else None
    [(_, place)] = _pieces(b, value.type, where, "write", whole=True)
    return memory.atomic(b, _ATOMIC_NAMES.get(name, name), place, value, expected)


def _write_to_lds(b: Builder, base: Value, offset: int, value: Value) -> None:
    """The wave has one LDS address, and each lane's data goes to its own slot after that."""
    slot = 16 if value.type.bits > 32 else 4
    start = lanes.read_first(b, base.one)
    address = b.op("add32", start, b.per_lane(lambda lane: offset + lane * slot))
    if value.type.bits < 32:
        value = Value(types.I32, value.registers)
    memory.store(b, value, memory.locate(b, Value(base.type, [address]), value.type, "write"))


def _transfer_type(size: int) -> Type:
    return types.vector(size // 4, types.I32) if size > 4 else types.integer(8 * size)


@models(_RAW + r"load(\.async)?\.lds")
def _buffer_to_lds(b: Builder, call: Call) -> list[Register]:
    resource, lds, _, offset, scalar_offset = call.arguments[:5]
    kind, extra = _transfer_type(call.immediates(b, 2, 3)[0]), call.immediates(b, 5, 6)[0]
    where = [resource, Value(offset.type, memory.displace(b, offset, extra)), scalar_offset]
    _write_to_lds(b, lds, extra, Value(kind, _read(b, kind, where)))
    return []


@models(r"amdgcn\.global\.load(\.async)?\.lds", r"amdgcn\.load(\.async)?\.to\.lds")
def _global_to_lds(b: Builder, call: Call) -> list[Register]:
    source, lds = call.arguments[:2]
    size, extra = call.immediates(b, 2, 4)
    kind, pointer = _transfer_type(size), Value(source.type, memory.displace(b, source, extra))
    loaded = memory.load(b, kind, memory.locate(b, pointer, kind, "read"))
    _write_to_lds(b, lds, extra, Value(kind, loaded))
    return []


@models(r"amdgcn\.ds\.read\.tr(4|8|16)\.b64")
def _read_transposed(b: Builder, call: Call) -> list[Register]:
    """Each 16 lanes read a tile of 16 columns by rows, and each lane ends up with one column."""
    width = int(call.name.partition(".tr")[2].partition(".")[0])
    count = 64 // width
    [row] = memory.load(b, types.I64, memory.locate(b, call.arguments[0], types.I64, "read"))
    shift = b.op("zext64", b.per_lane(lambda lane: lane % count * width))
    elements = []
    for k in range(count):
        first = k * 16 // count
        holder = b.per_lane(lambda lane: (lane & ~15) + first + lane % 16 // count)  # noqa: B023
        piece = b.op("lshr64", lanes.read(b, row, holder), shift)
        elements.append(bits.wrap(b, b.op("low_half", piece), width))
    return bits.repack(b, elements, (width,) * count, call.type.widths)
