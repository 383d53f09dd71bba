"""Small tests of Triton kernels against PyTorch, such as a kernel library runs on each commit."""

import os

import pytest
import torch
import triton
import triton.language as tl

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16])


def random(*shape, dtype):
    return torch.randn(shape, device=DEVICE, dtype=dtype)


def close(actual, expected):
    torch.testing.assert_close(actual, expected.to(actual.dtype), atol=2e-2, rtol=2e-2)


@triton.jit
def elementwise(x, y, out, count, OPERATION: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(x + at, at < count), tl.load(y + at, at < count)
    if OPERATION == "add":
        result = a + b
    elif OPERATION == "maximum":
        result = tl.maximum(a, b)
    else:
        result = a * b
    tl.store(out + at, result, at < count)


@each_dtype
@pytest.mark.parametrize("operation", ["add", "maximum", "mul"])
@pytest.mark.parametrize("count", [1, 128, 1000, 4096])
def test_elementwise(count, operation, dtype):
    x, y = random(count, dtype=dtype), random(count, dtype=dtype)
    out = torch.empty_like(x)
    elementwise[(triton.cdiv(count, 1024),)](x, y, out, count, operation, 1024)
    close(out, getattr(torch, operation)(x, y))


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, float("-inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), columns < width)


@triton.jit
def layer_norm(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, 0).to(tl.float32)
    centred = tl.where(columns < width, row - tl.sum(row, 0) / width, 0)
    variance = tl.sum(centred * centred, 0) / width
    tl.store(out + at, centred / tl.sqrt(variance + 1e-5), columns < width)


@each_dtype
@pytest.mark.parametrize("kernel", [softmax, layer_norm], ids=["softmax", "layer_norm"])
@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize("width", [32, 100, 781])
def test_rows(width, rows, kernel, dtype):
    x = random(rows, width, dtype=dtype)
    out = torch.empty_like(x)
    kernel[(rows,)](x, out, width, triton.next_power_of_2(width))
    close(out, x.softmax(1) if kernel is softmax else torch.layer_norm(x, (width,)))


@triton.jit
def matmul(a, b, out, n, k, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + rows * k + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * n + columns), total)
    tl.store(out + rows * n + columns, total)


@each_dtype
@pytest.mark.parametrize("tile", [16, 32])
@pytest.mark.parametrize(("m", "n", "k"), [(32, 32, 32), (32, 64, 96), (64, 64, 64)])
def test_matmul(m, n, k, tile, dtype):
    a, b = random(m, k, dtype=dtype), random(k, n, dtype=dtype)
    out = a.new_empty(m, n)
    matmul[(m // tile, n // tile)](a, b, out, n, k, tile)
    close(out, a.float() @ b.float())
