"""What Triton really emits. It chooses the layouts, so they are checked against its knowledge."""

import re

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gfxmatrix.harness.emulator.decoder import parse
from gfxmatrix.harness.emulator.semantics import banks
from gfxmatrix.harness.emulator.semantics.registry import usual_name
from gfxmatrix.matrix.targets import known_targets
from tests.harness.emulator.direct import Code, Fault, run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TYPES = {
    "fp64": np.float64,
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}
NAMES = {np.dtype(kind): name for name, kind in TYPES.items()}


def launch(target, kernel, grid, *arrays, buffers=True, options=None, shown="llir", **constants):
    """Returns the IR, for a test to confirm that it held the instruction in question."""
    wave = known_targets()[target].wave_size
    kinds = [f"*{NAMES[array.dtype]}" for array in arrays] + ["constexpr"] * len(constants)
    hints = [["tt.divisibility", 16], ["tt.pointer_range", 32]][: 1 + buffers]
    signature = dict(zip(kernel.arg_names, kinds, strict=True))
    source = ASTSource(kernel, signature, constants, {(n,): hints for n in range(len(arrays))})
    compiled = triton.compile(source, GPUTarget("hip", target, wave), options)
    ir, facts = compiled.asm[shown], compiled.metadata
    threads = facts.num_warps * wave
    code = Code(target, compiled.asm["hsaco"])
    run(code, facts.name, grid, threads, *arrays, None, None, lds=facts.shared)
    return ir


def small_integers(shape, kind, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(TYPES[kind])


@triton.jit
def matmul(c, a, b, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, PRECISION: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for step in range(4):
        left = tl.load(a + m * 4 * K + step * K + k[None, :])
        right = tl.load(b + (step * K + k[:, None]) * N + n)
        total = tl.dot(left, right, total, PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + m * N + n, total)


@pytest.mark.parametrize(
    ("target", "kind", "m", "n", "instruction"),
    [
        ("gfx908", "bf16", 32, 32, "32x32x4bf16"),
        ("gfx908", "i8", 16, 16, "16x16x16i8"),
        ("gfx90a", "fp32", 16, 16, "16x16x4f32"),
        ("gfx90a", "fp64", 16, 32, "16x16x4f64"),
        ("gfx90a", "bf16", 16, 16, "16x16x16bf16.1k"),
        ("gfx942", "fp16", 32, 32, "32x32x8f16"),
        ("gfx942", "fp16", 4, 64, "4x4x4f16"),
        ("gfx942", "fp16", 64, 4, "4x4x4f16"),
        ("gfx942", "fp32", 32, 32, "32x32x4.xf32"),
        ("gfx942", "i8", 32, 32, "32x32x16.i8"),
        ("gfx942", "fp8e4b8", 16, 16, "16x16x32.fp8.fp8"),
        ("gfx942", "fp8e5b16", 32, 32, "32x32x16.bf8.bf8"),
        ("gfx950", "fp16", 64, 64, "load.async.lds"),
        ("gfx950", "bf16", 16, 16, "ds.read.tr16"),
        ("gfx950", "i8", 32, 32, "ds.read.tr8"),
        ("gfx950", "fp8e4nv", 32, 32, "32x32x64.f8f6f4"),
        ("gfx1151", "fp16", 32, 16, "wmma.f32.16x16x16.f16"),
        ("gfx1151", "i8", 16, 32, "wmma.i32.16x16x16.iu8"),
        ("gfx1151", "fp32", 16, 16, "llvm.fma"),
        ("gfx1201", "bf16", 32, 16, "wmma.f32.16x16x16.bf16"),
        ("gfx1201", "i8", 16, 32, "wmma.i32.16x16x16.iu8"),
        ("gfx1201", "fp8e5", 16, 16, "wmma.f32.16x16x16.bf8.bf8"),
        ("gfx1250", "fp16", 32, 32, "wmma.f32.16x16x32.f16"),
        ("gfx1250", "i8", 16, 16, "wmma.i32.16x16x64.iu8"),
    ],
)
def test_dot(target, kind, m, n, instruction):
    a, b = small_integers((m, 256), kind), small_integers((256, n), kind, seed=1)
    c = np.zeros((m, n), {"fp64": np.float64, "i8": np.int32}.get(kind, np.float32))
    precision = "tf32" if "xf32" in instruction else "ieee"
    ir = launch(target, matmul, 1, c, a, b, M=m, N=n, K=64, PRECISION=precision)
    assert instruction in ir.replace("fmuladd", "fma")
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))


@triton.jit
def scaled(c, a, b, a_scales, b_scales, N: tl.constexpr, A: tl.constexpr, B: tl.constexpr):
    KA: tl.constexpr = 64 if A == "e2m1" else 128
    KB: tl.constexpr = 64 if B == "e2m1" else 128
    n = tl.arange(0, N)
    left = tl.load(a + n[:, None] * KA + tl.arange(0, KA)[None, :])
    right = tl.load(b + n[None, :] * KB + tl.arange(0, KB)[:, None])
    blocks = n[:, None] * 4 + tl.arange(0, 4)[None, :]
    total = tl.dot_scaled(left, tl.load(a_scales + blocks), A, right, tl.load(b_scales + blocks), B)
    tl.store(c + n[:, None] * N + n[None, :], total)


@pytest.mark.parametrize(
    ("target", "size", "left", "right"),
    [
        ("gfx950", 32, "e2m1", "e2m1"),
        ("gfx950", 16, "e2m1", "e2m1"),
        ("gfx950", 32, "e4m3", "e2m1"),
        ("gfx950", 16, "e2m1", "e5m2"),
        ("gfx950", 16, "e4m3", "e4m3"),
        ("gfx1201", 16, "e2m1", "e2m1"),
        ("gfx1250", 64, "e2m1", "e2m1"),
        ("gfx1250", 16, "e4m3", "e2m1"),
        ("gfx1250", 32, "e5m2", "e4m3"),
    ],
)
def test_dot_scaled(target, size, left, right):
    def operand(name, seed):
        values = small_integers((size, 128), "fp32", seed)
        scales = np.random.default_rng(seed).integers(125, 130, (size, 4), np.uint8)
        if name == "e2m1":
            codes = values.astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
            stored = codes[:, ::2] | codes[:, 1::2] << 4
        else:
            stored = values.astype(TYPES["fp8e4nv" if name == "e4m3" else "fp8e5"])
        return stored, scales, values * np.repeat(2.0 ** (scales - 127.0), 32, axis=1)

    (a, a_scales, exact_a), (b, b_scales, exact_b) = operand(left, 0), operand(right, 1)
    c = np.zeros((size, size), np.float32)
    ir = launch(target, scaled, 1, c, a, b, a_scales, b_scales, N=size, A=left, B=right)
    assert ("f8f6f4" in ir) == known_targets()[target].mxfp4
    np.testing.assert_array_equal(c, exact_a @ exact_b.T)


@triton.jit
def row_statistics(out, counts, x, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, 256)
    inside = tl.arange(0, 256) < WIDTH
    row = tl.load(x + at, inside, 9)
    mixed = tl.cumsum(row) + 1000 * tl.sort(row) + tl.argmin(row, 0) * tl.sum(row)
    tl.store(out + at, mixed, inside)
    tl.atomic_add(counts + tl.arange(0, 16), tl.histogram(row + 4, 16))


@pytest.mark.parametrize(
    ("target", "warps", "buffers"),
    [("gfx950", 1, True), ("gfx908", 16, False), ("gfx1151", 32, True), ("gfx1201", 2, False)],
)
def test_scan_sort_reductions_and_atomics(target, warps, buffers):
    x = small_integers((3, 201), "i32")
    out, counts, options = np.zeros_like(x), np.zeros(16, np.int32), {"num_warps": warps}
    launch(target, row_statistics, 3, out, counts, x, buffers=buffers, options=options, WIDTH=201)
    products = x.argmin(axis=1) * (x.sum(axis=1) + 9 * 55)
    np.testing.assert_array_equal(out, x.cumsum(axis=1) + 1000 * np.sort(x) + products[:, None])
    np.testing.assert_array_equal(counts[:9], np.bincount(x.ravel() + 4))


@triton.jit
def convert(out, x):
    tl.store(out + tl.arange(0, 512), tl.load(x + tl.arange(0, 512)).to(out.dtype.element_ty))


@pytest.mark.parametrize(
    ("target", "small", "wide"),
    [
        ("gfx950", "fp8e4nv", "fp32"),
        ("gfx950", "fp8e5", "bf16"),
        ("gfx950", "fp8e4nv", "fp16"),
        ("gfx942", "fp8e4b8", "fp32"),
        ("gfx1201", "fp8e4nv", "fp16"),
        ("gfx1250", "fp8e4nv", "fp32"),
        ("gfx1250", "fp8e5", "bf16"),
        ("gfx1250", "fp8e4nv", "fp16"),
    ],
)
def test_casts_to_and_from_fp8(target, small, wide):
    x = (20 * np.random.default_rng(0).standard_normal(512)).astype(TYPES[wide])
    x[:2] = 60_000, -60_000  # Triton saturates
    largest = float(ml_dtypes.finfo(TYPES[small]).max)
    narrow, back = np.zeros(512, TYPES[small]), np.zeros_like(x)
    launch(target, convert, 1, narrow, x)
    launch(target, convert, 1, back, narrow)
    expected = x.astype(float).clip(-largest, largest).astype(narrow.dtype)
    np.testing.assert_array_equal(back.astype(float), expected.astype(float))


@pytest.mark.parametrize("buffers", [True, False])
def test_a_missing_mask_is_reported_with_its_python_line(buffers):
    with pytest.raises(Fault, match=r"convert at test_triton_kernels.py:\d+: lane .* reads"):
        launch("gfx950", convert, 1, *np.zeros((2, 500), np.float32), buffers=buffers)


def test_a_tile_that_needs_more_than_256_registers_on_gfx1250():
    a, b = small_integers((256, 256), "fp16"), small_integers((256, 128), "fp16", seed=1)
    c = np.zeros((256, 128), np.float32)
    shape = {"M": 256, "N": 128, "K": 64, "PRECISION": "ieee"}
    assembly = launch("gfx1250", matmul, 1, c, a, b, shown="amdgcn", **shape)
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert int(re.search(r"\.vgpr_count: +(\d+)", assembly)[1]) > 256


def test_operands_get_the_banks_that_the_compiler_meant():
    """LLVM follows each register above the first bank with its full number, as a comment."""
    x = np.ones(1 << 15, np.float32)
    counts = np.zeros(1 << 15, np.int32)
    assembly = launch("gfx1250", crowded, 1, x, counts, shown="amdgcn", N=x.size)
    assert counts.tolist() == [1] * x.size
    np.testing.assert_allclose(x, 1 / x.size)
    setting, names = 0, set()
    for line in re.findall(r"(?m)^\t([a-z][^;\n]*)", assembly):
        for half in line.strip().split(" :: "):
            given = parse(re.sub(r" ?/\*.*?\*/", "", half))
            meant = parse(re.sub(r"v(?:\d+|\[[\d:]+\])(?:\.[lh])?\|? ?/\*(.*?)\*/", r"\1", half))
            given.name = usual_name(given.name, 12)
            if given.name == "s_set_vgpr_msb":
                setting = given.operands[0].number & 0xFF
            banks.add_to_operands(given, setting)
            assert given.operands == meant.operands, line
            names |= {given.name.partition("_")[0]} if "/*" in half else set()
    assert names >= {"v", "buffer", "ds"}


@triton.jit
def crowded(x, counts, N: tl.constexpr):
    values = tl.load(x + tl.arange(0, N))
    kept = tl.exp(values - tl.max(values))
    tl.atomic_add(counts + tl.arange(0, N), (values > kept / 2).to(tl.int32), sem="relaxed")
    tl.store(x + tl.arange(0, N), kept / tl.sum(kept))
