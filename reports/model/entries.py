"""What is remembered of each case from night to night."""

from collections.abc import Sequence

import msgspec

from gfxmatrix.matrix.record import Header
from gfxmatrix.matrix.results import Result

from .builds import Answer

HISTORY_NIGHTS = 90
FLAKY_NIGHTS = 30


class Run(msgspec.Struct):
    """A record that has been merged."""

    header: Header
    night: int
    """An index into `Board.nights`."""
    files: dict[str, str] = {}
    """A digest of each of the user's files that it read."""


class Break(msgspec.Struct, frozen=True):
    """The run in which a case stopped working, and what else changed then."""

    run: int
    changes: tuple[str, ...] = ()
    last_worked: int | None = None
    """The run before. None if the case has never worked, and this was its first answer."""

    @property
    def from_the_start(self) -> bool:
        return self.last_worked is None


class Entry(msgspec.Struct, array_like=True, gc=False):
    """The answer that stands for one case, and its history. Runs are indices into `Board.runs`."""

    result: Result
    run: int
    asked: int
    """The last night that asked for the case."""
    other: "Entry | None" = None
    """The newest answer from the other kind of device, hardware or virtual."""
    missed: Result | None = None
    """A later attempt that gave no answer, which makes `result` a lost answer."""
    broke: Break | None = None
    """Set for as long as the case does not work."""
    flips: tuple[int, ...] = ()
    """The nights on which the outcome changed, though nothing else did."""
    recoveries: tuple[int, ...] = ()
    """The nights on which it began to work again, with no change but the commit."""

    @property
    def current(self) -> Result:
        """The latest word on the case: an old answer does not stand in for a lost one."""
        return self.missed or self.result

    @property
    def has_history(self) -> bool:
        return bool(self.other or self.flips or self.recoveries)

    @property
    def once_worked(self) -> bool:
        return self.broke is not None and not self.broke.from_the_start

    def flakiness(self, night: int) -> str:
        """Say how the case has been flaky up to that night, or return "" if it has not."""
        if self.result.flaky:
            return f"{self.result.outcome}, then passed when repeated"
        if len(self.flips) < 2 and len(self.recoveries) < 2:
            return ""
        flips, recoveries = (
            sum(one > night - FLAKY_NIGHTS for one in nights)
            for nights in (self.flips, self.recoveries)
        )
        if flips > 1:
            return f"changed outcome {flips} times with the same builds and commit"
        # Failing and recovering once is an ordinary regression and its fix.
        if recoveries > 1:
            return f"failed and recovered {recoveries} times with the same builds"
        return ""


def answer_of(runs: Sequence[Run], entry: Entry) -> Answer:
    run = runs[entry.run]
    return Answer(entry.result, run.header, run.files)
