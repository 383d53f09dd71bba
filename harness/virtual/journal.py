"""The journal: a file to which the virtual runtime and our hooks append what they see.

Each event is one line of JSON. journal.c writes the runtime's, and `note` writes the others.
"""

import io
import os
from enum import StrEnum, auto
from pathlib import Path

import msgspec

from ..common.process import memory_file

VARIABLE = "GFXMATRIX_JOURNAL"


class Kind(StrEnum):
    """The kinds of event. `name` is a kernel's, unless it says otherwise here."""

    # From the virtual runtime.
    EXECUTED = auto()
    RECORDED = auto()
    """A launch that was not executed. `reason` is a Cause, one of our limits."""
    FAULT = auto()
    """A launch in which the kernel did wrong. `reason` is a Fault."""
    REFUSED = auto()
    """A launch that the device would not take. `reason` is a Refusal."""
    GAP = auto()
    """The call `name` failed by a limit of ours. `reason` is a Cause."""
    COMPILE_FAILED = auto()
    """hipRTC refused a program. `detail` is its log."""
    LOADED = auto()
    """The file of kernels `name` was loaded."""
    PROGRESS = auto()
    """A long launch is getting on with its work, and is in no endless loop."""

    # From the hooks in a user's process.
    LAUNCHED = auto()
    """A launch on a real GPU."""
    STATUS = auto()
    """A library's function `name` returned the error `detail`."""
    INHERITED = auto()
    """A RECORDED launch of an earlier test, made by a fixture that this test shares."""
    IMPORTED = auto()
    """The package `name` was imported. `detail` is its version."""
    STAND_IN = auto()
    """PyTorch's `cuda` device is our stand-in. `detail` is its version, if that is untested."""
    ABSENT = auto()
    """A program looked for `name` in `torch._C`, where only a GPU build has it."""
    KERNEL_FAILED = auto()
    """Triton raised an error. `detail` is a KernelFailure."""
    REJECTED = auto()
    """The same for an autotuner's candidate."""
    CANDIDATE = auto()
    """An autotuner's candidate fits."""
    UNTRIED = auto()
    """An autotuner's candidate was not executed."""
    UNDECIDED = auto()
    """An autotuner's winner does not vouch for its other candidates. `reason` is a Cause."""
    ARGUMENTS = auto()
    """Triton built a kernel anew for these arguments. `detail` has the text of each."""
    GEMM = auto()
    """PyTorch made the GEMM whose bench line is `detail`. The library `name`, if any, took it."""
    UNCAUGHT = auto()
    """An exception of the class `name` ended a process. `reason` is the user's own line."""
    ENVIRONMENT = auto()
    """A process had these variables beyond the controller's. Its output may hold their secrets."""

    # About a checked command's tests. inject/protocol.py has the types of their details.
    STARTING = auto()
    """A test runner is loading its tests, which may take longer than a test."""
    COLLECTED = auto()
    TEST_START = auto()
    TEST_STOP = auto()
    TEST_END = auto()
    OVERDUE = auto()
    """The running test is out of time, and `check` is about to end its process."""
    TESTS_FAILED = auto()
    """A test runner exits with the status `detail`, only because tests have failed."""


LAUNCHES = frozenset({Kind.EXECUTED, Kind.RECORDED, Kind.FAULT, Kind.LAUNCHED})
UNEXECUTED = (Kind.RECORDED, Kind.INHERITED)
LASTING = frozenset({Kind.IMPORTED, Kind.STAND_IN})
"""What is noted once, and holds for every later test of its process."""


class Refusal(StrEnum):
    """Why a launch was refused. All but the last come with `required` and `limit`."""

    THREADS = auto()
    LAUNCH_BOUND = auto()
    LDS = auto()
    COOPERATIVE = auto()
    """More workgroups than fit on the device at once."""
    GRID_THREADS = auto()
    GRID_GROUPS = auto()
    NO_CODE = auto()


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of a journal."""

    kind: Kind
    name: str = ""
    detail: str = ""
    reason: str = ""
    required: int = 0
    limit: int = 0


class KernelFailure(msgspec.Struct, frozen=True, omit_defaults=True):
    """An error that Triton raised as it compiled or launched a kernel."""

    kernel: str
    source: str
    """Where it is defined, as FILE:LINE."""
    launched_at: str
    config: str
    error: str
    """The exception's class."""
    text: str
    nearest: str = ""


_decode = msgspec.json.Decoder(Event).decode


def note(kind: Kind, name: str = "", detail: object = "") -> None:
    """Append an event to this process's journal."""
    append(event_of(kind, name, detail))


def event_of(kind: Kind, name: str, detail: object) -> Event:
    """Return an event. A detail that is not text goes as JSON."""
    text = detail if isinstance(detail, str) else msgspec.json.encode(detail).decode()
    return Event(kind, name, text)


def append(event: Event, path: Path | None = None) -> None:
    with open(path or os.environ[VARIABLE], "ab", buffering=0) as journal:
        journal.write(msgspec.json.encode(event) + b"\n")


def parse(lines: bytes) -> list[Event]:
    """Return the events of whole lines. A damaged line is a gap, since it could hide a fault."""
    events = []
    for line in lines.decode(errors="replace").split("\n")[:-1]:
        try:
            events.append(_decode(line))
        except msgspec.DecodeError:
            events.append(Event(Kind.GAP, "a damaged line in the journal", reason="unknown"))
    return events


class JournalReader:
    """Reads a journal as it grows."""

    def __init__(self, path: Path, from_end: bool = False) -> None:
        self.path = path
        self._position = path.stat().st_size if from_end else 0

    def new_lines(self) -> bytes:
        """Return the whole lines that were added since the last call."""
        with open(self.path, "rb", buffering=0) as file:
            file.seek(self._position)
            lines = _whole_lines(file.read())
        self._position += len(lines)
        return lines


class Journal:
    """A journal that one case after another uses.

    With no path it is a new file in memory, which other processes reach through `path`.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._file = io.FileIO(path, "r+") if path else memory_file("gfxmatrix-journal")
        self.path = path or Path(f"/proc/{os.getpid()}/fd/{self._file.fileno()}")
        self._position = 0
        self._events: list[Event] = []

    def lines(self, start: int = 0) -> bytes:
        """Return the whole lines from this byte on."""
        self._file.seek(start)
        return _whole_lines(self._file.read())

    def events(self) -> list[Event]:
        """Return every event since `clear`."""
        new = self.lines(self._position)
        self._position += len(new)
        self._events += parse(new)
        return self._events

    def clear(self) -> None:
        self._file.truncate(0)
        self._position, self._events = 0, []

    def close(self) -> None:
        self._file.close()


def _whole_lines(data: bytes) -> bytes:
    return data[: data.rfind(b"\n") + 1]
