"""Tensile folders: the kernel libraries of rocBLAS, hipBLASLt and hipSPARSELt."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from gfxmatrix.matrix.target_id import TargetId

from .files import File
from .shipment import Shipment, loads

TARGET_IN_NAME = re.compile(
    r"gfx\d+(?:-\d+)?-generic|gfx\d[\da-fxX]*(?:[-:_](?:xnack|sramecc)[+-])*"
)
_INDEX = re.compile(r"TensileLibrary(?:(?:_lazy)?_(gfx\w+)[\w+-]*)?\.(?:dat|yaml)(?:\.zlib)?")
_TABLE = re.compile(r"(TensileLibrary_.*)\.(?:dat|yaml)(?:\.zlib)?")


def is_index(file: File) -> bool:
    return bool(_INDEX.fullmatch(os.path.basename(file.path)))


class TensileFolder(Shipment):
    """The library reads the index of the device's processor, then the pieces that it names.

    A piece is a table of solutions and a code object, which may come in each xnack mode.
    """

    def __init__(self, path: str, files: Iterable[File]) -> None:
        super().__init__(path, "Tensile folder")
        self._indexed: set[str | None] = set()
        self._pieces: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for file in files:
            name = os.path.basename(file.path)
            if index := _INDEX.fullmatch(name):
                self._indexed.add(index[1])
            elif named := TARGET_IN_NAME.search(name):
                processor = re.split(r"[-:_](?:xnack|sramecc)", named[0])[0]
                if file.bundles or _TABLE.fullmatch(name):
                    self._pieces[processor][name[: named.start()]].update(*file.bundles)
        self.bundles = [
            frozenset(targets)
            for processor, pieces in self._pieces.items()
            if self._indexed & {processor, None}
            for targets in pieces.values()
        ]

    def failure(self, device: TargetId) -> str:
        name = device.processor.name
        if not self._indexed & {name, None}:
            return f"no TensileLibrary_lazy_{name}.dat"
        pieces = self._pieces.get(name, {})
        if absent := [stem for stem, targets in pieces.items() if not targets]:
            return f"{len(absent)} tables have no code object, such as {absent[0]}{name}"
        return Shipment(self.path, self.kind, [frozenset().union(*pieces.values())]).failure(device)

    def loss(self, device: TargetId) -> str:
        pieces = self._pieces.get(device.processor.name, {})
        libraries = [stem for stem in pieces if stem.startswith("TensileLibrary")]
        if libraries and all("_fallback_" in stem for stem in libraries):
            return "only untuned fallback kernels"
        lost = sum(not loads(targets, device) for targets in pieces.values())
        if lost:
            return f"{lost} of {len(pieces)} files are for another mode: tuned kernels are lost"
        return ""
