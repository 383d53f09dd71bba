"""A test's `xfail` mark as plain data, which a worker can send to its controller."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


@dataclass(frozen=True)
class XfailMark:
    reason: str
    strict: bool
    raises: frozenset[str] | None
    """The names of the exceptions that it covers, or None for all."""


def xfail_mark(item: "pytest.Item") -> XfailMark | None:
    """Return the mark that holds for a test. pytest keeps it privately."""
    from _pytest.skipping import xfailed_key

    mark = item.stash.get(xfailed_key, None)
    if not mark or item.config.option.runxfail:
        return None
    classes = mark.raises if isinstance(mark.raises, tuple) else (mark.raises,)
    names = frozenset(name for one in classes for name in _names(one))
    return XfailMark(mark.reason, mark.strict, names if mark.raises else None)


def _names(kind: object) -> Iterator[str]:
    """Yield the name of a class, and of each that is derived from it."""
    if isinstance(kind, type):
        yield kind.__name__
        derived: list[type] = kind.__subclasses__()
        for one in derived:
            yield from _names(one)
