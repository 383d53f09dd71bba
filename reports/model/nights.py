"""Finding records, and sorting them into nights: the runs that together answer a matrix once."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.record import Header, Record, read_header, read_record

LONGEST_NIGHT = timedelta(hours=12)


@dataclass(frozen=True)
class Source:
    """A record that is read only when its turn comes, so that memory holds one at a time."""

    header: Header
    """Without its planned cases."""
    cases: "array[int]"
    """A hash of each planned id: 90 nights of the ids themselves would not fit in memory."""
    size: int
    read: Callable[[], Record]


def source_of(header: Header, size: int, read: Callable[[], Record]) -> Source:
    hashes = array("q", map(hash, header.planned))
    return Source(replace(header, planned=[]), hashes, size, read)


def find_records(inputs: Iterable[Path], warnings: list[str] | None = None) -> list[Source]:
    """The given files, and every record below the given folders.

    With a list of `warnings`, what is missing or unreadable is no error.
    """
    sources = []
    for given in inputs:
        paths = sorted(given.rglob("*.jsonl")) if given.is_dir() else [given]
        if warnings is None and not paths:
            raise UsageError(f"{given} holds no record (*.jsonl).")
        if warnings is None or given.exists():
            for path in paths:
                with _tolerated(warnings):
                    header, read = read_header(path), partial(read_record, path)
                    sources.append(source_of(header, path.stat().st_size, read))
    return sources


def read_each(sources: Iterable[Source], warnings: list[str] | None = None) -> Iterator[Record]:
    for source in sources:
        with _tolerated(warnings):
            yield source.read()


@contextmanager
def _tolerated(warnings: list[str] | None) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if warnings is None:
            raise
        warnings.append(f"Left out: {error}")


def in_order(sources: Iterable[Source]) -> list[Source]:
    """Oldest first, and each run once. Of two copies of a record, the longer was taken later."""
    unique = {one.header.run_id: one for one in sorted(sources, key=lambda one: one.size)}
    return sorted(unique.values(), key=lambda one: (one.header.started, one.header.run_id))


def into_nights(sources: Iterable[Source]) -> list[list[Source]]:
    """Oldest first.

    The jobs of one workflow run are one night. Elsewhere a night ends when a run asks again
    what the night has already asked, or after twelve hours.
    """
    nights: list[list[Source]] = []
    workflows: dict[str, list[Source]] = {}
    asked: set[int] = set()
    for source in in_order(sources):
        if workflow := workflow_run(source.header):
            if workflow not in workflows:
                nights.append(workflows.setdefault(workflow, []))
            workflows[workflow].append(source)
            continue
        if not (nights and _still_open(nights[-1], source) and asked.isdisjoint(source.cases)):
            nights.append([])
            asked.clear()
        nights[-1].append(source)
        asked.update(source.cases)
    return nights


def workflow_run(header: Header) -> str:
    return header.environment.get("GITHUB_RUN_ID", "")


def _still_open(night: list[Source], source: Source) -> bool:
    first = night[0].header
    return not workflow_run(first) and source.header.started - first.started < LONGEST_NIGHT
