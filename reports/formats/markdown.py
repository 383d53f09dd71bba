"""The Markdown summary, for a README or a GitHub step summary."""

import re
from collections.abc import Iterable, Iterator

from ..model.cell import Cell
from ..model.changes import Change
from ..model.findings import Finding
from ..model.report import Report
from ..model.states import CHECKED_MEANING, EVIDENCE_MEANINGS, LEGEND, Status
from ..model.table import Column, Table
from ..model.text import clean, listed, one_line

LIMIT_BYTES = 1 << 20  # GitHub drops a larger step summary, and the job still passes
MOST_ITEMS = 50
_CUT = "\n\n*Cut to fit GitHub's limit of 1 MiB. The HTML report has the rest.*\n"
# An underscore inside a word means nothing in Markdown, and datatypes are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|:(?=:)")


def summary_markdown(report: Report) -> bytes:
    data = "\n".join(_lines(report)).encode() + b"\n"
    if len(data) > LIMIT_BYTES:
        data = data[: LIMIT_BYTES - len(_CUT)].rpartition(b"\n")[0] + _CUT.encode()
    return data


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, 900))


def _code(text: str) -> str:
    text = clean(text).replace("\n", " ")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def _section(heading: str, items: Iterable[str]) -> Iterator[str]:
    """Yield a list. Each item must start with our own words, so that none can open a block."""
    lines = [f"- {item}" for item in items]
    if lines:
        yield from ("", f"### {heading}", "", *lines[:MOST_ITEMS])
    if len(lines) > MOST_ITEMS:
        yield f"- and {len(lines) - MOST_ITEMS} more"


def _lines(report: Report) -> Iterator[str]:
    yield f"## gfxmatrix: {report.headline}"
    if report.earlier:
        yield from ("", report.earlier_text)
    yield from _section(
        "Runner faults", (f"**{escape(f.where)}**: {escape(f.message)}" for f in report.faults)
    )
    yield from _section("Lost answers", (_finding(one.title, one) for one in report.lost))
    yield from _section("Missing answers", (_finding(one.shortfall, one) for one in report.missing))
    changes = list(map(_change, report.changes))
    if report.changed_settings:
        changes.insert(0, f"Changed: {escape(', '.join(report.changed_settings))}")
    yield from _section("Changes since the previous run", changes)
    yield from _section(
        "Unexpected results", (_finding(one.title, one) for one in report.unexpected)
    )
    yield from _section("From other runs", (_finding(one.title, one) for one in report.earlier))
    if report.comparisons:
        yield from ("", f"{report.agreement}.")
    yield from _section(
        "Hardware against the virtual device",
        (
            f"{_code(one.hardware.id)}: {one.hardware.outcome} on hardware, "
            f"{one.virtual.outcome} on the virtual device"
            for one in report.disagreements
        ),
    )
    yield from _section("Warnings", (f"Warning: {escape(text)}" for text in report.warnings))
    yield from _table(report.table)
    yield from _section("Flaky cases", (f"{_code(e.result.id)}: {how}" for e, how in report.flaky))
    yield from _section("Not run", (_finding(one.title, one) for one in report.not_run))
    yield from _section(
        "Numbers not checked", (_finding(one.title, one) for one in report.unchecked)
    )


def _finding(title: str, finding: Finding) -> str:
    lines = [f"**{title}**: {escape(finding.where)} ({finding.size}). {escape(finding.message)}"]
    if finding.tests:
        lines.append(escape(listed(finding.tests, 5)))
    if finding.example.reproduce:
        lines.append(_code(finding.example.reproduce))
    return "<br>".join(lines)


def _change(change: Change) -> str:
    return (
        f"{change.kind.words.capitalize()}: **{escape(change.headline)}** "
        f"({escape(change.extent)}: {change.outcomes}). {escape(change.why)}"
    )


def _table(table: Table) -> Iterator[str]:
    if not table.cells:
        return
    yield from ("", "### Support", "")
    yield f"| Library | Datatype | {' | '.join(map(_heading, table.columns))} |"
    yield "| --- " * (2 + len(table.columns)) + "|"
    notes: dict[str, int] = {}
    for section in table.sections:
        for dtype, cells in section.rows.items():
            texts = [escape(section.title), escape(dtype), *(_cell(c, notes) for c in cells)]
            yield f"| {' | '.join(texts)} |"
    builds = (f"{section.title} {section.build}" for section in table.sections if section.build)
    if tested := listed(builds, MOST_ITEMS, "; "):
        yield from ("", f"Builds: {escape(tested)}.")
    used = {cell.status for cell in table.cells.values()}
    yield ""
    yield " ".join(f"{one.label}: {LEGEND[one].meaning}." for one in Status if one in used)
    evidence = {cell.evidence for cell in table.cells.values()}
    meanings = [
        f"*{name}*: {text}." for name, text in EVIDENCE_MEANINGS.items() if name in evidence
    ]
    yield from ("", " ".join([*meanings, f"*checked*: {CHECKED_MEANING}."]))
    for note, number in notes.items():
        yield from ("", f"<sup>{number}</sup> {escape(note)}")


def _heading(column: Column) -> str:
    return "<br>".join(
        map(escape, filter(None, (column.target, column.caption, column.ran_on_text)))
    )


def _cell(cell: Cell | None, notes: dict[str, int]) -> str:
    if cell is None:
        return ""
    lines = [cell.status.label]
    if note := ". ".join(filter(None, (cell.reason, cell.instead and f"Works: {cell.instead}"))):
        lines[0] += f"<sup>{notes.setdefault(note, len(notes) + 1)}</sup>"
    if cell.evidence in EVIDENCE_MEANINGS:
        lines.append(f"*{cell.evidence}*")
    lines += filter(None, (cell.checked_text, cell.answered_text))
    if cell.stale:
        lines.append(f"as of {cell.tested:%Y-%m-%d}")
    if cell.unexpected:
        lines.append("**unexpected**")
    return "<br>".join(lines)
