"""Comparing two boards, for `gfxmatrix diff`."""

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.results import falls_short

from .board import Board
from .changes import FAILURES, Kind, Pair, changed_settings, compare
from .entries import Entry
from .modules import SkippedModules


class Diff:
    """What changed from one set of records to another."""

    def __init__(self, old: Board, new: Board) -> None:
        # If each side is one stack, the stacks' names need not match.
        across = all(len({key.stack for key in side.cells}) == 1 for side in (old, new))
        before, after = _by_id(old, across), _by_id(new, across)
        night = len(new.nights) - 1
        modules = SkippedModules(entry.current for entry in after.values())
        unasked = (entry.result for case, entry in before.items() if case not in after)
        pairs = [Pair(result, modules.result_for(result)) for result in unasked]
        for case, entry in after.items():
            earlier = before[case].result if case in before else None
            if entry.missed and not (earlier and earlier.answered):
                earlier = entry.result  # the new side itself once had the answer
            pairs.append(Pair(earlier, entry.current, bool(entry.flakiness(night))))
        shared = [case for case in after if case in before]
        self.changes = compare(pairs)
        self.settings = changed_settings(
            (old.answer(before[case]), new.answer(after[case])) for case in shared
        )
        self.trouble = ""
        """Why the comparison cannot be trusted, if no change says so."""
        if not any(before[case].result.answered or after[case].current.answered for case in shared):
            self.trouble = "No case that both sides asked has an answer on either."
        elif any(not e.current.answered and falls_short(e.current) for e in after.values()):
            self.trouble = "The new side is incomplete: some of its cases have no answer."

    @property
    def exit_code(self) -> ExitCode:
        kinds = {change.kind for change in self.changes}
        if kinds & FAILURES:
            return ExitCode.UNEXPECTED
        if Kind.LOST in kinds or self.trouble:
            return ExitCode.RUNNER_FAULT
        return ExitCode.AS_EXPECTED


def _by_id(board: Board, without_stack: bool) -> dict[str, Entry]:
    def name(entry: Entry) -> str:
        result = entry.result
        return result.id.rpartition("/")[0] if without_stack and result.stack else result.id

    return {name(entry): entry for entry in board.entries()}
