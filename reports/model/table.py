"""The support table: targets against library × datatype."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import msgspec

from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.selectors import products_named

from .board import Board
from .cell import Cell
from .entries import Entry
from .states import CellKey, Status, processor_of
from .support import lacks_of
from .text import listed

LONGEST_CAPTION = 24


class OfficialSupport(msgspec.Struct):
    """The targets in AMD's compatibility matrix."""

    read: date
    source: str
    targets: frozenset[str]


@cache
def official_support() -> OfficialSupport:
    data = Path(__file__).with_name("official_support.toml").read_bytes()
    return msgspec.toml.decode(data, type=OfficialSupport)


@dataclass(frozen=True)
class Column:
    """A target, and what the header of its column says."""

    target: str
    family: str
    products: tuple[str, ...]
    asked: tuple[str, ...]
    """The products that the user named. Of several, a virtual device stands for only one."""
    official: bool
    """Whether AMD lists the target as supported."""
    ran_on: tuple[str, ...]
    """The products that gave its hardware answers, as their driver names them."""

    @property
    def caption(self) -> str:
        """The products that the user named, or else as many as fit, without their brand."""
        names = [re.sub("^(Instinct|Radeon) ", "", name) for name in self.asked or self.products]
        if self.asked or len(names) < 2 or len(", ".join(names)) <= LONGEST_CAPTION:
            return ", ".join(names)
        return f"{names[0]} +{len(names) - 1}"

    @property
    def ran_on_text(self) -> str:
        """Such as "ran on MI325X", since that need not be the product in the caption."""
        names = (re.sub("^(AMD )?(Instinct |Radeon )?", "", name) for name in self.ran_on)
        return f"ran on {listed(names, 3)}" if self.ran_on else ""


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
    def build(self) -> str:
        """The library's version and origin, such as "5.2.0 from Debian"."""
        cells = self.cells
        versions = listed((one for c in cells for one in c.versions.get(self.library, ())), 3)
        builds = listed(build for cell in cells for build in cell.builds)
        return f"{versions} from {builds}".strip() if builds else versions

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows.values() for cell in row if cell]

    @property
    def absent(self) -> bool:
        return all(cell.status is Status.NOT_INSTALLED for cell in self.cells)


class Table:
    """A board's cells, laid out in sections of rows and in columns."""

    def __init__(self, board: Board, more_targets: Iterable[str] = ()) -> None:
        self.targets = board.targets()
        by_target: dict[str, dict[CellKey, dict[str, Entry]]] = {name: {} for name in more_targets}
        for key, cases in board.cells.items():
            by_target.setdefault(key.target, {})[key] = cases
        self.cells = {
            key: Cell(key, board, by_target[key.target], lack)
            for key, lack in lacks_of(board.cells, self.targets).items()
        }
        self.columns = self._columns(by_target, board)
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

    def _columns(self, names: Iterable[str], board: Board) -> list[Column]:
        """Put families in the order of their first target, and targets in release order."""
        table = self.targets
        selectors = {tuple(run.header.selectors) for run in board.runs}
        named = {words: products_named(words, table) for words in selectors}
        rank = {target.name: index for index, target in enumerate(table)}
        families = list(dict.fromkeys([*(target.family for target in table), "Other"]))
        ranked = []
        for name in names:
            processor = processor_of(name)
            facts = table.targets.get(processor)
            family, products = (facts.family, facts.products) if facts else ("Other", ())
            official = processor in official_support().targets
            cells = [cell for key, cell in self.cells.items() if key.target == name]
            ran_on = tuple(sorted({product for cell in cells for product in cell.products}))
            asked: dict[str, None] = {}
            # Only the runs whose answers stand: a later run of another product replaces them.
            runs = sorted({entry.run for cell in cells for entry in cell.entries})
            for header in (board.runs[run].header for run in runs or range(len(board.runs))):
                if product := header.virtual_products.get(name):
                    asked[product] = None
                else:
                    asked |= dict.fromkeys(named[tuple(header.selectors)].get(processor, ()))
            column = Column(name, family, products, tuple(asked), official, ran_on)
            ranked.append(((families.index(family), rank.get(processor, len(rank)), name), column))
        return [column for _, column in sorted(ranked)]
