"""The Markdown summary, for a README or a GitHub step summary."""

import re
from collections.abc import Iterable, Iterator

from ..model.changes import Change
from ..model.report import Report
from ..model.states import EVIDENCE_MEANINGS
from ..model.table import Cell, Table
from ..model.text import clean, one_line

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
    """Each item is one line that starts with our own words, so that none can open a block."""
    lines = [f"- {item}" for item in items]
    if lines:
        yield from ("", f"### {heading}", "", *lines[:MOST_ITEMS])
    if len(lines) > MOST_ITEMS:
        yield f"- and {len(lines) - MOST_ITEMS} more"


def _lines(report: Report) -> Iterator[str]:
    yield f"## gfxmatrix: {report.headline}"
    yield from _section(
        "Runner faults", (f"**{escape(f.where)}**: {escape(f.message)}" for f in report.faults)
    )
    versions = escape(", ".join(report.version_changes))
    yield from _section(
        "Changes since the previous run",
        [*([f"Versions: {versions}"] if versions else []), *map(_change, report.changes)],
    )
    yield from _section(
        "Unexpected results",
        (
            f"**{cause.title}**: {escape(cause.where)} ({cause.size}). {escape(cause.message)}"
            + (cause.example.reproduce and f"<br>{_code(cause.example.reproduce)}")
            for cause in report.unexpected
        ),
    )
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
    yield from _section("Not run", (f"{c.size}: {escape(c.message)}" for c in report.not_run))


def _change(change: Change) -> str:
    return (
        f"{change.kind.capitalize()}: **{escape(change.headline)}** "
        f"({change.cause.size}: {change.outcomes}). {escape(change.why)}"
    )


def _table(table: Table) -> Iterator[str]:
    if not table.cells:
        return
    yield from ("", "### Support", "")
    yield "| Library | Datatype | " + " | ".join(escape(c.target) for c in table.columns) + " |"
    yield "| --- " * (2 + len(table.columns)) + "|"
    notes: dict[str, int] = {}
    for section in table.sections:
        for dtype, cells in section.rows.items():
            texts = [escape(section.title), escape(dtype), *(_cell(c, notes) for c in cells)]
            yield f"| {' | '.join(texts)} |"
    used = {cell.evidence for cell in table.cells.values()}
    yield ""
    yield " ".join(f"*{name}*: {text}." for name, text in EVIDENCE_MEANINGS.items() if name in used)
    for note, number in notes.items():
        yield from ("", f"<sup>{number}</sup> {escape(note)}")


def _cell(cell: Cell | None, notes: dict[str, int]) -> str:
    if cell is None:
        return ""
    text = f"{cell.symbol} {cell.word}"
    if cell.note:
        text += f"<sup>{notes.setdefault(cell.note, len(notes) + 1)}</sup>"
    if cell.evidence in EVIDENCE_MEANINGS:
        text += f"<br>*{cell.evidence}*"
    if cell.stale:
        text += f"<br>as of {cell.tested:%Y-%m-%d}"
    return text + ("<br>**unexpected**" if cell.unexpected else "")
