"""The controller's end of a process of ours that runs in a stack: its messages and its output."""

import contextlib
import fcntl
import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from ..common.messages import FLUSHED, PREFIX, decode, encode
from ..common.process import ProcessGroup, memory_file

START_SECONDS = 1800  # a launcher may first pull an image or wait in a queue
LATE_OUTPUT_SECONDS = 2
_POLL_SECONDS = 0.25
_MOST_OUTPUT_BYTES = 16 << 20


class Channel:
    """Runs a module behind the stack's launcher. `ready` is its answer to the first message."""

    def __init__(
        self, module: str, stack: Stack, changes: Mapping[str, str | None], first: object
    ) -> None:
        self._output = memory_file("gfxmatrix-output")
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        self._unread = bytearray()
        self._flushes = 0
        # -P keeps the user's folder, which may hold a `triton` or a `gfxmatrix`, off the path.
        command = [*stack.launcher, stack.python or sys.executable, "-P", "-m", module]
        try:
            self.group = ProcessGroup(
                command,
                changes,
                is_launcher=bool(stack.launcher),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                bufsize=0,
            )
        except OSError as error:
            self._output.close()
            raise RunnerFaultError("launcher", f"cannot start {command[0]}: {error}") from error
        try:
            self.send(first)
            kind = ""
            while kind != "ready":
                kind, self.ready = self.receive(time.monotonic() + START_SECONDS)
        except (EOFError, TimeoutError) as error:
            message = f"the worker did not start ({shlex.join(command)}): {self.last_words()}"
            self.close()
            raise RunnerFaultError("worker", message) from error

    def send(self, message: object) -> None:
        assert self.group.process.stdin
        data = memoryview(encode(message))
        with contextlib.suppress(BrokenPipeError):  # the next read finds that it died
            while data:
                data = data[self.group.process.stdin.write(data) :]

    def receive(self, deadline: float) -> tuple[str, Any]:
        """Return the next message. Raise EOFError if the process has ended, or TimeoutError."""
        process, searched = self.group.process, 0
        assert process.stdout
        while True:
            if (end := self._unread.find(b"\n", searched)) >= 0:
                line, searched = bytes(self._unread[:end]), 0
                del self._unread[: end + 1]
                if PREFIX in line:
                    message: tuple[str, Any] = decode(line)
                    return message
                continue
            searched = len(self._unread)
            if time.monotonic() > deadline:
                raise TimeoutError
            if select.select([process.stdout], [], [], _POLL_SECONDS)[0]:
                if not (more := process.stdout.read(1 << 20)):
                    raise EOFError
                self._unread += more
            elif process.poll() is not None:  # a child of the worker holds the pipe open
                raise EOFError
            elif os.fstat(self._output.fileno()).st_size > _MOST_OUTPUT_BYTES:
                self._output.truncate(0)

    def last_messages(self) -> Iterator[tuple[str, Any]]:
        """Ask the process to end, and yield what it sends as it does."""
        self.group.ask_to_end()
        deadline = time.monotonic() + LATE_OUTPUT_SECONDS
        with contextlib.suppress(EOFError, TimeoutError):
            while True:
                yield self.receive(deadline)

    def forget_output(self) -> None:
        self._output.truncate(0)
        self._flushes = 0

    def printed(self) -> str:
        return self._raw_output().replace(FLUSHED, b"").decode(errors="replace")

    def printed_once_flushed(self) -> str:
        """Return the output once the process's next mark has come, which a launcher can delay."""
        self._flushes += 1
        deadline = time.monotonic() + LATE_OUTPUT_SECONDS
        while self._raw_output().count(FLUSHED) < self._flushes and time.monotonic() < deadline:
            time.sleep(0.005)
        return self.printed()

    def last_words(self) -> str:
        return " ".join(self.printed().strip().splitlines()[-3:]) or "it printed nothing"

    def close(self) -> None:
        self.group.end()
        for file in (self.group.process.stdin, self.group.process.stdout, self._output):
            assert file
            file.close()

    def _raw_output(self) -> bytes:
        size = os.fstat(self._output.fileno()).st_size
        return os.pread(self._output.fileno(), size, max(0, size - _MOST_OUTPUT_BYTES))
