"""What a worker and its controller say to each other.

They use the worker's standard input and output, because those pass through any launcher.
"""

import base64
import ctypes
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal, NamedTuple, TypedDict, cast

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.outcomes import Cause, Evidence, Fault, Outcome
from gfxmatrix.matrix.results import OurLimit
from gfxmatrix.matrix.targets import Target

# Launchers print banners of their own.
PREFIX = b"\x1egfxmatrix:"
# Follows the worker's output on standard error, which a launcher can deliver late.
FLUSHED = b"\x1egfxmatrix:flushed\n"
WORKER_PLUGIN = "gfxmatrix-worker"
"""The name of the pytest plugin that only a worker's session has."""


@dataclass(frozen=True)
class Setup:
    """The first message to a worker: which device it serves."""

    target: Target
    target_id: str
    virtual: bool
    stack_path: str = ""
    environment: dict[str, str | None] = field(default_factory=dict)
    import_path: tuple[str, ...] = ()
    journal: str = ""
    """The controller's journal. Behind a launcher it is out of reach, and this is empty."""


class Notes(TypedDict, total=False):
    """The keys of a result that a test may set."""

    resource: Literal["threads", "lds", "registers"] | None
    required: int | None
    limit: int | None
    wrong: Literal["unwritten", "out_of_bounds", "inaccurate"] | None
    kernel: str
    native: str
    versions: dict[str, str]
    library_path: str
    bench: str
    details: dict[str, Any]


class Fields(Notes, total=False):
    """The keys of a result that come with its outcome."""

    evidence: Evidence
    cause: Cause
    our_limit: OurLimit
    fault: Fault
    exception: str
    location: str
    fingerprint: str
    inputs: dict[str, str]


@dataclass(frozen=True)
class Ending:
    """An outcome, the line that explains it, and further keys of its result."""

    outcome: Outcome
    message: str
    fields: Fields = field(default_factory=Fields)

    def with_fields(self, more: Fields) -> "Ending":
        return Ending(self.outcome, self.message, self.fields | more)

    def with_figures(self, figures: Mapping[str, Any]) -> "Ending":
        """Return it with the keys that the classifier or a compiler's error gave."""
        return self.with_fields(cast(Fields, figures))


def not_run(cause: Cause, message: str) -> Ending:
    return Ending(Outcome.NOT_RUN, message, {"cause": cause})


class Step(NamedTuple):
    """A stretch of a case in which a library may abort the worker."""

    name: str = ""
    same_for_every_case: bool = False
    loading: str = ""
    """The library that this step loads, if that is all that it does."""


class Node(NamedTuple):
    """How a worker's pytest finds a test."""

    folder: str
    words: tuple[str, ...]
    """The controller's command line, as it was given in `folder`."""
    file: str
    name: str
    """The node id, without its file and its case."""
    fixtures: tuple[str, ...]
    """Those that the controller found for it. It must not run without one."""
    following: tuple[str, str] | None
    """The file and name of this worker's next test, if it has one."""


@dataclass
class Call:
    """A test function for a worker to run."""

    module: str
    function: str
    """`name`, or `Class.name` for a method."""
    case: Case
    arguments: dict[str, Any] = field(default_factory=dict)
    """The function also gets `gpu` if it takes it."""
    library_modules: dict[str, str] = field(default_factory=dict)
    fatal_steps: dict[str, Ending] = field(default_factory=dict)
    node: Node | None = None
    """If set, the worker's own pytest runs the test, with its fixtures and parameters."""

    only_teardown: bool = False
    """No test is run. The fixtures that were kept for `node.following` are torn down."""

    @property
    def runs_users_code(self) -> bool:
        library = self.library_modules.get(self.case.library, self.module)
        return not (self.module.startswith("gfxmatrix.") and library.startswith("gfxmatrix."))


def encode(message: object) -> bytes:
    return PREFIX + base64.b64encode(pickle.dumps(message)) + b"\n"


def decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line.rpartition(PREFIX)[2]))


class Controller:
    """The worker's end. Anything else that is printed goes to standard error."""

    def __init__(self) -> None:
        self._incoming: BinaryIO = os.fdopen(os.dup(0), "rb")
        self._outgoing: BinaryIO = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._libc = ctypes.CDLL(None)

    def receive(self) -> Any:
        line = self._incoming.readline()
        return decode(line) if line else None

    def send(self, kind: str, content: object = None) -> None:
        self._outgoing.write(encode((kind, content)))
        self._outgoing.flush()

    def flush_output(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._libc.fflush(None)

    def printed(self) -> str:
        """Return what this process has printed in this case, native code included."""
        self.flush_output()
        os.write(2, FLUSHED)
        self.send("printed?")
        return str(self.receive())
