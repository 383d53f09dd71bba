"""Merging: the standing result of every case, after any number of nights."""

from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from gfxmatrix.matrix.outcomes import UNANSWERED, Outcome, Verdict
from gfxmatrix.matrix.record import Header, Record
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.vocabulary import RUNNER_FAULTS

from .nights import Source, into_nights, read_each
from .states import (
    FINE,
    CellKey,
    State,
    blocked,
    on_hardware,
    same_builds,
    severity,
    speaks_of_support,
    state_of,
    version_changes,
)

HISTORY_NIGHTS = 90


class Run(msgspec.Struct):
    header: Header
    night: int


class Break(msgspec.Struct, frozen=True):
    """When a case got worse, and what else changed then."""

    run: int
    changes: tuple[str, ...]


class Entry(msgspec.Struct, array_like=True, gc=False):
    """All that is remembered of one case. Runs are indices into `Board.runs`."""

    result: Result
    run: int
    other: "Entry | None" = None
    """The newest answer from the other kind of device, hardware or virtual."""
    missed: Result | None = None
    """A later attempt that gave no answer."""
    broke: Break | None = None
    flips: tuple[int, ...] = ()
    """The nights on which the outcome changed, though no version and no commit did."""

    @property
    def current(self) -> Result:
        """For formats that show no age, in which an old pass must not stand in for a new one."""
        return (
            self.missed
            if self.missed and self.result.verdict is Verdict.AS_EXPECTED
            else self.result
        )


class Night(msgspec.Struct):
    started: datetime
    states: dict[CellKey, State]
    """Of the cells that got an answer that night."""


class Board(msgspec.Struct):
    runs: list[Run] = []
    nights: list[Night] = []
    cells: dict[CellKey, dict[str, Entry]] = {}
    warnings: list[str] = []
    before: dict[str, Entry | None] = {}
    """For each case of the last night, what stood until then."""
    faults: dict[str, list[Result]] = {}
    """Of the last night."""
    retired: list[Result] = []
    """Cases that the last night took out of the matrix."""

    def entries(self) -> Iterator[Entry]:
        for cell in self.cells.values():
            yield from cell.values()

    def add_night(self, records: Iterable[Record]) -> None:
        self.before, self.faults = {}, {}
        first_run = len(self.runs)
        answered = {key for record in records for key in self._add_record(record)}
        runs = self.runs[first_run:]
        states = {key: cell_state(self.cells[key].values()) for key in answered}
        self.nights.append(Night(runs[0].header.started if runs else datetime.now(UTC), states))
        if len(self.nights) > HISTORY_NIGHTS:
            self.nights[-HISTORY_NIGHTS - 1].states = {}

    def retire_unplanned(self, targets: Container[str]) -> None:
        """Drop the cases that the last night did not ask of these targets."""
        for key, cell in list(self.cells.items()):
            if key.target in targets:
                self.retired += [cell.pop(i).result for i in list(cell) if i not in self.before]
            if not cell:
                del self.cells[key]

    def _add_record(self, record: Record) -> list[CellKey]:
        """Returns the cells that the record answered."""
        run = len(self.runs)
        header = record.header
        self.runs.append(Run(replace(header, planned=[]), len(self.nights)))
        self.warnings += record.warnings
        # By job, because one that is run again has put its earlier faults behind it.
        self.faults[header.job or header.run_id] = [
            result for result in record.results if result.outcome is Outcome.RUNNER_FAULT
        ]

        answered = []
        for key, results in _by_cell(record.results).items():
            cell = self.cells.setdefault(key, {})
            for result in results:
                old = cell.get(result.id)
                self.before.setdefault(result.id, old)
                new = Entry(result, run)
                if result.flaky:
                    new.flips = (len(self.nights),) * 2  # it failed, and then it passed
                if old and old.result.outcome not in UNANSWERED:
                    answers = result.outcome not in UNANSWERED
                    new = self._merged(old, new) if answers else replace(old, missed=result)
                cell[result.id] = new
            if any(result.outcome not in UNANSWERED for result in results):
                answered.append(key)
        return answered

    def _merged(self, old: Entry, new: Entry) -> Entry:
        same_kind = on_hardware(old.result) == on_hardware(new.result)
        last, other = (old, old.other) if same_kind else (old.other, old)
        flips = old.flips + new.flips
        if last and last.result.outcome is not new.result.outcome:
            night = len(self.nights)
            same_night = self.runs[last.run].night == night
            if not self._changes(last, new):
                flips += (night,) * (2 if same_night else 1)  # a job that was run again
            elif same_night and severity(last.result) > severity(new.result):
                new = Entry(last.result, last.run)  # two stacks with no names to keep them apart

        if other:
            other = Entry(other.result, other.run)
            if self._stands(other, new):
                new, other = other, new
        new.other, new.flips = other, flips[-HISTORY_NIGHTS:]
        if (now := severity(new.result)) != FINE:
            worse = now > severity(old.result)
            new.broke = Break(new.run, self._changes(old, new)) if worse else old.broke
        return new

    def _stands(self, older: Entry, newer: Entry) -> bool:
        """Whether an answer outlasts a newer one from the other kind of device."""
        worse_by = severity(older.result) - severity(newer.result)
        if on_hardware(older.result):
            return worse_by > 0 or (worse_by == 0 and same_builds(older.result, newer.result))
        # Within a night, the order in which jobs start must not decide.
        same_night = self.runs[older.run].night == self.runs[newer.run].night
        return same_night and worse_by > 0

    def _changes(self, old: Entry, new: Entry) -> tuple[str, ...]:
        changes = version_changes(old.result, new.result)
        before, after = (self.runs[entry.run].header.commit[:10] for entry in (old, new))
        if before and after and before != after:
            changes.append(f"commit {before} → {after}")
        return tuple(changes)


def cell_state(entries: Iterable[Entry]) -> State:
    results = [entry.result for entry in entries if speaks_of_support(entry.result)]
    outcomes = {result.outcome for result in results}
    return state_of(outcomes, bool(outcomes & UNANSWERED) and any(map(blocked, results)))


def _by_cell(results: Iterable[Result]) -> dict[CellKey, list[Result]]:
    groups: dict[tuple[str, str, str, str], list[Result]] = {}
    for result in results:
        if result.suite != RUNNER_FAULTS:
            key = (result.target, result.library, result.dtype, result.stack)
            groups.setdefault(key, []).append(result)
    return {CellKey(*key): group for key, group in groups.items()}


def board_of(sources: Iterable[Source]) -> Board:
    board = Board()
    for night in into_nights(sources):
        board.add_night(read_each(night))
    return board
