"""A child process and all its descendants: ended together, and never left behind."""

import contextlib
import ctypes
import fcntl
import io
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

_GRACE_SECONDS = 3
NOT_INHERITED: dict[str, str | None] = dict.fromkeys(("TRITON_INTERPRET", "TRITON_OVERRIDE_ARCH"))
"""Either would make Triton answer for something other than the device."""


class ProcessGroup:
    def __init__(
        self,
        command: Sequence[str],
        changes: Mapping[str, str | None] | None = None,
        **options: Any,
    ) -> None:
        """`changes` are made to the inherited environment; None removes a variable."""
        wanted = {**os.environ, **(changes or {})}
        environment = {name: value for name, value in wanted.items() if value is not None}
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb")
        with os.fdopen(theirs, "rb"):
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                command, env=environment, start_new_session=True, pass_fds=[theirs], **options
            )
            # The kernel kills the group when our end of the pipe closes, even after our kill -9.
            fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.process.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)

    def end(self) -> None:
        """Ask first, so that the runtime can release the GPU and a launcher can clean up."""
        if self._lifeline.closed:
            return
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)
            # A process stuck in the driver outlives SIGKILL. The run must go on without it.
            self.wait(_GRACE_SECONDS)
        self._lifeline.close()

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if the process is still running."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode


def memory_file(name: str) -> io.FileIO:
    """It has no path and needs no disk. Conda's Pythons lack `os.memfd_create`."""
    close_on_exec = 1
    return io.FileIO(ctypes.CDLL(None).memfd_create(name.encode(), close_on_exec), "r+")


def change_environment(changes: Mapping[str, str | None]) -> None:
    """Of this process. None removes a variable."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def describe_exit(status: int) -> str:
    # Launchers pass a signal on as 128 plus its number, as shells do.
    number = -status if status < 0 else status - 128
    if number in signal.Signals.__members__.values():
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with status {status}"
