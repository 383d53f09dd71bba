"""A child process and all its descendants: ended together, and never left behind."""

import contextlib
import ctypes
import fcntl
import io
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

_GRACE_SECONDS = 3
NOT_INHERITED: dict[str, str | None] = dict.fromkeys(("TRITON_INTERPRET", "TRITON_OVERRIDE_ARCH"))
"""Either would make Triton answer for something other than the device."""


class ProcessGroup:
    """A command in a session of its own."""

    def __init__(
        self,
        command: Sequence[str],
        changes: Mapping[str, str | None] | None = None,
        is_launcher: bool = False,
        **options: Any,
    ) -> None:
        """`changes` are made to the inherited environment; None removes a variable.

        A launcher may start daemons that others share, so only its own group is ever ended.
        """
        self._is_launcher = is_launcher
        # Every descendant inherits this variable, even one that leaves the session.
        self._mark = f"GFXMATRIX_GROUP_{os.urandom(8).hex()}"
        wanted = {**os.environ, **(changes or {}), self._mark: "1"}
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

    def ask_to_end(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGTERM)

    def end(self) -> None:
        """End every process. Ask first, so that the GPU is released and a launcher cleans up."""
        if self._lifeline.closed:
            return
        strays: set[int] = set()
        for number in (signal.SIGTERM, signal.SIGKILL):
            strays = set() if self._is_launcher else self._descendants(strays)
            for pid in (-self.process.pid, *strays):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            # A process stuck in the driver outlives SIGKILL. The run must go on without it.
            self.wait(_GRACE_SECONDS)
        self._lifeline.close()

    def _descendants(self, known: set[int]) -> set[int]:
        """Return the live processes that came from the command, and are outside its group."""
        leader, parents, found = self.process.pid, {}, set()
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            with contextlib.suppress(OSError):  # it has ended, or is another user's
                status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
                parents[pid] = int(status[1]), int(status[2])
                if pid in known or int(status[3]) == leader or self._is_marked(pid):
                    found.add(pid)
        while children := {pid for pid, (up, _) in parents.items() if up in found} - found:
            found |= children
        return {pid for pid in found if parents[pid][1] != leader}

    def _is_marked(self, pid: int) -> bool:
        return self._mark.encode() in Path(f"/proc/{pid}/environ").read_bytes()

    def wait(self, seconds: float) -> int | None:
        """Return the exit status, or None if the process is still running."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode


def memory_file(name: str) -> io.FileIO:
    """Return a file that has no path and needs no disk. Conda's Pythons lack `os.memfd_create`."""
    close_on_exec = 1
    return io.FileIO(ctypes.CDLL(None).memfd_create(name.encode(), close_on_exec), "r+")


def change_environment(changes: Mapping[str, str | None]) -> None:
    """Change this process's environment. None removes a variable."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def changed_environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Change this process's environment, and undo those changes afterwards."""
    before = {name: os.environ.get(name) for name in changes}
    change_environment(changes)
    try:
        yield
    finally:
        change_environment(before)


def signal_of(status: int) -> signal.Signals | None:
    """Return the signal behind an exit status. Launchers and shells add 128 to its number."""
    number = -status if status < 0 else status - 128
    return signal.Signals(number) if number in signal.Signals.__members__.values() else None


def describe_exit(status: int) -> str:
    killer = signal_of(status)
    return f"was killed by {killer.name}" if killer else f"exited with status {status}"
