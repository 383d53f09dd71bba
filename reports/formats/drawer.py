"""The data behind each cell of the page, compressed until the cell is opened."""

import base64
import zlib
from typing import Any

import msgspec

from gfxmatrix.matrix.outcomes import UNANSWERED, UNEXPECTED, Outcome, Role
from gfxmatrix.matrix.results import Result

from ..model.board import Board, Entry
from ..model.causes import Cause, by_cause
from ..model.states import on_hardware, severity
from ..model.table import Cell, Table
from ..model.text import clean, one_line, shortened, versions_text

# Past these, a case is listed by name alone. That keeps the page of any matrix small.
FULL_CASES = 6000
MOST_CAUSES = 30


def drawers(table: Table, board: Board) -> dict[str, str]:
    total = sum(len(cell.entries) for cell in table.cells.values())
    share = total if total <= FULL_CASES else FULL_CASES // len(table.cells)
    return {
        str(key): base64.b64encode(
            zlib.compress(msgspec.json.encode(_cell(cell, board, share)), 4)
        ).decode()
        for key, cell in table.cells.items()
    }


def _cell(cell: Cell, board: Board, share: int) -> dict[str, Any]:
    causes = sorted(by_cause(entry.result for entry in cell.entries), key=_urgency)
    rare: dict[object, list[Result]] = {}
    for cause in causes[MOST_CAUSES:]:
        rare.setdefault((cause.example.outcome, cause.example.expected), []).extend(cause.results)
    causes[MOST_CAUSES:] = map(Cause, rare.values())
    entries = board.cells[cell.key]
    groups = []
    for index, cause in enumerate(causes):
        full = max(1, share // len(causes))
        if len(cell.entries) <= share:
            full = len(cause.results)
        example = cause.example
        link = example.expected.link if example.expected else ""
        groups.append(
            {
                "title": cause.title + (", for various causes" if index >= MOST_CAUSES else ""),
                "outcome": example.outcome,
                "unexpected": example.verdict in UNEXPECTED,
                "role": example.role,
                "expectation": cause.expectation,
                "link": link if link.startswith(("https://", "http://")) else "",
                "cases": [_case(entries[result.id]) for result in cause.results[:full]],
                "more": [_name(result) for result in cause.results[full:]],
            }
        )
    broke = cell.broke
    return {
        "title": clean(" ".join(filter(None, (cell.key.library, cell.key.dtype, cell.key.stack)))),
        "note": one_line(cell.note),
        "versions": one_line(versions_text({k: " and ".join(v) for k, v in cell.versions.items()})),
        "history": cell.history,
        "broke": broke and {"run": broke.run, "changes": one_line(", ".join(broke.changes), 900)},
        "groups": groups,
    }


def _urgency(cause: Cause) -> tuple[bool, bool, bool, int]:
    example = cause.example
    return (
        example.verdict not in UNEXPECTED,
        example.role is not Role.SUPPORT,
        example.outcome is Outcome.PASS,
        0 if example.outcome in UNANSWERED else -severity(example),
    )


def _name(result: Result) -> str:
    """The id without what the cell already says."""
    parts = result.id.split("/", 4)
    return clean(f"{result.suite} {parts[4]}" if len(parts) > 4 else result.suite)


def _case(entry: Entry) -> dict[str, Any]:
    result = entry.result
    facts = {
        "Case": result.id,
        "Kernel": result.kernel,
        "Versions": versions_text(result.versions),
        "Library": result.library_path,
        "Device": result.device,
        **{name.replace("_", " ").capitalize(): str(v) for name, v in result.details.items()},
    }
    if other := entry.other:
        kind = "On hardware" if on_hardware(other.result) else "On the virtual device"
        facts[kind] = f"{other.result.outcome}, with {versions_text(other.result.versions)}"
    if entry.missed:
        facts["Last attempt"] = f"{entry.missed.outcome}: {entry.missed.message}"
    case = {
        "name": _name(result),
        "evidence": result.evidence,
        "flaky": result.flaky,
        "cached": result.cached,
        "message": shortened(result.message),
        "native": shortened(result.native.strip("\n")),
        "reproduce": clean(result.reproduce),
        "bench": clean(result.bench),
        "bar": result.limit
        and result.required
        and [result.resource, result.required, result.limit],
        "facts": [[one_line(name), one_line(text, 1000)] for name, text in facts.items() if text],
    }
    return {"run": entry.run} | {name: value for name, value in case.items() if value}
