"""What was seen of one test, command or compile, before anyone has judged it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

import msgspec

from gfxmatrix.matrix.outcomes import Evidence

from ..common.messages import Ending, Fields
from ..common.redaction import Redactor
from ..virtual.journal import Event, KernelFailure, Kind

_MOST_TEXT = 1 << 20
_WITH_ERRORS = (Kind.KERNEL_FAILED, Kind.REJECTED)


class End(StrEnum):
    """How the code under test ended, by its own account."""

    SUCCEEDED = auto()
    SKIPPED = auto()
    FAILED = auto()
    """With an exception, or an exit status other than 0."""
    BROKEN = auto()
    """With an error outside the test's body, such as in a fixture."""
    DIED = auto()
    TIMED_OUT = auto()
    TOO_SLOW = auto()
    """Its time ran out while the virtual device was still executing its kernels."""


class Where(StrEnum):
    """What the code ran on."""

    VIRTUAL = auto()
    HARDWARE = auto()
    EMULATOR = auto()
    """One that a launcher supplies. We see as little of it as of hardware."""
    COMPILER = auto()
    """Nothing: it was only compiled."""


@dataclass
class Observation:
    """The judge's input. Texts are whole, so that secrets can be found before any is cut."""

    end: End
    summary: str = ""
    """The exception's text, the reason for a skip, or how a process ended."""
    exception: str = ""
    """The class of the exception that ended it."""
    location: str = ""
    """The user's own line at which it failed, as FILE:LINE."""
    said: str = ""
    """Text that may name a cause: error messages and output, without a traceback's source lines."""
    native: str = ""
    """Everything that is worth keeping of its output."""
    origin: Evidence = Evidence.NONE
    """`compiled` if it failed inside a compiler, and `dispatched` if inside a library's call."""
    declared: Ending | None = None
    """The outcome that the test itself named, with a CaseError or `gpu.note`."""
    loading: str = ""
    """The library that was being loaded when the process died."""
    notes: Fields = field(default_factory=Fields)
    events: Sequence[Event] = ()
    where: Where = Where.VIRTUAL
    is_whole_program: bool = False
    """It is no test. A test may ask for something only to see that a library refuses it."""

    def redacted(self, redactor: Redactor) -> "Observation":
        """Return it without secrets. Do this before judging, which cuts and joins text."""
        texts = self.summary, self.said, self.native, self.declared
        if not any(texts) and not any(event.kind in _WITH_ERRORS for event in self.events):
            return self
        native = redactor.text(_bounded(self.native))
        return replace(
            self,
            summary=redactor.text(_bounded(self.summary)),
            said=native if self.said == self.native else redactor.text(_bounded(self.said)),
            native=native,
            declared=redactor.deep(self.declared),
            events=[_redacted_event(event, redactor) for event in self.events],
        )


def _bounded(text: str) -> str:
    half = _MOST_TEXT // 2
    return text if len(text) <= _MOST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def _redacted_event(event: Event, redactor: Redactor) -> Event:
    if event.kind not in _WITH_ERRORS:
        return event
    failure = redactor.deep(msgspec.json.decode(event.detail, type=KernelFailure))
    return Event(event.kind, event.name, msgspec.json.encode(failure).decode())
