"""The summary that ends a run, and the output of `gfxmatrix diff`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.text import Text

from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.matrix.record import Header, Record
from gfxmatrix.matrix.results import Result

from ..model.board import Board
from ..model.causes import Cause
from ..model.changes import Change, Kind
from ..model.report import Report
from ..model.states import EVIDENCE_MEANINGS, SYMBOLS, State
from ..model.table import Cell, Table
from ..model.text import count, for_log, listed, one_line

MOST_ITEMS = 20
_STYLES = dict(zip(State, ("green", "yellow", "blue", "bold red", "dim"), strict=True))
_SHORT = dict(zip(Evidence, ("HW", "emul", "disp", "comp", ""), strict=True))
_KINDS = {
    Kind.REGRESSION: ("Regressions", "bold red"),
    Kind.VANISHED: ("Vanished", "bold yellow"),
    Kind.FIX: ("Fixes", "bold green"),
    Kind.CHANGED: ("Changed failures", "bold"),
    Kind.NEW: ("New", "bold"),
}


def print_summary(results: Sequence[Result], header: Header, file: TextIO) -> None:
    board = Board()
    board.add_night([Record(Path(), header, list(results))])
    report = Report(board)
    console = _console(file)
    width = console.width if console.is_terminal else 100
    console.print(Text("\n").join([*_table(report.table, width), *_findings(report)]))
    print_warnings(header.warnings, file)


def print_changes(changes: Sequence[Change], versions: Sequence[str], file: TextIO) -> None:
    lines = [_line(f"Versions: {', '.join(versions) or 'no change'}")]
    for kind, (heading, style) in _KINDS.items():
        if chosen := [change for change in changes if change.kind is kind]:
            cases = count(sum(len(change.pairs) for change in chosen), "case")
            lines += [Text(), _line(f"{heading} ({cases})", style)]
        for change in chosen:
            lines.append(_line(f"  {change.headline}", "bold"))
            dtypes = change.dtypes and f" in {change.dtypes}"
            lines.append(_line(f"    {change.cause.size}{dtypes}: {change.outcomes}"))
            if change.why:
                lines.append(_line(f"    {change.why}"))
            if kind is Kind.REGRESSION:
                lines += _reproduce(change.cause.example)
    if not changes:
        lines.append(Text("No case changed."))
    _console(file).print(Text("\n").join(lines))


def print_warnings(warnings: Sequence[str], file: TextIO) -> None:
    for warning in warnings:
        print(for_log(f"Warning: {warning}"), file=file)


def _console(file: TextIO) -> Console:
    # No wrapping: a command must stay one line to be copied.
    return Console(file=file, soft_wrap=True, highlight=False)


def _line(text: str, style: str = "") -> Text:
    return Text(for_log(text), style)


def _table(table: Table, width: int) -> Iterator[Text]:
    if not table.cells:
        return
    present = [section for section in table.sections if not section.absent]
    labels = [section.title for section in table.sections]
    labels += [f"  {dtype}" for section in present for dtype in section.rows]
    margin = max(map(len, labels))
    widths = [max(len(column.target), 7) + 1 for column in table.columns]
    for columns in _that_fit(widths, width - margin) if present else ():
        yield Text()
        names = (f" {table.columns[index].target}".ljust(widths[index]) for index in columns)
        yield _line(" " * margin + "".join(names).rstrip(), "bold")
        for section in present:
            yield _line(section.title, "bold")
            for dtype, cells in section.rows.items():
                row = _line(f"  {dtype}".ljust(margin))
                for index in columns:
                    cell = cells[index]
                    style = _STYLES[cell.state] if cell else ""
                    row.append(f" {_cell(cell)}".ljust(widths[index]), style)
                row.rstrip()
                yield row
    for section in table.sections:
        if section.absent:
            yield _line(f"{section.title.ljust(margin)} not installed", "dim")
    if present:
        yield Text()
        yield from _legend([cell for section in present for cell in section.cells])


def _that_fit(widths: list[int], room: int) -> list[list[int]]:
    blocks: list[list[int]] = []
    for index, width in enumerate(widths):
        if not blocks or sum(widths[i] for i in blocks[-1]) + width > room:
            blocks.append([])
        blocks[-1].append(index)
    return blocks


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    if cell.word == "not installed":
        return "n/i"
    return f"{cell.symbol} {_SHORT[cell.evidence]}{'!' if cell.unexpected else ''}"


def _legend(cells: list[Cell]) -> Iterator[Text]:
    words = {cell.word for cell in cells}
    keys = [f"{SYMBOLS[state]} {state}" for state in State if state in words]
    keys += ["n/i not installed"] * ("not installed" in words)
    keys += ["! unexpected"] * any(cell.unexpected for cell in cells)
    yield Text("   ".join(keys), "dim")
    used = {cell.evidence for cell in cells}
    for evidence, meaning in EVIDENCE_MEANINGS.items():
        if evidence in used:
            yield Text(f"{_SHORT[evidence]} = {evidence}: {meaning}", "dim")


def _findings(report: Report) -> Iterator[Text]:
    unexpected = [
        [
            _line(f"  {cause.title}: {cause.where} ({cause.size})", "bold"),
            _line(f"    {cause.example.outcome}: {cause.message}".removesuffix(": ")),
            *[_line(f"    {cause.expectation}")] * bool(cause.expectation),
            *_reproduce(cause.example),
        ]
        for cause in report.unexpected
    ]
    faults = [[_line(f"  {fault.where}: {fault.message}")] for fault in report.faults]
    flaky = [[_line(f"  {entry.result.id}: {how}")] for entry, how in report.flaky]
    not_run = [
        [_line(f"  {listed(r.library for r in cause.results)}, {cause.size}: {_why_not(cause)}")]
        for cause in report.not_run
    ]
    for heading, style, items in (
        ("Unexpected results", "bold red", unexpected),
        ("Runner faults", "bold magenta", faults),
        ("Flaky cases", "bold yellow", flaky),
        ("Not run", "bold", not_run),
    ):
        if items:
            yield from (Text(), Text(heading, style))
            yield from (line for item in items[:MOST_ITEMS] for line in item)
        if len(items) > MOST_ITEMS:
            yield Text(f"  and {len(items) - MOST_ITEMS} more, in the report")


def _why_not(cause: Cause) -> str:
    """A runner fault has just been told in full."""
    return "runner fault" if cause.message.startswith("runner fault") else cause.message


def _reproduce(result: Result) -> list[Text]:
    if result.reproduce:
        return [_line(f"    $ {result.reproduce}", "cyan")]
    return [_line(f"    {one_line(result.id)}", "cyan")]
