"""Everything that a report says, worked out once for all formats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.outcomes import UNANSWERED, Outcome
from gfxmatrix.matrix.plan import Plan
from gfxmatrix.matrix.results import Result, exit_code

from .board import Board, Entry, Run
from .causes import Cause, by_cause
from .changes import Change, Kind, Pair, changed_versions, compare
from .nights import find_records, in_order, into_nights, read_each
from .states import blocked, on_hardware, same_builds
from .table import Table
from .text import count, listed, one_line

FLAKY_NIGHTS = 30
ALL_WELL = "Everything that ran is as expected"


@dataclass(frozen=True)
class Fault:
    where: str
    message: str


@dataclass(frozen=True)
class Comparison:
    """One case, answered by a GPU and by the virtual device with the same builds."""

    hardware: Result
    virtual: Result


class Report:
    def __init__(self, board: Board, silent_jobs: Mapping[str, str] = {}) -> None:
        """`silent_jobs`: the target of each planned job that delivered no record."""
        self.board = board
        self.silent_jobs = silent_jobs
        self.table = Table(board, silent_jobs.values())
        self.entries = self.table.entries()

    @classmethod
    def of_night(cls, plan: Plan, tonight: Sequence[Path], history: Sequence[Path]) -> "Report":
        """A night's report must appear whatever its jobs left behind, even nothing."""
        board = Board()
        delivered = in_order(find_records(tonight, board.warnings))
        own = {source.header.run_id for source in delivered}
        earlier = find_records(history, board.warnings)
        for night in into_nights(one for one in earlier if one.header.run_id not in own):
            board.add_night(read_each(night, board.warnings))
        first = len(board.runs)
        board.add_night(read_each(delivered, board.warnings))
        heard = {run.header.job for run in board.runs[first:]}
        silent = {job.name: job.target for job in plan.include if job.name not in heard}
        board.retire_unplanned({job.target for job in plan.include} - set(silent.values()))
        return cls(board, silent)

    @cached_property
    def last_runs(self) -> list[Run]:
        return [run for run in self.board.runs if run.night == len(self.board.nights) - 1]

    @cached_property
    def warnings(self) -> list[str]:
        own = [warning for run in self.last_runs for warning in run.header.warnings]
        return [one_line(warning, 600) for warning in dict.fromkeys(self.board.warnings + own)]

    @cached_property
    def unexpected(self) -> list[Cause]:
        return by_cause(result for cell in self.table.in_order() for result in cell.unexpected)

    @cached_property
    def faults(self) -> list[Fault]:
        """A fault is recorded once, so the cases that it blocked tell which targets it hit."""
        recorded = by_cause(fault for job in self.board.faults.values() for fault in job)
        hit = dict.fromkeys((r.message, r.target) for cause in self.not_run for r in cause.results)
        faults = []
        for cause in recorded:
            targets = [result.target for result in cause.results]
            targets += [
                t for message, t in hit if message == f"runner fault: {cause.example.message}"
            ]
            faults.append(Fault(listed(targets), cause.message))
        for name, target in self.silent_jobs.items():
            faults.append(Fault(target, f"The job {name} delivered no record."))
        return faults

    @cached_property
    def last_results(self) -> list[Result]:
        """The cases of the last night: what stands, or the attempt that gave no answer."""
        before = self.board.before
        return [e.missed or e.result for e in self.entries if e.result.id in before]

    @cached_property
    def not_run(self) -> list[Cause]:
        return by_cause(one for one in self.last_results if one.outcome is Outcome.NOT_RUN)

    @cached_property
    def _pairs(self) -> list[Pair]:
        if len(self.board.nights) < 2:
            return []
        before = self.board.before
        pairs: list[Pair] = []
        for entry in self.entries:
            if entry.result.id not in before:
                pairs.append((entry.result, entry.result))
            elif not (entry.missed and blocked(entry.missed) and self.faults):  # told as a fault
                old = before[entry.result.id]
                pairs.append((old.result if old else None, entry.missed or entry.result))
        return pairs + [(result, None) for result in self.board.retired]

    @cached_property
    def changes(self) -> list[Change]:
        """What the last night changed."""
        return compare(self._pairs)

    @cached_property
    def version_changes(self) -> list[str]:
        return changed_versions(self._pairs)

    @cached_property
    def flaky(self) -> list[tuple[Entry, str]]:
        since = len(self.board.nights) - FLAKY_NIGHTS
        found = []
        for entry in self.entries:
            if entry.result.flaky:
                found.append((entry, f"{entry.result.outcome}, then passed when repeated"))
            elif len(entry.flips) > 1 and (flips := sum(n >= since for n in entry.flips)) > 1:
                found.append((entry, f"changed outcome {flips} times with the same builds"))
        return found

    @cached_property
    def comparisons(self) -> list[Comparison]:
        pairs = ((entry.result, entry.other.result) for entry in self.entries if entry.other)
        return [
            Comparison(one, other) if on_hardware(one) else Comparison(other, one)
            for one, other in pairs
            if same_builds(one, other)
        ]

    @cached_property
    def disagreements(self) -> list[Comparison]:
        return [one for one in self.comparisons if one.hardware.outcome is not one.virtual.outcome]

    @property
    def agreement(self) -> str:
        total, wrong = len(self.comparisons), len(self.disagreements)
        return f"The virtual device agrees with hardware on {total - wrong:,} of {total:,} cases"

    @cached_property
    def exit_code(self) -> ExitCode:
        """As if the last night had been one run."""
        if self.faults:
            return ExitCode.RUNNER_FAULT
        return exit_code(self.last_results)

    @property
    def all_well(self) -> bool:
        return self.headline == ALL_WELL

    @cached_property
    def headline(self) -> str:
        regressed = sum(len(one.pairs) for one in self.changes if one.kind is Kind.REGRESSION)
        unexpected = sum(len(cause.results) for cause in self.unexpected)
        parts = [
            regressed and f"{count(regressed, 'case')} regressed",
            unexpected and count(unexpected, "unexpected result"),
            self.faults and count(len(self.faults), "runner fault"),
        ]
        if said := ", ".join(part for part in parts if isinstance(part, str)):
            return said
        if all(result.outcome in UNANSWERED for result in self.last_results):
            return "Nothing ran"
        if self.exit_code is ExitCode.RUNNER_FAULT:
            return "The run is incomplete"
        return ALL_WELL
