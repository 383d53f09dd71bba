"""Finds the mistakes in a grid of the `gemm` suite that lie between its axes."""

import itertools
from collections.abc import Mapping, Sequence

from .errors import UsageError

GEMM = "gemm"


def check_layouts(axes: Mapping[str, Sequence[object]]) -> None:
    """Refuse leading dimensions and strides that do not fit one of the grid's shapes."""
    for axis in (prefix + matrix for prefix in ("ld", "stride_") for matrix in "abcd"):
        given = [str(value) for value in axes.get(axis, ()) if value is not None]
        if not given:
            continue
        for value, shape, trans in itertools.product(given, axes["shape"], axes["trans"]):
            sizes, members = value.split("+"), str(shape).split("+")
            if len(sizes) not in (1, len(members)):
                raise UsageError(f"{axis}: {value} has not one value for each shape of {shape}.")
            for size, member in zip(itertools.cycle(sizes), members):
                if axis.startswith("ld") and int(size) < _rows(axis[-1], member, str(trans)):
                    raise UsageError(
                        f"{axis}: {size} is shorter than a column of {member} {trans}."
                    )


def _rows(matrix: str, shape: str, trans: str) -> int:
    m, n, k = map(int, shape.split("x"))
    return {"a": k if trans[0] == "T" else m, "b": n if trans[1] == "T" else k}.get(matrix, m)
