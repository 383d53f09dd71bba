"""Tensile folders: the kernel libraries of rocBLAS, hipBLASLt and hipSPARSELt."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gfxmatrix.matrix.target_id import TargetId

from .files import File
from .shipment import Shipment, loads
from .tensile_files import INDEX, OPERATORS, TABLE
from .variants import TARGET_IN_NAME, processor_in

_HELPERS = "Kernels.so-000-"
_MOST_NAMED = 2


def is_table(file: File) -> bool:
    name = os.path.basename(file.path)
    return bool(INDEX.fullmatch(name) or TABLE.fullmatch(name))


def belongs_to_folder(file: File) -> bool:
    """Return whether a file in a Tensile folder is judged with it, and not on its own."""
    return not file.kind or bool(TARGET_IN_NAME.search(os.path.basename(file.path)))


class TensileFolder(Shipment):
    """The library reads the index of the device's processor, then the pieces that it names.

    A piece is a table of solutions and a code object, which may come in each xnack mode.
    """

    def __init__(self, path: str, files: Iterable[File]) -> None:
        super().__init__(path, "Tensile folder")
        self._indexes: dict[str | None, frozenset[str]] = {}
        """For each processor, the tables that its index names."""
        self._tables: dict[str, frozenset[str]] = {}
        """For each table, the suffixes of the code that it needs, where it says."""
        self._code: defaultdict[str, set[str]] = defaultdict(set)
        """The targets of each code file, by its name without any xnack mode."""
        self._operators: frozenset[str] = frozenset()
        self._pieces: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for file in files:
            self._add(os.path.basename(file.path), file)
        self.bundles = [
            frozenset(targets)
            for processor, pieces in self._pieces.items()
            if self._indexes.keys() & {processor, None}
            for targets in pieces.values()
        ]

    def _add(self, name: str, file: File) -> None:
        if index := INDEX.fullmatch(name):
            self._indexes[index[1]] = file.names
            return
        if name == OPERATORS:
            self._operators |= file.names
        if table := TABLE.fullmatch(name):
            self._tables[table[1]] = file.names
        if (named := TARGET_IN_NAME.search(name)) and (file.bundles or table):
            self._pieces[processor_in(name)][name[: named.start()]].update(*file.bundles)
        if file.bundles:
            self._code[re.sub(r"[-:_](xnack|sramecc)[+-]", "", name)].update(*file.bundles)

    def failure(self, device: TargetId) -> str:
        name = device.processor.name
        if not self._indexes.keys() & {name, None}:
            return f"no TensileLibrary_lazy_{name}.dat"
        pieces = self._pieces.get(name, {})
        if absent := [stem for stem, targets in pieces.items() if not targets]:
            return f"{len(absent)} tables have no code object, such as {absent[0]}{name}"
        if missing := sorted(self._missing_files(device)):
            if len(missing) > _MOST_NAMED:
                return f"{len(missing)} files are missing, such as {missing[0]}"
            return f"no {' or '.join(missing)}"
        return Shipment(self.path, self.kind, [frozenset().union(*pieces.values())]).failure(device)

    def damage(self, device: TargetId) -> str:
        is_meant_for_it = device.processor.name in self._indexes.keys() | self._pieces.keys()
        return self.failure(TargetId(device.processor)) if is_meant_for_it else ""

    def _missing_files(self, device: TargetId) -> Iterator[str]:
        """Yield the files that the device's index leads to, and that are not here."""
        processor = device.processor.name
        tables = self._indexes.get(processor, frozenset())
        code = [name for name in self._operators if processor_in(name) == processor]
        if tables:
            code.append(f"{_HELPERS}{processor}.hsaco")
        for table in tables:
            if table not in self._tables:
                yield f"{table}.dat"
                continue
            # A fallback's table is shared by all processors, and its code is not.
            is_fallback = table.endswith("_fallback")
            stem = f"{table}_{processor}" if is_fallback else table
            suffixes = {".hsaco"} if is_fallback else self._tables[table]
            code += [stem + suffix for suffix in suffixes]
        for name in code:
            if name not in self._code:
                yield name
            # Without an assembly kernel for its mode, the library takes another. See `loss`.
            elif name.endswith(".hsaco") and not loads(self._code[name], device):
                yield f"{name} for this mode"

    def loss(self, device: TargetId) -> str:
        pieces = self._pieces.get(device.processor.name, {})
        libraries = [stem for stem in pieces if stem.startswith("TensileLibrary")]
        if libraries and all("_fallback_" in stem for stem in libraries):
            return "only untuned fallback kernels"
        lost = sum(not loads(targets, device) for targets in pieces.values())
        if lost:
            return f"{lost} of {len(pieces)} files are for another mode: tuned kernels are lost"
        return ""
