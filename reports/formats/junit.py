"""JUnit out: one flat suite for each target, in the dialect of Jenkins' junit-10.xsd."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from junitparser import Attr, Error, Failure, Skipped, TestCase, TestSuite

from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import Result

from ..model.findings import title
from ..model.report import Report
from ..model.states import is_unexpected
from ..model.text import clean, one_line, shortened

Problem = Failure | Error | Skipped


class _Case(TestCase):
    """A test case whose time is text, since a float can print with an exponent."""

    time = Attr()


def junit_xml(report: Report) -> Iterator[bytes]:
    """Yield the file suite by suite, so that only one is in memory.

    It has a failure or an error just when the report's exit code is not 0.
    """
    errors = {r.id: finding.shortfall for finding in report.missing for r in finding.results}
    errors |= {r.id: f"Answer lost. {title(r)}" for one in report.lost for r in one.results}
    by_target: dict[str, list[Result]] = {}
    for result in report.judged:
        by_target.setdefault(result.target, []).append(result)
    yield b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="gfxmatrix">\n'
    for target, results in by_target.items():
        versions = {pair for found in _distinct(r.versions for r in results) for pair in found}
        yield _suite(target, sorted(versions), (_test(one, errors) for one in results))
    told = {one_line(one.message, 600) for one in report.judged if one.id in errors}
    faults = [(fault.where, fault.message) for fault in report.faults if fault.message not in told]
    if report.exit_code and not (errors or faults or report.unexpected):
        faults.append(("every target", report.headline))
    if faults:
        tests = (
            (TestCase(clean(f"fault {n} on {where}"), "runners", 0), Error(said, "runner_fault"))
            for n, (where, said) in enumerate(faults, start=1)
        )
        yield _suite("runners", [], tests)
    yield b"</testsuites>\n"


def _distinct(versions: Iterable[Mapping[str, str]]) -> set[tuple[tuple[str, str], ...]]:
    return {tuple(one.items()) for one in versions}


def _suite(
    name: str, versions: Iterable[tuple[str, str]], tests: Iterable[tuple[TestCase, Problem | None]]
) -> bytes:
    suite = TestSuite(clean(name))
    for component, version in [("producer", "gfxmatrix"), *versions]:
        suite.add_property(clean(component), clean(version))
    # Counted here, since junitparser's own count parses every case again.
    kinds: Counter[type] = Counter()
    seconds = 0.0
    for case, problem in tests:
        if problem is not None:
            case.append(problem)
        suite.append(case)
        kinds[type(problem)] += 1
        seconds += float(case.time or 0)
    suite.tests, suite.time = kinds.total(), round(seconds, 3)
    suite.failures, suite.errors, suite.skipped = kinds[Failure], kinds[Error], kinds[Skipped]
    text: bytes = suite.tostring()
    return text + b"\n"


def _test(result: Result, errors: Mapping[str, str]) -> tuple[TestCase, Problem | None]:
    # The schema allows no properties on a case, so the class name carries the evidence.
    group = ".".join((result.target, result.suite, result.library, result.evidence))
    case = _Case(clean(result.id), clean(group))
    case.time = f"{result.seconds:.3f}"
    if result.id in errors:
        return case, _explained(Error, errors[result.id], result)
    if is_unexpected(result):
        return case, _explained(Failure, title(result), result)
    if result.outcome is Outcome.PASS:
        return case, None
    said = f"expected: {result.expected.reason}" if result.expected else result.message
    return case, Skipped(
        one_line(said if result.answered else result.message), result.outcome.value
    )


def _explained(kind: type[Failure | Error], heading: str, result: Result) -> Problem:
    message = one_line(result.message)
    is_news = message and not heading.endswith(message)
    problem = kind(f"{heading}: {message}" if is_news else heading, result.outcome.value)
    lines = (result.location, result.message, result.native, result.reproduce)
    problem.text = "\n".join(shortened(text) for text in lines if text)
    return problem
