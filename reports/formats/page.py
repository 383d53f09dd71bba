"""The HTML page: one file, with a table that needs no JavaScript."""

import base64
import hashlib
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from gfxmatrix.matrix.results import Result

from ..model import states
from ..model.board import HISTORY_NIGHTS
from ..model.changes import Kind
from ..model.report import Report
from ..model.states import CellKey, State, cell_of, target_order
from ..model.table import Cell, official_support
from ..model.text import clean, count, listed, versions_text
from .drawer import drawers

_TEMPLATES = Path(__file__).with_name("templates")
STRIP_NIGHTS = 14  # in the table; an opened cell shows them all


def page_html(report: Report) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: clean(value) if type(value) is str else value,
    )
    environment.filters.update(
        count=count, listed=listed, versions=versions_text, link=_link, links=_links, strip=_strip
    )
    script = (_TEMPLATES / "page.js").read_text(encoding="utf-8")
    board, table = report.board, report.table
    regressed = {
        result.id
        for change in report.changes
        if change.kind is Kind.REGRESSION
        for result in change.cause.results
    }
    marks = {
        cell_of(result): change.kind
        for change in reversed(report.changes)
        if change.kind in (Kind.REGRESSION, Kind.FIX)
        for result in change.cause.results
    }
    page = environment.get_template("page.html").render(
        report=report,
        table=table,
        states=states,
        official=official_support(),
        families=[
            (name, len(list(group))) for name, group in groupby(c.family for c in table.columns)
        ],
        versions=_versions(table.in_order()),
        marks=marks,
        urgent=sum(change.kind not in (Kind.CHANGED, Kind.NEW) for change in report.changes),
        # A cause that is wholly among the changes has been told already.
        standing=[c for c in report.unexpected if any(r.id not in regressed for r in c.results)],
        style=Markup((_TEMPLATES / "page.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data={
            "cells": drawers(table, board),
            "runs": [run.header.started.isoformat() for run in board.runs],
            "nights": [night.started.isoformat() for night in board.nights[-HISTORY_NIGHTS:]],
            "evidence": states.EVIDENCE_MEANINGS,
            "symbols": states.SYMBOLS,
        },
    )
    return page.encode()


def _link(key: CellKey) -> str:
    return "#cell=" + quote(str(key), safe="/:")


def _links(results: Iterable[Result]) -> dict[str, str]:
    """For each target, a link to its first cell among the results."""
    first: dict[str, Result] = {}
    for result in results:
        first.setdefault(result.target, result)
    return {target: _link(cell_of(first[target])) for target in sorted(first, key=target_order)}


def _strip(cell: Cell) -> list[tuple[State | None, int]]:
    return [(state, len(list(run))) for state, run in groupby(cell.history[-STRIP_NIGHTS:])]


def _versions(cells: Iterable[Cell]) -> dict[str, str]:
    pairs = {(name, v) for cell in cells for name, found in cell.versions.items() for v in found}
    return {
        name: listed((version for _, version in group), 3)
        for name, group in groupby(sorted(pairs), key=lambda pair: pair[0])
    }
