"""Packages that hold one variant for each GPU or ROCm version, and choose one as they load."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gfxmatrix.matrix.target_id import TargetId

from .shipment import Shipment, loads

TARGET_IN_NAME = re.compile(
    r"gfx\d+(?:-\d+)?-generic|gfx\d[\da-fxX]*(?:[-:_](?:xnack|sramecc)[+-])*"
)
_PRODUCT = r"(?i:(?<![a-z])(?:mi\d\d\d?[ax]?|[cr]dna\d(?:\.5)?|navi\d\d)(?![a-z\d]))"
_FAMILY = "(?:[-_](?:dcgpu|dgpu|igpu|all)(?![a-z]))?"  # as in AMD's gfx94X-dcgpu
_GPU = f"(?:{TARGET_IN_NAME.pattern}){_FAMILY}|{_PRODUCT}"
_GPUS_IN_NAME = re.compile(rf"(?:{_GPU})(?:[-_.,;](?:{_GPU}))*")
_ROCM_VERSION = re.compile(r"(?i:rocm)[-_/]?(\d+(?:[._]\d+)*)[^/]*")


class _Versioned(NamedTuple):
    version: str
    name: str
    """Of the file or folder that holds the version."""
    shipment: Shipment


def processor_in(name: str) -> str:
    """Return the first processor that a file's name or path holds, without its features."""
    named = TARGET_IN_NAME.search(name)
    return re.split(r"[-:_](?:xnack|sramecc)", named[0])[0] if named else ""


def any_gpu(root: Path, path: str) -> str:
    """Return the path with `*` for each name of a GPU. The root that the user named is kept."""
    inside = path.removeprefix(str(root))
    return path.removesuffix(inside) + _GPUS_IN_NAME.sub("*", inside) if inside else path


class ByTarget(Shipment):
    """Files that are named for their GPU. Each is loaded on that GPU only."""

    def __init__(self, root: Path, path: str, members: Sequence[Shipment]) -> None:
        bundles = [bundle for member in members for bundle in member.bundles]
        super().__init__(path, "files by target", bundles)
        self._members = members
        self._named: defaultdict[str, list[Shipment]] = defaultdict(list)
        for member in members:
            self._named[processor_in(member.path.removeprefix(str(root)))].append(member)

    def failure(self, device: TargetId) -> str:
        # A file that is named for this processor may be for another xnack mode, and no more.
        in_any_mode = TargetId(device.processor)
        for member in self._named.get(device.processor.name, ()):
            if reason := member.failure(in_any_mode):
                return f"{member.path}: {reason}"
        near = [member for member in self._members if loads(member.targets, device)]
        if not near:
            return Shipment(self.path, self.kind, [frozenset(self.targets)]).failure(device)
        reasons = [member.failure(device) for member in near]
        return f"{near[0].path}: {reasons[0]}" if all(reasons) else ""

    def damage(self, device: TargetId) -> str:
        own = self._named.get(device.processor.name, ())
        return self.failure(device) if any(member.damage(device) for member in own) else ""


class ByVersion(Shipment):
    """The same thing built for several ROCm versions.

    A device needs one build that serves it, and none that is meant to and has lost files.
    """

    def __init__(self, path: str, builds: Mapping[str, Sequence[Shipment]]) -> None:
        bundles = [one for build in builds.values() for part in build for one in part.bundles]
        super().__init__(path, "builds by ROCm version", bundles)
        self._builds = builds

    def failure(self, device: TargetId) -> str:
        for name, build in self._builds.items():
            if damage := next(filter(None, (part.damage(device) for part in build)), ""):
                return f"{name}: {damage}"
        reasons = self._failures(device)
        if len(reasons) < len(self._builds):
            return ""
        return "; ".join(f"{name}: {reason}" for name, reason in reasons.items())

    def loss(self, device: TargetId) -> str:
        failing = self._failures(device)
        if failing:
            return (
                f"it loads only from {', '.join(one for one in self._builds if one not in failing)}"
            )
        losses = (part.loss(device) for build in self._builds.values() for part in build)
        return next(filter(None, losses), "")

    def _failures(self, device: TargetId) -> dict[str, str]:
        return {
            name: reason
            for name, build in self._builds.items()
            if (reason := next(filter(None, (part.failure(device) for part in build)), ""))
        }


def joined_by_version(root: Path, shipments: Iterable[Shipment]) -> Iterator[Shipment]:
    """Join the files or folders whose names hold a ROCm version, and differ only in numbers."""
    families: defaultdict[tuple[str, str], list[_Versioned]] = defaultdict(list)
    for shipment in shipments:
        inside = any_gpu(root, shipment.path).removeprefix(str(root))
        if found := _ROCM_VERSION.search(inside):
            folder, _, name = inside[: found.end()].rpartition("/")
            pattern = re.sub(r"\d+([._]\d+)*", "*", name)
            families[folder, pattern].append(_Versioned(found[1], name, shipment))
        else:
            yield shipment
    # Neighbours that come in the same versions are loaded together, so one version must serve all.
    sets: defaultdict[tuple[str, frozenset[str]], dict[str, list[_Versioned]]] = defaultdict(dict)
    for (folder, pattern), members in families.items():
        sets[folder, frozenset(one.version for one in members)][pattern] = members
    for (folder, versions), by_pattern in sets.items():
        members = [one for family in by_pattern.values() for one in family]
        if len(versions) == 1:
            yield from (one.shipment for one in members)
            continue
        builds = {}
        for version in sorted(versions):
            build = [one for one in members if one.version == version]
            name = " and ".join(dict.fromkeys(one.name for one in build))
            builds[name] = [one.shipment for one in build]
        yield ByVersion(str(root / folder.lstrip("/") / " and ".join(by_pattern)), builds)
