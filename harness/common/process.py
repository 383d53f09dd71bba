"""A child process and all its descendants: ended together, and never left behind."""

import contextlib
import ctypes
import fcntl
import io
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

_GRACE_SECONDS = 3
NOT_INHERITED: dict[str, str | None] = dict.fromkeys(("TRITON_INTERPRET", "TRITON_OVERRIDE_ARCH"))
"""Either would make Triton answer for something other than the device."""


class _Process(NamedTuple):
    parent: int
    group: int
    session: int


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

    def kill_part(self, pid: int, variable: str) -> bool:
        """Kill one process, those that started with NAME=VALUE, and all their descendants.

        Only the command's own processes are touched. Return whether there was any.
        """
        table = _processes()
        members = self._members(table, set())
        roots = {one for one in members if one == pid or _started_with(one, variable)}
        for one in _with_descendants(roots, table):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(one, signal.SIGKILL)
        return bool(roots)

    def _descendants(self, known: set[int]) -> set[int]:
        """Return the live processes that came from the command, and are outside its group."""
        table = _processes()
        return {pid for pid in self._members(table, known) if table[pid].group != self.process.pid}

    def _members(self, table: Mapping[int, _Process], known: set[int]) -> set[int]:
        found = {
            pid
            for pid, process in table.items()
            if pid in known
            or process.session == self.process.pid
            or _started_with(pid, f"{self._mark}=1")
        }
        return _with_descendants(found, table)

    def wait(self, seconds: float) -> int | None:
        """Return the exit status, or None if the process is still running."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode


def _processes() -> dict[int, _Process]:
    table = {}
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):  # it has ended
            status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            table[pid] = _Process(*map(int, status[1:4]))
    return table


def _with_descendants(roots: set[int], table: Mapping[int, _Process]) -> set[int]:
    found = set(roots)
    while children := {pid for pid, one in table.items() if one.parent in found} - found:
        found |= children
    return found


def _started_with(pid: int, variable: str) -> bool:
    try:
        return os.fsencode(variable) in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    except OSError:  # it has ended, or is another user's
        return False


def exit_like(status: int) -> NoReturn:
    """End this process as a child has ended: with its status, or by its signal if negative."""
    sys.stdout.flush()
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or ours would replace the child's
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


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
