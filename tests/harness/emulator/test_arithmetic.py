"""Instructions within one lane, against Python's integers and NumPy's floats."""

import operator

import ml_dtypes
import numpy as np
import pytest

from tests.harness.emulator.snippets import each_lane

THREADS = 1024
FLOATS = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32, "double": float}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def integers(width, seed):
    """Random, with the extremes paired with each other."""
    top = 1 << width - 1
    edges = [0, 1, 2, top - 1, top, top + 1, 2 * top - 1]
    random = np.random.default_rng(seed)
    rest = [int.from_bytes(random.bytes(16)) >> int(random.integers(128)) for _ in range(THREADS)]
    paired = np.repeat(np.array(edges, object), 7) if seed else edges * 7
    return [int(x) % (2 * top) for x in [*paired, *rest][:THREADS]]


def on_integers(body, width, *columns, out=None):
    def array(values):
        return np.array([[x % 2**64, x >> 64] for x in values], np.uint64)

    inputs = [(f"i{width}", array(column)) for column in columns]
    got = each_lane(body, (f"i{out or width}", array([0] * THREADS)), *inputs)
    return [int(low) | int(high) << 64 for low, high in got]


def signed(x, width):
    return x - (x >> width - 1 << width)


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "xor": operator.xor,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "sdiv": truncated,
    "srem": lambda x, y: x - y * truncated(x, y),
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
}


@pytest.mark.parametrize("width", [8, 16, 24, 32, 48, 64])
@pytest.mark.parametrize("name", BINARY)
def test_integer_instructions(name, width):
    left = integers(width, 0)
    right = [y % width if "sh" in name else y or 1 for y in integers(width, 1)]
    read = (lambda x: signed(x, width)) if name in ("sdiv", "srem", "ashr") else int
    expected = [BINARY[name](read(x), read(y)) % 2**width for x, y in zip(left, right, strict=True)]
    assert on_integers(f"%r = {name} i{width} %a, %b", width, left, right) == expected


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        *((f"%r = {name} i128 %a, %b", BINARY[name]) for name in ("add", "sub", "mul", "xor")),
        ("%r = lshr i128 %a, 72", lambda x, y: x >> 72),
        ("%r = shl i128 %a, 40", lambda x, y: x << 40),
        ("%t = trunc i128 %a to i40\n%r = sext i40 %t to i128", lambda x, y: signed(x % 2**40, 40)),
        (
            "%t = icmp slt i128 %a, %b\n%r = zext i1 %t to i128",
            lambda x, y: signed(x, 128) < signed(y, 128),
        ),
    ],
)
def test_integers_of_128_bits(body, reference):
    left, right = integers(128, 0), integers(128, 1)
    expected = [reference(x, y) % 2**128 for x, y in zip(left, right, strict=True)]
    assert on_integers(body, 128, left, right) == expected


def clamp(x, low, high):
    return max(low, min(x, high))


INTRINSICS = {
    "smin": lambda x, y, w: min(signed(x, w), signed(y, w)),
    "umax": lambda x, y, w: max(x, y),
    "uadd.sat": lambda x, y, w: min(x + y, 2**w - 1),
    "usub.sat": lambda x, y, w: max(x - y, 0),
    "sadd.sat": lambda x, y, w: clamp(
        signed(x, w) + signed(y, w), -(2 ** (w - 1)), 2 ** (w - 1) - 1
    ),
    "ssub.sat": lambda x, y, w: clamp(
        signed(x, w) - signed(y, w), -(2 ** (w - 1)), 2 ** (w - 1) - 1
    ),
    "abs": lambda x, y, w: abs(signed(x, w)),
    "ctpop": lambda x, y, w: x.bit_count(),
    "ctlz": lambda x, y, w: w - x.bit_length(),
    "cttz": lambda x, y, w: (x & -x).bit_length() - 1 if x else w,
    "bitreverse": lambda x, y, w: int(f"{x:0{w}b}"[::-1], 2),
    "bswap": lambda x, y, w: int.from_bytes(x.to_bytes(w // 8), "little"),
    "fshl": lambda x, y, w: (x << w | y) << y % w >> w,
    "fshr": lambda x, y, w: (x << w | y) >> y % w,
}


@pytest.mark.parametrize("width", [16, 32, 64])
@pytest.mark.parametrize("name", INTRINSICS)
def test_integer_intrinsics(name, width):
    left, right, kind = integers(width, 0), integers(width, 1), f"i{width}"
    count = 3 if name[0] == "f" else 1 if name[0] in "abc" else 2
    arguments = ", ".join(f"{kind} %{x}" for x in "abb"[:count])
    if name in ("abs", "ctlz", "cttz"):
        arguments += ", i1 false"  # the extreme value is defined too
    expected = [INTRINSICS[name](x, y, width) % 2**width for x, y in zip(left, right, strict=True)]
    body = f"%r = call {kind} @llvm.{name}.{kind}({arguments})"
    assert on_integers(body, width, left, right) == expected


def floats(kind, seed):
    special = [0.0, -0.0, 1.0, np.inf, -np.inf, np.nan, 6e-8]
    random = np.random.default_rng(seed)
    rest = random.standard_normal(THREADS) * 2.0 ** random.integers(-26, 18, THREADS)
    paired = np.repeat(special, 7) if seed else special * 7
    return np.concatenate([paired, rest])[:THREADS].astype(FLOATS[kind])


def assert_same(got, expected):
    np.testing.assert_array_equal(got.astype(float), expected.astype(float))


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize(
    ("body", "reference"),
    [
        ("fadd T %a, %b", np.add),
        ("fmul T %a, %b", np.multiply),
        ("fdiv T %a, %b", np.divide),
        ("fneg T %a", lambda x, y: -x),
        ("call T @llvm.maxnum.f32(T %a, T %b)", np.fmax),
        ("call T @llvm.minimum.f32(T %a, T %b)", np.minimum),
        ("call T @llvm.copysign.f32(T %a, T %b)", np.copysign),
        ("call T @llvm.sqrt.f32(T %a)", lambda x, y: np.sqrt(x)),
        ("call T @llvm.trunc.f32(T %a)", lambda x, y: np.trunc(x)),
        ("call T @llvm.rint.f32(T %a)", lambda x, y: np.rint(x)),
    ],
)
def test_float_arithmetic_is_correctly_rounded(body, reference, kind):
    left, right = floats(kind, 0), floats(kind, 1)
    out = (kind, np.zeros_like(left))
    got = each_lane("%r = " + body.replace("T", kind), out, (kind, left), (kind, right))
    assert_same(got, reference(left.astype(float), right.astype(float)).astype(left.dtype))


@pytest.mark.parametrize("order", ["o", "u"])
@pytest.mark.parametrize("test", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_float_comparisons_with_nan(test, order):
    left, right = floats("half", 0), floats("half", 1)
    body = f"%c = fcmp {order}{test} half %a, %b\n%r = zext i1 %c to i8"
    got = each_lane(body, ("i8", np.zeros(THREADS, bool)), ("half", left), ("half", right))
    unordered = np.isnan(left) | np.isnan(right)
    assert_same(got, np.where(unordered, order == "u", getattr(operator, test)(left, right)))


@pytest.mark.parametrize("kind", ["half", "bfloat"])
def test_every_16_bit_float_widens_and_each_midpoint_rounds_to_even(kind):
    every = np.arange(1 << 16, dtype=np.uint16).view(FLOATS[kind]).reshape(THREADS, 64)
    narrow, wide = f"<64 x {kind}>", "<64 x float>"
    out = (wide, np.zeros(every.shape, np.float32))
    exact = each_lane(f"%r = fpext {narrow} %a to {wide}", out, (narrow, every))
    assert_same(exact, every)
    between = exact / 2 + np.roll(exact, -1) / 2
    for values in (between, np.nextafter(between, np.float32(0)), exact * np.float32(1.0004)):
        out = (narrow, np.zeros_like(every))
        got = each_lane(f"%r = fptrunc {wide} %a to {narrow}", out, (wide, values))
        assert_same(got, values.astype(every.dtype))


def test_conversions_to_integers_saturate_as_the_hardware_does():
    values = ("float", np.float32([-1.9, 3e9, -3e9, np.nan, 5e9]))
    got = each_lane("%r = fptosi float %a to i32", ("i32", np.zeros(5, np.int32)), values)
    assert list(got) == [-1, 2**31 - 1, -(2**31), 0, 2**31 - 1]
    got = each_lane("%r = fptoui float %a to i32", ("i32", np.zeros(5, np.uint32)), values)
    assert list(got) == [0, 3_000_000_000, 0, 0, 2**32 - 1]


@pytest.mark.parametrize("kind", ["half", "float", "double"])
def test_float_classes(kind):
    tiny = float(ml_dtypes.finfo(FLOATS[kind]).smallest_subnormal)
    values = np.array([np.nan, -np.inf, -1, -tiny, -0.0, 0.0, tiny, 1, np.inf], FLOATS[kind])
    body = f"%c = call i1 @llvm.amdgcn.class({kind} %a, i32 %b)\n%r = zext i1 %c to i8"
    for own in (True, False):
        masks = np.int32(2 << np.arange(9)) ^ (0 if own else 0x3FF)
        got = each_lane(body, ("i8", np.zeros(9, bool)), (kind, values), ("i32", masks))
        assert list(got) == [own] * 9


@pytest.mark.parametrize(
    ("target", "name", "small"),
    [
        ("gfx950", "fp8", ml_dtypes.float8_e4m3fn),
        ("gfx950", "bf8", ml_dtypes.float8_e5m2),
        ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
        ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
    ],
)
def test_fp8_instructions_use_the_targets_own_format(target, name, small):
    every = np.arange(256, dtype=np.uint8).view(small).astype(np.float32)
    body = f"%r = call float @llvm.amdgcn.cvt.f32.{name}(i32 %a, i32 2)"
    codes = ("i32", np.arange(256, dtype=np.int32) << 16)
    assert_same(each_lane(body, ("float", np.zeros(256, np.float32)), codes, target=target), every)
    values = np.concatenate([every, (every + np.roll(every, 1)) / 2, floats("float", 0)[:512]])
    body = f"%r = call i32 @llvm.amdgcn.cvt.pk.{name}.f32(float 0.0, float %a, i32 4660, i1 true)"
    out = ("i32", np.zeros((THREADS, 4), np.uint8))
    got = each_lane(body, out, ("float", values), target=target)
    assert (got[:, :3] == [0x34, 0x12, 0]).all()
    assert_same(got[:, 3].view(small), values.astype(small))


def test_permute_bytes():
    body = "%r = call i32 @llvm.amdgcn.perm(i32 -2005440939, i32 1144201745, i32 %a)"
    selectors = np.arange(16, dtype=np.uint8).reshape(4, 4)
    got = each_lane(body, ("i32", np.zeros((4, 4), np.uint8)), ("i32", selectors))
    assert got.tobytes().hex() == "11223344" + "55667788" + "000000ff" + "00ffffff"


@pytest.mark.parametrize("target", ["gfx803", "gfx950", "gfx1201"])
@pytest.mark.parametrize("kind", ["float", "double"])
def test_division_is_right_near_overflow_and_underflow(kind, target):
    """It is a sequence of instructions that scale the operands, and then the quotient."""
    limits, random = np.finfo(FLOATS[kind]), np.random.default_rng(0)
    ends = [limits.minexp - limits.nmant, limits.minexp, 0, limits.maxexp - 1]
    exponents = random.choice(ends, (2, THREADS)) + random.integers(-4, 30, (2, THREADS))
    exponents = np.minimum(exponents, limits.maxexp - 1)
    left, right = np.ldexp(random.uniform(-2, 2, (2, THREADS)), exponents).astype(limits.dtype)
    out, given = (kind, np.zeros_like(left)), [(kind, left), (kind, right)]
    assert_same(each_lane(f"%r = fdiv {kind} %a, %b", out, *given, target=target), left / right)


def constant_result(kind, call):
    """The bits of a result of up to 64 bits, from constant operands."""
    body = f"%r = call {kind} @llvm.{call}" if "asm" not in call else f"%r = call {kind} {call}"
    target = "gfx1201" if "sudot" in call else "gfx950"
    return int(each_lane(body, (kind, np.zeros(1, np.uint64)), target=target)[0])


def bits_of(kind, *values):
    return int.from_bytes(np.array(values, kind).tobytes(), "little")


F16, F32, BF16 = np.float16, np.float32, ml_dtypes.bfloat16
HALVES = "<2 x half> <half 1.5, half -2.0>"


@pytest.mark.parametrize(
    ("kind", "call", "expected"),
    [
        ("i32", "amdgcn.ubfe.i32(i32 -4096, i32 8, i32 8)", 0xF0),
        ("i32", "amdgcn.sbfe.i32(i32 61440, i32 8, i32 8)", 0xFFFFFFF0),
        ("i32", "amdgcn.ubfe.i32(i32 -1, i32 8, i32 0)", 0),
        ("i32", "amdgcn.alignbyte(i32 287454020, i32 1432778632, i32 5)", 0x44556677),
        ("i32", "amdgcn.mul.i24.i32(i32 16777215, i32 16777219)", 2**32 - 3),
        ("i32", "amdgcn.mulhi.u24(i32 -1, i32 65536)", 0xFF),
        ("i32", "amdgcn.sdot4(i32 -1, i32 16909060, i32 100, i1 false)", 90),
        ("i32", "amdgcn.udot4(i32 -1, i32 16909060, i32 -5, i1 true)", 2**32 - 1),
        ("i32", "amdgcn.udot8(i32 -1, i32 18, i32 0, i1 false)", 45),
        ("i32", "amdgcn.sudot4(i1 true, i32 255, i1 false, i32 255, i32 256, i1 false)", 1),
        ("i32", "amdgcn.cvt.pk.u8.f32(float 300.0, i32 1, i32 16909060)", 0x0102FF04),
        ("i32", "amdgcn.frexp.exp.i32.f64(double 48.0)", 6),
        ("i32", "lround.i32.f32(float 2.5)", 3),
        ("i8", "scmp.i8.i32(i32 -5, i32 2)", 255),
        ("i32", "vector.reduce.smin.v3i32(<3 x i32> <i32 4, i32 -1, i32 2>)", 2**32 - 1),
        ("{ i8, i1 }", "sadd.with.overflow.i8(i8 100, i8 100)", 0x100 + 200),
        ("{ i8, i1 }", "usub.with.overflow.i8(i8 100, i8 100)", 0),
        ("{ i8, i1 }", "smul.with.overflow.i8(i8 -64, i8 2)", 128),
        ("{ i8, i1 }", "umul.with.overflow.i8(i8 128, i8 2)", 0x100),
        ("float", f"amdgcn.fdot2({HALVES}, {HALVES}, float 1.0, i1 false)", bits_of(F32, 7.25)),
        ("float", f"amdgcn.fdot2({HALVES}, {HALVES}, float 1.0, i1 true)", bits_of(F32, 7.25)),
        ("float", "amdgcn.fmed3.f32(float 9.0, float -1.0, float 1.0)", bits_of(F32, 1)),
        ("float", "amdgcn.fract.f32(float -0.25)", bits_of(F32, 0.75)),
        ("float", "amdgcn.sin.f32(float 3.25)", bits_of(F32, 1)),
        ("half", "amdgcn.rsq.f16(half 16.0)", bits_of(F16, 0.25)),
        ("float", "powi.f32.i32(float 2.0, i32 -2)", bits_of(F32, 0.25)),
        ("{ float, i32 }", "frexp.f32.i32(float 48.0)", 6 << 32 | bits_of(F32, 0.75)),
        (
            "<2 x half>",
            "amdgcn.cvt.pkrtz(float 2051.5, float -1.0e+06)",
            bits_of(F16, 2050, -65504),
        ),
        (
            "<2 x bfloat>",
            "amdgcn.cvt.scalef32.pk.bf16.fp4(i32 62208, float 5.0, i32 1)",
            bits_of(BF16, 6, -24),
        ),
        (
            "i32",
            "amdgcn.cvt.scalef32.pk.fp4.f32(i32 1, float 6.0, float -99.0, float 4.0, i32 1)",
            0xF301,
        ),
        (
            "<2 x half>",
            f'asm "v_pk_fma_f16 $0, $1, $1, $1", "=v,v"({HALVES})',
            bits_of(F16, 3.75, 2),
        ),
        (
            "<2 x float>",
            'asm "v_pk_mul_f32 $0, $1, $1", "=v,v"(<2 x float> <float 3.0, float 4.0>)',
            bits_of(F32, 9, 16),
        ),
        (
            "i32",
            'asm "v_cvt_pk_bf16_f32 $0, $1, 2.0", "=v,v"(float -1.0)',
            bits_of(BF16, -1, 2),
        ),
        ("float", 'asm "v_cvt_f32_f16 $0, $1", "=v,v"(half 1.5)', bits_of(F32, 1.5)),
        ("float", 'asm "v_fmac_f32 $0, $1, $1", "=v,v,0"(float 3.0, float 1.0)', bits_of(F32, 10)),
        ("i32", 'asm "v_lshrrev_b32 $0, 4, $1\\0Av_add3_u32 $0, $0, $1, 1", "=v,v"(i32 32)', 35),
        ("i32", 'asm "v_min_i32 $0, $1, -3", "=v,v"(i32 32)', 2**32 - 3),
    ],
)
def test_other_intrinsics_and_assembly(kind, call, expected):
    assert constant_result(kind, call) == expected


@pytest.mark.parametrize(
    ("operation", "kind", "expected"),
    [("max", "i32", 31), ("umax", "i32", -1), ("xor", "i64", 5), ("fadd", "half", -27)],
)
def test_atomics_take_each_lane_in_turn(operation, kind, expected):
    dtype = {"i32": np.int32, "i64": np.int64, "half": np.float16}[kind]
    body = f"""%old = atomicrmw {operation} ptr %b.all, {kind} %a monotonic
        %r = load {kind}, ptr %b.all"""
    operands, start = np.arange(-32, 32).astype(dtype), np.full(64, 5, dtype)
    got = each_lane(body, (kind, np.zeros(64, dtype)), (kind, operands), (kind, start))
    assert set(got) == {expected}


@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
def test_a_double_quotient_that_was_scaled_is_rounded_once(target):
    random = np.random.default_rng(0)
    left, right = (np.ldexp(random.uniform(1, 2, (THREADS, 32)), n) for n in (450, -450))
    kind = "<32 x double>"
    out, given = (kind, np.zeros_like(left)), [(kind, left), (kind, right)]
    assert_same(each_lane(f"%r = fdiv {kind} %a, %b", out, *given, target=target), left / right)


@pytest.mark.parametrize("kind", ["half", "<2 x half>"])
def test_a_fused_multiply_add_of_halves_is_rounded_once(kind):
    """Each product lies midway between two halves, so the addend decides, however small it is."""
    left = np.repeat(np.arange(1025, 1365, 2), 6).reshape(-1, 1 if kind == "half" else 2)
    columns = left, np.full_like(left, 3), np.resize([6e-8, -6e-8, 0], left.shape)
    x, y, z = (one.astype(F16) for one in columns)
    body = f"%r = call {kind} @llvm.fma({kind} %a, {kind} %b, {kind} %c)"
    got = each_lane(body, (kind, np.zeros_like(x)), (kind, x), (kind, y), (kind, z))
    assert_same(got, (x.astype(float) * y + z).astype(F16))


@pytest.mark.parametrize(
    ("target", "assembly", "words", "expected"),
    [
        ("gfx950", "v_sad_u16 $0, $1, $2, $3", (0x0001_0009, 0xFFFF_0002, 10), 0xFFFE + 7 + 10),
        ("gfx950", "v_sad_hi_u8 $0, $1, $2, $3", (0x0109, 0x0402, 5), 10 << 16 | 5),
        ("gfx950", "v_cvt_pknorm_i16_f32 $0, $1, $2", (-3.0, 0.25, 0), 0x2000_8001),
        ("gfx950", "v_cvt_pknorm_u16_f32 $0, $1, $2", (np.nan, 3.0, 0), 0xFFFF_0000),
        ("gfx950", "v_cvt_pknorm_u16_f16 $0, $1, $2", (0x3400, 0xBC00, 0), 0x4000),
        ("gfx950", "v_cvt_norm_i16_f16 $0, $1", (0x3C00, 0, 0), 0x7FFF),
        ("gfx1030", "v_fma_legacy_f32 $0, $1, $2, $3", (np.inf, 0.0, 2.0), bits_of(F32, 2)),
        ("gfx1201", "v_fma_dx9_zero_f32 $0, $1, $2, $3", (3.0, 4.0, 2.0), bits_of(F32, 14)),
        ("gfx1100", "v_cmp_t_f32 vcc_lo, $1, $2; v_cndmask_b32 $0, 0, 1, vcc_lo", [np.nan] * 3, 1),
        ("gfx942", "s_getreg_b32 vcc_lo, hwreg(HW_REG_XCC_ID); v_mov_b32 $0, vcc_lo", [1] * 3, 0),
    ],
)
def test_instructions_that_only_assembly_or_a_builtin_gives(target, assembly, words, expected):
    given = [("i32", np.array([x], F32 if isinstance(x, float) else np.uint32)) for x in words]
    text = assembly.replace(";", "\\0A")
    body = f'%r = call i32 asm "{text}", "=v,v,v,v,~{{vcc}}"(i32 %a, i32 %b, i32 %c)'
    out, wave = ("i32", np.zeros(1, np.uint32)), 64 if target.startswith("gfx9") else 32
    assert each_lane(body, out, *given, target=target, wave=wave)[0] == expected
