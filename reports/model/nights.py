"""Finding records, and sorting them into nights: the runs that together answer a matrix once."""

import dataclasses
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.record import Header, Record, read_header, read_record

LONGEST_NIGHT = timedelta(hours=12)
CLOCK_SKEW = timedelta(minutes=5)
# How `run`, `check` and pytest are told to repeat one case.
_NAMES_ONE_CASE = re.compile(r" --(case|test)[= ]|\.py::")


@dataclasses.dataclass(frozen=True)
class Source:
    """A record that is read only when its turn comes, so that memory holds one at a time."""

    header: Header
    """Without its planned cases."""
    cases: "array[int]"
    """A hash of each planned id: 90 nights of the ids themselves would not fit in memory."""
    size: int
    read: Callable[[], Record]
    may_be_old: bool = False
    """Its date is wrong, and nothing else says whether it belongs to the night it was put in."""

    @property
    def in_future(self) -> bool:
        return self.header.started > datetime.now(UTC) + CLOCK_SKEW


def _hashes(planned: Iterable[str]) -> "array[int]":
    return array("q", map(hash, planned))


def in_memory(record: Record) -> Source:
    header, cases = replace(record.header, planned=[]), _hashes(record.header.planned)
    return Source(header, cases, len(record.results), lambda: record)


def find_records(inputs: Iterable[Path], warnings: list[str] | None = None) -> list[Source]:
    """Return the given files, and every record below the given folders.

    With a list of `warnings`, what is missing or unreadable is no error.
    """
    sources = []
    planned: list[str] = []
    cases = _hashes(planned)
    for given in inputs:
        paths = sorted(given.rglob("*.jsonl")) if given.is_dir() else [given]
        if warnings is None and not paths:
            raise UsageError(f"{given} holds no record (*.jsonl).")
        if warnings is None or given.exists():
            for path in paths:
                with tolerated(warnings):
                    header, read = read_header(path), partial(read_record, path)
                    if header.planned != planned:  # most nights plan what the one before did
                        planned, cases = header.planned, _hashes(header.planned)
                    header.planned = []
                    sources.append(Source(header, cases, path.stat().st_size, read))
    return sources


@contextmanager
def tolerated(warnings: list[str] | None) -> Iterator[None]:
    """Turn a bad record into a warning, if there is a list to put it in."""
    try:
        yield
    except UsageError as error:
        if warnings is None:
            raise
        warnings.append(f"Left out: {error}")


def in_order(sources: Iterable[Source]) -> list[Source]:
    """Sort runs oldest first, each once. Of two copies of a record, the longer was taken later."""
    by_size = sorted(sources, key=lambda one: one.size)
    unique = {_identity(one): one for one in by_size}
    return [unique[key] for key in sorted(unique)]


def into_nights(sources: Iterable[Source]) -> list[list[Source]]:
    """Sort records into nights, oldest first.

    A record that is dated in the future could be tonight's or a year old. It joins the last
    night, where it can make a result worse but never better.
    """
    dated, misdated = _by_date(sources)
    if not dated:
        return _grouped(misdated)  # then it is this machine's clock that is wrong
    nights = _grouped(dated)
    nights[-1] += [dataclasses.replace(one, may_be_old=True) for one in misdated]
    return nights


def earlier_nights(history: Iterable[Source], tonight: Sequence[Source]) -> list[list[Source]]:
    """Sort into nights records that are known to be older than `tonight`, whatever their dates."""
    own = {_identity(source) for source in tonight}
    dated, misdated = _by_date(one for one in history if _identity(one) not in own)
    return _grouped(misdated) + _grouped(dated)


def nights_ending_with(sources: Iterable[Source], run_id: str) -> list[list[Source]]:
    """Sort records into nights, given the run that has just ended."""
    sources = in_order(sources)
    own = [one for one in sources if one.header.run_id == run_id]
    dated, misdated = _by_date(one for one in sources if one.header.run_id != run_id)
    return _grouped(misdated) + _grouped(dated + own)


def workflow_run(header: Header) -> str:
    return header.environment.get("GITHUB_RUN_ID", "")


def _identity(source: Source) -> tuple[datetime, str]:
    return source.header.started, source.header.run_id


def _by_date(sources: Iterable[Source]) -> tuple[list[Source], list[Source]]:
    """Split sorted records into those dated in the past and those dated in the future."""
    ordered = in_order(sources)
    past = sum(not one.in_future for one in ordered)
    return ordered[:past], ordered[past:]


class _Night:
    """The runs that have been put in a night so far."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self._counted = 0
        self._asked: set[int] = set()
        self._commands: set[str] = set()  # but for those of runs that repeated a part of it

    def is_continued_by(self, source: Source) -> bool:
        """Return whether a run adds to the night or repeats a part of it, or else starts anew."""
        first, command = self.sources[0].header, source.header.command
        is_soon = source.header.started - first.started < LONGEST_NIGHT
        # The command in a cell is often run the next day.
        is_one_case = bool(_NAMES_ONE_CASE.search(command))
        if not (is_soon or is_one_case):
            return False
        self._count_cases()
        asked, is_one_case = self._asked, is_one_case and command not in self._commands
        if not (is_soon or is_one_case):
            return False
        if " --job" in command and all(one.header.job != source.header.job for one in self.sources):
            return True  # another job of the same plan, which may ask the same of another device
        if asked.issubset(source.cases):
            return False
        if is_one_case:
            return True
        if asked.isdisjoint(source.cases):
            return not workflow_run(first)
        repeated = len(asked.intersection(source.cases))
        if len(asked) < 2 * repeated and repeated < len(source.cases):
            return False  # it asks for most of them again, and for others: the matrix has changed
        # If the same command asks for fewer cases, the others were taken out of the matrix.
        return not (command and command == first.command)

    def _count_cases(self) -> None:
        """Note what the latest runs asked for. Most nights are told apart without it, by date."""
        for source in self.sources[self._counted :]:
            if self._asked.isdisjoint(source.cases):
                self._commands.add(source.header.command)
            self._asked.update(source.cases)
        self._counted = len(self.sources)


def _grouped(sources: Iterable[Source]) -> list[list[Source]]:
    """Group sorted records. The jobs of one workflow run are one night."""
    nights: list[list[Source]] = []
    workflows: dict[str, list[Source]] = {}
    last = _Night()
    for source in sources:
        workflow = workflow_run(source.header)
        if workflow in workflows:
            workflows[workflow].append(source)
            continue
        if workflow or not nights or not last.is_continued_by(source):
            last = _Night()
            nights.append(last.sources)
        if workflow:
            workflows[workflow] = last.sources
        last.sources.append(source)
    return nights
