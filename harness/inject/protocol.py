"""What a checked command's processes are told, and what they write in their journals.

They add lines of their own to those of the virtual runtime. Each process that runs tests starts
a journal of its own, so that tests that run side by side keep their events apart.
"""

import os
import site
import sys
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from gfxmatrix.matrix.targets import Target

from ..common.process import NOT_INHERITED, change_environment
from ..virtual.journal import Event
from .site import sitecustomize

JOURNAL = "GFXMATRIX_JOURNAL"


class Settings(msgspec.Struct):
    target: Target
    virtual: bool
    first_fit: bool = False


class KernelFailure(msgspec.Struct, frozen=True, omit_defaults=True):
    kernel: str
    source: str
    """Where it is defined, as FILE:LINE."""
    launched_at: str
    config: str
    error: str
    """The exception's class."""
    text: str
    nearest: str = ""


class TestEnd(msgspec.Struct):
    status: str
    """passed, failed or skipped."""
    seconds: float = 0
    error: str = ""
    text: str = ""
    native: str = ""


def variables(settings: Settings, journal: Path) -> dict[str, str | None]:
    """The changes to an environment. None removes a variable."""
    ours = [str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")]
    packages = [*site.getsitepackages(), str(Path(__file__).parents[3])]
    changes: dict[str, str | None] = {
        "GFXMATRIX_CHECK": msgspec.json.encode(settings).decode(),
        "GFXMATRIX_SITE": os.pathsep.join([sys.implementation.cache_tag, *packages]),
        JOURNAL: str(journal),
        "PYTHONPATH": os.pathsep.join(filter(None, ours)),
        "PYTHONUNBUFFERED": "1",
        **NOT_INHERITED,
    }
    if settings.virtual:  # Inductor would compile for the CPU, which says nothing about the GPU
        changes["TORCHDYNAMO_DISABLE"] = "1"
    return changes


def watch_this_process(target: Target, journal: Path) -> None:
    """As if it had been started by `check`. It must be on the virtual device already."""
    change_environment(variables(Settings(target, virtual=True), journal))
    sitecustomize.watch_imports()


@cache
def settings() -> Settings:
    return msgspec.json.decode(os.environ["GFXMATRIX_CHECK"], type=Settings)


def note(kind: str, name: str, detail: Any = "") -> None:
    text = detail if isinstance(detail, str) else msgspec.json.encode(detail).decode()
    with open(os.environ[JOURNAL], "ab", buffering=0) as journal:
        journal.write(f"{kind}\t{name}\t{text}\n".encode(errors="replace"))


def pytorch_allocations() -> int:
    """How many times PyTorch has taken memory on a real GPU in this process."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if not (cuda and cuda.is_initialized()):
        return 0
    return int(cuda.memory_stats()["allocation.all.allocated"])


def printable(text: object) -> str:
    """JSON cannot hold the stray bytes that paths and native output can."""
    return str(text).encode(errors="replace").decode()


class Journals:
    """The folder of a command's journals, read as they grow."""

    def __init__(self, folder: Path) -> None:
        self.main = folder / "main"
        self.main.touch()
        self._read: dict[Path, int] = {}

    def new_events(self) -> dict[Path, list[Event]]:
        events = {}
        for path in sorted(self.main.parent.iterdir()):
            with path.open("rb") as file:
                file.seek(self._read.get(path, 0))
                whole, newline, _ = file.read().rpartition(b"\n")
            if newline:
                self._read[path] = self._read.get(path, 0) + len(whole) + 1
                lines = whole.decode(errors="replace").split("\n")
                events[path] = [Event(*line.split("\t", 2)) for line in lines]
        return events
