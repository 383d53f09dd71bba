"""Writing the page and every export into one folder."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..model.board import Board
from ..model.nights import Source, find_records, into_nights, read_each
from ..model.report import Report
from . import data
from .annotations import workflow_commands
from .badges import badges
from .junit import junit_xml
from .markdown import summary_markdown
from .page import page_html


class _Checkpoint(msgspec.Struct):
    """The board before the last night, so that a run does not read every earlier record again."""

    code: float
    nights: list[list[tuple[str, int]]]
    board: msgspec.Raw


def write_folder(out: Path) -> Path:
    """The page and the exports for OUT/runs. An unreadable record costs only a warning."""
    with locked(out):  # reading too, or the run that read first could write last
        skipped: list[str] = []
        sources = find_records([out / "runs"], skipped)
        board = _resume(into_nights(sources), out / ".checkpoint")
        board.warnings += skipped
        return write_site(Report(board), out)


def write_site(report: Report, out: Path) -> Path:
    (out / "badges").mkdir(exist_ok=True)
    for name, svg in badges(report.table):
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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _resume(nights: list[list[Source]], path: Path) -> Board:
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
        board.add_night(read_each(night, board.warnings))
    if done < len(nights) - 1:
        board.before = {}
        raw = msgspec.Raw(msgspec.msgpack.encode(board))
        replace_file(path, [msgspec.msgpack.encode(_Checkpoint(code, stamps[:-1], raw))])
    if nights:
        board.add_night(read_each(nights[-1], board.warnings))
    return board
