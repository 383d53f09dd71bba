"""The data behind each cell of the page, compressed until the cell is opened."""

import base64
import zlib
from typing import Any

import msgspec

from gfxmatrix.matrix.outcomes import Outcome, Role
from gfxmatrix.matrix.results import Result

from ..model.board import Board
from ..model.builds import platform_of, versions_text
from ..model.cell import Cell
from ..model.entries import Entry
from ..model.findings import Finding, by_cause, name_of_test
from ..model.states import OWN_SUITES, is_unexpected, on_hardware, severity
from ..model.table import Table
from ..model.text import clean, count, one_line, shortened

# A page with more cases gives details for a sample of each cause, and lists the rest by name.
# That keeps the page of any matrix small.
FULL_CASES = 10_000
SAMPLE_CASES = 2000
MOST_CAUSES = 30
MOST_BREAKS = 10


def drawers(table: Table, board: Board) -> dict[str, str]:
    """Return each cell's details as JSON, compressed and in base64."""
    total = sum(len(cell.entries) for cell in table.cells.values())
    share = total if total <= FULL_CASES else SAMPLE_CASES // len(table.cells)
    return {
        str(key): base64.b64encode(
            zlib.compress(msgspec.json.encode(_cell(cell, board, share)), 4)
        ).decode()
        for key, cell in table.cells.items()
    }


def _cell(cell: Cell, board: Board, share: int) -> dict[str, Any]:
    """Describe a cell, with details of about `share` of its cases."""
    entries = board.cells[cell.key]
    findings = by_cause([entry.missed or entry.result for entry in cell.entries])
    findings = sorted(_split(findings, board.nowhere), key=lambda one: _urgency(one, board))
    rare: dict[object, list[Result]] = {}
    for finding in findings[MOST_CAUSES:]:
        example = finding.example
        rare.setdefault((example.outcome, example.expected), []).extend(finding.results)
    findings[MOST_CAUSES:] = map(Finding, rare.values())
    groups = []
    for index, finding in enumerate(findings):
        full = len(entries) if len(entries) <= share else max(1, share // len(findings))
        example = finding.example
        link = example.expected.link if example.expected else ""
        groups.append(
            {
                "title": finding.title + (", for various causes" if index >= MOST_CAUSES else ""),
                "flag": _flag(finding, entries),
                "aside": _aside(example, board),
                "expectation": finding.expectation,
                "link": link if link.startswith(("https://", "http://")) else "",
                "cases": [_case(entries[one.id], board) for one in finding.results[:full]],
                "more": [case_name(result) for result in finding.results[full:]],
            }
        )
    versions = {name: " and ".join(found) for name, found in cell.versions.items()}
    return {
        "title": clean(" ".join(filter(None, (cell.key.library, cell.key.dtype, cell.key.stack)))),
        "status": cell.status,
        "evidence": cell.evidence,
        "note": one_line(cell.note),
        "checked": cell.checked_text,
        "instead": [[clean(cell.describe(one)), str(one.cell)] for one in cell.alternatives],
        "versions": one_line(versions_text(versions)),
        "history": cell.history,
        "breaks": _breaks(cell, board),
        "groups": groups,
    }


def _split(findings: list[Finding], nowhere: set[str]) -> list[Finding]:
    """Part the cases that every GPU refuses from others with the same cause."""
    parts = (
        [result for result in finding.results if (result.id in nowhere) is wanted]
        for finding in findings
        for wanted in (False, True)
    )
    return [Finding(part) for part in parts if part] if nowhere else findings


def _urgency(finding: Finding, board: Board) -> tuple[bool, bool, bool, int]:
    example = finding.example
    return (
        not is_unexpected(example),
        bool(_aside(example, board)),
        example.outcome is Outcome.PASS,
        -severity(example) if example.answered else 0,
    )


def _flag(finding: Finding, entries: dict[str, Entry]) -> str:
    if is_unexpected(finding.example):
        return "unexpected"
    if not finding.example.answered and any(entries[one.id].missed for one in finding.results):
        return "answer lost"
    return ""


def _aside(result: Result, board: Board) -> str:
    """Say why a case does not count towards its cell's status, if it does not."""
    if result.role is not Role.SUPPORT:
        return f"{result.role}: no part of support"
    return "refused on every GPU tested, so not counted" if result.id in board.nowhere else ""


def _breaks(cell: Cell, board: Board) -> list[list[str]]:
    """Return a heading and a sentence for each night on which cases stopped working."""
    told, has_broken = [], False
    for broke, cases in list(cell.breaks.items())[:MOST_BREAKS]:
        run = board.runs[broke.run]
        day, size = f"{run.header.started:%Y-%m-%d}", count(cases, "case")
        if broke.last_worked is not None:
            before = board.runs[broke.last_worked].header.started
            changes = one_line(", ".join(broke.changes), 900)
            said = f"Changed then: {changes}" if changes else "Nothing that we record changed then"
            heading = "More broke" if has_broken else "First broke"
            told.append(
                [f"{heading} on {day}.", f"{said} ({size}, last seen working on {before:%Y-%m-%d})"]
            )
            has_broken = True
        elif len(board.nights) > 1:
            told.append([f"{size} never worked.", f"First answered on {day}."])
    return told


def case_name(result: Result) -> str:
    """Return a case's id, without what its cell already says."""
    if result.suite in OWN_SUITES and name_of_test(result):
        repeat = result.params.get("repeat") or result.params.get("only")
        return clean(name_of_test(result) + (f" ({repeat})" if repeat else ""))
    parts = result.id.split("/", 4)
    return clean(f"{result.suite} {parts[4]}" if len(parts) > 4 else result.suite)


def _case(entry: Entry, board: Board) -> dict[str, Any]:
    result, answer = entry.current, entry.result
    started = answer.answered_at or board.runs[entry.run].header.started
    facts = {
        "Case": result.id,
        "Outcome": f"{result.outcome} ({result.cause})" if result.cause else result.outcome,
        "Line": result.location,
        "Kernel": result.kernel,
        "Versions": versions_text(result.versions),
        "Library": result.library_path,
        "Device": result.device,
        "Platform": versions_text(platform_of(board.answer(entry))),
        "A limit of gfxmatrix": result.our_limit.detail if result.our_limit else "",
        **{name.replace("_", " ").capitalize(): str(v) for name, v in result.details.items()},
    }
    if other := entry.other:
        kind = "On hardware" if on_hardware(other.result) else "On the virtual device"
        facts[kind] = f"{other.result.outcome}, with {versions_text(other.result.versions)}"
    if entry.missed:
        versions = versions_text(answer.versions)
        facts["Last answer"] = f"{answer.outcome} on {started:%Y-%m-%d}, with {versions}"
    has_figures = result.limit and result.required
    case = {
        "name": case_name(result),
        "day": "" if entry.missed else started.date().isoformat(),
        "evidence": result.evidence,
        "flaky": entry.flakiness(len(board.nights) - 1),
        "cached": result.cached,
        "message": shortened(result.message),
        "native": shortened(result.native.strip("\n")),
        "reproduce": clean(result.reproduce or answer.reproduce),
        "bench": clean(result.bench),
        "bar": has_figures and [result.resource, result.required, result.limit],
        "facts": [[one_line(name), one_line(text, 1000)] for name, text in facts.items() if text],
    }
    return {name: value for name, value in case.items() if value}
