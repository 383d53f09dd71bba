"""The program that the machine loads. machine/machine.h declares the same layout."""

from array import array
from collections.abc import Iterable, Sequence
from enum import IntEnum

from .errors import NotModelled
from .ir.cursor import Expression, Symbol
from .ir.module import Module, Variable
from .ir.types import LDS

# A flat pointer into LDS or scratch has one of these in its upper half.
LDS_APERTURE, PRIVATE_APERTURE = 0x8000_0001 << 32, 0x8000_0002 << 32
_HEADER_WORDS = 6


class Preset(IntEnum):
    """How a register is filled before the kernel starts, given two words x and y."""

    NUMBER = 0  # y:x
    TABLE = 1  # a word for each lane, at x
    THREAD_ID = 2  # in dimension x
    WAVE_ID = 3
    ARGUMENT = 4  # the y bytes at offset x of the arguments
    ARGUMENT_ADDRESS = 5  # of offset x
    HIDDEN_ADDRESS = 6  # of the implicit arguments
    DISPATCH_ADDRESS = 7
    VARIABLE = 8  # the address of variable x, plus y
    DYNAMIC_LDS = 9  # the start of dynamic LDS, plus x


class Image:
    """32-bit words. Everything is found by its index, and index 0 means none."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._words = array("I", [0] * _HEADER_WORDS)
        self._shared: dict[bytes, int] = {}
        self._numbers: dict[str, int] = {}
        self._variables: list[list[int]] = []
        self._relocations: list[int] = []
        self.kernels: list[list[int]] = []

    def data(self, content: bytes) -> int:
        if content not in self._shared:
            self._shared[content] = len(self._words)
            self._words.frombytes(content + bytes(4 - len(content) % 4))
        return self._shared[content]

    def text(self, text: str) -> int:
        return self.data(text.encode())

    def words(self, words: Iterable[int]) -> int:
        return self.data(array("I", words).tobytes())

    def function_address(self, name: str) -> int:
        """A number that stands for the function in a pointer, and can only be compared."""
        return self.text(name)

    def variable_number(self, name: str, variable: Variable) -> int:
        if variable.external or variable.space == LDS:
            raise NotModelled(f"the variable {name}, which has no storage in this file")
        if name not in self._numbers:
            record = [self.text(name[1:].strip('"')), 0, variable.type.size]
            self._numbers[name] = len(self._variables)
            self._variables.append(record)
            try:
                if variable.initial:
                    record[1] = self.data(self._initial_bytes(self._numbers[name], variable))
            except NotModelled:
                del self._numbers[name]  # so that every kernel that uses it is refused
                raise
        return self._numbers[name]

    def _initial_bytes(self, number: int, variable: Variable) -> bytes:
        content, parts = bytearray(variable.type.size), iter(variable.initial)
        for offset, leaf in variable.type.leaves:
            bits = position = 0
            for width, part in zip(leaf.widths, parts, strict=False):
                if isinstance(part, Expression):
                    raise NotModelled(f"a variable that starts as the result of `{part.opcode}`")
                if isinstance(part, Symbol):
                    part = self._relocate(number, offset + position // 8, part)
                bits |= part << position
                position += width
            size = (position + 7) // 8
            content[offset : offset + size] = bits.to_bytes(size, "little")
        return bytes(content)

    def _relocate(self, holder: int, offset: int, symbol: Symbol) -> int:
        name = self._module.resolve(symbol.name)
        if not (target := self._module.variable(name)):
            return self.function_address(name)
        number = self.variable_number(name, target)
        self._relocations += [holder, offset, number]
        return symbol.offset % 2**64

    def finish(self) -> bytes:
        def table(records: Sequence[Sequence[int]]) -> list[int]:
            return [len(records), self.words(word for record in records for word in record)]

        header = [*table(self.kernels), *table(self._variables)]
        header += [len(self._relocations) // 3, self.words(self._relocations)]
        self._words[:_HEADER_WORDS] = array("I", header)
        return self._words.tobytes()
