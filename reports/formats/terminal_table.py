"""The support table as a terminal or a log shows it."""

import re
from collections.abc import Iterator, Sequence

from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from gfxmatrix.matrix.outcomes import Evidence

from ..model.cell import Cell
from ..model.findings import places
from ..model.states import EVIDENCE_MEANINGS, LEGEND, Status
from ..model.table import Column, Section, Table
from ..model.text import for_log, listed

MOST_NOTES = 12
NARROWEST_COLUMN = 7
_STYLES = {
    Status.SUPPORTED: "green",
    Status.PARTIAL: "yellow",
    Status.FALLS_BACK: "yellow",
    Status.NOT_IN_BUILD: "blue",
    Status.BROKEN: "bold red",
    Status.LOST: "bold red",
}
_SHORT = dict(zip(Evidence, ("HW", "emul", "disp", "comp", ""), strict=True))
# For these the reason matters more than the evidence.
_SHORT_REASONS = {
    Status.NOT_IN_BUILD: "build",
    Status.GPU_CANNOT: "GPU",
    Status.NOT_INSTALLED: "n/i",
}


def line(text: str, style: str = "") -> Text:
    """Return text that is safe in a log, and that rich will not read as markup."""
    return Text(for_log(text), style)


def print_table(table: Table, console: Console) -> None:
    """Print the table in as many blocks of columns as the width needs, and its legend."""
    present = [section for section in table.sections if not section.absent]
    labels = [label for one in present for label in (one.title, *(f"  {d}" for d in one.rows))]
    margin = min(max(map(len, labels), default=0), console.width // 2)
    texts = {key: _cell(cell) for key, cell in table.cells.items()}
    widths = {column: max(map(len, _heading(column))) for column in table.columns}
    for column in table.columns:
        own = (text.cell_len for key, text in texts.items() if key.target == column.target)
        widths[column] = max(widths[column], NARROWEST_COLUMN, *own)
    for columns in _blocks(widths, console.width - margin) if present else ():
        grid = rich_table.Table(box=None, padding=(0, 0, 0, 1), pad_edge=False)
        grid.add_column(max_width=margin, overflow="fold")
        height = max(len(_heading(column)) for column in columns)
        for column in columns:
            # rich aligns headings by their last lines, and the targets should be level.
            heading = [*_heading(column), *[""] * height][:height]
            grid.add_column(Text("\n").join(map(line, heading)), width=widths[column])
        for section in present:
            grid.add_row(line(section.title, "bold"))
            for dtype, cells in section.rows.items():
                row = {cell.key.target: texts[cell.key] for cell in cells if cell}
                grid.add_row(line(f"  {dtype}"), *(row.get(one.target, "") for one in columns))
        with console.capture() as drawn:
            console.print(Text(), grid, sep="\n")
        console.file.write(re.sub(r"(?m) +$", "", drawn.get()))  # rich pads each line
    lines = [line(f"{one.title} not installed", "dim") for one in table.sections if one.absent]
    if present:
        lines += [Text(), *_legend(present), *_notes(present)]
    if lines:
        console.print(Text("\n").join(lines), soft_wrap=True)


def _heading(column: Column) -> list[str]:
    asked = column.caption.split(", ") if column.asked else []
    return list(filter(None, (column.target, *asked, column.ran_on_text)))


def _blocks(widths: dict[Column, int], room: int) -> list[list[Column]]:
    blocks: list[list[Column]] = []
    for column in widths:
        if not blocks or sum(widths[one] + 1 for one in [*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _cell(cell: Cell) -> Text:
    word = _SHORT_REASONS.get(cell.status, _SHORT[cell.evidence])
    text = f"{LEGEND[cell.status].symbol} {word}".strip()
    if cell.unexpected:
        text += "!"
    if 0 < cell.answered < cell.total:
        text += f" {cell.answered}/{cell.total}"
    return Text(text, _STYLES.get(cell.status, "dim"))


def _legend(sections: Sequence[Section]) -> Iterator[Text]:
    cells = [cell for section in sections for cell in section.cells]
    statuses = {cell.status for cell in cells}
    keys = [status.label for status in Status if status in statuses]
    if any(cell.unexpected for cell in cells):
        keys.append("! unexpected")
    if any(0 < cell.answered < cell.total for cell in cells):
        keys.append("3/4 cases answered")
    yield Text("  ".join(keys), "dim")
    used = {cell.evidence for cell in cells if cell.status not in _SHORT_REASONS}
    for evidence, meaning in EVIDENCE_MEANINGS.items():
        if evidence in used:
            yield Text(f"{_SHORT[evidence]} = {evidence}: {meaning}", "dim")
    if builds := listed((f"{one.title} {one.build}" for one in sections if one.build), 12, "; "):
        yield line(f"Builds: {builds}", "dim")


def _notes(sections: Sequence[Section]) -> Iterator[Text]:
    """Yield what a symbol cannot say: which cases of a cell fail, and what works instead."""
    notes: dict[tuple[str, str], list[Cell]] = {}
    for section in sections:
        for cell in section.cells:
            is_in_part = cell.status in (Status.SUPPORTED, Status.PARTIAL)
            reason = f": {cell.reason}" if cell.reason and is_in_part else ""
            if note := reason + (f" → works: {cell.instead}" if cell.instead else ""):
                notes.setdefault((section.title, note), []).append(cell)
    if notes:
        yield from (Text(), Text("Exceptions, and what works instead", "bold"))
    for (_, note), cells in list(notes.items())[:MOST_NOTES]:
        yield line(f"  {listed(places(cell.key for cell in cells), 2, '; ')}{note}")
    if len(notes) > MOST_NOTES:
        yield Text(f"  and {len(notes) - MOST_NOTES} more, in the report")
