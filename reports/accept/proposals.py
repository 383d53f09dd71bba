"""Deciding which rules `gfxmatrix accept` adds and removes."""

from dataclasses import dataclass, field
from pathlib import Path

from gfxmatrix.matrix.expectations import Expectation, Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import Verdict
from gfxmatrix.matrix.results import shortfalls
from gfxmatrix.matrix.schema import Table

from ..model.board import Board
from ..model.modules import SkippedModules
from .pruning import outlived
from .rules import excusable, failures, rejudged, rules_for


@dataclass
class Proposal:
    """A change to a matrix file's rules."""

    add: list[Table]
    cases: int
    """How many cases the added rules are for."""
    remove: dict[int, Expectation] = field(default_factory=dict)
    """By their position in the file."""


def accepting(board: Board, matrix: Matrix, unanswered: bool) -> Proposal:
    """Propose rules for the unexpected failures and, if asked, for the missing answers."""
    results = [entry.current for entry in board.entries()]
    judged = rejudged(results, Expectations(matrix.expectations))
    chosen = failures(judged)
    if unanswered:
        red = {one.id for one in shortfalls(judged)}
        # The tests of a skipped module are not in a run's record, so the rule names the module.
        modules = SkippedModules(results)
        lost = (entry.result for entry in board.entries() if entry.missed)
        red |= {(modules.module_of(result) or result).id for result in lost}
        chosen += excusable(one for one in judged if one.id in red)
    return Proposal(rules_for(chosen, results, matrix) if chosen else [], len(chosen))


def pruning(board: Board, matrix: Matrix, path: Path) -> Proposal:
    """Propose to remove each rule that no longer holds, and to overrule those that hold in part."""
    results = [entry.current for entry in board.entries()]
    # A flaky case that passed tonight has not been mended.
    night = len(board.nights) - 1
    steady = [entry.current for entry in board.entries() if not entry.flakiness(night)]
    remove = outlived(steady, matrix, path)
    gone = set(map(id, remove.values()))
    kept = Expectations([rule for rule in matrix.expectations if id(rule) not in gone])
    passes = [one for one in rejudged(steady, kept) if one.verdict is Verdict.UNEXPECTED_PASS]
    return Proposal(rules_for(passes, results, matrix) if passes else [], len(passes), remove)
