"""The supervisor's child: the test runner itself, with relay.c in it."""

import os
import select
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from ..preloads.build import preloading
from ..preloads.supervision import RELAY_VARIABLE
from ..protocol import IN_A_TEST

_POLL_SECONDS = 0.05
_KEPT_OUTPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Program:
    """A program, as it was about to start."""

    executable: str
    words: Sequence[str]
    environment: Mapping[str, str]

    def changed(self, words: Sequence[str] = (), **variables: str) -> "Program":
        """Return it with further arguments and variables."""
        environment = {**self.environment, IN_A_TEST: "1", **variables}
        return replace(self, words=[*self.words, *words], environment=environment)

    def run_unsupervised(self) -> NoReturn:
        """Replace this process with the program."""
        os.execve(self.executable, list(self.words), self.changed().environment)

    def output(self) -> bytes:
        """Run it out of the user's sight, and return its standard output."""
        return subprocess.run(
            self.words,
            executable=self.executable,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        ).stdout


class Child:
    """A running test runner. Its output is passed on, and kept until `take_output`."""

    def __init__(self, program: Program, is_ctest: bool = False) -> None:
        self._socket, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        environment = dict(program.environment)
        environment |= preloading(Path(environment[RELAY_VARIABLE]), environment)
        environment["GFXMATRIX_RELAY"] = f"{theirs.fileno()} {is_ctest:d}"
        with theirs:
            self.process = subprocess.Popen(
                program.words,
                executable=program.executable,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if os.path.sameopenfile(1, 2) else subprocess.PIPE,
                close_fds=False,
            )
        pipes = {1: self.process.stdout, 2: self.process.stderr}
        self._destinations = {pipe.fileno(): ours for ours, pipe in pipes.items() if pipe}
        self._output = bytearray()

    def reports(self) -> Iterator[str | None]:
        """Yield each report, which must be answered, and None now and then, until it has ended."""
        unread, sockets = b"", [self._socket.fileno()]
        while self.process.poll() is None:
            ready = select.select([*sockets, *self._destinations], [], [], _POLL_SECONDS)[0]
            self._pass_output_on()
            if self._socket.fileno() not in ready:
                yield None
            elif not (more := self._receive()):
                sockets = []
            elif (unread := unread + more).endswith(b"\n"):
                yield unread[:-1].decode(errors="replace")
                unread = b""
        self._pass_output_on()
        self._socket.close()

    def answer(self, variables: Mapping[str, str] | None = None) -> None:
        """Let it go on, after it has set these variables."""
        line = "\t".join(f"{name}={value}" for name, value in (variables or {}).items())
        try:
            self._socket.sendall(os.fsencode(line) + b"\n", socket.MSG_NOSIGNAL)
        except ConnectionError:
            self.process.kill()  # it has died, or can report no more

    def take_output(self) -> str:
        """Return what it has printed since the last call."""
        text = self._output[-_KEPT_OUTPUT_BYTES:].decode(errors="replace")
        self._output.clear()
        return text

    def _receive(self) -> bytes:
        try:
            return self._socket.recv(1 << 16)
        except ConnectionError:
            return b""

    def _pass_output_on(self) -> None:
        """Read each pipe once. That empties it, since a pipe holds less than we ask for."""
        for pipe in select.select(list(self._destinations), [], [], 0)[0]:
            if not (more := os.read(pipe, _KEPT_OUTPUT_BYTES)):
                del self._destinations[pipe]
                continue
            self._output += more
            if len(self._output) > 2 * _KEPT_OUTPUT_BYTES:
                del self._output[:-_KEPT_OUTPUT_BYTES]
            with open(self._destinations[pipe], "wb", closefd=False) as destination:
                destination.write(more)
