"""What the semantic functions take, and the register of the intrinsics that they model."""

from collections.abc import Callable
from typing import NamedTuple

from ..builder import Builder, Register
from ..errors import NotModelled
from ..ir.types import Type


class Value(NamedTuple):
    type: Type
    registers: list[Register]

    @property
    def one(self) -> Register:
        if len(self.registers) != 1:
            raise NotModelled(f"this operation on a value of {sum(self.type.widths)} bits")
        return self.registers[0]


class Call(NamedTuple):
    name: str
    type: Type
    arguments: list[Value]

    def immediates(self, b: Builder, start: int, stop: int | None = None) -> list[int]:
        """Arguments that must be constants."""
        try:
            return [b.known[argument.one] for argument in self.arguments[start:stop]]
        except KeyError:
            raise NotModelled(f"{self.name} with a modifier that is not constant") from None


Model = Callable[[Builder, Call], list[Register]]
MODELS: dict[str, Model] = {}


def models(*patterns: str) -> Callable[[Model], Model]:
    """Each pattern is a regular expression for a name, without `llvm.` or the type suffixes."""

    def register(model: Model) -> Model:
        MODELS.update(dict.fromkeys(patterns, model))
        return model

    return register
