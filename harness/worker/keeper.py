"""Saves the journal of a worker that runs behind a launcher, when that worker dies.

The controller's own journal is out of reach from a container or another machine. There, a parent
process holds the journal, outlives the worker, and sends the journal to the controller.
"""

import os
import signal

from ..common.messages import Controller
from ..virtual.journal import Journal


def kept_journal(controller: Controller) -> Journal:
    """Fork, and return in the child, which goes on as the worker. The parent never returns."""
    journal = Journal()
    if not (worker := os.fork()):
        return journal
    signal.signal(signal.SIGTERM, lambda *_: os.kill(worker, signal.SIGKILL))
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        send_journal(controller, journal)
    finally:
        os._exit(128 - status if status < 0 else status)


def send_journal(controller: Controller, journal: Journal) -> None:
    controller.send("journal", journal.lines())
