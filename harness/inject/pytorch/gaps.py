"""Says that a program needs a part of PyTorch that we cannot answer for."""

from collections.abc import Callable
from typing import NoReturn

from gfxmatrix.matrix.outcomes import Cause

from ...virtual.journal import Event, Kind, append


def note_gap(what: str, why: str = "") -> None:
    """Leave the running case unanswered, however it goes on."""
    append(Event(Kind.GAP, what, why, Cause.NOT_MODELLED))


def not_modelled(what: str) -> NotImplementedError:
    """Note a gap, and return the error to raise for it."""
    note_gap(what)
    return NotImplementedError(f"gfxmatrix does not model {what}")


def unanswered(what: str) -> Callable[..., NoReturn]:
    """Return a function to put in the place of one that we lack."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise not_modelled(what)

    return refuse
