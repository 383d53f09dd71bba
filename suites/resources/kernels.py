"""Triton kernels whose needs for LDS and threads grow with their configuration."""

# mypy: ignore-errors
# Triton reads annotations as part of the kernel, so only compile-time constants carry one.
import triton
import triton.language as tl


@triton.jit
def cross_entropy(logits, labels, losses, vocab, BLOCK: tl.constexpr):
    row = logits + tl.program_id(0) * vocab
    largest = -float("inf")
    total = 0.0
    for start in range(0, vocab, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        values = tl.load(row + columns, mask=columns < vocab, other=-float("inf")).to(tl.float32)
        new_largest = tl.maximum(largest, tl.max(values, 0))
        total = total * tl.exp(largest - new_largest) + tl.sum(tl.exp(values - new_largest), 0)
        largest = new_largest
    chosen = tl.load(row + tl.load(labels + tl.program_id(0))).to(tl.float32)
    tl.store(losses + tl.program_id(0), largest + tl.log(total) - chosen)


@triton.jit
def rms_norm(source, weights, out, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    at = tl.program_id(0) * width + columns
    values = tl.load(source + at, mask=inside, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, 0) / width + epsilon)
    tl.store(out + at, values * scale * tl.load(weights + columns, mask=inside), mask=inside)


@triton.jit
def softmax(source, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    at = tl.program_id(0) * width + columns
    values = tl.load(source + at, mask=inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=inside)


@triton.jit
def matmul(a, b, out, n, k, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * k + inner[None, :])
        right = tl.load(b + inner[:, None] * n + columns)
        total = tl.dot(left, right, total, "ieee")  # on gfx942, fp32 would default to tf32
    tl.store(out + rows * n + columns, total)


@triton.jit
def attention(
    q, k, v, out, length, scale, HEAD: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    features = tl.arange(0, HEAD)
    at = (tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M))[:, None] * HEAD + features[None, :]
    queries = tl.load(q + at)
    largest = tl.full((BLOCK_M,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    mixed = tl.zeros((BLOCK_M, HEAD), tl.float32)
    for start in range(0, length, BLOCK_N):
        tokens = start + tl.arange(0, BLOCK_N)
        keys = tl.load(k + tokens[None, :] * HEAD + features[:, None])
        scores = tl.dot(queries, keys, input_precision="ieee") * scale
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp(scores - new_largest[:, None])
        decay = tl.exp(largest - new_largest)
        values = tl.load(v + tokens[:, None] * HEAD + features[None, :])
        mixed = tl.dot(weights.to(values.dtype), values, mixed * decay[:, None], "ieee")
        total = total * decay + tl.sum(weights, 1)
        largest = new_largest
    tl.store(out + at, mixed / total[:, None])
