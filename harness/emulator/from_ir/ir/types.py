"""LLVM's types, laid out in memory as on an AMD GPU."""

from dataclasses import dataclass
from functools import cache, cached_property

FLAT, GLOBAL, LDS, CONSTANT, PRIVATE, BUFFER = 0, 1, 3, 4, 5, 8
_POINTER_BITS = {2: 32, LDS: 32, PRIVATE: 32, 6: 32, 7: 160, BUFFER: 128, 9: 192}


@dataclass(frozen=True, eq=False)
class Type:
    kind: str
    """int, half, bfloat, float, double, ptr, vector, array, struct or void."""
    bits: int = 0
    """Of a scalar or a vector."""
    space: int = FLAT
    members: tuple["Type", ...] = ()
    """A struct's fields, or the one element type of a vector or array."""
    count: int = 1
    packed: bool = False

    @cached_property
    def scalar(self) -> "Type":
        return self.members[0] if self.kind == "vector" else self

    @cached_property
    def alignment(self) -> int:
        if self.kind in ("array", "struct"):
            return 1 if self.packed else max((m.alignment for m in self.members), default=1)
        natural = 1 << max(0, (self.bits + 7) // 8 - 1).bit_length()
        return min(natural, 16) if self.kind == "int" else natural

    @cached_property
    def size(self) -> int:
        """The distance in bytes between two of these in an array."""
        if self.kind == "array":
            return self.count * self.members[0].size
        if self.kind == "struct" and self.members:
            return round_up(self.offsets[-1] + self.members[-1].size, self.alignment)
        return round_up((self.bits + 7) // 8, self.alignment)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where a struct's fields start."""
        offsets, end = [], 0
        for member in self.members:
            offsets.append(end if self.packed else round_up(end, member.alignment))
            end = offsets[-1] + member.size
        return tuple(offsets)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """A value lives in several registers. These are the bits that each one holds."""
        if self.kind == "struct":
            return tuple(width for member in self.members for width in member.widths)
        if self.members:
            return self.members[0].widths * self.count
        if self.space == BUFFER:
            return (64, 32, 32)  # base and stride, number of records, flags
        return tuple(min(64, self.bits - done) for done in range(0, self.bits, 64))

    @cached_property
    def leaves(self) -> tuple[tuple[int, "Type"], ...]:
        """The scalars and vectors in this type, each with its offset in bytes."""
        if self.kind == "struct":
            fields = list(zip(self.offsets, self.members, strict=True))
        elif self.kind == "array":
            fields = [(i * self.members[0].size, self.members[0]) for i in range(self.count)]
        else:
            return ((0, self),)
        return tuple((at + inner, leaf) for at, field in fields for inner, leaf in field.leaves)

    def field(self, index: int) -> tuple["Type", int]:
        """A member's type, and the place of its first register among ours."""
        if self.kind == "struct":
            return self.members[index], sum(len(m.widths) for m in self.members[:index])
        return self.members[0], index * len(self.members[0].widths)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@cache
def integer(bits: int) -> Type:
    return Type("int", bits)


@cache
def pointer(space: int) -> Type:
    return Type("ptr", _POINTER_BITS.get(space, 64), space)


@cache
def vector(count: int, element: Type) -> Type:
    return Type("vector", count * element.bits, element.space, (element,), count)


VOID = Type("void")
HALF, BFLOAT = Type("half", 16), Type("bfloat", 16)
FLOAT, DOUBLE = Type("float", 32), Type("double", 64)
I1, I8, I16, I32, I64 = (integer(bits) for bits in (1, 8, 16, 32, 64))
