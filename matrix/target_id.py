"""Target IDs such as `gfx90a:sramecc+:xnack-`, by the rules of LLVM's offload bundler."""

import itertools
from dataclasses import dataclass

from .errors import UsageError, unknown
from .targets import FEATURES, NULL_TARGET, Processor, Target, TargetTable, known_targets

Settings = tuple[tuple[str, bool], ...]


@dataclass(frozen=True)
class TargetId:
    """A processor and the settings of its features, such as `gfx90a:xnack-`."""

    processor: Processor
    settings: Settings = ()
    """Features that are on or off, in alphabetical order. An omitted one means either."""

    @classmethod
    def parse(cls, text: str, table: TargetTable | None = None) -> "TargetId":
        processors = (table or known_targets()).processors
        name, settings = split_features(text)
        if name == NULL_TARGET:
            raise UsageError(f"{NULL_TARGET} is what ROCm's tools print for a CPU, not a GPU.")
        if name not in processors:
            raise unknown("target", name, processors)
        processor = processors[name]
        for feature, _ in settings:
            if feature not in processor.features:
                raise UsageError(f"{text!r}: {feature} cannot be set on {processor.name}.")
        return cls(processor, settings)

    def __str__(self) -> str:
        features = (f"{feature}{'+' if on else '-'}" for feature, on in self.settings)
        return ":".join([self.processor.name, *features])

    def compatible_with(self, other: "TargetId") -> bool:
        """Return whether some device satisfies both IDs."""
        names = {self.processor.name, other.processor.name}
        covered = len(names) == 1 or any(
            isinstance(one, Target) and one.generic in names
            for one in (self.processor, other.processor)
        )
        theirs = dict(other.settings)
        return covered and all(theirs.get(feature, on) == on for feature, on in self.settings)

    def expand(self) -> list["TargetId"]:
        """Return the fully specified IDs that satisfy this one."""
        fixed = dict(self.settings)
        choices = [
            [(feature, on) for on in (True, False) if fixed.get(feature, on) == on]
            for feature in self.processor.features
        ]
        return [TargetId(self.processor, settings) for settings in itertools.product(*choices)]

    def as_device(self) -> "TargetId":
        """Return the ID of a device in the usual modes, ECC on and XNACK off.

        No device says "either".
        """
        modes = {"sramecc": True, "xnack": False} | dict(self.settings)
        return TargetId(self.processor, tuple((f, modes[f]) for f in self.processor.features))


def split_features(text: str) -> tuple[str, Settings]:
    name, *parts = text.strip().lower().split(":")
    settings: dict[str, bool] = {}
    for part in parts:
        feature = part.rstrip("+-")
        if feature not in FEATURES:
            raise UsageError(f"{text!r}: {unknown('feature', feature, FEATURES)}")
        if len(part) != len(feature) + 1:
            raise UsageError(f"{text!r}: write {feature}+ or {feature}-.")
        if feature in settings:
            raise UsageError(f"{text!r} sets {feature} twice.")
        settings[feature] = part.endswith("+")
    return name, tuple(sorted(settings.items()))


def file_name_of(target_id: str) -> str:
    """Return `gfx90a-xnack-on` for `gfx90a:xnack+`: GitHub's artifacts refuse a colon."""
    name, *features = target_id.split(":")
    return "-".join([name, *(f"{f[:-1]}-{'on' if f.endswith('+') else 'off'}" for f in features)])
