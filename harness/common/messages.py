"""What a worker and its controller say to each other.

They use the worker's standard input and output, because those pass through any launcher.
"""

import base64
import ctypes
import os
import pickle
import sys
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.targets import Target

# Launchers print banners of their own.
PREFIX = b"\x1egfxmatrix:"
# Follows the worker's output on standard error, which a launcher can deliver late.
FLUSHED = b"\x1egfxmatrix:flushed\n"


@dataclass(frozen=True)
class Setup:
    target: Target
    target_id: str
    virtual: bool
    stack_path: str = ""
    environment: dict[str, str | None] = field(default_factory=dict)
    import_path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ending:
    """How a case ended."""

    outcome: Outcome
    message: str
    fields: dict[str, Any]


@dataclass
class Call:
    module: str
    function: str
    """`name`, or `Class.name` for a method."""
    case: Case
    arguments: dict[str, Any] = field(default_factory=dict)
    """The function also gets `gpu` if it takes it."""
    library_modules: dict[str, str] = field(default_factory=dict)
    fatal_steps: dict[str, Ending] = field(default_factory=dict)


def encode(message: object) -> bytes:
    return PREFIX + base64.b64encode(pickle.dumps(message)) + b"\n"


def decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line.partition(PREFIX)[2]))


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

    def note(self, fields: dict[str, Any]) -> None:
        self.send("note", fields)

    def step(self, name: str, same_for_every_case: bool) -> None:
        self.send("step", (name, same_for_every_case))

    def flush_output(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._libc.fflush(None)

    def printed(self) -> str:
        self.flush_output()
        os.write(2, FLUSHED)
        self.send("printed?")
        return str(self.receive())
