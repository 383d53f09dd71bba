"""SVG badges: one for each target, and one for each library on it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from urllib.parse import quote

from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.matrix.target_id import file_name_of

from ..model.states import State
from ..model.table import Cell, Table
from ..model.text import one_line

_COLOURS = dict(zip(State, ("#1a7f37", "#9a6700", "#57606a", "#cf222e", "#6e7781"), strict=True))


def badges(table: Table) -> Iterator[tuple[str, bytes]]:
    groups: dict[tuple[str, ...], list[Cell]] = {(column.target,): [] for column in table.columns}
    for key, cell in table.cells.items():
        groups[key.target,].append(cell)
        groups.setdefault((key.target, key.library, key.stack), []).append(cell)
    for names, cells in groups.items():
        words = [name for name in names if name]
        name = quote("-".join([file_name_of(names[0]), *words[1:]]), safe="").replace("%", "_")
        yield f"{name[:200]}.svg", _svg(" ".join(words), *_status(cells))


def _status(cells: Sequence[Cell]) -> tuple[str, State]:
    known = [cell for cell in cells if cell.state is not State.UNKNOWN]
    if not known:
        words = {cell.word for cell in cells}
        return words.pop() if len(words) == 1 else "unknown", State.UNKNOWN
    states = Counter(cell.state for cell in known)
    if len(states) == 1:
        state = known[0].state
    else:
        state = State.BROKEN if State.BROKEN in states else State.PARTIAL
    text = state.value
    if len(states) > 1 or len(known) < len(cells):
        named = State.SUPPORTED if state is State.PARTIAL and states[State.SUPPORTED] else state
        text = f"{states[named] or len(known)} of {len(cells)} {named}"
    found = {cell.evidence for cell in known if cell.state is not State.UNSUPPORTED}
    evidence = max(found, key=list(Evidence).index, default=Evidence.NONE)
    return text if evidence is Evidence.NONE else f"{text} ({evidence})", state


def _svg(label: str, status: str, state: State) -> bytes:
    label = one_line(label, 60)
    left, right = (round(len(text) * 6.4) + 12 for text in (label, status))
    label = escape(label)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>{label}: {status}</title>"
        f'<rect width="{left}" height="20" fill="#24292f"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="{_COLOURS[state]}"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f'<text x="6" y="14" textLength="{left - 12}">{label}</text>'
        f'<text x="{left + 6}" y="14" textLength="{right - 12}">{status}</text></g></svg>\n'
    ).encode()
