"""Which targets some files ship code for, and which of them would fail on a device."""

import fnmatch
import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import known_targets

from . import kpack
from .files import File, read_path
from .libraries import Folders, folders_on_disk
from .shipment import Shipment
from .tensile import TensileFolder, belongs_to_folder, is_table
from .variants import ByTarget, any_gpu, joined_by_version


class Finding(NamedTuple):
    """Something that a device would lack."""

    device: str
    path: str
    reason: str


@dataclass
class Inventory:
    """The GPU code that some files hold."""

    shipments: list[Shipment]
    unread: list[File]

    def failures(self, target: TargetId) -> list[Finding]:
        device = target.as_device()
        found = [Finding(str(device), one.path, one.failure(device)) for one in self.shipments]
        return [finding for finding in found if finding.reason]

    def warnings(self, target: TargetId) -> Iterator[Finding]:
        """Silent losses on the device, and what the other xnack mode would change."""
        device = target.as_device()
        other = _in_other_xnack_mode(target)
        for one in self.shipments:
            if one.failure(device):
                continue
            if loss := one.loss(device):
                yield Finding(str(device), one.path, loss)
            if other and (reason := one.failure(other) or one.loss(other)) not in ("", loss):
                yield Finding(str(other), one.path, reason)

    def served(self) -> list[TargetId]:
        """Return the targets on which everything loads."""
        targets = [TargetId(target) for target in known_targets()]
        return [target for target in targets if self.shipments and not self.failures(target)]


def take_inventory(paths: Iterable[Path]) -> Inventory:
    read = {path: read_path(path) for path in paths}
    inspected = [path.resolve() for path in read]
    for library in [file for found in read.values() for file in found if file.needs]:
        for folder in folders_on_disk(library):
            if not any(folder.resolve().is_relative_to(path) for path in inspected):
                read[folder] = read_path(folder)
    files, folders = [file for found in read.values() for file in found], Folders(read)
    archives = {os.path.realpath(file.path): file for file in files if file.archive}
    used = {one.path for file in files if file.reference for one in _join(file, archives)}
    # An archive is judged as part of the libraries that use it, where they are here.
    shipments = [
        shipment
        for path, found in read.items()
        for shipment in joined_by_version(
            path, _grouped(path, [file for file in found if file.path not in used], folders)
        )
    ]
    shipments.sort(key=lambda one: one.path)
    return Inventory(shipments, [file for file in files if file.unread])


def _grouped(root: Path, files: list[File], folders: Folders) -> Iterator[Shipment]:
    """Join the files that differ only in their target.

    A file with a target in its path is loaded on that target only, so we judge the set.
    """
    with_tables = {os.path.dirname(file.path) for file in files if is_table(file)}
    tensile, variants = defaultdict(list), defaultdict(list)
    for file in files:
        folder = os.path.dirname(file.path)
        if folder in with_tables and belongs_to_folder(file):
            # Some builds give each target a folder of its own.
            tensile[any_gpu(root, folder).removesuffix("/*")].append(file)
            continue
        lack = folders.lack_of(root, file)
        is_for_a_gpu = any_gpu(root, file.path) != file.path
        if not file.kind and file.path.endswith((".co", ".hsaco")) and is_for_a_gpu:
            file.kind, lack = "code object", "it holds no code"
        if file.kind and (lack or file.kind != "BLAS library"):
            variants[_set_of(root, file)].append(Shipment(file.path, file.kind, file.bundles, lack))
    yield from (TensileFolder(folder, members) for folder, members in tensile.items())
    for pattern, members in variants.items():
        yield members[0] if len(members) == 1 else ByTarget(root, pattern, members)


def _set_of(root: Path, file: File) -> str:
    """Return the pattern of the files that stand in for this one on other GPUs."""
    pattern = any_gpu(root, file.path)
    if pattern == file.path or file.kind not in ("code object", "offload bundle"):
        return pattern
    # Targets need the same libraries, but not the same kernels, nor the same folders of them.
    parts, patterns = file.path.split("/"), pattern.split("/")
    at = next(i for i, (a, b) in enumerate(zip(parts, patterns, strict=True)) if a != b)
    return "/".join([*patterns[: min(at + 1, len(parts) - 1)], "*"])


def _join(file: File, archives: dict[str, File]) -> list[File]:
    """Give a split binary the bundles that its archives hold for it, and return the archives."""
    assert file.reference
    paths = file.reference.kpack_search_paths
    found = [archive for path in paths for archive in _archives_of(file, path, archives)]
    bundles: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for archive in found:
        for key, targets in archive.archive.items():
            if key.rpartition("#")[0] == file.reference.kernel_name:
                bundles[key] |= targets
    file.bundles = list(bundles.values())
    return found


def _archives_of(file: File, search_path: str, archives: dict[str, File]) -> Iterator[File]:
    def as_glob(text: str) -> str:
        return glob.escape(text).replace(kpack.TARGET_PLACEHOLDER, "*")

    if not os.path.exists(file.path):  # in a wheel: its archives come in other wheels
        name = as_glob(os.path.basename(search_path))
        yield from (one for one in archives.values() if fnmatch.fnmatch(Path(one.path).name, name))
    elif "\0" not in search_path:
        pattern = as_glob(str(Path(file.path).resolve().parent / search_path))
        for path in map(os.path.realpath, glob.glob(pattern)):
            if path not in archives:
                archives[path] = next(iter(read_path(Path(path))), File(path))
            yield archives[path]


def _in_other_xnack_mode(target: TargetId) -> TargetId | None:
    if "xnack" not in target.processor.features or "xnack" in dict(target.settings):
        return None
    return TargetId(target.processor, (*target.settings, ("xnack", True))).as_device()
