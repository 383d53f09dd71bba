"""Reads types and operands from one line of IR.

Attributes and flags are skipped without being known, which is what lets one reader serve clang's
LLVM and Triton's newer one.
"""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from ..errors import NotModelled
from . import types
from .types import Type


class Symbol(NamedTuple):
    """An address within a global variable, or a function."""

    name: str
    offset: int = 0


class Expression(NamedTuple):
    """Integer arithmetic on addresses, which are known only at launch."""

    opcode: str
    operands: list["Operand"]


Constant = tuple[int | Symbol | Expression, ...]
"""One entry for each register of the type."""


class Operand(NamedTuple):
    type: Type
    value: str | Constant
    """The name of a local, or a constant."""


_TOKEN = re.compile(
    r'[%@][-\w.$]+|<\d+ x \w+>|ptr addrspace\(\d+\)|[-+\w.$#]+(?!")|[%@!c]?"[^"]*"|\S'
)
_SIMPLE_TYPE = re.compile(r"i(\d+)|<(\d+) x (\w+)>|ptr addrspace\((\d+)\)")
_KNOWN_TYPES = {
    "void": types.VOID,
    "metadata": types.VOID,
    "token": types.VOID,
    "ptr": types.pointer(types.FLAT),
    **{kind.kind: kind for kind in (types.HALF, types.BFLOAT, types.FLOAT, types.DOUBLE)},
}
_ZEROS = {"poison", "undef", "zeroinitializer", "null", "false", "none"}
_CASTS = {"inttoptr", "ptrtoint", "ptrtoaddr", "bitcast", "addrspacecast", "trunc"}
_ARITHMETIC = {"add", "sub", "mul", "shl", "xor"}
_VALUE_WORDS = {*_ZEROS, *_CASTS, *_ARITHMETIC, "true", "splat", "getelementptr", "blockaddress"}
_CLOSERS = {"<": ">", "[": "]", "{": "}"}
_MANTISSA_BITS = {"half": 10, "bfloat": 7, "float": 23, "double": 52}
END = "\n"


def _simple_type(token: str) -> Type | None:
    if token not in _KNOWN_TYPES and (match := _SIMPLE_TYPE.fullmatch(token)):
        if match[1]:
            _KNOWN_TYPES[token] = types.integer(int(match[1]))
        elif match[4]:
            _KNOWN_TYPES[token] = types.pointer(int(match[4]))
        elif element := _simple_type(match[3]):
            _KNOWN_TYPES[token] = types.vector(int(match[2]), element)
    return _KNOWN_TYPES.get(token)


def unescape(quoted: str) -> bytes:
    text = quoted[quoted.index('"') + 1 : -1].encode()
    return re.sub(
        rb"\\(\\|\w\w)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text
    )


class Cursor:
    """Malformed text raises IndexError, KeyError or ValueError."""

    def __init__(self, line: str, named_type: Callable[[str], Type]) -> None:
        self.tokens: list[str] = [*_TOKEN.findall(line), END]
        self.at = 0
        self._named_type = named_type

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def skip_past(self, token: str) -> None:
        self.at = self.tokens.index(token, self.at) + 1

    def skip_attribute(self) -> None:
        word = self.take()
        if word in (",", END):
            raise ValueError("expected a type or a value")
        if self.accept("("):
            depth = 1
            while depth:
                depth += {"(": 1, ")": -1}.get(self.take(), 0)
        elif word == "align":
            self.at += 1

    def type(self) -> Type:
        """The next type, after any flags or attributes."""
        while True:
            token = self.tokens[self.at]
            if found := _KNOWN_TYPES.get(token) or _simple_type(token):
                self.at += 1
                return found
            if token[0] == "%":
                return self._named_type(self.take())
            if token in _CLOSERS:
                return self._composite_type()
            if token in ("fp128", "x86_fp80"):
                raise NotModelled(f"the type {token}")
            self.skip_attribute()

    def _composite_type(self) -> Type:
        opener = self.take()
        packed = opener == "<" and self.accept("{")
        if opener == "{" or packed:
            members = []
            while not self.accept("}"):
                members.append(self.type())
                self.accept(",")
            self.at += packed
            return Type("struct", members=tuple(members), packed=packed)
        count = int(self.take())
        element = self.type()  # skips the "x"
        self.at += 1
        if opener == "<":
            return types.vector(count, element)
        return Type("array", members=(element,), count=count)

    def operand(self) -> Operand:
        kind = self.type()
        return Operand(kind, self.value(kind))

    def operands(self, closer: str = END) -> list[Operand]:
        found = []
        while not self.accept(closer):
            found.append(self.operand())
            self.accept(",")
        return found

    def value(self, kind: Type) -> str | Constant:
        token = self.tokens[self.at]
        if token[0] == "%":
            self.at += 1
            return token
        while not (
            token[0] in "%@0123456789-+<[{" or token in _VALUE_WORDS or token[:2] in ("f0", 'c"')
        ):
            self.skip_attribute()
            token = self.peek()
        return self.take() if token[0] == "%" else self._constant(kind)

    def _constant(self, kind: Type) -> Constant:
        token = self.take()
        if token in _ZEROS:
            return (0,) * len(kind.widths)
        if token == "true":
            return (1,)
        if token[0] == "@":
            return (Symbol(token),)
        if token[0] == "c":
            return tuple(unescape(token))
        if token in _CLOSERS:
            packed = token == "<" and self.accept("{")
            members = self.operands("}" if packed else _CLOSERS[token])
            self.at += packed
            return tuple(part for member in members for part in _literal(member))
        if token in _VALUE_WORDS:
            return self._expression(token, kind)
        if kind.kind != "int":
            return (self._float_bits(token, kind),)
        number = int(token)
        return tuple(number >> 64 * i & (1 << width) - 1 for i, width in enumerate(kind.widths))

    def _expression(self, word: str, kind: Type) -> Constant:
        if word == "blockaddress":
            raise NotModelled("the address of a label")
        while self.peek() != "(":
            self.skip_attribute() if self.peek() == "inrange" else self.take()
        self.at += 1
        if word == "splat":
            return _literal(self.operands(")")[0]) * kind.count
        if word in _ARITHMETIC:
            return (Expression(word, self.operands(")")),)
        if word == "getelementptr":
            indexed = self.type()
            self.at += 1
            base, *indices = self.operands(")")
            offset, _ = element_offset(indexed, indices)
            start = _literal(base)[0]
            if isinstance(start, Symbol):
                return (Symbol(start.name, start.offset + offset),)
            amount = Operand(kind, (offset % (1 << kind.bits),))
            return (Expression("add", [base, amount]),)
        source = self.operand()
        self.type()
        self.at += 1
        if len(source.type.widths) != 1 or len(kind.widths) != 1:
            raise NotModelled(f"the constant expression `{word}` on a vector")
        if source.type.bits == kind.bits:
            return _literal(source)
        return (Expression(word, [source]),)

    def _float_bits(self, token: str, kind: Type) -> int:
        if token[:3] in ("f0x", "0xH", "0xR"):
            return int(token[3:], 16)
        mantissa = _MANTISSA_BITS[kind.kind]
        if token.endswith(("inf", "nan")):
            payload = {"inf": 0, "qnan": 1 << mantissa - 1}.get(token[1:], 1)
            if self.accept("("):
                payload = int(self.take(), 16) | (token[1:] == "nan") << mantissa - 1
                self.at += 1
            return (
                (token[0] == "-") << kind.bits - 1
                | (1 << kind.bits - 1) - (1 << mantissa)
                | payload
            )
        if token.startswith("0x"):
            return float_bits(struct.unpack(">d", bytes.fromhex(token[2:].zfill(16)))[0], kind)
        return float_bits(float(token), kind)


def float_bits(number: float, kind: Type = types.FLOAT) -> int:
    if kind is types.BFLOAT:
        return float_bits(number) + 0x8000 >> 16
    code = {"half": "<e", "float": "<f", "double": "<d"}[kind.kind]
    return int.from_bytes(struct.pack(code, number), "little")


def _literal(operand: Operand) -> Constant:
    if isinstance(operand.value, str):
        raise ValueError("expected a constant")
    return operand.value


def element_offset(indexed: Type, indices: list[Operand]) -> tuple[int, list[tuple[Operand, int]]]:
    """What a getelementptr adds: a constant, and each variable index with its stride."""
    offset, variable = 0, []
    kind = Type("array", members=(indexed,))
    for index in indices:
        first = index.value[0]
        if kind.kind == "struct":
            assert isinstance(first, int)
            offset += kind.offsets[first]
            kind = kind.members[first]
            continue
        kind = kind.members[0]
        if isinstance(first, int) and index.type.kind == "int":
            sign = 1 << index.type.bits - 1
            offset += ((first ^ sign) - sign) * kind.size
        else:
            variable.append((index, kind.size))
    return offset, variable
