"""Exports for programs: the JSON support table with its schema, and CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from gfxmatrix.matrix.outcomes import Evidence, Outcome

from ..model.cell import Cell
from ..model.entries import Entry
from ..model.report import Report
from ..model.states import State, Status
from ..model.table import official_support
from ..model.text import clean

# Needs no quotes, and is no formula.
_PLAIN_FIELD = re.compile(r"\w[\w/:.+-]*", re.ASCII).fullmatch


class SupportTarget(msgspec.Struct):
    """A column of the table."""

    target: Annotated[str, Meta(description="A target ID, such as gfx950 or gfx90a:xnack+.")]
    family: str
    products: list[str]
    listed_by_amd: Annotated[bool, Meta(description="Whether amd_list_source names the target.")]
    asked_for: Annotated[list[str], Meta(description="The products that the user named.")]
    ran_on: Annotated[list[str], Meta(description="The products that gave hardware answers.")]


class SupportAlternative(msgspec.Struct):
    """A cell of the same target that works where this one fails."""

    library: str
    dtype: str
    stack: str
    change: Annotated[str, Meta(description="What to change, for people.")]
    cases: Annotated[int, Meta(description="How many of the failing cases passed there.")]
    caveats: Annotated[list[str], Meta(description="What to know before switching, for people.")]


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
    status: Annotated[Status, Meta(description="The state, with the reason for it.")]
    builds: Annotated[list[str], Meta(description="Where the library came from, for people.")]
    cases: Annotated[int, Meta(description="How many cases there are, without probes.")]
    answered: Annotated[int, Meta(description="How many of them have an answer.")]
    checked: Annotated[int, Meta(description="How many passed with their numbers checked.")]
    lost: Annotated[int, Meta(description="How many had an answer, and have none now.")]
    flaky: Annotated[int, Meta(description="How many are flaky, whatever they did last.")]
    instead: Annotated[list[SupportAlternative], Meta(description="What works on this GPU.")]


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
        SupportTarget(
            one.target,
            one.family,
            list(one.products),
            one.official,
            list(one.asked),
            list(one.ran_on),
        )
        for one in report.table.columns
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
            cell.status,
            cell.builds,
            cell.total,
            cell.answered,
            cell.checked,
            len(cell.lost),
            cell.flaky,
            [
                SupportAlternative(*one.cell[1:], one.words, one.covers, list(one.caveats))
                for one in cell.alternatives
            ],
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
    def row(cell: Cell) -> Sequence[object]:
        state = "not installed" if cell.status is Status.NOT_INSTALLED else cell.state
        found = state, cell.evidence, cell.tested, _text(cell.note), cell.status
        counts = cell.total, cell.answered, cell.checked
        return *map(_text, cell.key), *found, *counts, _text(cell.instead)

    names = "target library dtype stack state evidence tested note status cases answered checked"
    rows = [f"{names} instead".split(), *map(row, report.table.in_order())]
    return (_row(fields).encode() for fields in rows)


def cases_csv(report: Report) -> Iterator[bytes]:
    names = "id suite target library dtype stack outcome evidence verdict role tested message"
    yield _row(f"{names} cause device lost_outcome".split()).encode()
    for cell in report.table.in_order():
        # Most cases of a cell differ only in their ids, so they share the rest of their row.
        rests: dict[object, str] = {}
        rows = []
        for entry in cell.entries:
            one = entry.result
            key: object = one.id
            if one.expected is None and one.cause is None and not entry.missed:
                answer = one.outcome, one.evidence, one.message, one.device, one.answered_at
                key = one.suite, answer, entry.run
            if key not in rests:
                rests[key] = _row(_after_id(entry, report))
            name = one.id if _PLAIN_FIELD(one.id) else _row([_text(one.id)]).removesuffix("\r\n")
            rows.append(f"{name},{rests[key]}")
        yield "".join(rows).encode()


def _after_id(entry: Entry, report: Report) -> list[object]:
    one = entry.current
    tested = entry.result.answered_at or report.board.runs[entry.run].header.started
    return [
        *map(_text, (one.suite, one.target, one.library, one.dtype, one.stack)),
        *(one.outcome, one.evidence, one.verdict, one.role),
        tested.isoformat(timespec="seconds"),
        _text(one.message),
        one.cause,
        _text(one.device),
        entry.missed and entry.result.outcome,
    ]


def _text(text: str) -> str:
    """Clean a field, and quote one that a spreadsheet would run as a formula."""
    if not text or (text[0].isalnum() and text.isprintable()):
        return text
    text = clean(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _row(fields: Sequence[object]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(fields)
    return buffer.getvalue()
