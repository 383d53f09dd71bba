"""JUnit out: one flat suite for each target, in the dialect of Jenkins' junit-10.xsd."""

from collections.abc import Iterator
from functools import lru_cache
from html import escape

import junitparser

from gfxmatrix.matrix.outcomes import Outcome, Verdict
from gfxmatrix.matrix.results import Result

from ..model.causes import title
from ..model.report import Report
from ..model.table import Cell
from ..model.text import clean, one_line, shortened

Problem = junitparser.Failure | junitparser.Error | junitparser.Skipped


class _Suite:
    """Counts as it goes, and writes bare passes as text: as elements they tripled the time."""

    def __init__(self, name: str) -> None:
        self.element = junitparser.TestSuite(clean(name))
        self.element.add_property("producer", "gfxmatrix")
        self.passes: list[str] = []
        self.counts = dict.fromkeys(_COUNTED_AS.values(), 0)
        self.seconds = 0.0

    def add(self, name: str, group: str, seconds: float, problem: Problem | None) -> None:
        name = clean(name)
        self.seconds += seconds
        if problem is None:
            names = f'name="{escape(name)}" classname="{_escaped(group)}"'
            self.passes.append(f'<testcase {names} time="{seconds:.3f}"/>\n')
            return
        case = junitparser.TestCase(name, clean(group), round(seconds, 3))
        case.append(problem)
        self.element.append(case)
        self.counts[_COUNTED_AS[type(problem)]] += 1

    def finish(self) -> bytes:
        for name, number in self.counts.items():
            setattr(self.element, name, number)
        self.element.tests = sum(self.counts.values()) + len(self.passes)
        self.element.time = round(self.seconds, 3)
        opened: bytes = self.element.tostring().removesuffix(b"</testsuite>")
        return opened + f"\n{''.join(self.passes)}</testsuite>\n".encode()


@lru_cache(maxsize=64)
def _escaped(group: str) -> str:
    return escape(clean(group))


_COUNTED_AS = {
    junitparser.Failure: "failures",
    junitparser.Error: "errors",
    junitparser.Skipped: "skipped",
}


def junit_xml(report: Report) -> Iterator[bytes]:
    """Suite by suite, so that only one is in memory."""
    yield b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="gfxmatrix">\n'
    cells: dict[str, list[Cell]] = {column.target: [] for column in report.table.columns}
    for cell in report.table.in_order():
        cells[cell.key.target].append(cell)
    told = set()
    for target, own in cells.items():
        suite = _Suite(target)
        for name, version in sorted(
            {
                (name, v)
                for cell in own
                for name, versions in cell.versions.items()
                for v in versions
            }
        ):
            suite.element.add_property(clean(name), clean(version))
        for cell in own:
            for entry in cell.entries:
                result = entry.current
                if result.outcome is Outcome.RUNNER_FAULT:
                    told.add(one_line(result.message, 600))
                # The schema allows no properties on a case, so the class name carries the evidence.
                group = ".".join((target, result.suite, result.library, result.evidence))
                suite.add(result.id, group, result.seconds, _problem(result))
        if own:
            yield suite.finish()
    if faults := [fault for fault in report.faults if fault.message not in told]:
        suite = _Suite("runners")
        for number, fault in enumerate(faults, start=1):
            error = junitparser.Error(fault.message, Outcome.RUNNER_FAULT.value)
            suite.add(f"fault {number} on {fault.where}", "runners", 0, error)
        yield suite.finish()
    yield b"</testsuites>\n"


def _problem(result: Result) -> Problem | None:
    if result.outcome is Outcome.PASS and result.expected is None:
        return None
    verdict, outcome = result.verdict, result.outcome.value
    message = one_line(result.message)
    if result.outcome is Outcome.NOT_RUN:
        return junitparser.Skipped(message, outcome)
    if verdict is Verdict.AS_EXPECTED:
        if result.outcome is Outcome.PASS or result.expected is None:
            return None
        return junitparser.Skipped(f"expected: {one_line(result.expected.reason)}", outcome)
    kind = junitparser.Error if result.outcome is Outcome.RUNNER_FAULT else junitparser.Failure
    problem = kind(f"{title(result)}: {message}" if message else title(result), outcome)
    lines = (result.message, result.native, result.reproduce)
    problem.text = "\n".join(shortened(text) for text in lines if text)
    return problem
