"""JUnit out: one flat suite for each target, in the dialect of Jenkins' junit-10.xsd.

It is rendered from a template. Building a large night's tree with junitparser takes longer than
any other part of the report.
"""

import html
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, islice
from typing import Literal, NamedTuple

from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import Result

from ..model.findings import title
from ..model.report import Report
from ..model.states import is_plain_pass, is_unexpected
from ..model.text import clean, one_line, shortened
from .templating import environment


class Problem(NamedTuple):
    """The element inside a test case that did not plainly pass."""

    tag: Literal["failure", "error", "skipped"]
    message: str
    type: str
    text: str = ""


Test = tuple[str, str, str, Problem | None]
"""A test case's name, class name, time and problem."""


@dataclass
class Suite:
    name: str
    tests: list[Test]
    seconds: float = 0
    versions: Sequence[tuple[str, str]] = ()

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(problem.tag for _, _, _, problem in self.tests if problem)


_JINJA = environment()


def junit_xml(report: Report) -> Iterator[bytes]:
    """Yield the file in parts. It has a failure or an error just when the exit code is not 0."""
    pieces = _JINJA.get_template("junit.xml.j2").generate(suites=_suites(report))
    while part := "".join(islice(pieces, 10_000)):
        yield part.encode()


def _suites(report: Report) -> Iterator[Suite]:
    errors = {r.id: finding.shortfall for finding in report.missing for r in finding.results}
    errors |= {r.id: f"Answer lost. {title(r)}" for one in report.lost for r in one.results}
    by_target: dict[str, list[Result]] = {}
    for result in report.judged:
        by_target.setdefault(result.target, []).append(result)
    for target, results in by_target.items():
        distinct = groupby(result.versions for result in results)
        versions = {(clean(name), clean(v)) for found, _ in distinct for name, v in found.items()}
        tests = [_test(result, errors) for result in results]
        yield Suite(clean(target), tests, sum(one.seconds for one in results), sorted(versions))
    if faults := _other_faults(report, bool(errors)):
        tests = [
            (clean(name), "runners", "0.000", Problem("error", clean(said), Outcome.RUNNER_FAULT))
            for name, said in faults.items()
        ]
        yield Suite("runners", tests)


def _other_faults(report: Report, has_errors: bool) -> dict[str, str]:
    """Return, by name, what makes the report red and belongs to none of its cases."""
    red = (result for finding in report.missing + report.lost for result in finding.results)
    told = {one_line(one.message, 600) for one in red if one.outcome is Outcome.RUNNER_FAULT}
    faults = (fault for fault in report.faults if fault.message not in told)
    named = {f"fault {n} on {fault.where}": fault.message for n, fault in enumerate(faults, 1)}
    if report.exit_code and not (named or has_errors or report.unexpected):
        return {"the run": report.headline}
    return named


def _test(result: Result, errors: Mapping[str, str]) -> Test:
    # The schema allows no properties on a case, so the class name carries the evidence.
    group = _class_name(result.target, result.suite, result.library, result.evidence)
    problem = None
    if result.id in errors:
        problem = _explained("error", errors[result.id], result)
    elif not is_plain_pass(result):
        problem = _problem(result)
    return clean(result.id), group, f"{result.seconds:.3f}", problem


@lru_cache(maxsize=64)
def _class_name(*parts: str) -> str:
    """Join the parts, and escape them for the template."""
    return html.escape(clean(".".join(parts)))


def _problem(result: Result) -> Problem | None:
    if is_unexpected(result):
        return _explained("failure", title(result), result)
    if result.outcome is Outcome.PASS:
        return None
    known = result.expected if result.answered else None
    said = f"expected: {known.reason}" if known else result.message
    return Problem("skipped", one_line(said), result.outcome)


def _explained(tag: Literal["failure", "error"], heading: str, result: Result) -> Problem:
    message = one_line(result.message)
    if message and not heading.endswith(message):
        heading = f"{heading}: {message}"
    lines = (result.location, result.message, result.native, result.reproduce)
    return Problem(tag, heading, result.outcome, "\n".join(map(shortened, filter(None, lines))))
