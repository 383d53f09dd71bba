"""Runs an autotuner's candidate on the virtual device, where there is nothing to time."""

import os
from collections.abc import Callable
from contextlib import closing

from ..common.process import changed_environment
from ..virtual.journal import VARIABLE, Event, Journal, Kind, append

_WORK_LIMIT = "GFXMATRIX_WORK_LIMIT"
# Stand-ins for timings. The winner's numbers are the ones that the program checks, so a candidate
# that was executed beats one that launches no kernel, and that beats one that cannot be executed.
OUTLIER, EXECUTED, WITHOUT_A_KERNEL, NOT_EXECUTED = 0.5, 1.0, 2.0, 3.0


def try_candidate(launch: Callable[[], object], shares: int = 1) -> float:
    """Launch a candidate once, with one of so many shares of the work limit. Return its time.

    A fault counts as any kernel's does. A candidate that is not executed leaves memory as it was,
    so it is no excuse for a later failure.
    """
    changes = {}
    if limit := os.environ.get(_WORK_LIMIT):
        changes[_WORK_LIMIT] = str(max(int(limit) // shares, 1))
    with closing(Journal()) as journal:
        try:
            with changed_environment(changes | {VARIABLE: str(journal.path)}):
                launch()
        finally:
            events = journal.events()
            for event in events:
                is_skipped = event.kind is Kind.RECORDED
                append(Event(Kind.UNTRIED, event.name, event.detail) if is_skipped else event)
    kinds = {event.kind for event in events}
    if Kind.RECORDED in kinds:
        return NOT_EXECUTED
    return EXECUTED if Kind.EXECUTED in kinds else WITHOUT_A_KERNEL
