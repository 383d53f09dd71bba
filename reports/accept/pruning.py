"""Finding the rules of a matrix file that a run shows to hold no longer."""

from collections.abc import Sequence
from pathlib import Path

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expectations import Expectation
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.matching import MatchIndex
from gfxmatrix.matrix.outcomes import Outcome, Role
from gfxmatrix.matrix.results import Result

from ..model.states import processor_of
from .rules import listed_cases


def outlived(results: Sequence[Result], matrix: Matrix, path: Path) -> dict[int, Expectation]:
    """Return the file's rules that every case has outlived, by their position in the file.

    A rule stays if any case that it names still needs it, or was left out of the run.
    """
    own = [one for one in matrix.expectations if one.where.startswith(f"{path}: expect[")]
    index = MatchIndex([rule.match for rule in own])
    named: dict[int, list[Case]] = {}
    for case in (listed_cases(results, matrix) | {one.id: one for one in results}).values():
        for position in index.find(case):
            named.setdefault(position, []).append(case)
    return {
        position: own[position]
        for position, cases in sorted(named.items())
        if _all_were_run(own[position], cases)
        and all(_has_outlived(case, own[position]) for case in cases)
    }


def _all_were_run(rule: Expectation, cases: Sequence[Case]) -> bool:
    """Return whether each id, test, command and target in a rule is among the cases."""
    match = rule.match
    ids = {one for one in match.ids if "*" not in one}
    # For users' own tests, which the matrix cannot list, this is all that shows a gap.
    values = (
        allowed <= {case.params.get(axis) for case in cases}
        for axis, allowed in match.params.items()
        if axis in ("test", "command")
    )
    is_own = any("test" in case.params or "command" in case.params for case in cases)
    targets = set(map(processor_of, match.names.get("target", ()) if is_own else ()))
    has_targets = targets <= {processor_of(case.target) for case in cases}
    return ids <= {case.id for case in cases} and all(values) and has_targets


def _has_outlived(case: Case, rule: Expectation) -> bool:
    expected = rule.expected
    if not (isinstance(case, Result) and case.answered and expected.role is Role.SUPPORT):
        return False
    if not rule.software.fits(case.versions):
        return False  # the rule is about other versions, of which this run says nothing
    if not expected.outcomes:
        return True  # it only excuses a missing answer, and there is one now
    return case.outcome is Outcome.PASS and Outcome.PASS not in expected.outcomes
