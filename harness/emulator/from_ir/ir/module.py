"""Splits a module into functions and variables, and reads each only when it is needed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..errors import Unreadable
from .cursor import END, Constant, Cursor
from .instructions import Instruction, read_instruction
from .types import FLAT, Type

T = TypeVar("T")

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"([%@!]{_NAME}|attributes #\d+) = ")
_GLOBAL_NAME = re.compile(f"@{_NAME}")
_LABEL = re.compile(f"({_NAME}):")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_LOCATION = re.compile(r"!dbg (!\d+)")
_OTHER_LINES = (";", "target ", "source_filename", "declare ", "$", "module asm", "uselistorder")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    pointee: Type | None
    """Set where the caller passes a whole object, and the function gets a pointer to it."""
    alignment: int


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[Parameter]
    blocks: dict[str, list[Instruction]]
    """The entry comes first."""


@dataclass(frozen=True)
class Variable:
    type: Type
    space: int
    alignment: int
    external: bool
    initial: Constant
    """Empty for all zeros."""


class Module:
    def __init__(self, text: str) -> None:
        self.triple = ""
        self._definitions: dict[str, str] = {}
        self._bodies: dict[str, list[str]] = {}
        self._types: dict[str, Type] = {}
        self._functions: dict[str, Function] = {}
        self._lines: dict[str, str] = {"": ""}
        body: list[str] | None = None
        for line in text.split("\n"):
            if line == "}":
                body = None
            elif body is not None:
                body.append(line)
            elif line.startswith("define ") and (name := _GLOBAL_NAME.search(line)):
                body = self._bodies[name[0]] = [line]
            elif match := _DEFINITION.match(line):
                self._definitions[match[1]] = line[match.end() :]
            elif line.startswith("target triple"):
                self.triple = line.partition("=")[2].strip('" ')
            elif line.strip() and not line.startswith(_OTHER_LINES):
                raise Unreadable(f"This is not LLVM IR: {line[:200]!r}")
        if body is not None:
            raise Unreadable("The IR ends in the middle of a function.")
        if not self.triple.startswith(("amdgcn", "amdgpu")):
            raise Unreadable(f"The IR's target is {self.triple!r}, which is not an AMD GPU.")

    @property
    def kernels(self) -> list[str]:
        return [name for name, body in self._bodies.items() if " amdgpu_kernel " in body[0]]

    @property
    def functions(self) -> list[str]:
        return list(self._bodies)

    @property
    def variables(self) -> dict[str, str]:
        """The text that defines each global variable."""
        return {
            name: text
            for name, text in self._definitions.items()
            if name[0] == "@" and " alias " not in f" {text}"
        }

    def attribute(self, function: str, name: str) -> str:
        header = self._bodies[function][0]
        groups = [self._definitions.get(f"attributes {n}", "") for n in re.findall(r"#\d+", header)]
        match = re.search(f'"{name}"="([^"]*)"', " ".join([header, *groups]))
        return match[1] if match else ""

    def resolve(self, name: str) -> str:
        """The function or variable that an alias stands for."""
        text = self._definitions.get(name, "")
        if " alias " in f" {text}" and (target := _GLOBAL_NAME.search(text)):
            return target[0]
        return name

    def defines(self, function: str) -> bool:
        return function in self._bodies

    def takes_address_of(self, function: str) -> bool:
        mention = re.compile(re.escape(function) + r"(?![-\w.$(])")
        texts = [*self.variables.values(), *(ln for body in self._bodies.values() for ln in body)]
        return any(function in text and mention.search(text) for text in texts)

    def variable(self, name: str) -> Variable | None:
        text = self._definitions.get(name)
        return self._read(text, _read_variable) if text else None

    def function(self, name: str) -> Function:
        if name not in self._functions:
            header, *lines = self._bodies[name]
            parameters = self._read(header[header.index(name) + len(name) :], _read_parameters)
            # An entry block with no label takes the next free number.
            entry = f"%{sum(parameter.name[1:].isdecimal() for parameter in parameters)}"
            self._functions[name] = Function(name, parameters, self._read_blocks(lines, entry))
        return self._functions[name]

    def _read_blocks(self, lines: list[str], label: str) -> dict[str, list[Instruction]]:
        blocks: dict[str, list[Instruction]] = {}
        unfinished = ""
        for raw in lines:
            line = unfinished + raw.strip()
            if not line or line[0] in ";#":
                continue
            if raw[0] != " " and (match := _LABEL.match(line)):
                label = f"%{match[1]}"
                continue
            if line.startswith("switch") and "]" not in line:
                unfinished = f"{line} "
                continue
            unfinished = location = ""
            if (start := line.find(", !")) > 0 and (attached := _ATTACHMENTS.search(line, start)):
                line = line[: attached.start()]
                location = found[1] if (found := _LOCATION.search(attached[0])) else ""
            instruction = self._read(line, lambda cursor: read_instruction(cursor, location))  # noqa: B023
            blocks.setdefault(label, []).append(instruction)
        return blocks

    def _read(self, line: str, reader: Callable[[Cursor], T]) -> T:
        try:
            return reader(Cursor(line, self._named_type))
        except (IndexError, KeyError, ValueError, OverflowError) as error:
            raise Unreadable(f"Cannot read this line of IR: {line[:200]!r}") from error

    def _named_type(self, name: str) -> Type:
        if name not in self._types:
            text = self._definitions[name].replace("type opaque", "{}")
            self._types[name] = self._read(text, Cursor.type)
        return self._types[name]

    def source_line(self, location: str) -> str:
        """`file:line` in the kernel's own file, rather than in a header that it inlined."""
        if location not in self._lines:
            frames, node = [], location
            while node:
                file = self._field(self._field(node, "scope"), "file")
                frames.append((self._field(file, "filename").strip('"'), self._field(node, "line")))
                node = self._field(node, "inlinedAt")
            own = [f"{f}:{line}" for f, line in frames if f == frames[-1][0] and line.strip("0")]
            self._lines[location] = own[0] if own else ""
        return self._lines[location]

    def _field(self, node: str, name: str) -> str:
        match = re.search(rf'\b{name}: ("[^"]*"|[!\w]+)', self._definitions.get(node, ""))
        return match[1] if match else ""


def _read_parameters(cursor: Cursor) -> list[Parameter]:
    parameters = []
    cursor.skip_past("(")
    while not cursor.accept(")") and not cursor.accept("..."):
        kind, pointee, alignment = cursor.type(), None, 0
        while cursor.peek()[0] != "%":
            if cursor.accept("byref") or cursor.accept("byval"):
                cursor.take()
                pointee = cursor.type()
                cursor.take()
            elif cursor.accept("align"):
                alignment = int(cursor.take())
            else:
                cursor.skip_attribute()
        alignment = (alignment or pointee.alignment) if pointee else kind.alignment
        parameters.append(Parameter(cursor.take(), kind, pointee, alignment))
        cursor.accept(",")
    return parameters


def _read_variable(cursor: Cursor) -> Variable:
    space = FLAT
    while (word := cursor.take()) not in ("global", "constant"):
        if word == "addrspace":
            space = int(cursor.tokens[cursor.at + 1])
    kind = cursor.type()
    external = cursor.peek() in (",", END)
    blank = external or cursor.peek() in ("zeroinitializer", "undef", "poison")
    initial = () if blank else cursor.value(kind)
    assert not isinstance(initial, str)
    alignment = kind.alignment
    if "align" in cursor.tokens:
        cursor.skip_past("align")
        alignment = int(cursor.take())
    return Variable(kind, space, alignment, external, initial)
