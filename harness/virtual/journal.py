"""What the virtual runtime saw. It appends one line to a file for each event."""

import os
from pathlib import Path
from typing import NamedTuple

from ..common.process import memory_file

LAUNCHES = ("executed", "recorded", "unmodelled", "fault")


class Event(NamedTuple):
    kind: str
    """One of LAUNCHES; `refused`, a launch that the device would not take; `gap`, a call that is
    not modelled; or `loaded`, a file of kernels."""
    name: str
    detail: str


class Journal:
    """An unnamed file in memory, which this process and its children reach through `path`."""

    def __init__(self) -> None:
        self._file = memory_file("gfxmatrix-journal")
        self.path = Path(f"/proc/{os.getpid()}/fd/{self._file.fileno()}")

    def events(self) -> list[Event]:
        self._file.seek(0)
        lines = self._file.read().decode(errors="replace").split("\n")[:-1]
        return [Event(*line.split("\t", 2)) for line in lines]

    def clear(self) -> None:
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()
