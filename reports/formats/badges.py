"""SVG badges: one for each target, and one for each library on it."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from html import escape, unescape
from urllib.parse import quote

from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.matrix.target_id import file_name_of

from ..model.cell import Cell
from ..model.report import Report
from ..model.states import LEGEND, CellKey, State, Status
from ..model.text import count, listed, one_line

_GREEN, _AMBER, _RED, _BLUE, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#0969da", "#57606a"
_COLOURS = {
    Status.SUPPORTED: _GREEN,
    Status.PARTIAL: _AMBER,
    Status.FALLS_BACK: _AMBER,
    Status.NOT_IN_BUILD: _BLUE,
    Status.BROKEN: _RED,
}


def badges(report: Report) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and the content of each badge."""
    table = report.table
    groups: dict[tuple[str, ...], list[Cell]] = {(column.target,): [] for column in table.columns}
    for key, cell in table.cells.items():
        groups[key.target,].append(cell)
        groups.setdefault((key.target, key.library, key.stack), []).append(cell)
    for names, cells in groups.items():
        words = [name for name in names if name]
        name = quote("-".join([file_name_of(names[0]), *words[1:]]), safe="").replace("%", "_")
        yield f"{name[:200]}.svg", _svg(" ".join(words), *_summary(cells, report.red_cells))


def voided_badge(old: bytes, why: str) -> bytes:
    """Return what replaces a badge that no longer holds. Any other picture stays as it is."""
    ours = re.match(r"<svg [^>]*role=\"img\"><title>([^<]*): ", old.decode(errors="replace"))
    return _svg(unescape(ours[1]), why, _GREY) if ours else old


def _summary(cells: Sequence[Cell], red: Container[CellKey]) -> tuple[str, str]:
    """Return what a badge says of some cells, and its colour."""
    answered, total = sum(cell.answered for cell in cells), sum(cell.total for cell in cells)
    coverage = f", {answered:,} of {total:,} answered" if answered < total else ""
    if lost := sum(len(cell.lost) for cell in cells):
        return f"{count(lost, 'answer')} lost{coverage}", _RED
    known = [cell for cell in cells if cell.state is not State.UNKNOWN]
    # A datatype that the GPU lacks is no mark against its libraries.
    counted = [cell for cell in known if not _lacks_datatype(cell)] or known
    text, colour = _support(counted or cells)
    found = {cell.evidence for cell in counted if cell.state is not State.UNSUPPORTED}
    evidence = max(found, key=list(Evidence).index, default=Evidence.NONE)
    if evidence is not Evidence.NONE:
        text += f" ({evidence})"
    if unexpected := sum(len(cell.unexpected) for cell in cells):
        text += f", {unexpected:,} unexpected"
    if colour == _GREEN and (unexpected or any(c.falls_short or c.key in red for c in cells)):
        colour = _AMBER
        coverage = coverage or ("" if unexpected else ", incomplete")
    if dates := [cell.tested for cell in cells if cell.stale and cell.tested]:
        coverage += f", as of {min(dates):%Y-%m-%d}"
    return text + coverage, colour


def _lacks_datatype(cell: Cell) -> bool:
    return cell.status is Status.GPU_CANNOT and cell.lack.is_to_blame


def _support(cells: Sequence[Cell]) -> tuple[str, str]:
    statuses = Counter(cell.status for cell in cells)
    if len(statuses) == 1:
        status = cells[0].status
        builds = listed(build for cell in cells for build in cell.builds)
        origin = f" ({builds})" if builds and status is Status.NOT_IN_BUILD else ""
        return LEGEND[status].words + origin, _COLOURS.get(status, _GREY)
    for status in Status.BROKEN, Status.SUPPORTED, Status.PARTIAL, Status.FALLS_BACK:
        if statuses[status]:
            colour = _RED if status is Status.BROKEN else _AMBER
            return f"{statuses[status]} of {len(cells)} {LEGEND[status].words}", colour
    states = {cell.state for cell in cells}
    return (State.UNSUPPORTED if State.UNSUPPORTED in states else State.UNKNOWN).value, _GREY


def _svg(label: str, status: str, colour: str) -> bytes:
    label = one_line(label, 60)
    left, right = (round(len(text) * 6.4) + 12 for text in (label, status))
    label, status = escape(label), escape(status)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>{label}: {status}</title>"
        f'<rect width="{left}" height="20" fill="#24292f"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="{colour}"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f'<text x="6" y="14" textLength="{left - 12}">{label}</text>'
        f'<text x="{left + 6}" y="14" textLength="{right - 12}">{status}</text></g></svg>\n'
    ).encode()
