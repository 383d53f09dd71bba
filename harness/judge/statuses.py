"""The errors that a program got from ROCm's libraries, whether or not it looked at them."""

from collections.abc import Sequence
from typing import NamedTuple

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Outcome

from ..rocm.statuses import status_name
from ..virtual.journal import LAUNCHES, Event, Kind

_NO_ALGORITHM = "no algorithm"
_NO_ERRORS = ("perf_degraded", "size_increased", "size_unchanged", "continue")


class LibraryStatus(NamedTuple):
    """A call that a library answered with an error."""

    text: str
    outcome: Outcome
    is_last_word: bool
    """No kernel was launched after it, so nothing else did its work. Never true of tidying up."""

    @property
    def is_refusal(self) -> bool:
        """Whether the library declined the work. Otherwise the call was wrong, or it failed."""
        return self.outcome is not Outcome.FAILED


def library_statuses(events: Sequence[Event], printed: str = "") -> list[LibraryStatus]:
    """Return the distinct errors, in order. `printed` may say more than a status does."""
    found: dict[tuple[str, str], bool] = {}
    has_launched = False
    for event in reversed(events):
        has_launched |= event.kind in LAUNCHES
        if event.kind is Kind.STATUS:
            call = event.name, event.detail
            found[call] = found.pop(call, not has_launched and "destroy" not in event.name.lower())
    statuses = (_status(*call, is_last_word) for call, is_last_word in reversed(found.items()))
    errors = [status for status in statuses if not status.text.endswith(_NO_ERRORS)]
    # hipBLASLt says "invalid value" when it has no kernels for the device.
    if errors and (cause := classify(printed)).outcome is Outcome.MISSING_KERNELS:
        return [
            one._replace(text=f"{one.text} ({cause.message})", outcome=cause.outcome)
            for one in errors
        ]
    return errors


def _status(function: str, detail: str, is_last_word: bool) -> LibraryStatus:
    if detail == _NO_ALGORITHM:
        return LibraryStatus(f"{function} found no algorithm", Outcome.NO_SOLUTION, is_last_word)
    name = status_name(function, int(detail))
    return LibraryStatus(f"{function} returned {name}", classify(name).outcome, is_last_word)
