"""Everything that a report says, worked out once for all formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Result, exit_code, falls_short, shortfalls
from gfxmatrix.matrix.vocabulary import RUNNER_FAULTS

from .board import Board
from .builds import same_builds
from .changes import Change, Kind, Pair, changed_settings, compare
from .entries import Entry, Run
from .findings import Finding, by_cause
from .states import CellKey, cell_of, is_plain_pass, is_unexpected, on_hardware
from .table import Table
from .text import count, listed, one_line

ALL_WELL = "As expected"
_STRONGEST_LAST = list(reversed(Evidence))


@dataclass(frozen=True)
class Fault:
    """Something that went wrong with a runner or a job, and the targets that it hit."""

    where: str
    message: str


@dataclass(frozen=True)
class Comparison:
    """One case, answered by a GPU and by the virtual device with the same builds."""

    hardware: Result
    virtual: Result


@dataclass(frozen=True)
class OwnRun:
    """The run that writes a report, and that the report's verdict is then about."""

    results: Sequence[Result]
    exit_code: ExitCode | None = None
    """If given, the run's real exit code, which can have reasons that are not in its record."""


class Report:
    """A board, with a verdict on its last night or on one run.

    The table shows all that the board knows. The exit code, the headline, JUnit and the
    annotations all derive from `judged` and `faults`, so that they cannot disagree.
    """

    def __init__(
        self,
        board: Board,
        job_faults: Sequence[Fault] = (),
        own: OwnRun | None = None,
        require: Evidence | None = None,
    ) -> None:
        self.board, self.own, self.require = board, own, require
        self._job_faults = job_faults
        self.table = Table(board, [fault.where for fault in job_faults])
        self.entries = self.table.entries()

    # The verdict

    @cached_property
    def judged(self) -> list[Result]:
        """One result for each case that the verdict is about."""
        if self.own:
            return [result for result in self.own.results if result.suite != RUNNER_FAULTS]
        latest: dict[str, Result] = {}
        for attempts in self.board.last.attempts.values():
            both = {
                case: max(latest[case], attempts[case], key=_urgency)
                for case in latest.keys() & attempts.keys()
            }
            latest |= attempts | both
        judged = []
        for entry in self.entries:
            if result := latest.get(entry.result.id):
                # A pass on the virtual device does not clear a failure on hardware.
                outranked = result is not entry.result and not entry.missed
                judged.append(entry.result if outranked and is_unexpected(entry.result) else result)
        return judged

    @cached_property
    def _fault_lines(self) -> list[Result]:
        if self.own:
            return [one for one in self.own.results if one.outcome is Outcome.RUNNER_FAULT]
        return [fault for job in self.board.last.faults.values() for fault in job]

    @cached_property
    def _deciding(self) -> list[Result]:
        """The results and fault lines that decide the exit code.

        Most results are plain passes. These only show that their target has answered, so one
        for each target stands for the rest.
        """
        lines = [one for one in self._fault_lines if one.suite == RUNNER_FAULTS]
        plain: dict[tuple[str, str], Result] = {}
        for one in self.judged:
            if not is_plain_pass(one) or one.least_evidence or self.require:
                lines.append(one)
            else:
                plain[one.target, one.stack] = one
        return [*lines, *plain.values()]

    @cached_property
    def unexpected(self) -> list[Finding]:
        return by_cause(filter(is_unexpected, self._deciding))

    @cached_property
    def lost(self) -> list[Finding]:
        """Cases that had an answer and have none now. A single run answers only for itself."""
        if self.own:
            return []
        asked = self.board.last.before
        return by_cause(e.missed for e in self.entries if e.missed and e.result.id in asked)

    @cached_property
    def missing(self) -> list[Finding]:
        """The other cases that stand in the way of exit 0: no answer, or too weak a one."""
        lost = {result.id for finding in self.lost for result in finding.results}
        short = shortfalls(self._deciding, self.require)
        return by_cause(
            one
            for one in short
            if one.suite != RUNNER_FAULTS and one.id not in lost and not is_unexpected(one)
        )

    @cached_property
    def _unanswered(self) -> list[Result]:
        return [one for one in self._deciding if not one.answered and one.suite != RUNNER_FAULTS]

    @cached_property
    def not_run(self) -> list[Finding]:
        """Cases that have no answer, and need none."""
        red = {result.id for finding in self.lost + self.missing for result in finding.results}
        return by_cause(one for one in self._unanswered if one.id not in red)

    @cached_property
    def unchecked(self) -> list[Finding]:
        """Passes whose kernels a limit of ours kept from being executed."""
        return by_cause(one for one in self.judged if one.our_limit and is_plain_pass(one))

    @cached_property
    def faults(self) -> list[Fault]:
        """What went wrong with runners and jobs, and with the run outside its cases."""
        faults = []
        if recorded := by_cause(one for one in self._fault_lines if falls_short(one)):
            # A fault is recorded once, so the cases that it blocked tell which targets it hit.
            blocked = [one for one in self._unanswered if one.cause is Cause.RUNNER_FAULT]
            for finding in recorded:
                hit = [one for one in blocked if finding.example.message in one.message]
                targets = listed(result.target for result in finding.results + hit)
                faults.append(Fault(targets, finding.message))
        if self.own and self.own.exit_code and not exit_code(self._deciding):
            said = f"The run exited {self.own.exit_code:d} for a reason outside its cases."
            faults.append(Fault("this run", f"{said} See its output."))
        return [*faults, *self._job_faults]

    @cached_property
    def exit_code(self) -> ExitCode:
        if self.own and self.own.exit_code is not None:
            return self.own.exit_code
        code = exit_code(self._deciding, self.require)
        if self.faults or (self.lost and not code):
            return ExitCode.RUNNER_FAULT
        return code

    @cached_property
    def verdict(self) -> str:
        """What is red, in a few words."""
        unexpected = {result.id for finding in self.unexpected for result in finding.results}
        regressed = sum(
            result.id in unexpected
            for change in self.changes
            if change.kind is Kind.REGRESSION
            for result in change.finding.results
        )
        missing = [result for finding in self.missing for result in finding.results]
        too_weak = sum(result.answered for result in missing)
        other = "other unexpected result" if regressed else "unexpected result"
        counts = [
            (regressed, "case", " regressed"),
            (len(unexpected) - regressed, other, ""),
            (_size(self.lost), "answer", " lost"),
            (
                len(self.faults),
                "fault" if self.own and not self._fault_lines else "runner fault",
                "",
            ),
            (len(missing) - too_weak, "answer", " missing"),
            (too_weak, "answer", " weaker than required"),
        ]
        parts = [count(number, noun) + verb for number, noun, verb in counts if number]
        return ", ".join(parts) or (ALL_WELL if self.judged else "Nothing ran")

    @cached_property
    def coverage(self) -> str:
        total = len(self.judged)
        return f"{total - len(self._unanswered):,} of {count(total, 'case')} answered"

    @property
    def headline(self) -> str:
        return f"{self.verdict} ({self.coverage})"

    @cached_property
    def red_cells(self) -> set[CellKey]:
        """The cells that have a part in a red verdict."""
        findings = self.unexpected + self.lost + self.missing
        faulty = {fault.where for fault in self._job_faults}
        faulty |= {one.target for one in self._fault_lines if falls_short(one)}
        red = {cell_of(result) for finding in findings for result in finding.results}
        return red | {key for key in self.table.cells if key.target in faulty}

    # The rest of the board

    @cached_property
    def earlier(self) -> list[Finding]:
        """What is red on the board, and outside the verdict: other runs found it."""
        told = {r.id for one in self.unexpected + self.lost + self.missing for r in one.results}
        red = (
            result
            for cell in self.table.in_order()
            for result in [*(entry.current for entry in cell.lost), *cell.unexpected]
        )
        return by_cause({one.id: one for one in red if one.id not in told}.values())

    @property
    def earlier_text(self) -> str:
        """A sentence to go under the headline if `earlier` has anything, and else ""."""
        if not self.earlier:
            return ""
        cases = count(_size(self.earlier), "case")
        return f"From other runs, the table also has {cases} with an unexpected or a lost answer."

    @cached_property
    def last_runs(self) -> list[Run]:
        return [run for run in self.board.runs if run.night == len(self.board.nights) - 1]

    @cached_property
    def warnings(self) -> list[str]:
        own = [warning for run in self.last_runs for warning in run.header.warnings]
        return [one_line(warning, 600) for warning in dict.fromkeys(self.board.warnings + own)]

    @cached_property
    def changes(self) -> list[Change]:
        """What the last night changed. Lost answers are told apart, since they stay news."""
        if len(self.board.nights) < 2:
            return []
        before, night = self.board.last.before, len(self.board.nights) - 1
        pairs = [Pair(entry.result, None) for entry in self.board.last.dropped]
        for entry in self.entries:
            old = before.get(entry.result.id, entry)
            pairs.append(
                Pair(old.result if old else None, entry.result, bool(entry.flakiness(night)))
            )
        return compare(pairs)

    @cached_property
    def changed_settings(self) -> list[str]:
        """The versions, builds, commits and variables that the last night changed."""
        board = self.board
        return changed_settings(
            (board.answer(old), board.answer(entry))
            for entry in self.entries
            if (old := board.last.before.get(entry.result.id))
        )

    @cached_property
    def flaky(self) -> list[tuple[Entry, str]]:
        night = len(self.board.nights) - 1
        suspects = (e for e in self.entries if e.flips or e.recoveries)
        return [(entry, how) for entry in suspects if (how := entry.flakiness(night))]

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


def _urgency(result: Result) -> tuple[bool, bool, int]:
    """Rank two jobs' results for one case: bad news first, and then the stronger evidence."""
    return is_unexpected(result), falls_short(result), _STRONGEST_LAST.index(result.evidence)


def _size(findings: Sequence[Finding]) -> int:
    return sum(len(finding.results) for finding in findings)
