"""Merging: the standing result of every case, after any number of nights."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from gfxmatrix.matrix.outcomes import UNANSWERED, Cause, Outcome
from gfxmatrix.matrix.record import Header, Record
from gfxmatrix.matrix.results import Result, falls_short, unanswered
from gfxmatrix.matrix.targets import TargetTable, known_targets
from gfxmatrix.matrix.vocabulary import RUNNER_FAULTS

from .builds import Answer, commit_changes, everything_changed, same_builds, software_changes
from .entries import HISTORY_NIGHTS, Break, Entry
from .modules import SkippedModules
from .nights import Source, earlier_nights, into_nights, tolerated, workflow_run
from .states import CellKey, Status, is_plain_pass, is_unexpected, on_hardware, severity, works
from .support import lacked_by_gpu, offered_nowhere, status_of


class Run(msgspec.Struct):
    header: Header
    night: int
    """An index into `Board.nights`."""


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
        return Answer(entry.result, self.runs[entry.run].header)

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
        attempts = (one for job in self.last.attempts.values() for one in job.values())
        if modules := SkippedModules(attempts):
            asked |= self._miss(list(self.cells), modules.result_for)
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
        self._note_statuses(self._miss(keys, lambda old: unanswered(old, cause, why)))

    def _miss(
        self, keys: Iterable[CellKey], result_for: Callable[[Result], Result | None]
    ) -> set[CellKey]:
        """Give the unasked cases of these cells an unanswered result, and return their cells."""
        changed = set()
        for key in keys:
            for case_id, entry in self.cells[key].items():
                if case_id not in self.last.before and (result := result_for(entry.result)):
                    self.last.before[case_id] = entry
                    self.last.attempts.setdefault("", {})[case_id] = result
                    field = "missed" if entry.result.answered else "result"
                    self.cells[key][case_id] = replace(entry, **{field: result})
                    changed.add(key)
        return changed

    def _note_statuses(self, keys: Iterable[CellKey]) -> None:
        self.nowhere, targets = offered_nowhere(self.cells), self.targets()
        for key in keys:
            lacks = lacked_by_gpu(key, self.cells[key], targets)
            self.nights[-1].statuses[key] = status_of(self.cells[key].values(), self.nowhere, lacks)

    def _add_record(self, record: Record, source: Source) -> set[CellKey]:
        """Merge one record, and return the cells that it asked about."""
        run, night, header = len(self.runs), len(self.nights), record.header
        self.runs.append(Run(replace(header, planned=[]), night))
        self.warnings += record.warnings
        if source.in_future:
            self.warnings.append(
                f"{record.path} is dated {header.started:%Y-%m-%d %H:%M} UTC, in the future, so "
                "it overrules no later failure. Set the runner's clock, and delete the record."
            )
        # By job, because one that is run again has put its earlier faults behind it.
        gaps = (result for result in record.results if result.cause)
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
                    and not _is_worse(result, old.current)
                ):
                    continue
                before.setdefault(result.id, old)
                attempts[result.id] = result
                entry = Entry(result, run, night)
                cell[result.id] = entry if _is_no_news(result, old) else self._updated(old, entry)
        return set(by_cell)

    def _updated(self, old: Entry | None, new: Entry) -> Entry:
        result = new.result
        has_answer = old is not None and old.result.outcome not in UNANSWERED
        if result.outcome in UNANSWERED:
            return self._without_answer(old, new) if old and has_answer else new
        if result.flaky:
            new.flips = (new.asked,) * 2  # it failed, and then it passed
        if old and has_answer:
            return self._merged(old, new)
        if not works(result):
            new.broke = Break(new.run, from_the_start=True)
        return new

    def _without_answer(self, old: Entry, new: Entry) -> Entry:
        """Return the entry of a case that had an answer, after an attempt that gave none."""
        then, now = self.runs[old.run], self.runs[new.run]
        if then.night == now.night and then.header.job != now.header.job:
            return old  # another job has answered it tonight
        if new.result.excused:
            return new
        return replace(old, missed=new.result, asked=new.asked)

    def _merged(self, old: Entry, new: Entry) -> Entry:
        """Return the entry of a case that had an answer, after another."""
        night = new.asked
        same_kind = on_hardware(old.result) == on_hardware(new.result)
        last, other = (old, old.other) if same_kind else (old.other, old)
        flips, recoveries = old.flips + new.flips, old.recoveries
        if last and last.result.outcome is not new.result.outcome:
            then, now = self.answer(last), self.answer(new)
            same_night = self.runs[last.run].night == night
            same_software = not software_changes(then, now)
            if same_software and works(new.result) and not works(last.result):
                recoveries += (night,)
            is_same = same_software and not commit_changes(then, now)
            if is_same:
                flips += (night,) * (2 if same_night else 1)
            # Within a workflow run, only the same job run again takes back a failure.
            is_retry = is_same and _is_new_attempt(then.header, now.header)
            in_workflow = same_night and workflow_run(now.header)
            if in_workflow and not is_retry and _is_worse(last.result, new.result):
                new = Entry(last.result, last.run, night)

        if other:
            other = Entry(other.result, other.run, night)
            if self._outlasts(other, new):
                new, other = other, new
        new.other = other
        if old.asked == night and not same_kind and on_hardware(old.result):
            new.missed = old.missed  # the virtual device cannot make up for tonight's GPU job
        new.flips, new.recoveries = flips[-HISTORY_NIGHTS:], recoveries[-HISTORY_NIGHTS:]
        if not works(new.result):
            new.broke = old.broke or Break(
                new.run, tuple(everything_changed(self.answer(old), self.answer(new)))
            )
        return new

    def _outlasts(self, older: Entry, newer: Entry) -> bool:
        """Return whether an answer stands against a newer one from the other kind of device."""
        worse_by = severity(older.result) - severity(newer.result)
        if on_hardware(older.result):
            return worse_by > 0 or (worse_by == 0 and same_builds(older.result, newer.result))
        # Within a night, the order in which jobs start must not decide.
        same_night = self.runs[older.run].night == self.runs[newer.run].night
        return same_night and worse_by > 0


def _is_no_news(result: Result, old: Entry | None) -> bool:
    """Return whether a pass leaves nothing to remember, which is true of most."""
    if result.flaky or not is_plain_pass(result):
        return False
    if old is None:
        return True
    is_alike = is_plain_pass(old.result) and old.result.device == result.device
    return is_alike and old.result.evidence is result.evidence and not old.has_history


def _is_worse(one: Result, other: Result) -> bool:
    """Return whether one result is worse news than another. No answer is worse than a good one."""

    def rank(result: Result) -> tuple[bool, bool, bool, int]:
        return is_unexpected(result), falls_short(result), not result.answered, severity(result)

    return rank(one) > rank(other)


def _is_new_attempt(before: Header, after: Header) -> bool:
    """Return whether a workflow run may have been started again between two of its records."""
    old, new = (header.environment.get("GITHUB_RUN_ATTEMPT") for header in (before, after))
    return old is None or old != new


def _by_cell(results: Iterable[Result]) -> dict[CellKey, dict[str, Result]]:
    """Sort a record's results by cell and id. Of two lines for one case, the worse counts."""
    groups: dict[tuple[str, str, str, str], dict[str, Result]] = defaultdict(dict)
    for result in results:
        if result.suite != RUNNER_FAULTS:
            group = groups[result.target, result.library, result.dtype, result.stack]
            first = group.setdefault(result.id, result)
            if first is not result and not _is_worse(first, result):
                group[result.id] = result
    return {CellKey(*key): group for key, group in groups.items()}


def board_of(sources: Sequence[Source], history: Sequence[Source] = ()) -> Board:
    """Merge records. Those in `history` come first, whatever their dates."""
    board = Board()
    for night in earlier_nights(history, sources) + into_nights(sources):
        board.add_night(night)
    return board
