"""The board: the standing result of every case, after any number of nights."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from gfxmatrix.matrix.outcomes import Cause, Outcome
from gfxmatrix.matrix.record import Record
from gfxmatrix.matrix.results import Result, unanswered
from gfxmatrix.matrix.targets import TargetTable, known_targets
from gfxmatrix.matrix.vocabulary import RUNNER_FAULTS

from .builds import Answer
from .entries import HISTORY_NIGHTS, Entry, Run, answer_of
from .merging import is_worse, updated
from .modules import SkippedModules
from .nights import Source, earlier_nights, into_nights, tolerated
from .states import CellKey, Status
from .support import lacks_of, offered_nowhere, status_of


class Night(msgspec.Struct):
    started: datetime
    statuses: dict[CellKey, Status]
    """Of the cells that were asked about that night."""


class LastNight(msgspec.Struct):
    """What is kept of the latest night alone."""

    before: dict[str, Entry | None] = {}
    """For each of its cases, what stood until then."""
    attempts: dict[str, dict[str, Result]] = {}
    """For each job, its latest result for each case. Runs outside CI share the job ""."""
    faults: dict[str, list[Result]] = {}
    """For each job or run, its runner faults."""
    dropped: list[Entry] = []
    """Cases that it took out of the matrix."""


class Board(msgspec.Struct):
    """Every case that any record has mentioned, by cell. Nights are added oldest first."""

    runs: list[Run] = []
    nights: list[Night] = []
    cells: dict[CellKey, dict[str, Entry]] = {}
    nowhere: set[str] = set()
    """The ids of the cases that their library offers on no GPU."""
    warnings: list[str] = []
    last: LastNight = msgspec.field(default_factory=LastNight)

    def entries(self) -> Iterator[Entry]:
        for cell in self.cells.values():
            yield from cell.values()

    def answer(self, entry: Entry) -> Answer:
        return answer_of(self.runs, entry)

    def targets(self) -> TargetTable:
        """Return the built-in table of GPUs, with those that the records describe."""
        return known_targets().plus(one for run in self.runs for one in run.header.targets)

    def add_night(self, sources: Iterable[Source], tolerant: bool = False) -> None:
        """Read and merge a night's records. If `tolerant`, a bad one costs only a warning."""
        self.last = LastNight()
        first_run = len(self.runs)
        asked: set[CellKey] = set()
        for source in sources:
            with tolerated(self.warnings if tolerant else None):
                asked |= self._add_record(source.read(), source)
        runs = self.runs[first_run:]
        self.nights.append(Night(runs[0].header.started if runs else datetime.now(UTC), {}))
        self._note_statuses(asked)
        if len(self.nights) > HISTORY_NIGHTS:
            self.nights[-HISTORY_NIGHTS - 1].statuses = {}

    def count_in_last_night(self, record: Record) -> None:
        """Make the last night answer for a merged record, whichever night it is of."""
        self.last.attempts[record.header.run_id] = {one.id: one for one in record.results}

    def drop_unasked(self, targets: Container[str]) -> None:
        """Forget the cases that the last night did not ask of these targets."""
        for key, cell in list(self.cells.items()):
            if key.target in targets:
                gone = [cell.pop(case) for case in list(cell) if case not in self.last.before]
                # A case that left on an earlier night was reported then.
                self.last.dropped += [one for one in gone if one.asked == len(self.nights) - 2]
            if not cell:
                del self.cells[key]
        self._note_statuses(list(self.nights[-1].statuses))

    def miss_unasked(self, target: str, cause: Cause, why: str) -> None:
        """Count as unanswered the known cases that the last night did not ask of a target."""
        keys = [key for key in self.cells if key.target == target]
        asked = set(self.last.before)
        self._note_statuses(self._miss(keys, asked, lambda old: unanswered(old, cause, why)))

    def _miss(
        self,
        keys: Iterable[CellKey],
        asked: Container[str],
        result_for: Callable[[Result], Result | None],
    ) -> set[CellKey]:
        """Give the unasked cases of these cells an unanswered result, and return their cells."""
        changed = set()
        for key in keys:
            for case_id, entry in self.cells[key].items():
                if case_id not in asked and (result := result_for(entry.result)):
                    self.last.before.setdefault(case_id, entry)
                    self.last.attempts.setdefault("", {})[case_id] = result
                    if entry.result.answered and not result.excused:
                        self.cells[key][case_id] = replace(entry, missed=result)
                    else:
                        self.cells[key][case_id] = Entry(result, entry.run, entry.asked)
                    changed.add(key)
        return changed

    def _note_statuses(self, keys: Iterable[CellKey]) -> None:
        targets, statuses = self.targets(), self.nights[-1].statuses
        self.nowhere, lacks = offered_nowhere(self.cells, targets), lacks_of(self.cells, targets)
        for key in keys:
            statuses[key] = status_of(self.cells[key].values(), self.nowhere, lacks[key])

    def _add_record(self, record: Record, source: Source) -> set[CellKey]:
        """Merge one record, and return the cells that it asked about."""
        run, night, header = len(self.runs), len(self.nights), record.header
        files = {k: v for one in record.results if one.inputs for k, v in one.inputs.items()}
        self.runs.append(Run(replace(header, planned=[]), night, files))
        self.warnings += record.warnings
        if source.in_future:
            self.warnings.append(
                f"{record.path} is dated {header.started:%Y-%m-%d %H:%M} UTC, in the future, so "
                "it overrules no later failure. Set the runner's clock, and delete the record."
            )
        # By job, because one that is run again has put its earlier faults behind it.
        gaps = [result for result in record.results if result.cause]
        self.last.faults[header.job or header.run_id] = [
            result for result in gaps if result.outcome is Outcome.RUNNER_FAULT
        ]
        job = header.run_id if source.may_be_old else header.job
        attempts, before = self.last.attempts.setdefault(job, {}), self.last.before
        by_cell = _by_cell(record.results)
        for key, results in by_cell.items():
            cell = self.cells.setdefault(key, {})
            for result in results.values():
                old = cell.get(result.id)
                if (
                    source.may_be_old
                    and old
                    and old.asked == night
                    and not is_worse(result, old.current)
                ):
                    continue
                before.setdefault(result.id, old)
                attempts[result.id] = result
                cell[result.id] = updated(self.runs, old, Entry(result, run, night))
        if modules := SkippedModules(gaps):
            asked = {result.id for result in record.results}
            return by_cell.keys() | self._miss(self.cells, asked, modules.result_for)
        return set(by_cell)


def _by_cell(results: Iterable[Result]) -> dict[CellKey, dict[str, Result]]:
    """Sort a record's results by cell and id. Of two lines for one case, the worse counts."""
    groups: dict[tuple[str, str, str, str], dict[str, Result]] = defaultdict(dict)
    for result in results:
        if result.suite != RUNNER_FAULTS:
            group = groups[result.target, result.library, result.dtype, result.stack]
            first = group.setdefault(result.id, result)
            if first is not result and not is_worse(first, result):
                group[result.id] = result
    return {CellKey(*key): group for key, group in groups.items()}


def board_of(sources: Sequence[Source], history: Sequence[Source] = ()) -> Board:
    """Merge records. Those in `history` come first, whatever their dates."""
    board = Board()
    for night in earlier_nights(history, sources) + into_nights(sources):
        board.add_night(night)
    return board
