"""Chooses the autotuner's winner: the candidate whose outputs are least like the others'.

Only the winner's numbers reach the program's assertions. Outputs that differ prove no fault, since
partial sums and scratch buffers depend on the tile sizes. But a GPU may choose any candidate, so it
is fair to let the most suspect one win, and the assertions decide.
"""

import ctypes
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..inject.candidates import EXECUTED, OUTLIER

_MOST_BYTES = 64 << 20
_MOST_GROUPS = 4  # with more, the outputs are meant to differ
_TOLERANCE = 0.02  # well above what another order of summing does to 16-bit numbers

Snapshot = list[tuple[Any, bytearray]]
"""The datatype and the memory of each tensor that a kernel was given."""


def snapshot_of(arguments: Iterable[Any]) -> Snapshot:
    """Copy the PyTorch tensors among a launch's arguments, unless they are too large.

    It reads their memory, since the program may have overridden any operator.
    """
    if not (torch := sys.modules.get("torch")):
        return []
    plain = torch.Tensor, torch.nn.Parameter
    storages = [(one.dtype, one.untyped_storage()) for one in arguments if type(one) in plain]
    if sum(storage.nbytes() for _, storage in storages) > _MOST_BYTES:
        return []
    return [
        (dtype, bytearray(ctypes.string_at(storage.data_ptr(), storage.nbytes())))
        for dtype, storage in storages
    ]


def _agree(dtype: Any, first: bytearray, second: bytearray) -> bool:
    if first == second:
        return True
    if not dtype.is_floating_point or dtype.itemsize == 1 or len(first) != len(second):
        return False
    torch, count = sys.modules["torch"], len(first) // dtype.itemsize
    one, other = (torch.frombuffer(x, dtype=dtype, count=count).float() for x in (first, second))
    typical = one.nan_to_num(0, 0, 0).abs().mean(dtype=torch.float64).item()
    return bool(torch.allclose(one, other, _TOLERANCE, _TOLERANCE * typical, equal_nan=True))


@dataclass
class _Group:
    """Candidates whose outputs agree."""

    snapshot: Snapshot
    timings: list[list[float]] = field(default_factory=list)


class Outliers:
    """The executed candidates of one tuning, grouped by their outputs."""

    def __init__(self) -> None:
        self._groups: list[_Group] = []

    @property
    def disagree(self) -> bool:
        return len(self._groups) > 1

    def add(self, snapshot: Snapshot, timings: list[float]) -> None:
        """Take in a candidate, and make the first of the smallest group the fastest so far.

        That rewrites earlier candidates' timings, which the autotuner holds until it has them all.
        """
        if len(self._groups) > _MOST_GROUPS:
            return
        self._group_of(snapshot).timings.append(timings)
        smallest = min(self._groups, key=lambda group: len(group.timings))
        for group in self._groups:
            group.timings[0][:] = [OUTLIER if group is smallest else EXECUTED] * len(timings)

    def _group_of(self, snapshot: Snapshot) -> _Group:
        for group in self._groups:
            pairs = zip(group.snapshot, snapshot, strict=False)
            if all(_agree(dtype, first, second) for (dtype, first), (_, second) in pairs):
                return group
        self._groups.append(_Group(snapshot))
        return self._groups[-1]
