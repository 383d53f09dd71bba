"""Hardware facts about each AMD GPU processor. They say nothing about library support."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from .errors import unknown

FEATURES = ("sramecc", "xnack")
NULL_TARGET = "gfx000"  # what ROCm's tools print for a CPU

Positive = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
FeatureSupport = Literal["none", "selectable", "always_on"]


class Processor(msgspec.Struct, frozen=True, kw_only=True):
    """What code can be compiled for: a GPU, or a generic target that covers several."""

    name: str
    xnack: FeatureSupport = "none"
    sramecc: FeatureSupport = "none"
    elf_mach: int | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The features that a target ID may set."""
        return tuple(name for name in FEATURES if getattr(self, name) == "selectable")


class Target(Processor, frozen=True, kw_only=True):
    aliases: tuple[str, ...] = ()
    family: str = "Other"
    products: tuple[str, ...] = ()
    wave_sizes: Annotated[tuple[Literal[32, 64], ...], msgspec.Meta(min_length=1)]
    """The default comes first."""
    max_threads: Positive = 1024
    lds_bytes: Positive = 65536
    matrix_unit: Literal["none", "mfma", "wmma", "unknown"] = "unknown"
    fp8: Literal["none", "ocp", "fnuz", "unknown"] = "unknown"
    mxfp4: bool = False
    tf32: bool = False
    sparse: bool = False
    flagship: str = ""
    """The product whose `compute_units` and `xcds` are given."""
    compute_units: Positive | None = None
    cus_per_multiprocessor: Positive = 1
    """HIP counts a pair of RDNA compute units as one multiprocessor."""
    xcds: Positive = 1
    kfd_version: int | None = None
    generic: str = ""
    unverified: tuple[str, ...] = ()

    @property
    def wave_size(self) -> int:
        return self.wave_sizes[0]


class TargetTable:
    """GPUs in release order, and the generic targets."""

    def __init__(self, targets: Iterable[Target], generics: Iterable[Processor]) -> None:
        self.targets = {target.name: target for target in targets}
        self.generics = {generic.name: generic for generic in generics}
        aliases = {alias: target for target in self for alias in target.aliases}
        self.processors: dict[str, Processor] = {**aliases, **self.generics, **self.targets}

    def __iter__(self) -> Iterator[Target]:
        return iter(self.targets.values())

    def __contains__(self, name: str) -> bool:
        return name in self.targets

    def __getitem__(self, target_id: str) -> Target:
        """The GPU that a canonical target ID names. Its features are ignored."""
        name = target_id.partition(":")[0]
        if name not in self.targets:
            raise unknown("target", name, self.targets)
        return self.targets[name]

    def plus(self, targets: Iterable[Target]) -> "TargetTable":
        return TargetTable([*self, *targets], self.generics.values())


def name_of_kfd_version(version: int) -> str:
    """90010 is gfx90a: the minor version and the stepping print in hexadecimal."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


@cache
def known_targets() -> TargetTable:
    return TargetTable(
        msgspec.convert(read_rows("targets.csv"), list[Target], strict=False),
        msgspec.convert(read_rows("generic_targets.csv"), list[Processor]),
    )


def read_rows(file_name: str) -> list[dict[str, Any]]:
    """Return the rows of one of our tables, without their empty cells."""

    def value(column: str, text: str) -> object:
        if column == "wave_sizes":
            return [int(size) for size in text.split(";")]
        if column in ("aliases", "products", "unverified"):
            return text.split(";")
        if column in ("elf_mach", "pci_device", "pci_revision"):
            return int(text, 16)
        return {"yes": True, "no": False}.get(text, text)

    with Path(__file__).with_name(file_name).open(encoding="utf-8", newline="") as file:
        return [
            {column: value(column, text) for column, text in row.items() if text}
            for row in csv.DictReader(file)
        ]
