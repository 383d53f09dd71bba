"""Chooses the autotuner's winner: the candidate whose outputs are least like the others'.

Only the winner's numbers reach the program's assertions. Outputs that differ prove no fault, since
partial sums and scratch buffers depend on the tile sizes. But a GPU may choose any candidate, so it
is fair to let the most suspect one win, and the assertions decide.
"""

import ctypes
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..inject.candidates import EXECUTED, OUTLIER

_POISON = b"\xff"  # each byte of fresh device memory
_MOST_BYTES = 64 << 20
_MOST_GROUPS = 4  # with more, the outputs are meant to differ
_TOLERANCE = 0.02  # well above what another order of summing does to 16-bit numbers

Snapshot = list[tuple[Any, bytearray]]
"""The datatype and the memory of each tensor that a kernel was given."""


def _tensors_among(arguments: Iterable[Any]) -> list[Any]:
    """Return the PyTorch tensors among a launch's arguments, or none if they are too large."""
    torch = sys.modules.get("torch")
    plain = (torch.Tensor, torch.nn.Parameter) if torch else ()
    tensors = [one for one in arguments if type(one) in plain]
    return tensors if sum(one.untyped_storage().nbytes() for one in tensors) <= _MOST_BYTES else []


def _memory_of(tensor: Any) -> bytearray:
    """Copy a tensor's storage without an operator, since the program may have overridden any."""
    storage = tensor.untyped_storage()
    return bytearray(ctypes.string_at(storage.data_ptr(), storage.nbytes()))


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

    @cached_property
    def unwritten(self) -> int:
        """Roughly how much poison they leave."""
        return sum(memory.count(_POISON * 2) for _, memory in self.snapshot)


class Outliers:
    """The executed candidates of one tuning, grouped by their outputs."""

    def __init__(self) -> None:
        self._groups: list[_Group] = []
        self._latest: Snapshot = []

    @contextmanager
    def watching(self, arguments: Iterable[Any]) -> Iterator[None]:
        """Keep what a candidate's launch leaves in its tensors, before any hook restores them.

        Fresh tensors then get their poison back. Otherwise one candidate's results would fill the
        gaps that the next one leaves.
        """
        tensors = _tensors_among(arguments)
        fresh = [one.untyped_storage() for one in tensors if not _memory_of(one).strip(_POISON)]
        yield
        self._latest = [(one.dtype, _memory_of(one)) for one in tensors]
        for storage in fresh:
            ctypes.memset(storage.data_ptr(), _POISON[0], storage.nbytes())

    @property
    def disagree(self) -> bool:
        return len(self._groups) > 1

    def add(self, timings: list[float]) -> None:
        """Take in the latest candidate, and make the first of the smallest group the fastest.

        That rewrites earlier candidates' timings, which the autotuner holds until it has them all.
        """
        if len(self._groups) > _MOST_GROUPS:
            return
        self._group_of(self._latest).timings.append(timings)
        smallest = min(self._groups, key=lambda group: (len(group.timings), -group.unwritten))
        for group in self._groups:
            group.timings[0][:] = [OUTLIER if group is smallest else EXECUTED] * len(timings)

    def _group_of(self, snapshot: Snapshot) -> _Group:
        for group in self._groups:
            pairs = zip(group.snapshot, snapshot, strict=False)
            if all(_agree(dtype, first, second) for (dtype, first), (_, second) in pairs):
                return group
        self._groups.append(_Group(snapshot))
        return self._groups[-1]
