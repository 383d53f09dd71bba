"""The machine's operations, and the C that is generated from them.

A lanewise operation is a C expression of the operands a, b and c. Its signature gives the result's
type, then the operands': u, s and f are 32-bit unsigned, signed and float; U, S and F are 64-bit.
Narrower integers are held zero-extended, and 16-bit and 8-bit floats are held as their bits.

Lanewise operations run on every lane, active or not, so none may trap on any input.
"""

from collections.abc import Iterator

LANEWISE: dict[str, tuple[str, str]] = {
    "low_half": ("uU", "a"),
    "zext64": ("Uu", "a"),
    "sext64": ("Ss", "a"),
    "field": ("uuuu", "a >> (b & 31) & c"),
    "insert32": ("uuuu", "a | b << (c & 31)"),
    "insert64": ("UUuu", "a | (u64)b << (c & 63)"),
    "index32": ("uuuu", "a + b * c"),
    "index64": ("UUUU", "a + b * c"),
    "permute_bytes": ("uuuu", "permute_bytes(a, b, c)"),
    "mulhi64": ("UUU", "(unsigned __int128)a * b >> 64"),
    "float.half": ("fu", "from_half(a)"),
    "half.float": ("uf", "to_half(a)"),
    "bfloat.float": ("uf", "to_bfloat(a)"),
    "double.float": ("Ff", "a"),
    "float.double": ("fF", "a"),
    "narrow": ("ufuu", "narrow(a, b & 15, c & 127)"),
    "class": ("uUuu", "float_class(a, b & 127, c & 63)"),
}

_COMPARISONS = {"gt": "a > b", "ge": "a >= b", "lt": "a < b", "le": "a <= b"}
_C_LIBRARY = ("sqrt", "floor", "ceil", "trunc", "rint", "round", "exp", "exp2", "log", "log2")


def _of_width(bits: int) -> Iterator[tuple[str, dict[str, str]]]:
    """The operations that exist for both 32 and 64 bits, in groups of one signature."""
    (u, s, f), c_suffix = ("usf", "f") if bits == 32 else ("USF", "")
    top, shift = f"0x1p{bits - 1}{c_suffix}", f"(b & {bits - 1})"
    yield u * 2, {"move": "a", "bitreverse": f"__builtin_bitreverse{bits}(a)"}
    yield u * 2, {"ctlz": f"__builtin_clzg(a, {bits})", "cttz": f"__builtin_ctzg(a, {bits})"}
    yield u * 2, {"ctpop": "__builtin_popcountg(a)"}
    yield u * 3, {"add": "a + b", "sub": "a - b", "mul": "a * b"}
    yield u * 3, {"and": "a & b", "or": "a | b", "xor": "a ^ b"}
    yield u * 3, {"shl": f"a << {shift}", "lshr": f"a >> {shift}"}
    yield u * 3, {"udiv": "b ? a / b : -1", "urem": "b ? a % b : a"}
    yield u * 3, {"umin": "a < b ? a : b", "umax": "a > b ? a : b"}
    yield s * 3, {"ashr": f"a >> {shift}", "smin": "a < b ? a : b", "smax": "a > b ? a : b"}
    yield s * 3, {"sdiv": "b == -1 ? -a : b ? a / b : -1", "srem": "b == -1 ? 0 : b ? a % b : a"}
    yield "u" + u * 2, {"icmp.eq": "a == b", "icmp.ne": "a != b"}
    yield "u" + f * 2, {"fcmp.oeq": "a == b", "fcmp.one": "a < b || a > b"}
    yield "u" + f * 2, {"fcmp.ord": "a == a && b == b"}
    for prefix, kind in (("icmp.u", u), ("icmp.s", s), ("fcmp.o", f)):
        yield "u" + kind * 2, {prefix + name: test for name, test in _COMPARISONS.items()}
    yield f * 2, {name: f"{name}{c_suffix}(a)" for name in (*_C_LIBRARY, "log10", "sin", "cos")}
    yield f * 3, {"fadd": "a + b", "fsub": "a - b", "fmul": "a * b", "fdiv": "a / b"}
    yield f * 3, {"frem": f"fmod{c_suffix}(a, b)", "pow": f"pow{c_suffix}(a, b)"}
    yield f * 3, {"minnum": "a < b || b != b ? a : b", "maxnum": "a > b || b != b ? a : b"}
    yield f * 3, {"minimum": "a < b || a != a ? a : b", "maximum": "a > b || a != a ? a : b"}
    yield f * 4, {"fma": f"fma{c_suffix}(a, b, c)"}
    yield f * 2 + "s", {"ldexp": f"ldexp{c_suffix}(a, b)"}
    yield f * 2, {"frexp.mantissa": f"frexp{c_suffix}(a, &(int){{0}})"}
    yield "s" + f, {"frexp.exponent": "exponent_of(a)"}
    yield f + s, {"sitofp": "a"}
    yield f + u, {"uitofp": "a"}
    # The hardware saturates, where C leaves the result undefined.
    in_range = f"a >= {top} ? INT{bits}_MAX : a < -{top} ? INT{bits}_MIN : (i{bits})a"
    yield s + f, {"fptosi": f"a != a ? 0 : {in_range}"}
    yield u + f, {"fptoui": f"a >= 2 * {top} ? UINT{bits}_MAX : a > 0 ? (u{bits})a : 0"}


LANEWISE |= {
    f"{name}{bits}": (signature, text)
    for bits in (32, 64)
    for signature, group in _of_width(bits)
    for name, text in group.items()
}

# What memory holds after an atomic: a is the old value, b the operand and c the expected value.
# Each is the bits of a value `size` bytes long.
ATOMICS = {
    "xchg": "b",
    "cmpxchg": "a == c ? b : a",
    "add": "a + b",
    "sub": "a - b",
    "and": "a & b",
    "nand": "~(a & b)",
    "or": "a | b",
    "xor": "a ^ b",
    "umin": "a < b ? a : b",
    "umax": "a > b ? a : b",
    "min": "signed_value(a, size) < signed_value(b, size) ? a : b",
    "max": "signed_value(a, size) > signed_value(b, size) ? a : b",
    "uinc_wrap": "a >= b ? 0 : a + 1",
    "udec_wrap": "a == 0 || a > b ? b : a - 1",
    **{
        f"{name}.{kind}": f"to_{kind}({text.format(f'from_{kind}(a)', f'from_{kind}(b)')})"
        for kind in ("half", "bfloat", "float", "double")
        for name, text in {
            "fadd": "{} + {}",
            "fsub": "{} - {}",
            "fmin": "fmin({}, {})",
            "fmax": "fmax({}, {})",
        }.items()
    },
}

# The rest are written out in machine/, where a comment on each gives its operands.
PURE = (
    *("select32", "select64", "both", "either", "lookup", "group_id", "clock"),
    *("gather32", "gather64", "scatter", "ballot", "first_lane"),
    *("load8", "load16", "load32", "load64"),
    *("matrix_float", "matrix_double", "matrix_int"),
)
EFFECTS = (
    *("keep32", "keep64", "edge", "barrier", "stop", "sleep"),
    *("locate_flat", "locate_lds", "locate_private"),
    *("store8", "store16", "store32", "store64", "atomic", "copy", "fill"),
)
OPCODES = {name: number for number, name in enumerate([*LANEWISE, *PURE, *EFFECTS])}


def generated_header() -> str:
    """Lists for the machine to expand with macros of its own."""

    def macro(name: str, entries: list[str]) -> str:
        return f"#define {name}(X) " + " \\\n".join(f"X({entry})" for entry in entries) + "\n"

    lanewise = [
        f"{name.replace('.', '_')}, {len(kinds) - 1}, {', '.join(kinds.ljust(4, kinds[1]))}, {text}"
        for name, (kinds, text) in LANEWISE.items()
    ]
    return (
        macro("EACH_LANEWISE", lanewise)
        + macro("EACH_ATOMIC", [f"{n}, {text}" for n, text in enumerate(ATOMICS.values())])
        + macro("EACH_OPERATION", [name.replace(".", "_") for name in OPCODES])
    )
