"""A GEMM as every library module is given it.

A library module has `multiply(gpu, gemm, operands)`, which launches the work or raises. It may
also have `bench_line(gemm)`, the command with which the library's makers would run the case. If it
has a call for grouped GEMM, it has `multiply_group` and `group_bench_line`, which take lists.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ...worker.arrays import DeviceArray
from ..datatypes import NAMES

SCALE_BLOCK = 32  # mxfp4 has one scale for this many elements along K
OPERATIONS = {"N": 111, "T": 112}  # as CBLAS, rocBLAS and hipBLASLt number them


class Layout(NamedTuple):
    """One matrix as it lies in memory, column by column. Units are elements."""

    rows: int
    columns: int
    leading: int
    batch_stride: int
    """With 0, every product of the batch reads the same matrix."""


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
    """Unused elements at the end of each column, where `leading` does not say."""
    epilogue: str = "none"
    workspace_bytes: int = 0
    alpha: float = 2
    beta: float = -1
    leading: tuple[int | None, ...] = (None,) * 4
    """The leading dimensions of A, B, C and D, as the case gives them."""
    strides: tuple[int | None, ...] = (None,) * 4
    """Likewise their batch strides. The properties `a` to `d` have the values in force."""
    pointers: bool = False
    """A batch is passed as arrays of pointers, and not by its strides."""
    bias_type: str = ""
    """Empty without a bias."""
    scale: str = "none"
    """A and B each have an fp32 factor for the `tensor`, or for each `row` of A and column of B."""
    scale_output: bool = False
    """C has a factor too, and D one that applies after the epilogue."""

    @property
    def a(self) -> Layout:
        return self._layout(0, self.m, self.k, self.trans[0])

    @property
    def b(self) -> Layout:
        return self._layout(1, self.k, self.n, self.trans[1])

    @property
    def c(self) -> Layout:
        return self._layout(2, self.m, self.n, "N")

    @property
    def d(self) -> Layout:
        return self._layout(3, self.m, self.n, "N")

    @property
    def layouts(self) -> dict[str, Layout]:
        return {"a": self.a, "b": self.b, "c": self.c, "d": self.d}

    @property
    def types(self) -> dict[str, str]:
        return {"a": self.a_type, "b": self.b_type, "c": self.out_type, "d": self.out_type}

    @property
    def activation(self) -> str:
        """The epilogue without its bias: none, relu, gelu or swish."""
        return self.epilogue.removeprefix("bias").lstrip("_") or "none"

    def _layout(self, index: int, rows: int, columns: int, trans: str) -> Layout:
        if trans == "T":
            rows, columns = columns, rows
        leading, stride = self.leading[index] or rows + self.pad, self.strides[index]
        if stride is None or self.batch == 1:
            stride = leading * columns
        return Layout(rows, columns, leading, stride)

    def size_flags(self) -> list[str]:
        """Return the benchmark clients' options for the sizes, which a grouped GEMM repeats."""
        flags = [f"-m {self.m} -n {self.n} -k {self.k}"]
        flags += [f"--ld{name} {one.leading}" for name, one in self.layouts.items()]
        if self.batch > 1 and not self.pointers:
            flags += [f"--stride_{name} {one.batch_stride}" for name, one in self.layouts.items()]
        return flags

    def common_flags(self, transpose: str = "--transpose") -> list[str]:
        """Return the other options that ROCm's benchmark clients have in common."""
        flags = [f"{transpose}A {self.trans[0]} {transpose}B {self.trans[1]}"]
        flags += [f"--alpha {self.alpha} --beta {self.beta}"]
        flags += [f"--{name}_type {NAMES[dtype].bench}" for name, dtype in self.types.items()]
        if self.batch > 1 or self.pointers:
            flags.append(f"--batch_count {self.batch}")
        return flags


@dataclass(frozen=True)
class Operands:
    a: DeviceArray
    b: DeviceArray
    c: DeviceArray
    """It holds NaNs where beta is 0, since it must not be read."""
    d: DeviceArray
    bias: DeviceArray | None = None
    """One value for each row of D."""
    a_scales: DeviceArray | None = None
    """The factors of `Gemm.scale`. For mxfp4: E8M0 exponents, m rows of k / 32."""
    b_scales: DeviceArray | None = None
    c_scale: DeviceArray | None = None
    d_scale: DeviceArray | None = None
    workspace: DeviceArray | None = None
    """`Gemm.workspace_bytes`, if there are any. It holds whatever the last launch left in it."""
