"""The operations that instructions are translated to, and the C that is generated from them.

A signature such as `f:fu` gives the kind of the result, and then of the operands a, b and c:

| Kind | Meaning |
| --- | --- |
| `u`, `s`, `f` | 32 bits: unsigned, signed or float |
| `U`, `S`, `F` | 64 bits |
| `m` | The lane's own bit of a scalar mask. As a result, it is 0 in inactive lanes |

Besides its operands, an expression can use `k`, a 32-bit number that is fixed at translation;
`lane`; `mode`, the MODE register; `vcc`, the lane's bit of VCC; and the functions of
machine/formats.h. It runs on inactive lanes too, so it must not trap on any input.
"""

import re
from enum import IntEnum, auto
from typing import TYPE_CHECKING

from .registers import Aperture, Counter, Layout, Register

if TYPE_CHECKING:
    from .builder import Builder, Value


class Machine(IntEnum):
    """The operations that are written out in machine/. A comment on each gives its operands."""

    # control.c
    JUMP = 0
    BRANCH = auto()
    JUMP_TO = auto()
    END = auto()
    TRAP = auto()
    UNMODELLED = auto()
    REQUIRE = auto()
    NEXT_ADDRESS = auto()
    BARRIER = auto()
    SLEEP = auto()
    CLOCK = auto()
    MODE_CHANGED = auto()
    # turns.c
    GRID_BARRIER = auto()
    # lanes.c
    BROADCAST = auto()
    CONSTANT = auto()
    POISON = auto()
    READ_LANE = auto()
    WRITE_LANE = auto()
    GATHER = auto()
    SCATTER = auto()
    LOOK_UP = auto()
    READ_INDEXED = auto()
    WRITE_INDEXED = auto()
    # addresses.c
    LOCATE_FLAT = auto()
    LOCATE_GLOBAL = auto()
    LOCATE_BUFFER = auto()
    LOCATE_LDS = auto()
    LOCATE_PRIVATE = auto()
    # memory.c
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    SCALAR_LOAD = auto()
    SCALAR_STORE = auto()
    # waits.c
    USES = auto()
    ISSUE = auto()
    ISSUE_COPY = auto()
    WAIT = auto()
    # matrix.c
    MATRIX_SHAPE = auto()
    MULTIPLY_FLOAT = auto()
    MULTIPLY_DOUBLE = auto()
    MULTIPLY_INTEGER = auto()


ENDS_BLOCK = frozenset(
    {Machine.JUMP, Machine.BRANCH, Machine.JUMP_TO, Machine.END, Machine.TRAP, Machine.UNMODELLED}
)
_C_TYPES = {"u": "u32", "s": "i32", "f": "float", "U": "u64", "S": "i64", "F": "double", "m": "u32"}
_DEFINED: list["Operation"] = []


class Operation:
    """A C expression, which the machine computes for a scalar or for every lane of a wave.

    Define operations only as a module is imported: their order gives them their codes.
    """

    def __init__(
        self,
        signature: str,
        expression: str,
        *,
        scalar_only: bool = False,
        half: bool = False,
        usually: tuple[str, str] | None = None,
    ) -> None:
        """`half` says that it rounds to fp16, which shares its rounding mode with fp64.

        `usually` is a condition, and a quicker expression for when it holds in every lane.
        """
        self.result, _, self.operands = signature.partition(":")
        self.expression, self.usually = expression, usually
        self.has_scalar_form = "m" not in signature and not re.search(r"\b(lane|vcc)\b", expression)
        self.has_vector_form = not scalar_only
        self.uses_wide_mode = half or self.result == "F"
        self.scalar_code = len(Machine) + 2 * len(_DEFINED)
        self.vector_code = self.scalar_code + 1
        _DEFINED.append(self)

    def __call__(self, b: "Builder", *operands: "Value | int", k: int = 0) -> "Value":
        return b.apply(self, operands, k)

    def definition(self) -> str:
        """Return the C of this operation's handlers."""
        kinds = self.operands.ljust(3, "_")
        parameters = ", ".join(
            f"{_C_TYPES.get(kind, 'u32')} {name}" for kind, name in zip(kinds, "abc", strict=True)
        )
        lines = []

        def function(role: str, kind: str, expression: str) -> str:
            name = f"{role}_{self.scalar_code}"
            lines.append(
                f"INLINE {_C_TYPES[kind]} {name}({parameters}, u32 k, u32 lane, u32 mode, u32 vcc) "
                f"{{ return {expression}; }}"
            )
            return name

        compute = function("compute", self.result, self.expression)
        arguments = f"{compute}, {int(self.uses_wide_mode)}, {self.result}, {', '.join(kinds)}"
        shortcut = "NO_SHORTCUT"
        if self.usually:
            condition, quicker = self.usually
            names = function("is_usual", "u", condition), function("usual", self.result, quicker)
            shortcut = f"SHORTCUT({', '.join(names)}, {self.result}, {', '.join(kinds)})"
        if self.has_scalar_form:
            lines.append(f"DEFINE_SCALAR({self.scalar_code}, {arguments})")
        if self.has_vector_form:
            lines.append(f"DEFINE_VECTOR({self.vector_code}, {arguments}, {shortcut})")
        return "\n".join(lines)

    def codes(self) -> list[int]:
        forms = {self.scalar_code: self.has_scalar_form, self.vector_code: self.has_vector_form}
        return [code for code, exists in forms.items() if exists]


def generated_sources(parts: int) -> dict[str, str]:
    """Return the machine's generated files by name. Handlers are split, to build in parallel."""
    names = {one.value: one.name.lower() for one in Machine}
    names |= {code: str(code) for one in _DEFINED for code in one.codes()}
    constants = [f"{one.name} = {one.value}" for one in (*Register, *Layout)]
    constants += [f"{one.name}_COUNTER = {one.value}" for one in Counter]
    constants.append(f"COUNTERS = {len(Counter)}")
    header = [f"enum {{ {', '.join(constants)} }};"]
    header += [f"static_assert({one.name}_APERTURE == {one.value}u);" for one in Aperture]
    header.append(f"enum {{ {', '.join(f'OP_{one.name}' for one in Machine)}, OP_LANEWISE }};")
    header.append(f"#define ENDS_BLOCK {sum(1 << code for code in ENDS_BLOCK)}ull")
    table = ['#include "machine.h"', *(f"OPERATION({name});" for name in names.values())]
    entries = ", ".join(f"[{code}] = run_{name}" for code, name in names.items())
    table.append(f"Handler *const handlers[] = {{{entries}}};")
    files = {"generated.h": header, "handlers.c": table}
    for part in range(parts):
        definitions = [one.definition() for one in _DEFINED[part::parts]]
        files[f"lanewise_{part}.c"] = ['#include "lanewise.h"', *definitions]
    return {name: "\n".join(lines) + "\n" for name, lines in files.items()}
