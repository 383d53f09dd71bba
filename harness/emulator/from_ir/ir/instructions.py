"""Reads one instruction."""

from dataclasses import dataclass, field

from ..errors import NotModelled
from . import types
from .cursor import END, Cursor, Operand, unescape
from .types import Type

INTEGER_BINARY = set("add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split())  # noqa: SIM905
FLOAT_BINARY = {"fadd", "fsub", "fmul", "fdiv", "frem"}
CASTS = {
    *("trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"),
    *("ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"),
}
_PLAIN = {"select", "extractelement", "insertelement", "shufflevector", "freeze", "fneg"}
_FLAGS = {"samesign", "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}


@dataclass(slots=True)
class Instruction:
    opcode: str
    result: str
    location: str
    """The metadata node of its source line, if any."""
    type: Type = types.VOID
    """The type written out in a cast, load, call, phi, alloca or getelementptr."""
    operands: list[Operand] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Labels, a predicate, indices, a callee, or inline assembly and its constraints."""


def read_instruction(cursor: Cursor, location: str) -> Instruction:
    result, opcode = "", cursor.take()
    if cursor.accept("="):
        result, opcode = opcode, cursor.take()
    if opcode in ("tail", "musttail", "notail"):
        opcode = cursor.take()
    it = Instruction(opcode, result, location)
    if opcode in _PLAIN:
        it.operands = cursor.operands()
    elif opcode in INTEGER_BINARY or opcode in FLOAT_BINARY:
        it.operands = _pair(cursor)
    elif opcode in CASTS:
        it.operands, it.type = [cursor.operand()], cursor.type()
    elif opcode in ("icmp", "fcmp"):
        while cursor.peek() in _FLAGS:
            cursor.take()
        it.words, it.operands = [cursor.take()], _pair(cursor)
    elif opcode == "call":
        _read_call(cursor, it)
    elif opcode == "getelementptr":
        it.type = cursor.type()
        cursor.take()
        it.operands = cursor.operands()
    elif opcode == "phi":
        it.type = cursor.type()
        while cursor.accept("["):
            it.operands.append(Operand(it.type, cursor.value(it.type)))
            it.words.append(cursor.tokens[cursor.at + 1])
            cursor.at += 3
            cursor.accept(",")
    elif opcode in ("extractvalue", "insertvalue"):
        it.operands = _some(cursor, 1 if opcode == "extractvalue" else 2)
        it.words = cursor.tokens[cursor.at : -1 : 2]
    elif opcode in ("br", "switch"):
        _read_branch(cursor, it)
    elif opcode == "ret":
        it.operands = [] if cursor.peek() == "void" else [cursor.operand()]
    elif opcode not in ("fence", "unreachable"):
        _read_memory(cursor, it)
    return it


def _pair(cursor: Cursor) -> list[Operand]:
    first = cursor.operand()
    cursor.take()
    return [first, Operand(first.type, cursor.value(first.type))]


def _some(cursor: Cursor, count: int) -> list[Operand]:
    found = []
    for _ in range(count):
        found.append(cursor.operand())
        cursor.accept(",")
    return found


def _read_call(cursor: Cursor, it: Instruction) -> None:
    it.type = cursor.type()
    if cursor.peek() == "(":  # the parameter types of a variadic function
        cursor.at -= 1
        cursor.skip_attribute()
    if cursor.accept("asm"):
        it.opcode = "asm"
        it.words = [unescape(token).decode() for token in cursor.tokens if token[0] == '"'][:2]
    else:
        it.words = [cursor.take()]
    cursor.skip_past("(")
    if "metadata" not in cursor.tokens:
        it.operands = cursor.operands(")")


def _read_branch(cursor: Cursor, it: Instruction) -> None:
    """`br` has its targets in order. `switch` has the default first, then one for each case."""
    while (token := cursor.peek()) != END:
        if cursor.accept("label"):
            it.words.append(cursor.take())
        elif token in ",[]":
            cursor.take()
        else:
            it.operands.append(cursor.operand())


def _read_memory(cursor: Cursor, it: Instruction) -> None:
    if it.opcode in ("load", "alloca"):
        it.type = cursor.type()
        if cursor.accept(",") and cursor.peek() not in ("align", "addrspace"):
            it.operands = [cursor.operand()]
    elif it.opcode == "atomicrmw":
        cursor.accept("volatile")
        it.words, it.operands = [cursor.take()], _some(cursor, 2)
    elif it.opcode in ("store", "cmpxchg"):
        it.operands = _some(cursor, 2 if it.opcode == "store" else 3)
    elif it.opcode.replace("_", "").isalpha():
        raise NotModelled(f"the instruction `{it.opcode}`")
    else:
        raise ValueError("expected an instruction")
