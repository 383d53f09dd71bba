"""What each atomic leaves in memory: `a` is the old value, and `b` and `c` are the operands."""

from ..operations import Operation
from ..processor import NotModelled
from . import bits, floats, integers


def _both(expression: str) -> dict[int, Operation]:
    return bits.both_widths("x:xxx", expression, scalar_only=True)


def _packed_sum(kind: str, arguments: str = "") -> dict[int, Operation]:
    low, high = (
        f"to_{kind}(from_{kind}(a{shift}) + from_{kind}(b{shift}){arguments})"
        for shift in ("", " >> 16")
    )
    return {32: Operation("u:uu", f"{low} | {high} << 16", scalar_only=True)}


_OF_INTEGERS = {
    "swap": _both("b"),
    "cmpswap": _both("a == c ? b : a"),
    "add": bits.ADD,
    "sub": bits.SUBTRACT,
    "rsub": _both("b - a"),
    "inc": _both("a >= b ? 0 : a + 1"),
    "dec": _both("a == 0 || a > b ? b : a - 1"),
    "and": bits.AND,
    "or": _both("a | b"),
    "xor": _both("a ^ b"),
    "mskor": _both("(a & ~b) | c"),
    "cond_sub": _both("a >= b ? a - b : a"),
    **dict.fromkeys(("csub", "sub_clamp"), _both("a >= b ? a - b : 0")),
    "smin": integers.MINIMUM["i"],
    "umin": integers.MINIMUM["u"],
    "smax": integers.MAXIMUM["i"],
    "umax": integers.MAXIMUM["u"],
}
_OF_FLOATS = {
    "add": floats.ADD,
    "min": floats.MINIMUM,
    "max": floats.MAXIMUM,
    "cmpswap": bits.both_widths("r:rrr", "a == c ? b : a", scalar_only=True),
}
_PACKED = {"f16": _packed_sum("half", ", 0"), "bf16": _packed_sum("bfloat")}
_SAME_AS = {"storexchg": "swap", "cmpst": "cmpswap", "cmpstore": "cmpswap"}


def atomic_operation(name: str) -> tuple[Operation, int]:
    """Return the operation and its words, for the end of a mnemonic such as `smin_x2`."""
    verb, _, kind = name.rpartition("_")
    if not kind[-1].isdigit():  # gfx9 and gfx10 name no type for 32-bit integers
        verb, kind = name, "b32"
    width = 64 if kind == "x2" or kind.endswith("64") else 32
    if verb in ("fmin", "fmax", "fcmpswap"):
        verb, kind = verb[1:], "f"
    verb = _SAME_AS.get(verb, verb)
    if verb == "pk_add":
        found = _PACKED.get(kind)
    elif kind[0] == "f":
        found = _OF_FLOATS.get(verb)
    elif verb in ("min", "max"):
        found = _OF_INTEGERS[("s" if kind[0] == "i" else "u") + verb]
    else:
        found = _OF_INTEGERS.get(verb)
    if found is None:
        raise NotModelled
    return found[width], width // 32
