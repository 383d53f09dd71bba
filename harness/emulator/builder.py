"""Collects the operations that one instruction is translated to."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from .operations import Machine, Operation
from .processor import NotModelled, Processor
from .registers import Layout, Register

_NUMBER = Operation("u:", "k")
_COPY = {1: Operation("u:u", "a"), 2: Operation("U:U", "a")}
_CONSTANTS = range(Layout.CONSTANTS, Layout.VECTOR_REGISTERS, 64)
_OPERATION = struct.Struct("<5H2B2I")  # `Op` in machine/state.h


@dataclass(slots=True)
class Value:
    """Neighbouring registers, scalar or vector, or a constant."""

    offset: int
    words: int = 1
    stride: int = 1
    """The distance from one register to the next: 1, or the number of lanes."""
    constant: int | None = None

    @property
    def is_vector(self) -> bool:
        return self.stride > 1

    def part(self, first: int, words: int = 1) -> "Value":
        if self.constant is not None:
            return constant(self.constant >> 32 * first, words)
        return Value(self.offset + first * self.stride, words, self.stride)

    def parts(self) -> list["Value"]:
        return [self.part(n) for n in range(self.words)]

    def overlaps(self, other: "Value") -> bool:
        end, other_end = (one.offset + one.words * one.stride for one in (self, other))
        return self.offset < other_end and other.offset < end


def constant(number: int, words: int = 1) -> Value:
    return Value(0, words, constant=number & (1 << 32 * words) - 1)


class Builder:
    """The operations of one instruction, and the temporaries that they use."""

    def __init__(self, processor: Processor) -> None:
        self.processor, self.lanes = processor, processor.lanes
        self.operations: list[list[int]] = []
        self.work = 1
        """What the instruction counts for against a launch's limit of work."""
        self.enabled: Value | None = None
        """A mask of the lanes that may be written, where DPP narrows it."""
        self.loaded: Value | None = None
        """The registers that a memory instruction fills, and that must be waited for."""
        self.copied_bytes = 0
        """How much each lane copies straight to LDS, which must be waited for too."""
        self.in_all_lanes = False
        """Whether its temporaries are read in inactive lanes too."""
        self._next_scalar: int = Layout.SCALAR_TEMPORARIES
        self._next_vector: int = Layout.VECTOR_TEMPORARIES
        self._constants: dict[int, int] = {}
        self._latest: Value | None = None

    @property
    def exec(self) -> Value:
        return Value(Register.EXEC, self.processor.mask_words)

    @property
    def vcc(self) -> Value:
        return Value(Register.VCC, self.processor.mask_words)

    def vector_register(self, number: int, words: int = 1) -> Value:
        return Value(Layout.VECTOR_REGISTERS + number * self.lanes, words, self.lanes)

    def new_scalar(self, words: int = 1) -> Value:
        made = Value(self._next_scalar, words)
        self._next_scalar += words
        if self._next_scalar > Layout.VECTOR_TEMPORARIES:
            raise NotModelled("so many scalar steps")
        return made

    def new_vector(self, words: int = 1) -> Value:
        """Return a temporary. Unlike a register, it is written in inactive lanes too."""
        made = Value(self._next_vector, words, self.lanes)
        self._next_vector += words * self.lanes
        if self._next_vector > Layout.CONSTANTS:
            raise NotModelled("so many vector steps")
        return made

    def emit(self, code: int, *fields: Value | int, k: int = 0) -> None:
        """Add an operation. Its fields are d, a, b and c: registers, or numbers of 16 bits."""
        numbers = [one.offset if isinstance(one, Value) else one for one in fields]
        self.operations.append([code, *numbers, *[0] * (5 - len(numbers)), k & 0xFFFFFFFF, 0])
        self._latest = None

    def apply(self, operation: Operation, operands: Sequence[Value | int], k: int) -> Value:
        """Add an operation: once for the wave if its operands are scalar, or else for each lane."""
        values = []
        is_vector = not operation.has_scalar_form
        for operand, kind in zip(operands, operation.operands, strict=True):
            words = self._words(kind)
            value = operand if isinstance(operand, Value) else constant(operand, words)
            if value.words < words:
                raise NotModelled("an operand of this width")
            is_vector = is_vector or value.is_vector
            values.append(value)
        if is_vector and not operation.has_vector_form:
            raise NotModelled("a vector operand here")
        placed = [
            self.as_vector(value) if is_vector and kind != "m" else self.as_scalar(value)
            for value, kind in zip(values, operation.operands, strict=True)
        ]
        new = self.new_vector if is_vector and operation.result != "m" else self.new_scalar
        result = new(self._words(operation.result))
        code = operation.vector_code if is_vector else operation.scalar_code
        self.emit(code, result, *placed, k=k)
        self._latest = result
        return result

    def apply_to_each(self, operation: Operation, value: Value, k: int) -> list[Value]:
        """Add one operation that works on every lane of each of the value's vector registers."""
        results = self.new_vector(value.words)
        self.emit(operation.vector_code, results, value, k=k)
        self.operations[-1][7] = value.words
        return results.parts()

    def _words(self, kind: str) -> int:
        return self.processor.mask_words if kind == "m" else 2 if kind in "USF" else 1

    def as_scalar(self, value: Value) -> Value:
        """Return the value in scalar registers."""
        if value.is_vector:
            raise NotModelled("a vector operand here")
        if value.constant is None:
            return value
        made = self.new_scalar(value.words)
        self.assign(made, value)
        return made

    def as_vector(self, value: Value) -> Value:
        """Return the value in vector registers, which must not be written.

        A constant has a register that follows from its value, so a block fills that only once.
        """
        if value.is_vector:
            return value
        if value.constant is not None and value.words == 1:
            offset = _CONSTANTS[value.constant % len(_CONSTANTS)]
            if self._constants.setdefault(offset, value.constant) == value.constant:
                self.emit(Machine.CONSTANT, offset, k=value.constant)
                return Value(offset, 1, self.lanes)
        made = self.new_vector(value.words)
        self.assign(made, value)
        return made

    def copy(self, value: Value) -> Value:
        """Return a temporary that keeps the value when its register is overwritten."""
        return _COPY[value.words](self, value) if value.constant is None else value

    def joined(self, values: Sequence[Value]) -> Value:
        """Return the values as neighbouring vector registers."""
        words = sum(value.words for value in values)
        ends = [value.offset + value.words * self.lanes for value in values]
        are_neighbours = ends[:-1] == [value.offset for value in values[1:]]
        if are_neighbours and all(value.is_vector for value in values):
            return Value(values[0].offset, words, self.lanes)
        made, done = self.new_vector(words), 0
        for value in values:
            self.assign(made.part(done, value.words), value)
            done += value.words
        return made

    def assign(self, target: Value, value: Value) -> None:
        """Write a value. A vector register keeps what it has in inactive lanes."""
        if value.words < target.words or (value.is_vector and not target.is_vector):
            raise NotModelled("a result of this kind")
        if value is self._latest and (value.words, value.stride) == (target.words, target.stride):
            # The operation that made the value can write it where it belongs.
            self.operations[-1][1] = value.offset = target.offset
            self._latest = None
            return
        for n in range(target.words):
            to, word = target.part(n), value.part(n)
            if word.constant is not None:
                self.emit(_code(_NUMBER, to), to, k=word.constant)
            elif to.is_vector and not word.is_vector:
                self.emit(Machine.BROADCAST, to, word)
            else:
                self.emit(_code(_COPY[1], to), to, word)

    def encoded(self) -> bytes:
        return b"".join(
            [
                _OPERATION.pack(*op[:6], op[7] or self.in_all_lanes, op[6], 0)
                for op in self.operations
            ]
        )


def _code(operation: Operation, result: Value) -> int:
    return operation.vector_code if result.is_vector else operation.scalar_code
