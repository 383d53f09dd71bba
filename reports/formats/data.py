"""Exports for programs: the JSON support table with its schema, and CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from gfxmatrix.matrix.outcomes import Evidence, Outcome

from ..model.report import Report
from ..model.states import State
from ..model.table import official_support
from ..model.text import clean


class SupportTarget(msgspec.Struct):
    """A column of the table."""

    target: Annotated[str, Meta(description="A target ID, such as gfx950 or gfx90a:xnack+.")]
    family: str
    products: list[str]
    listed_by_amd: Annotated[bool, Meta(description="Whether amd_list_source names the target.")]


class SupportCell(msgspec.Struct):
    """What is known of one library and datatype on one target."""

    target: str
    library: str
    dtype: Annotated[str, Meta(description="`any` for cases that have no datatype.")]
    stack: Annotated[str, Meta(description="Empty unless the matrix file names stacks.")]
    state: State
    evidence: Annotated[Evidence, Meta(description="The weakest evidence behind the state.")]
    note: Annotated[str, Meta(description="Which cases fail or did not run, for people.")]
    tested: Annotated[datetime | None, Meta(description="The time of the oldest answer.")]
    outcomes: Annotated[dict[Outcome, int], Meta(description="How many cases had each outcome.")]
    unexpected: Annotated[int, Meta(description="How many results went against expectations.")]
    versions: Annotated[dict[str, list[str]], Meta(description="The builds that answered.")]


class SupportTable(msgspec.Struct):
    """A gfxmatrix support table. A cell that is absent was not asked about."""

    format: Literal[1]
    amd_list_source: str
    amd_list_read: Annotated[str, Meta(description="The date on which the list was read.")]
    targets: list[SupportTarget]
    cells: list[SupportCell]


def support_json(report: Report) -> bytes:
    official = official_support()
    targets = [
        SupportTarget(column.target, column.family, list(column.products), column.official)
        for column in report.table.columns
    ]
    cells = [
        SupportCell(
            *cell.key,
            cell.state,
            cell.evidence,
            cell.note,
            cell.tested,
            dict(cell.outcomes),
            len(cell.unexpected),
            cell.versions,
        )
        for cell in report.table.in_order()
    ]
    return _json(SupportTable(1, official.source, str(official.read), targets, cells))


def support_schema() -> bytes:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return _json(dialect | msgspec.json.schema(SupportTable))


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def support_csv(report: Report) -> Iterator[bytes]:
    rows = (
        (*map(_text, cell.key), cell.word, cell.evidence, cell.tested, _text(cell.note))
        for cell in report.table.in_order()
    )
    return _csv("target library dtype stack state evidence tested note", rows)


def cases_csv(report: Report) -> Iterator[bytes]:
    def rows() -> Iterator[Sequence[object]]:
        times = [run.header.started.isoformat(timespec="seconds") for run in report.board.runs]
        for cell in report.table.in_order():
            place = tuple(map(_text, cell.key))
            for entry in cell.entries:
                one = entry.result
                message = one.message and _text(one.message)
                found = (
                    one.outcome,
                    one.evidence,
                    one.verdict,
                    one.role,
                    times[entry.run],
                    message,
                )
                yield (_text(one.id), _text(one.suite), *place, *found)

    names = "id suite target library dtype stack outcome evidence verdict role tested message"
    return _csv(names, rows())


def _text(text: str) -> str:
    """A spreadsheet runs a field that starts with one of these as a formula."""
    if text[:1].isalnum() and text.isprintable():
        return text
    text = clean(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(names: str, rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    remaining = iter(rows)
    batch: list[Sequence[object]] = [names.split()]
    while batch:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(batch)
        yield buffer.getvalue().encode()
        batch = list(islice(remaining, 2000))
