# mypy: ignore-errors
# Triton reads annotations as part of the kernel, so only compile-time constants carry one.
import triton
import triton.language as tl

# Triton would compile anew for each mix of sizes that are 1 or a multiple of 16. A log of real
# calls has hundreds of those, so ALIGN says once what the sizes have in common.
_SIZES = ["m", "n", "k", "lda", "ldb", "ldc", "ldd", "a_batch", "b_batch", "c_batch", "d_batch"]


@triton.jit
def _multiple(size, ALIGN: tl.constexpr, INDEX: tl.constexpr):
    return size.to(INDEX) // ALIGN * ALIGN


@triton.jit(do_not_specialize=_SIZES)
def gemm(
    a, b, c, d, factors, a_scales, b_scales,
    m, n, k, lda, ldb, ldc, ldd, a_batch, b_batch, c_batch, d_batch,
    TRANS_A: tl.constexpr, TRANS_B: tl.constexpr, ALIGN: tl.constexpr, INDEX: tl.constexpr,
    TOTAL: tl.constexpr, PRECISION: tl.constexpr, BLOCK: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    m, k = _multiple(m, ALIGN, INDEX), _multiple(k, ALIGN, INDEX)
    lda, ldb = _multiple(lda, ALIGN, INDEX), _multiple(ldb, ALIGN, INDEX)
    tile, down, across = tl.program_id(0).to(INDEX), tl.cdiv(m, BLOCK), tl.cdiv(n, BLOCK)
    rows = tile % down * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tile // down % across * BLOCK + tl.arange(0, BLOCK)
    batch = tile // down // across
    a += batch * _multiple(a_batch, ALIGN, INDEX) + (rows * lda if TRANS_A else rows)
    b += batch * _multiple(b_batch, ALIGN, INDEX) + (columns if TRANS_B else columns * ldb)[None, :]
    total = tl.zeros((BLOCK, BLOCK), TOTAL)
    # With scales, the elements are bytes of two values each, and `k` counts those bytes.
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        a_at, b_at = inner if TRANS_A else inner * lda, inner * ldb if TRANS_B else inner
        left = tl.load(a + a_at[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + b_at[:, None], (inner[:, None] < k) & (columns < n), 0.0)
        if a_scales is None:
            total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=TOTAL)
        else:
            groups = k // 16
            group = start // 16 + tl.arange(0, BLOCK_K // 16)[None, :]
            a_row, b_row = (batch * m + rows) * groups, (batch * n + columns[:, None]) * groups
            a_scale = tl.load(a_scales + a_row + group, (rows < m) & (group < groups), 0)
            b_inside = (columns[:, None] < n) & (group < groups)
            b_scale = tl.load(b_scales + b_row + group, b_inside, 0)
            total = tl.dot_scaled(left, a_scale, "e2m1", right, b_scale, "e2m1", total)
    alpha, beta = tl.load(factors), tl.load(factors + 1)
    inside = (rows < m) & (columns[None, :] < n)
    c += batch * c_batch + rows + columns[None, :] * ldc
    d += batch * d_batch + rows + columns[None, :] * ldd
    tl.store(d, alpha * total + beta * tl.load(c, inside & (beta != 0), 0.0).to(TOTAL), inside)
