"""The support table: targets against library × datatype."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path

import msgspec

from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.outcomes import UNANSWERED, UNEXPECTED, WORKING, Evidence, Outcome
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.targets import known_targets

from .board import HISTORY_NIGHTS, Board, Break, Entry, cell_state
from .partial import which_cases
from .states import SYMBOLS, CellKey, State, not_installed, speaks_of_support

_EVIDENCE_ORDER = list(Evidence)


class OfficialSupport(msgspec.Struct):
    read: date
    source: str
    targets: frozenset[str]


@cache
def official_support() -> OfficialSupport:
    data = Path(__file__).with_name("official_support.toml").read_bytes()
    return msgspec.toml.decode(data, type=OfficialSupport)


@dataclass(frozen=True)
class Column:
    target: str
    family: str
    products: tuple[str, ...]
    official: bool
    """Whether AMD lists the target as supported."""


class Cell:
    def __init__(self, key: CellKey, board: Board) -> None:
        self.key = key
        self._board = board
        self.entries = list(board.cells[key].values())
        self.state = cell_state(self.entries)
        self._support = [entry for entry in self.entries if speaks_of_support(entry.result)]
        self._answered = [e for e in self._support if e.result.outcome not in UNANSWERED]
        self.outcomes = Counter(entry.result.outcome for entry in self._support)
        self.unexpected = [
            entry.result
            for entry in self.entries
            if (entry.result.expected or entry.result.outcome is not Outcome.PASS)
            and entry.result.verdict in UNEXPECTED
        ]

    @property
    def symbol(self) -> str:
        return SYMBOLS[self.state]

    @cached_property
    def word(self) -> str:
        absent = not self._answered and any(not_installed(e.result) for e in self.entries)
        return "not installed" if absent else self.state.value

    @cached_property
    def evidence(self) -> Evidence:
        """The weakest behind the cell's claim: its passes, unless failures decide it."""
        claims = [entry for entry in self._answered if entry.result.outcome in WORKING]
        if self.state in (State.BROKEN, State.UNSUPPORTED):
            claims = [entry for entry in self._answered if entry.result.outcome not in WORKING]
        found = {entry.result.evidence for entry in claims}
        return max(found, key=_EVIDENCE_ORDER.index, default=Evidence.NONE)

    @cached_property
    def tested(self) -> datetime | None:
        """The time of the oldest answer."""
        runs = {entry.run for entry in self._answered}
        return min((self._board.runs[run].header.started for run in runs), default=None)

    @cached_property
    def stale(self) -> bool:
        """Whether some answer is from before the last night."""
        last = len(self._board.nights) - 1
        return any(self._board.runs[run].night < last for run in {e.run for e in self._answered})

    @cached_property
    def versions(self) -> dict[str, list[str]]:
        distinct = groupby(entry.result.versions for entry in self._answered)
        pairs = {pair for versions, _ in distinct for pair in versions.items()}
        versions: dict[str, list[str]] = {}
        for name, version in sorted(pairs):
            versions.setdefault(name, []).append(version)
        return versions

    @cached_property
    def note(self) -> str:
        """What keeps the cell from being plainly supported."""
        results = [entry.result for entry in self._answered]
        fell_back = [result for result in results if result.outcome is Outcome.FALLBACK]
        failed = [result for result in results if result.outcome not in WORKING]
        parts = [_which(verb, some, results) for verb, some in
                 (("fails", failed), ("falls back", fell_back)) if some]  # fmt: skip
        if results and len(results) < len(self._support):
            parts.append(f"{len(results)} of {len(self._support)} cases ran")
        if not self._support:
            parts.append("probes only")
        return ". ".join(parts)

    @property
    def broke(self) -> Break | None:
        """The first break that has not been mended."""
        breaks = (entry.broke for entry in self._support if entry.broke)
        return min(breaks, key=lambda one: one.run, default=None)

    @property
    def history(self) -> list[State | None]:
        return [night.states.get(self.key) for night in self._board.nights[-HISTORY_NIGHTS:]]


def _which(verb: str, some: list[Result], results: list[Result]) -> str:
    if len(some) == len(results):
        outcomes = Counter(result.outcome.replace("_", " ") for result in some)
        return ", ".join(outcome for outcome, _ in outcomes.most_common())
    chosen = set(map(id, some))
    return f"{verb}: {which_cases(some, [one for one in results if id(one) not in chosen])}"


@dataclass
class Section:
    """The rows of one library in one stack."""

    library: str
    stack: str
    rows: dict[str, list[Cell | None]]
    """For each datatype, a cell for each column."""

    @property
    def title(self) -> str:
        return f"{self.library} ({self.stack})" if self.stack else self.library

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows.values() for cell in row if cell]

    @property
    def absent(self) -> bool:
        return all(cell.word == "not installed" for cell in self.cells)


class Table:
    def __init__(self, board: Board, more_targets: Iterable[str] = ()) -> None:
        self.cells = {key: Cell(key, board) for key in board.cells}
        self.columns = _columns(board, {key.target for key in self.cells} | set(more_targets))
        rank = {name: index for index, name in enumerate(DATATYPES)}
        rows = {(key.library, key.stack, key.dtype) for key in self.cells}
        sections: dict[tuple[str, str], Section] = {}
        for library, stack, dtype in sorted(rows, key=lambda r: (*r[:2], rank.get(r[2], 99), r[2])):
            section = sections.setdefault((library, stack), Section(library, stack, {}))
            section.rows[dtype] = [
                self.cells.get(CellKey(column.target, library, dtype, stack))
                for column in self.columns
            ]
        self.sections = sorted(sections.values(), key=lambda section: section.absent)

    def in_order(self) -> list[Cell]:
        return [cell for section in self.sections for cell in section.cells]

    def entries(self) -> list[Entry]:
        return [entry for cell in self.in_order() for entry in cell.entries]


def _columns(board: Board, names: set[str]) -> list[Column]:
    """Families in the order of their first target, and targets in release order."""
    table = known_targets().plus(target for run in board.runs for target in run.header.targets)
    rank = {target.name: index for index, target in enumerate(table)}
    families = list(dict.fromkeys([*(target.family for target in table), "Other"]))
    ranked = []
    for name in names:
        processor = name.partition(":")[0]
        facts = table.targets.get(processor)
        family, products = (facts.family, facts.products) if facts else ("Other", ())
        column = Column(name, family, products, processor in official_support().targets)
        ranked.append(((families.index(family), rank.get(processor, len(rank)), name), column))
    return [column for _, column in sorted(ranked)]
