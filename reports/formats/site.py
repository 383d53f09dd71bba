"""Writing the page and every export into one folder."""

import dataclasses
from pathlib import Path

import msgspec

from gfxmatrix.matrix.errors import ExitCode, UsageError
from gfxmatrix.matrix.record import Record

from ..model.board import Board, LastNight
from ..model.nights import Source, find_records, in_memory, into_nights, nights_ending_with
from ..model.report import OwnRun, Report
from . import data
from .annotations import workflow_commands
from .badges import badges, voided_badge
from .files import locked, replace_file
from .junit import junit_xml
from .markdown import summary_markdown
from .page import page_html


class _Checkpoint(msgspec.Struct):
    """The board before the last night, so that a run does not read every earlier record again."""

    code: float
    nights: list[list[tuple[str, int]]]
    board: msgspec.Raw


def write_folder(
    out: Path, record: Record | None = None, exit_code: ExitCode | None = None
) -> Path:
    """Write the page and the exports for the records in OUT/runs, and return the page.

    Given the record of the run that has just ended, the headline, JUnit and the annotations are
    about that run alone. An unreadable record costs only a warning.
    """
    with locked(out):  # reading too, or the run that read first could write last
        skipped: list[str] = []
        sources = find_records([out / "runs"], skipped)
        own, run_id = None, record.header.run_id if record else ""
        for index, source in enumerate(sources):
            if record and source.header.run_id == run_id:
                sources[index] = dataclasses.replace(in_memory(record), size=source.size)
                own = OwnRun(record.results, exit_code)
        if run_id and not own:
            raise UsageError(f"the record of the run {run_id} is no longer in {out / 'runs'}.")
        nights = nights_ending_with(sources, run_id) if own else into_nights(sources)
        board = _resume(nights, out / ".checkpoint")
        board.warnings += skipped
        return write_site(Report(board, own=own), out)


def write_site(report: Report, out: Path) -> Path:
    """Write every format into `out`, and return the page."""
    (out / "badges").mkdir(exist_ok=True)
    current = dict(badges(report))
    for path in (out / "badges").glob("*.svg"):
        if path.name not in current:
            # Other pages may embed it, and must not go on showing an old answer.
            current[path.name] = voided_badge(path.read_bytes(), "no longer tested")
    for name, svg in current.items():
        path = out / "badges" / name
        if not path.exists() or path.read_bytes() != svg:
            replace_file(path, [svg])
    replace_file(out / "junit.xml", junit_xml(report))
    replace_file(out / "summary.md", [summary_markdown(report)])
    replace_file(out / "annotations.txt", [workflow_commands(report)])
    replace_file(out / "support.json", [data.support_json(report)])
    replace_file(out / "support.schema.json", [data.support_schema()])
    replace_file(out / "support.csv", data.support_csv(report))
    replace_file(out / "cases.csv", data.cases_csv(report))
    replace_file(out / "index.html", [page_html(report)])
    return out / "index.html"


def _resume(nights: list[list[Source]], path: Path) -> Board:
    """Return the board of these nights, reading only those that the checkpoint lacks."""
    stamps = [[(one.header.run_id, one.size) for one in night] for night in nights]
    code = max(file.stat().st_mtime for file in Path(__file__).parents[1].rglob("*.py"))
    board, done = Board(), 0
    try:
        saved = msgspec.msgpack.decode(path.read_bytes(), type=_Checkpoint)
        if saved.code == code and saved.nights == stamps[:-1][: len(saved.nights)]:
            board, done = msgspec.msgpack.decode(saved.board, type=Board), len(saved.nights)
    except (FileNotFoundError, msgspec.DecodeError):
        pass  # the records hold all that it held
    for night in nights[done:-1]:
        board.add_night(night, tolerant=True)
    if done < len(nights) - 1:
        board.last = LastNight()
        raw = msgspec.Raw(msgspec.msgpack.encode(board))
        replace_file(path, [msgspec.msgpack.encode(_Checkpoint(code, stamps[:-1], raw))])
    if nights:
        board.add_night(nights[-1], tolerant=True)
    return board
