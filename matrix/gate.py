"""Judging an architecture gate: a predicate or a list that decides which targets get a feature."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from .errors import UsageError
from .target_id import TargetId
from .targets import NULL_TARGET, TargetTable, known_targets

EARLY_SILICON = ("gfx940", "gfx941")
"""They became gfx942 before it was sold, and a gate for CDNA3 is right with or without them."""

Answer = bool | str
"""Yes, no, or the error that the predicate raised."""


@dataclass
class GateFindings:
    """The targets that an architecture check gets wrong."""

    forgotten: list[str] = field(default_factory=list)
    wrongly_accepted: list[str] = field(default_factory=list)
    changes_with_suffix: dict[str, dict[str, bool]] = field(default_factory=dict)
    """For each such processor, the answer to each ID."""
    errors: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def device_ids(targets: Iterable[TargetId]) -> list[TargetId]:
    """Return every ID that a device of these targets can report."""
    return list(dict.fromkeys(full for target in targets for full in target.expand()))


def shipped(targets: Iterable[TargetId], selectors: Iterable[str]) -> list[TargetId]:
    """Return the targets without early silicon, unless the selectors name it."""
    named = _names_in(selectors)
    return [
        target
        for target in targets
        if target.processor.name not in EARLY_SILICON or target.processor.name in named
    ]


def generics_named(selectors: Iterable[str], table: TargetTable) -> list[TargetId]:
    """Return the generic targets that the selectors name. No device reports one, but builds do."""
    named = _names_in(selectors)
    return [TargetId(generic) for name, generic in table.generics.items() if name in named]


def _names_in(selectors: Iterable[str]) -> set[str]:
    return {word.partition(":")[0] for word in re.split(r"[\s,;]+", ",".join(selectors).lower())}


def judge(
    answers: Mapping[TargetId, Answer],
    expected: Collection[TargetId],
    table: TargetTable | None = None,
) -> GateFindings:
    """Compare a gate's answers with what is expected.

    A bare name among the answers shows a change with the suffix, but is no device's ID. A generic
    target is expected if all its GPUs are. If only some are, either answer will do.
    """
    findings = GateFindings()
    groups: defaultdict[tuple[str, bool], dict[TargetId, bool]] = defaultdict(dict)
    for target, answer in answers.items():
        name = target.processor.name
        covered = [TargetId(one) for one in table or known_targets() if one.generic == name]
        wanted = {accepts(expected, device) for device in device_ids(covered or [target])}
        if isinstance(answer, str):
            findings.errors.setdefault(name, answer)
        elif covered:
            if wanted == {not answer}:
                (findings.wrongly_accepted if answer else findings.forgotten).append(name)
        elif len(wanted) == 1:
            groups[name, wanted.pop()][target] = answer
    for (name, is_wanted), group in groups.items():
        if len(set(group.values())) > 1:
            changes = findings.changes_with_suffix.setdefault(name, {})
            changes.update({str(target): answer for target, answer in group.items()})
        devices = [target for target in group if target.expand() == [target]]
        if devices and all(group[device] != is_wanted for device in devices):
            is_whole = len(devices) == len(TargetId(devices[0].processor).expand())
            wrong = findings.forgotten if is_wanted else findings.wrongly_accepted
            wrong += [name] if is_whole else map(str, devices)
    return findings


def accepts(listed: Iterable[TargetId], device: TargetId) -> bool:
    return any(target.compatible_with(device) for target in listed)


def parse_list(text: str, table: TargetTable | None = None) -> list[TargetId]:
    """Parse a build's own list, such as `gfx90a;gfx942` or `amdgpu_target=gfx90a,gfx942`."""
    listed = re.sub(r"--(offload-arch|amdgpu-target)=", " ", text).rpartition("=")[2]
    words = re.findall(r"""[^\s,;'"\[\]]+""", listed)
    if not words:
        raise UsageError(f"the list {text!r} is empty.")
    return [TargetId.parse(word, table) for word in words if word not in (NULL_TARGET, "none")]
