"""The summary that ends a run, and the output of `gfxmatrix diff`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.text import Text

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.record import Header, Record
from gfxmatrix.matrix.results import Result

from ..model.board import board_of
from ..model.changes import FAILURES, Kind
from ..model.diff import Diff
from ..model.findings import Finding
from ..model.nights import in_memory
from ..model.report import OwnRun, Report
from ..model.text import count, listed, one_line
from .terminal_table import line, print_table

MOST_ITEMS = 20
MOST_TESTS = 5
LOG_WIDTH = 100
_KINDS = {
    Kind.REGRESSION: ("Regressions", "bold red"),
    Kind.LOST: ("Lost answers", "bold red"),
    Kind.WORSE: ("Failing in a new way", "bold red"),
    Kind.NEW_FAILURE: ("New failures", "bold red"),
    Kind.FIX: ("Fixes", "bold green"),
    Kind.WEAKER: ("Weaker evidence", "bold yellow"),
    Kind.CHANGED: ("Changed failures", "bold"),
    Kind.NEW: ("New", "bold"),
    Kind.DROPPED: ("No longer asked", "bold"),
}


def print_summary(
    results: Sequence[Result], header: Header, file: TextIO, exit_code: ExitCode | None = None
) -> None:
    """Print a run's table, its findings and its headline."""
    board = board_of([in_memory(Record(Path(), header, list(results)))])
    report = Report(board, own=OwnRun(results, exit_code))
    console = _console(file)
    print_table(report.table, console)
    warnings = [line(f"Warning: {warning}") for warning in header.warnings]
    headline = line(f"{report.headline}.", "bold red" if report.exit_code else "bold green")
    _print([*_findings(report), Text(), *warnings, headline], console)


def print_diff(diff: Diff, file: TextIO) -> None:
    lines = [line(f"Changed: {', '.join(diff.settings) or 'no version, build or commit'}")]
    for kind, (heading, style) in _KINDS.items():
        if chosen := [change for change in diff.changes if change.kind is kind]:
            cases = count(sum(len(change.pairs) for change in chosen), "case")
            lines += [Text(), line(f"{heading} ({cases})", style)]
        for change in chosen:
            lines.append(line(f"  {change.headline}", "bold"))
            lines.append(line(f"    {change.extent}: {change.outcomes}"))
            if change.why:
                lines.append(line(f"    {change.why}"))
            lines += _tests(change.finding)
            if kind in FAILURES:
                lines.append(_reproduce(change.finding.example))
    if diff.trouble:
        lines += [Text(), line(diff.trouble, "bold red")]
    elif not diff.changes:
        lines.append(Text("No case changed."))
    _print(lines, _console(file))


def _console(file: TextIO) -> Console:
    console = Console(file=file, highlight=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console


def _print(lines: Sequence[Text], console: Console) -> None:
    # No wrapping: a command must stay one line to be copied.
    console.print(Text("\n").join(lines), soft_wrap=True)


def _findings(report: Report) -> Iterator[Text]:
    faults = [[line(f"  {fault.where}: {fault.message}")] for fault in report.faults]
    flaky = [[line(f"  {entry.result.id}: {how}")] for entry, how in report.flaky]
    for heading, style, items in (
        ("Unexpected results", "bold red", [_unexpected(one) for one in report.unexpected]),
        ("Runner faults", "bold magenta", faults),
        ("Missing answers", "bold red", [_missing(one) for one in report.missing]),
        ("Flaky cases", "bold yellow", flaky),
        ("Not run", "bold", [_aside(one) for one in report.not_run]),
        ("Numbers not checked", "bold", [_aside(one) for one in report.unchecked]),
    ):
        if items:
            yield from (Text(), Text(heading, style))
            yield from (text for item in items[:MOST_ITEMS] for text in item)
        if len(items) > MOST_ITEMS:
            yield Text(f"  and {len(items) - MOST_ITEMS} more, in the report")


def _unexpected(finding: Finding) -> list[Text]:
    lines = [
        line(f"  {finding.title}: {finding.where} ({finding.size})", "bold"),
        line(f"    {finding.example.outcome}: {finding.message}".removesuffix(": ")),
        *_tests(finding),
    ]
    if finding.expectation:
        lines.append(line(f"    {finding.expectation}"))
    return [*lines, _reproduce(finding.example)]


def _missing(finding: Finding) -> list[Text]:
    lines = [line(f"  {finding.shortfall}: {finding.where} ({finding.size})", "bold")]
    # A runner fault has just been told in full.
    if finding.message and finding.example.cause is not Cause.RUNNER_FAULT:
        lines.append(line(f"    {finding.example.outcome}: {finding.message}"))
    lines += _tests(finding)
    if finding.example.reproduce:
        lines.append(_reproduce(finding.example))
    return lines


def _aside(finding: Finding) -> list[Text]:
    libraries = listed(result.library for result in finding.results)
    said = finding.message or finding.example.message
    return [line(f"  {libraries}, {finding.size}: {said}"), *_tests(finding)]


def _tests(finding: Finding) -> list[Text]:
    lines = [line(f"    {one_line(test)}") for test in finding.tests[:MOST_TESTS]]
    if len(finding.tests) > MOST_TESTS:
        lines.append(line(f"    and {count(len(finding.tests) - MOST_TESTS, 'more test')}"))
    return lines


def _reproduce(result: Result) -> Text:
    return line(f"    $ {result.reproduce}" if result.reproduce else f"    {result.id}", "cyan")
