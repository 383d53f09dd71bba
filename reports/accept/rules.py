"""Writing the `[[expect]]` rules that cover some results, and nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.matching import read_match
from gfxmatrix.matrix.outcomes import Cause, Outcome, Role, Verdict
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.schema import Table
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM, OWN_TESTS

from ..model.findings import title
from ..model.states import processor_of

# These say that the night went wrong, and nothing about the case.
_ACCIDENTS = frozenset({Cause.INTERRUPTED, Cause.DESELECTED, Cause.RUNNER_FAULT, Cause.UNKNOWN})


def rejudged(results: Iterable[Result], expectations: Expectations) -> list[Result]:
    """Return the results with today's expectations, leaving out probes and canaries."""
    judged = []
    for result in results:
        expected = expectations.of(result)
        # An xfail mark is an expectation that only the record knows.
        if result.suite in (OWN_TESTS, OWN_PROGRAM) and result.verdict is Verdict.AS_EXPECTED:
            expected = expected or result.expected
        now = replace(result, expected=expected)
        if now.role is result.role is Role.SUPPORT:
            judged.append(now)
    return judged


def failures(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.verdict is Verdict.REGRESSION]


def excusable(results: Iterable[Result]) -> list[Result]:
    """Return the unanswered results that no rule allows yet, and that one could."""
    return [one for one in results if one.cause and one.cause not in _ACCIDENTS and not one.excused]


def listed_cases(results: Sequence[Result], matrix: Matrix) -> dict[str, Case]:
    """Return the matrix's cases: its own, and those that it has for the results' targets."""
    targets = sorted({result.target for result in results})
    suites = sorted({result.suite for result in results} & matrix.vocabulary.suites.keys())
    cases: dict[str, Case] = {}
    for selection in Selection(), Selection(targets, suites):
        with suppress(UsageError):  # the matrix may have none of these cases
            cases |= {case.id: case for case in expand(matrix, selection)}
    return cases


def rules_for(chosen: Sequence[Result], others: Sequence[Case], matrix: Matrix) -> list[Table]:
    """Return few rules that expect what the chosen results did, and fit no other case.

    That includes cases that are added later, so a rule leaves no axis open. Those that the matrix
    cannot list, such as a user's own tests, are named one by one.
    """
    listed = listed_cases(chosen, matrix)
    places: dict[tuple[str, str, str], list[Case]] = {}
    for case in (listed | {case.id: case for case in [*others, *chosen]}).values():
        places.setdefault(_place(case), []).append(case)
    groups: dict[tuple[object, ...], list[Result]] = {}
    for one in chosen:
        key = (*_place(one), one.target, one.stack, one.id in listed, repr(_expectation(one)))
        groups.setdefault(key, []).append(one)
    rules = []
    for group in groups.values():
        first, place = group[0], places[_place(group[0])]
        wanted = {case.id for case in group}
        candidates = _by_value(group) if first.id in listed else _by_name(group)
        rules += [one | _expectation(first) for one in _exact(candidates, wanted, place, matrix)]
    return _joined(_joined(rules, "dtype"), "target")


def _expectation(result: Result) -> Table:
    if result.cause:
        return {"cause": result.cause.value, "reason": title(result)}
    if result.outcome is Outcome.PASS:
        return {"outcome": "pass", "reason": "Works now, though an earlier rule says otherwise"}
    # A flaky case may pass next time.
    outcome = [result.outcome.value, "pass"] if result.flaky else result.outcome.value
    return {"outcome": outcome, "reason": title(result)}


def _place(case: Case) -> tuple[str, str, str]:
    """Return the cases' neighbourhood: a rule for `gfx90a` also fits `gfx90a:xnack+`."""
    return case.suite, case.library, processor_of(case.target)


def _whole_place(case: Case) -> Table:
    place: Table = {"suite": case.suite, "library": case.library, "target": case.target}
    return place | {"stack": case.stack} if case.stack else place


def _exact(
    candidates: Iterable[Table], wanted: set[str], place: Sequence[Case], matrix: Matrix
) -> Iterator[Table]:
    """Yield the candidates that fit only wanted cases, and then the ids of any that are left."""
    left = set(wanted)
    for candidate in candidates:
        if not left:
            return
        try:
            match = read_match(candidate, matrix.vocabulary)
        except UsageError:
            continue  # a name that only the record knows
        fits = {case.id for case in place if match.fits_cell(case) and match.fits_details(case)}
        if fits <= wanted and fits & left:
            left -= fits
            yield candidate
    if left:
        yield {"id": sorted(left)}


def _by_name(group: Sequence[Case]) -> Iterator[Table]:
    """Yield conditions that name each test or command of the group."""
    names: dict[tuple[str, str], list[object]] = {}
    for case in group:
        if case.params.keys() in ({"test"}, {"command"}):
            ((axis, name),) = case.params.items()
            names.setdefault((case.dtype, axis), []).append(name)
    for (dtype, axis), values in names.items():
        typed = {} if dtype == NO_DTYPE else {"dtype": dtype}
        yield _whole_place(group[0]) | typed | {axis: values if len(values) > 1 else values[0]}


def _by_value(group: Sequence[Case]) -> list[Table]:
    """Return conditions that give every axis its values, and whose combinations all occur."""
    rules = [_whole_place(case) | {"dtype": case.dtype, **case.params} for case in group]
    for axis in dict.fromkeys(axis for case in group for axis in case.params):
        rules = _joined(rules, axis)
    return rules


def _joined(rules: Sequence[Table], key: str) -> list[Table]:
    """Merge the rules that differ only in `key` into one, with a list there."""
    alike: dict[str, list[Table]] = {}
    for rule in rules:
        alike.setdefault(repr(rule | {key: key in rule}), []).append(rule)
    return [
        same[0] | {key: [rule[key] for rule in same]} if len(same) > 1 else same[0]
        for same in alike.values()
    ]
