"""The supervisor's entry point. detect.c gives it the runner, its file and its command line."""

import os
import signal
import sys
from pathlib import Path

from ...common.process import exit_like
from . import ctest, googletest
from .child import Program


def main() -> None:
    runner, executable, *words = sys.argv[1:]
    for number in signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ:  # as for the program itself
        signal.signal(number, signal.SIG_DFL)
    # Python may have changed its own environment as it started, to choose a locale.
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    environment = dict(entry.split("=", 1) for entry in entries if "=" in entry)
    supervise = ctest.supervise if runner == "ctest" else googletest.supervise
    exit_like(supervise(Program(executable, words, environment)))
