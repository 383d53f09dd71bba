"""Finds the launches of a kernel that `check` saw, in its record."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gfxmatrix.matrix.errors import UsageError, unknown
from gfxmatrix.matrix.record import read_record


@dataclass(frozen=True)
class Launch:
    kernel: str
    target: str
    case: str
    """The test or the command that made it."""
    arguments: dict[str, Any]


def read_launches(path: Path) -> list[list[Launch]]:
    """Return the launches of a record, or of each record in a results folder, newest first."""
    records = [path]
    if path.is_dir():
        folder = path / "runs" if (path / "runs").is_dir() else path
        records = sorted(folder.glob("*.jsonl"), reverse=True)
    found = [
        [
            Launch(
                launch["kernel"],
                result.target,
                str(result.params.get("test") or result.params.get("command")),
                launch["arguments"],
            )
            for result in read_record(record).results
            for launch in result.details.get("launches", ())
        ]
        for record in records
    ]
    if not any(found):
        raise UsageError(
            f"{path} has no launch of a Triton kernel. `gfxmatrix check` records them."
        )
    return found


def launches_of(kernel: str, target: str, records: list[list[Launch]]) -> list[Launch]:
    """Return a kernel's distinct launches, from the newest record that has any.

    The target's own are preferred, since a program may choose its datatypes by the GPU.
    """
    for launches in records:
        if named := [one for one in launches if one.kernel == kernel]:
            chosen = target if any(one.target == target for one in named) else named[0].target
            distinct: dict[str, Launch] = {}
            for launch in (one for one in named if one.target == chosen):
                distinct.setdefault(repr(launch.arguments), launch)
            return list(distinct.values())
    raise unknown("launched kernel", kernel, {one.kernel for each in records for one in each})
