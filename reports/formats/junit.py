"""JUnit out: one flat suite for each target, in the dialect of Jenkins' junit-10.xsd."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import IO

from junitparser import Attr, Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import Result

from ..model.findings import title
from ..model.report import Report
from ..model.states import is_plain_pass, is_unexpected
from ..model.text import clean, one_line, shortened

Problem = Failure | Error | Skipped


class _Case(TestCase):
    """A test case whose time is text, so that it keeps the schema's three decimals."""

    time = Attr()


def write_junit(report: Report, file: IO[bytes]) -> None:
    """Write the judged cases. There is a failure or an error just when the exit code is not 0."""
    errors = {r.id: finding.shortfall for finding in report.missing for r in finding.results}
    errors |= {r.id: f"Answer lost. {title(r)}" for one in report.lost for r in one.results}
    by_target: dict[str, list[Result]] = {}
    for target, results in groupby(report.judged, key=lambda result: result.target):
        by_target.setdefault(target, []).extend(results)
    document = JUnitXml("gfxmatrix")
    for target, own in by_target.items():
        document.add_testsuite(_suite_of_target(target, own, errors))
    if faults := _other_faults(report, bool(errors)):
        cases = [TestCase(clean(name), "runners", 0) for name in faults]
        problems = [Error(message, Outcome.RUNNER_FAULT.value) for message in faults.values()]
        document.add_testsuite(_suite("runners", cases, zip(cases, problems, strict=True), 0))
    document.write(file)


def _other_faults(report: Report, has_errors: bool) -> dict[str, str]:
    """Return, by name, what makes the report red and belongs to none of its cases."""
    red = (result for finding in report.missing + report.lost for result in finding.results)
    told = {one_line(one.message, 600) for one in red if one.outcome is Outcome.RUNNER_FAULT}
    faults = (fault for fault in report.faults if fault.message not in told)
    named = {f"fault {n} on {fault.where}": fault.message for n, fault in enumerate(faults, 1)}
    if report.exit_code and not (named or has_errors or report.unexpected):
        return {"the run": report.headline}
    return named


def _suite_of_target(
    target: str, results: Sequence[Result], errors: Mapping[str, str]
) -> TestSuite:
    cases, problems, seconds = [], [], 0.0
    versions: list[dict[str, str]] = [{}]
    for result in results:
        # The schema allows no properties on a case, so the class name carries the evidence.
        group = _class_name(target, result.suite, result.library, result.evidence)
        cases.append(case := _Case(clean(result.id), group))
        case.time = f"{result.seconds:.3f}"
        seconds += result.seconds
        if result.versions != versions[-1]:
            versions.append(result.versions)
        if errors and result.id in errors:
            problems.append((case, _explained(Error, errors[result.id], result)))
        elif not is_plain_pass(result) and (problem := _problem(result)) is not None:
            problems.append((case, problem))
    pairs = sorted({pair for found in versions for pair in found.items()})
    return _suite(target, cases, problems, seconds, pairs)


def _suite(
    name: str,
    cases: Sequence[TestCase],
    problems: Iterable[tuple[TestCase, Problem]],
    seconds: float,
    versions: Iterable[tuple[str, str]] = (),
) -> TestSuite:
    suite = TestSuite(clean(name))
    for component, version in [("producer", "gfxmatrix"), *versions]:
        suite.add_property(clean(component), clean(version))
    suite.extend(cases)
    # Counted here, since junitparser's own count parses every case again.
    kinds: Counter[type] = Counter()
    for case, problem in problems:
        case.append(problem)
        kinds[type(problem)] += 1
    suite.tests, suite.time = len(cases), round(seconds, 3)
    suite.failures, suite.errors, suite.skipped = kinds[Failure], kinds[Error], kinds[Skipped]
    return suite


@lru_cache(maxsize=64)
def _class_name(*parts: str) -> str:
    return clean(".".join(parts))


def _problem(result: Result) -> Problem | None:
    if is_unexpected(result):
        return _explained(Failure, title(result), result)
    if result.outcome is Outcome.PASS:
        return None
    known = result.expected if result.answered else None
    said = f"expected: {known.reason}" if known else result.message
    return Skipped(one_line(said), result.outcome.value)


def _explained(kind: type[Failure | Error], heading: str, result: Result) -> Problem:
    message = one_line(result.message)
    is_news = message and not heading.endswith(message)
    problem = kind(f"{heading}: {message}" if is_news else heading, result.outcome.value)
    lines = (result.location, result.message, result.native, result.reproduce)
    problem.text = "\n".join(shortened(text) for text in lines if text)
    return problem
