"""Maps a function over items in forked processes, which share this one's imports.

For short jobs that may crash, or that must each start from a clean state.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, NoReturn, TypeVar

from gfxmatrix.matrix.errors import UsageError

from .process import describe_exit, memory_file

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Died(NamedTuple):
    """In place of the answer of a process that crashed, raised or ran out of time."""

    how: str
    printed: str
    timed_out: bool = False


def cores() -> int:
    return len(os.sched_getaffinity(0))


def printed() -> str:
    """Return what this fork has printed for its item, native code included."""
    return os.pread(2, os.fstat(2).st_size, 0).decode(errors="replace")


def in_forks(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    processes: int,
    seconds: float = 0,
    reuse: bool = False,
) -> list[Answer | Died]:
    """Call the function on each item in a fork, and return the answers in order.

    With `reuse`, a process takes one item after another. A UsageError is raised here.
    """
    answers: dict[int, Any] = {}
    waiting = list(range(len(items)))[::-1]
    busy: dict[Any, tuple[_Fork, int]] = {}
    idle: list[_Fork] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < processes:
                fork = idle.pop() if idle else _Fork(lambda i: function(items[i]), seconds)
                busy[fork.pipe] = fork, waiting[-1]
                fork.pipe.send(waiting.pop())
            for pipe in wait(list(busy)):
                fork, index = busy.pop(pipe)
                answers[index] = answer = fork.answer()
                if reuse and not isinstance(answer, Died):
                    idle.append(fork)
                else:
                    fork.end()
                if isinstance(answer, UsageError):
                    raise answer
    finally:
        for fork in (*idle, *(fork for fork, _ in busy.values())):
            fork.end()
    return [answers[index] for index in range(len(items))]


class _Fork:
    def __init__(self, work: Callable[[int], object], seconds: float) -> None:
        self.pipe, theirs = Pipe()
        self._output = memory_file("gfxmatrix-output")
        self._seconds = seconds
        sys.stdout.flush()
        sys.stderr.flush()
        self._pid = os.fork()
        if not self._pid:
            self._serve(work, theirs)
        theirs.close()

    def _serve(self, work: Callable[[int], object], pipe: "Connection[Any, Any]") -> NoReturn:
        try:
            self.pipe.close()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(self._output.fileno(), 1)
            os.dup2(self._output.fileno(), 2)
            sys.stdout = sys.stderr = open(2, "w", 1, errors="replace", closefd=False)  # noqa: SIM115
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            while True:
                index = pipe.recv()
                self._output.truncate(self._output.seek(0))
                signal.setitimer(signal.ITIMER_REAL, self._seconds)
                try:
                    answer = work(index)
                except UsageError as error:
                    answer = error
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send(answer)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def answer(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            self._pid = 0
        self._output.seek(0)
        output = self._output.read().decode(errors="replace")
        if status == -signal.SIGALRM:
            return Died(f"gave no answer in {self._seconds:g} s", output, timed_out=True)
        return Died(describe_exit(status), output)

    def end(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self.pipe.close()
        self._output.close()
