"""A GEMM as every library module is given it.

A library module has `multiply(gpu, gemm, operands)`, which launches the work or raises. It may
also have `bench_line(gemm)`, the command with which the library's makers would run the case.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ...worker.arrays import DeviceArray

SCALE_BLOCK = 32  # mxfp4 has one scale for this many elements along K


class Layout(NamedTuple):
    """One matrix as it lies in memory, column by column. Units are elements."""

    rows: int
    columns: int
    leading: int

    @property
    def batch_stride(self) -> int:
        return self.leading * self.columns


@dataclass(frozen=True)
class Gemm:
    """D = epilogue(alpha × op(A) × op(B) + beta × C), where op(A) is m × k and D is m × n."""

    a_type: str
    b_type: str
    out_type: str
    compute_type: str
    trans: str
    """NN, NT, TN or TT."""
    m: int
    n: int
    k: int
    batch: int = 1
    pad: int = 0
    """Unused elements at the end of each column."""
    epilogue: str = "none"
    workspace_bytes: int = 0
    alpha: int = 2
    beta: int = -1

    @property
    def a(self) -> Layout:
        return self._layout(self.m, self.k, self.trans[0])

    @property
    def b(self) -> Layout:
        return self._layout(self.k, self.n, self.trans[1])

    @property
    def d(self) -> Layout:
        """C has this layout too."""
        return self._layout(self.m, self.n, "N")

    def _layout(self, rows: int, columns: int, trans: str) -> Layout:
        if trans == "T":
            rows, columns = columns, rows
        return Layout(rows, columns, rows + self.pad)

    def bench_flags(self) -> str:
        """Those that ROCm's benchmark clients have in common."""
        a, b, d = self.a, self.b, self.d
        return (
            f"--transA {self.trans[0]} --transB {self.trans[1]} -m {self.m} -n {self.n} "
            f"-k {self.k} --alpha {self.alpha} --beta {self.beta} --lda {a.leading} "
            f"--ldb {b.leading} --ldc {d.leading} --ldd {d.leading}"
        ) + (self.batch > 1) * (
            f" --batch_count {self.batch} --stride_a {a.batch_stride} --stride_b {b.batch_stride}"
            f" --stride_c {d.batch_stride} --stride_d {d.batch_stride}"
        )


@dataclass(frozen=True)
class Operands:
    a: DeviceArray
    b: DeviceArray
    c: DeviceArray
    d: DeviceArray
    bias: DeviceArray | None = None
    """One value of the output's type for each row of D."""
    a_scales: DeviceArray | None = None
    """For mxfp4: E8M0 exponents, m rows of k / 32."""
    b_scales: DeviceArray | None = None
