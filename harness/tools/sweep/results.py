"""What a sweep finds."""

from dataclasses import dataclass, field
from typing import Any

from gfxmatrix.matrix.outcomes import Outcome


@dataclass
class Answer:
    """For one configuration on one target. The evidence is always `compiled`."""

    outcome: Outcome
    message: str = ""
    lds: int | None = None
    threads: int | None = None
    resource: str = ""
    """What it needs too much of: `lds` or `threads`."""
    excused: bool = False
    """It does not fit, but that is expected, or an autotuner would pass over it."""
    config: dict[str, Any] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)
    """The places in the tuning files that have this configuration."""
    files: list[str] = field(default_factory=list)
    """The tuning files that have it."""


@dataclass
class Sweep:
    """The answers for every configuration on one target."""

    answers: list[Answer]
    ignored: list[str] = field(default_factory=list)
    """Keys of the tuning file that do not reach the compiler."""
    remarks: list[str] = field(default_factory=list)
    """Where the arguments came from, and which files were passed over."""

    @property
    def fitting(self) -> int:
        return sum(answer.outcome is Outcome.PASS for answer in self.answers)

    @property
    def works(self) -> bool:
        excused = sum(answer.excused for answer in self.answers)
        return self.fitting + excused == len(self.answers)
