"""The operations on bits and number formats that many kinds of instruction are made from."""

from ..builder import Builder, Value, constant
from ..operations import Operation


def both_widths(signature: str, expression: str, scalar_only: bool = False) -> dict[int, Operation]:
    """Define an operation for 32 and for 64 bits, by width.

    In the signature, x, i and r are unsigned, signed and float of that width. In the expression,
    `{bits}` is the width, and `{f}` the suffix of C's functions for that float.
    """
    widths = {32: ("usf", "f"), 64: ("USF", "")}
    return {
        bits: Operation(
            signature.translate(str.maketrans("xir", kinds)),
            expression.replace("{bits}", str(bits)).replace("{f}", suffix),
            scalar_only=scalar_only,
        )
        for bits, (kinds, suffix) in widths.items()
    }


ADD = both_widths("x:xx", "a + b")
SUBTRACT = both_widths("x:xx", "a - b")
MULTIPLY = both_widths("x:xx", "a * b")
AND = both_widths("x:xx", "a & b")
ADD_NUMBER = Operation("u:u", "a + k")
DISPLACE = Operation("U:U", "a + (i32)k")
SELECT = Operation("u:uum", "c ? b : a")
LANE = Operation("u:", "lane")
SCALE_AND_ADD = Operation("u:uu", "a * k + b")

PREDICATES = {
    "f": 0,
    "lt": 1,
    "eq": 2,
    "le": 3,
    "gt": 4,
    "lg": 5,
    "ne": 5,
    "ge": 6,
    "o": 7,
    "t": 15,
}
PREDICATES |= {"u": 8, "nge": 9, "nlg": 10, "ngt": 11, "nle": 12, "neq": 13, "nlt": 14, "tru": 15}
"""Each is a set of the orderings less (1), equal (2), greater (4) and unordered (8)."""
HAS_ORDERING = "((a < b ? 1 : a == b ? 2 : a > b ? 4 : 8) & k) != 0"

_UNSIGNED_FIELD = Operation("u:u", "a << (k & 31) >> (k >> 8 & 31)")
_SIGNED_FIELD = Operation("s:u", "(i32)(a << (k & 31)) >> (k >> 8 & 31)")
_FUNNEL = Operation("u:uu", "a >> (k & 31) | b << (-k & 31)")
_INSERT = Operation("u:uu", "(a & ~k) | (b << __builtin_ctz(k) & k)")
FROM_16_BITS = {
    "f16": Operation("f:u", "from_half(a >> (k & 31))"),
    "bf16": Operation("f:u", "from_bfloat(a >> (k & 31))"),
}
_TO_16_BITS = {
    "f16": Operation("u:f", "to_half(a, saturates(mode))", half=True),
    "bf16": Operation("u:f", "to_bfloat(a)"),
}


def field(b: Builder, value: Value, first: int, width: int, signed: bool = False) -> Value:
    """Return `width` bits from bit `first` on, which may lie across two of the value's words."""
    index, first = divmod(first, 32)
    word = value.part(index)
    if first + width > 32:
        word, first = _FUNNEL(b, word, value.part(index + 1), k=first), 0
    if width == 32:
        return word
    operation, k = field_operation(first, width, signed)
    return operation(b, word, k=k)


def field_operation(first: int, width: int, signed: bool) -> tuple[Operation, int]:
    """Return the operation that takes a field from one word, and its `k`."""
    return _SIGNED_FIELD if signed else _UNSIGNED_FIELD, 32 - first - width | 32 - width << 8


def insert(b: Builder, word: Value | int, piece: Value, first: int, width: int) -> Value:
    """Return the word with `width` of its bits, from bit `first` on, replaced by the piece."""
    return _INSERT(b, word, piece, k=(1 << width) - 1 << first)


def pack(b: Builder, pieces: list[Value], width: int) -> Value:
    """Return one word that holds the pieces, the first in its lowest bits."""
    word = constant(0) if len(pieces) * width < 32 else pieces[0]
    for n, piece in enumerate(pieces):
        if piece is not word:
            word = insert(b, word, piece, n * width, width)
    return word


def widen(b: Builder, value: Value, kind: str, first: int) -> Value:
    """Return the 16 bits from bit `first` on as a 32-bit integer or float."""
    if kind in FROM_16_BITS:
        return FROM_16_BITS[kind](b, value.part(first // 32), k=first % 32)
    return field(b, value, first, 16, signed=kind == "i16")


def narrow(b: Builder, value: Value, kind: str) -> Value:
    """Return a word whose low half holds the value as a 16-bit type."""
    return _TO_16_BITS[kind](b, value) if kind in _TO_16_BITS else value


def width_of(kind: str) -> int:
    """Return the bits of a type as mnemonics write it, such as 16 for bf16.

    We add the type `h16`: the bits of an fp16, for instructions that must not convert them.
    """
    return int(kind.lstrip("bfhiu"))
