"""Turning a run's failures into expectations in a matrix file."""

import os
import shutil
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit
from msgspec.structs import replace

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix, load_matrix
from gfxmatrix.matrix.matching import read_match
from gfxmatrix.matrix.outcomes import Role, Verdict
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.schema import Table

from .model.causes import title
from .model.partial import separating_rules


def unaccepted(results: Sequence[Result], matrix: Matrix) -> list[Result]:
    """Judged by the matrix as it is now. A probe or a canary gone wrong is never accepted."""
    expectations = Expectations(matrix.expectations)
    failures = []
    for result in results:
        now = replace(result, expected=expectations.of(result))
        if now.verdict is Verdict.REGRESSION and now.role is result.role is Role.SUPPORT:
            failures.append(result)
    return failures


def rules_for(failures: Sequence[Result], others: Sequence[Case], matrix: Matrix) -> list[Table]:
    """As few rules as name these cases and no other, in the run or in the matrix."""
    failed = {result.id for result in failures}
    targets = sorted({result.target for result in failures})
    suites = sorted({result.suite for result in failures} & matrix.vocabulary.suites.keys())
    everything = {case.id: case for case in [*others, *failures]}
    with suppress(UsageError):  # the matrix may have none of these cases
        for selection in Selection(targets, suites), Selection():
            everything |= {c.id: c for c in expand(matrix, selection) if c.id not in failed}
    places: dict[tuple[str, str, str], list[Case]] = {}
    for case in everything.values():
        places.setdefault(_place(case), []).append(case)

    groups: dict[tuple[object, ...], list[Result]] = {}
    for result in failures:
        key = (
            result.suite,
            result.library,
            result.target,
            result.stack,
            result.flaky,
            title(result),
        )
        groups.setdefault(key, []).append(result)
    rules = []
    for group in groups.values():
        first = group[0]
        # A flaky case may pass next time.
        outcome = [first.outcome.value, "pass"] if first.flaky else first.outcome.value
        for conditions in _conditions(group, places[_place(first)], matrix):
            rules.append(conditions | {"outcome": outcome, "reason": title(first)})
    return _joined(_joined(rules, "dtype"), "target")


def _place(case: Case) -> tuple[str, str, str]:
    """A rule for `gfx90a` also fits `gfx90a:xnack+`."""
    return case.suite, case.library, case.target.partition(":")[0]


def _conditions(group: Sequence[Case], place: Sequence[Case], matrix: Matrix) -> Iterator[Table]:
    wanted = {case.id for case in group}
    left = set(wanted)
    for candidate in _candidates(group, [case for case in place if case.id not in wanted]):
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


def _candidates(group: Sequence[Case], others: Sequence[Case]) -> Iterator[Table]:
    first = group[0]
    whole: Table = {"suite": first.suite, "library": first.library, "target": first.target}
    whole |= {"stack": first.stack} if first.stack else {}
    yield whole
    for dtype in dict.fromkeys(case.dtype for case in group):
        yield whole | {"dtype": dtype}
        failing, working = (
            [c for c in cases if (c.dtype, c.target, c.stack) == (dtype, first.target, first.stack)]
            for cases in (group, others)
        )
        for rule in separating_rules(failing, working)[0]:
            yield whole | {"dtype": dtype} | dict(rule)


def _joined(rules: Sequence[Table], key: str) -> list[Table]:
    """Rules that differ only in `key` become one, with a list there."""
    alike: dict[str, list[Table]] = {}
    for rule in rules:
        alike.setdefault(repr(rule | {key: key in rule}), []).append(rule)
    return [
        same[0] | {key: [rule[key] for rule in same]} if len(same) > 1 else same[0]
        for same in alike.values()
    ]


def as_toml(rules: Sequence[Mapping[str, object]]) -> str:
    tables = tomlkit.aot()
    for rule in rules:
        table = tomlkit.item(dict(rule))
        if "id" in rule:
            table["id"].multiline(True)
        tables.append(table)
    return tomlkit.dumps({"expect": tables})


def add_rules(path: Path, rules: Sequence[Table]) -> None:
    """At the end, since the last match wins. What the file holds stays as it is."""
    path = path.resolve()
    old = path.read_bytes().decode() if path.exists() else ""
    mark, text = old[:1] if old.startswith("\ufeff") else "", old.removeprefix("\ufeff")
    addition = ("\n" * (1 if text.endswith("\n") else 2) if text else "") + as_toml(rules)
    new = text + (addition.replace("\n", "\r\n") if "\r\n" in text else addition)
    try:
        tomllib.loads(new)
    except tomllib.TOMLDecodeError:  # the file has `expect = [...]`, which no table can extend
        document = tomlkit.parse(text)
        document["expect"].extend(rules)
        new = tomlkit.dumps(document)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes((mark + new).encode())
        load_matrix(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
