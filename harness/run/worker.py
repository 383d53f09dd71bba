"""The controller's side of one worker process: calls with a deadline, and post-mortems."""

import contextlib
import fcntl
import os
import select
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from typing import Any

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from ..common.messages import FLUSHED, PREFIX, Call, Ending, Setup, decode, encode
from ..common.process import NOT_INHERITED, ProcessGroup, describe_exit, memory_file

_WORKER = "gfxmatrix.harness.worker"
_START_SECONDS = 1800  # a launcher may first pull an image or wait in a queue
_POLL_SECONDS = 0.25
_LATE_OUTPUT_SECONDS = 2
_MOST_OUTPUT_BYTES = 16 << 20
_USUAL = {
    # The BLAS libraries print each kernel that they choose. 0x40 would print helper kernels too,
    # but it reads int8 pointers as strings, and the host cannot always read device memory.
    "TENSILE_DB": "0x8000",
    "OPENBLAS_NUM_THREADS": "1",  # there are as many workers as cores
}


@dataclass(frozen=True)
class Reply:
    ending: Ending
    died: bool = False
    step: str = ""
    """The step in which the worker died."""
    same_for_every_case: bool = False


class _DeadlineError(Exception):
    pass


class Worker:
    def __init__(self, setup: Setup, stack: Stack) -> None:
        self._output = memory_file("gfxmatrix-output")
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        self._unread = b""
        self._flushes = 0
        # -P keeps the user's folder, which may hold a `triton` or a `gfxmatrix`, off the path.
        command = [*stack.launcher, stack.python or sys.executable, "-P", "-m", _WORKER]
        usual = {name: os.environ.get(name, value) for name, value in _USUAL.items()}
        changes = {**usual, **NOT_INHERITED, **setup.environment}
        try:
            self._group = ProcessGroup(
                command,
                changes,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                bufsize=0,
            )
        except OSError as error:
            self._output.close()
            raise RunnerFaultError("launcher", f"cannot start {command[0]}: {error}") from error
        try:
            self._send(replace(setup, environment=changes))
            self._receive(time.monotonic() + _START_SECONDS)
        except (EOFError, _DeadlineError) as error:
            said = " ".join(self._printed().strip().splitlines()[-3:]) or "it printed nothing"
            self.close()
            message = f"the worker did not start ({shlex.join(command)}): {said}"
            raise RunnerFaultError("worker", message) from error

    def call(self, call: Call, seconds: float) -> Reply:
        deadline = time.monotonic() + seconds
        notes: dict[str, Any] = {}
        step = ("", False)
        self._output.truncate(0)
        self._flushes = 0
        self._send(call)
        try:
            while True:
                kind, content = self._receive(deadline)
                if kind == "ended":
                    return Reply(content)
                if kind == "note":
                    notes.update(content)
                elif kind == "step":
                    step = content
                else:
                    self._send(self._printed_once_flushed())
        except EOFError:
            status = self._group.wait(_LATE_OUTPUT_SECONDS)
            how = "closed its output" if status is None else describe_exit(status)
            ending = self._post_mortem(Outcome.CRASH, f"the worker {how}", notes)
        except _DeadlineError:
            ending = self._post_mortem(Outcome.TIMEOUT, f"no answer in {seconds:g} s", notes)
        self.close()
        return Reply(ending, True, *step)

    def close(self) -> None:
        self._group.end()
        for file in (self._group.process.stdin, self._group.process.stdout, self._output):
            assert file
            file.close()

    def _post_mortem(self, outcome: Outcome, how: str, notes: dict[str, Any]) -> Ending:
        native = self._printed().partition("\nExtension modules: ")[0]
        fields = notes | {"native": native}
        if outcome is Outcome.TIMEOUT:  # whatever it printed before, it went on after that
            return Ending(outcome, how, fields)
        # Python's own report of the signal says no more than the exit status does.
        before_report = native.partition("Fatal Python error")[0]
        if "undefined symbol: hip" in before_report:
            return Ending(Outcome.NOT_RUN, f"not modelled: {before_report.split()[-1]}", fields)
        diagnosis = classify(before_report, otherwise=outcome)
        message = f"{diagnosis.message} ({how})" if diagnosis.message else how
        return Ending(diagnosis.outcome, message, fields | diagnosis.fields)

    def _send(self, message: object) -> None:
        assert self._group.process.stdin
        data = encode(message)
        with contextlib.suppress(BrokenPipeError):  # the next read finds that it died
            while data:
                data = data[self._group.process.stdin.write(data) :]

    def _receive(self, deadline: float) -> tuple[str, Any]:
        process = self._group.process
        assert process.stdout
        while True:
            line, newline, rest = self._unread.partition(b"\n")
            if newline:
                self._unread = rest
                if PREFIX in line:
                    message: tuple[str, Any] = decode(line)
                    return message
            elif time.monotonic() > deadline:
                raise _DeadlineError
            elif select.select([process.stdout], [], [], _POLL_SECONDS)[0]:
                if not (more := process.stdout.read(1 << 20)):
                    raise EOFError
                self._unread += more
            elif process.poll() is not None:  # a child of the worker holds the pipe open
                raise EOFError
            elif os.fstat(self._output.fileno()).st_size > _MOST_OUTPUT_BYTES:
                self._output.truncate(0)

    def _raw_output(self) -> bytes:
        size = os.fstat(self._output.fileno()).st_size
        return os.pread(self._output.fileno(), size, max(0, size - _MOST_OUTPUT_BYTES))

    def _printed(self) -> str:
        return self._raw_output().replace(FLUSHED, b"").decode(errors="replace")

    def _printed_once_flushed(self) -> str:
        self._flushes += 1
        deadline = time.monotonic() + _LATE_OUTPUT_SECONDS
        while self._raw_output().count(FLUSHED) < self._flushes and time.monotonic() < deadline:
            time.sleep(0.005)
        return self._printed()
