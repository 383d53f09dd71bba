"""What loads as one thing, and whether a device can load it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import known_targets

from .bundles import PORTABLE


@dataclass
class Shipment:
    """A file, or a set of files from which a library picks those for its device."""

    path: str
    kind: str
    bundles: list[frozenset[str]] = field(default_factory=list)
    lack: str = ""
    """What it needs on every device, and does not have."""

    @property
    def targets(self) -> list[str]:
        return in_release_order(frozenset().union(*self.bundles))

    def failure(self, device: TargetId) -> str:
        """Why it would fail on the device, or nothing."""
        if self.lack:
            return self.lack
        lacking = sum(not loads(bundle, device) for bundle in self.bundles)
        if lacking < len(self.bundles):
            return f"{lacking} of {len(self.bundles)} bundles have no code" if lacking else ""
        name = device.processor.name
        if near := [target for target in self.targets if target.partition(":")[0] == name]:
            return f"code for {' and '.join(near)} only"
        return "no code for this target"

    def damage(self, device: TargetId) -> str:
        """Return why it would fail, if files are missing. It may also just not be built for it."""
        return self.failure(device) if self.lack or not self.bundles else ""

    def loss(self, device: TargetId) -> str:
        """Return what the device would silently go without, or nothing."""
        return ""


def loads(targets: Collection[str], device: TargetId) -> bool:
    return any(_suits(target, device) for target in targets)


@lru_cache(maxsize=4096)
def _suits(target: str, device: TargetId) -> bool:
    try:
        return target == PORTABLE or TargetId.parse(target).compatible_with(device)
    except UsageError:  # a processor that is newer than our table is not this device
        return False


def in_release_order(targets: Iterable[str]) -> list[str]:
    order = {name: index for index, name in enumerate(known_targets().targets)}
    return sorted(targets, key=lambda text: (order.get(text.partition(":")[0], len(order)), text))
