"""The HTML page: one file, with a table that needs no JavaScript."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from urllib.parse import quote

from jinja2 import Template
from markupsafe import Markup

from gfxmatrix.matrix.results import Result

from ..model import states
from ..model.builds import versions_text
from ..model.cell import Cell
from ..model.changes import FAILURES, Kind
from ..model.entries import HISTORY_NIGHTS
from ..model.report import Report
from ..model.states import CellKey, Status, cell_of, target_order
from ..model.table import official_support
from ..model.text import clean, count, listed
from .drawer import case_name, drawers
from .filter_names import filter_names
from .templating import TEMPLATES, environment

_SCRIPTS = ("common.js", "filter.js", "drawer.js", "page.js")
STRIP_NIGHTS = 14  # in the table; an opened cell shows them all


def page_html(report: Report) -> bytes:
    script = "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    board, table = report.board, report.table
    told = {r.id for one in report.changes if one.kind in FAILURES for r in one.finding.results}
    marks = {
        cell_of(result): change.kind
        for change in reversed(report.changes)
        if change.kind in (Kind.REGRESSION, Kind.FIX)
        for result in change.finding.results
    }
    news = (one for one in report.changes if one.kind not in (Kind.NEW, Kind.DROPPED))
    changed = {cell_of(result) for change in news for result in change.finding.results}
    page = _template().render(
        report=report,
        table=table,
        states=states,
        official=official_support(),
        families=[
            (name, len(list(group))) for name, group in groupby(c.family for c in table.columns)
        ],
        versions=_versions(table.in_order()),
        statuses=[one for one in Status if any(c.status is one for c in table.cells.values())],
        marks=marks,
        changed=changed,
        urgent=sum(change.kind in (*FAILURES, Kind.FIX) for change in report.changes),
        # A finding that is wholly among the changes has been told already.
        standing=[one for one in report.unexpected if any(r.id not in told for r in one.results)],
        style=Markup((TEMPLATES / "page.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data={
            "cells": drawers(table, board),
            "nights": [f"{night.started:%Y-%m-%d}" for night in board.nights[-HISTORY_NIGHTS:]],
            "evidence": states.EVIDENCE_MEANINGS,
            "statuses": {status: status.label for status in Status},
            "names": filter_names(table.targets),
        },
    )
    return page.encode()


@cache
def _template() -> Template:
    jinja = environment(finalize=lambda value: clean(value) if type(value) is str else value)
    jinja.filters.update(
        count=count,
        listed=listed,
        versions=versions_text,
        cell_link=_cell_link,
        case_link=_case_link,
        links=_links,
        strip=_strip,
    )
    return jinja.get_template("page.html")


def _cell_link(key: CellKey) -> str:
    return "#cell=" + quote(str(key), safe="/:")


def _case_link(result: Result) -> str:
    return f"{_cell_link(cell_of(result))}&case={quote(case_name(result), safe='/:')}"


def _links(results: Iterable[Result]) -> dict[str, str]:
    """Return, for each target, a link to its first case among the results."""
    first: dict[str, Result] = {}
    for result in results:
        first.setdefault(result.target, result)
    return {target: _case_link(first[target]) for target in sorted(first, key=target_order)}


def _strip(cell: Cell) -> list[tuple[Status | None, int]]:
    return [(status, len(list(run))) for status, run in groupby(cell.history[-STRIP_NIGHTS:])]


def _versions(cells: Iterable[Cell]) -> dict[str, str]:
    """Return the versions behind the cells whose answers are current."""
    current = (cell for cell in cells if cell.answered)
    pairs = {(name, v) for cell in current for name, found in cell.versions.items() for v in found}
    return {
        name: listed((version for _, version in group), 3)
        for name, group in groupby(sorted(pairs), key=lambda pair: pair[0])
    }
