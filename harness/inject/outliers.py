"""Compares an autotuner's candidates, and chooses the one whose outputs are least like the rest.

Only the winner's numbers reach the program's assertions. Outputs that differ prove no fault, since
partial sums and scratch buffers depend on the tile sizes. But a GPU may choose any candidate. So
the most suspect one wins, the assertions decide about it, and the others remain in doubt.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gfxmatrix.matrix.outcomes import Cause

from ..virtual.journal import Event, Kind
from .candidates import EXECUTED, NOT_EXECUTED
from .regions import Region, regions_among, regions_behind

_POISON = b"\xff\xff"  # in fresh device memory
_MOST_MEBIBYTES = 256
_MOST_GROUPS = 4  # with more, the outputs are meant to differ

Snapshot = list[bytearray]
"""What each region holds."""


@dataclass
class _Group:
    """Candidates whose outputs agree."""

    first: Any
    outputs: Snapshot
    left_behind: Snapshot
    """The same, after the autotuner's hooks have restored what they do."""
    size: int = 1

    @cached_property
    def unwritten(self) -> int:
        """Roughly how much they leave as poison, or as the zeros of a cleared output."""
        return sum(one.count(_POISON) + one.count(bytes(4)) for one in self.outputs)


@dataclass
class Outliers:
    """The candidates of one tuning, grouped by their outputs. Each starts from the same memory."""

    kernel: str
    doubts: dict[str, Event] = field(default_factory=dict)
    """Why the winner's numbers do not vouch for the other candidates."""
    _given: list[Region] = field(default_factory=list)
    _regions: list[Region] = field(default_factory=list)
    _initial: Snapshot = field(default_factory=list)
    _last_written: Snapshot = field(default_factory=list)
    _outputs: Snapshot | None = None
    _groups: list[_Group] = field(default_factory=list)

    def watch(self, arguments: Iterable[Any]) -> bool:
        """Remember what a launch's arrays hold. Return whether there are any to compare."""
        given = regions_among(arguments)
        # An autotuner may use us for a second tuning, and the first one's memory must not return.
        if given == self._given and self._holds(self._last_written):
            return bool(self._regions)
        regions = given + regions_behind(given)
        if sum(one.size for one in regions) > _MOST_MEBIBYTES << 20:
            regions = []
            self._doubt(
                f"its arrays are over {_MOST_MEBIBYTES} MiB, too large to compare", Cause.TOO_LARGE
            )
        self._given, self._regions, self._groups = given, regions, []
        self._initial = self._last_written = [bytearray(one.memory) for one in regions]
        return bool(regions)

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Start from the initial memory, and go back to it."""
        self._write(self._initial)
        try:
            yield
        finally:
            self._write(self._initial)

    def attempt(self, candidate: Any, time: Callable[[], float]) -> float:
        """Return the time of a candidate, and compare its outputs with the others'."""
        with self.undoing():
            self._outputs = None
            taken = time()
            if taken == NOT_EXECUTED:
                self._doubt("one was not executed", Cause.TOO_LARGE)
            elif taken == EXECUTED:
                self._add(candidate)
        return taken

    def keep_outputs(self) -> None:
        """Take the candidate's outputs now, before a hook of the autotuner restores them."""
        self._outputs = self._read()

    @property
    def winner(self) -> Any:
        """The first candidate of the smallest group, or None if they all agree."""
        return self._suspect.first if len(self._groups) > 1 else None

    def leave_winners_writes(self) -> None:
        """Leave memory as the timing of the winner does on a GPU, where nothing undoes it."""
        if self._groups:
            self._write(self._suspect.left_behind)

    @property
    def _suspect(self) -> _Group:
        if len(self._groups) == 1:
            return self._groups[0]
        return min(self._groups, key=lambda group: (group.size, -group.unwritten))

    def _add(self, candidate: Any) -> None:
        left_behind = self._read()
        outputs = self._outputs or left_behind
        if outputs == self._initial and not self.doubts:
            self._doubt("one changed none of its arrays, which left nothing to compare")
        tolerance = max((one.tolerance for one in self._regions), default=0)
        for group in self._groups:
            pairs = zip(self._regions, group.outputs, outputs, strict=True)
            if all(region.agree(first, second, tolerance) for region, first, second in pairs):
                group.size += 1
                return
        if self._groups:
            self._doubt("they gave different outputs, and only one's were checked")
        if len(self._groups) <= _MOST_GROUPS:
            self._groups.append(_Group(candidate, outputs, left_behind))

    def _doubt(self, why: str, cause: Cause = Cause.NOT_MODELLED) -> None:
        self.doubts[why] = Event(Kind.UNDECIDED, self.kernel, why, cause)

    def _holds(self, snapshot: Snapshot) -> bool:
        return not any(map(Region.differs_from, self._regions, snapshot))

    def _read(self) -> Snapshot:
        """Copy only the regions that have changed."""
        pairs = zip(self._regions, self._initial, strict=True)
        return [bytearray(one.memory) if one.differs_from(old) else old for one, old in pairs]

    def _write(self, snapshot: Snapshot) -> None:
        for region, content in zip(self._regions, snapshot, strict=True):
            if region.differs_from(content):
                memoryview(region.memory).cast("B")[:] = content
        self._last_written = snapshot
