"""Runs a check's targets side by side, and shows their output one target after another."""

import queue
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import IO

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.results import Result, unanswered

from ...run.recorder import Recorder
from .request import Check
from .runner import Company, TargetRun

_CANCEL_SECONDS = 15


def run_on_each(
    check: Check, lanes: Sequence[Sequence[Case]], matrix: Matrix, recorder: Recorder, jobs: int
) -> None:
    """Run up to `jobs` lanes at once. The cases of one lane run one after another."""
    output = _Output([case for lane in lanes for case in lane])
    with _interrupted_once(), closing(output):
        try:
            if min(jobs, len(lanes)) > 1:
                _SideBySide(check, matrix, recorder, output).run(lanes, jobs)
            else:
                for case in list(output.unfinished):
                    TargetRun(check, case, matrix, recorder.add, partial(output.write, case)).run()
                    output.finish(case)
        except KeyboardInterrupt:
            for case in list(output.unfinished):
                recorder.add(unanswered(case, Cause.INTERRUPTED))


@contextmanager
def _interrupted_once() -> Iterator[None]:
    """Raise KeyboardInterrupt at the first Ctrl-C or SIGTERM. CI cancels with either.

    A second would cut short the few seconds of tidying up, and leave processes running.
    """
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    numbers = [signal.SIGTERM]
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a shell's background job ignores it
        numbers.append(signal.SIGINT)
    usual = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


class _Output:
    """Shows the first unfinished target's output as it comes, and keeps the others' until then."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.unfinished = list(cases)
        self._unshown = list(cases)
        self._kept: dict[str, IO[bytes]] = {}
        self._show_first()

    def write(self, case: Case, data: bytes) -> None:
        if case is self._unshown[0]:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        if case.id not in self._kept:
            self._kept[case.id] = tempfile.TemporaryFile()  # noqa: SIM115
        self._kept[case.id].write(data)

    def finish(self, case: Case) -> None:
        self.unfinished.remove(case)
        while self._unshown and self._unshown[0] not in self.unfinished:
            del self._unshown[0]
            self._show_first()

    def close(self) -> None:
        """Show what a cancelled run's other targets had printed."""
        self._unshown = [case for case in self._unshown if case.id in self._kept]
        while self._unshown:
            self._show_first()
            del self._unshown[0]

    def _show_first(self) -> None:
        for case in self._unshown[:1]:
            print(f"\n== {case.target}" + (f" in {case.stack}" if case.stack else ""), flush=True)
            if kept := self._kept.pop(case.id, None):
                with kept:
                    kept.seek(0)
                    shutil.copyfileobj(kept, sys.stdout.buffer)
                sys.stdout.buffer.flush()


class _SideBySide:
    """A thread follows each running target. Only the main thread records and prints."""

    def __init__(self, check: Check, matrix: Matrix, recorder: Recorder, output: _Output) -> None:
        self._check, self._matrix, self._recorder, self._output = check, matrix, recorder, output
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        """For the main thread to make. None says that a thread has ended."""
        self._threads = 0

    def run(self, lanes: Sequence[Sequence[Case]], jobs: int) -> None:
        waiting = list(lanes)[::-1]
        with tempfile.NamedTemporaryFile(prefix="gfxmatrix-") as lock:
            company = Company(lock.name, threading.Event())
            try:
                while waiting or self._threads:
                    if waiting and self._threads < jobs:
                        self._threads += 1
                        work = partial(self._run_lane, waiting.pop(), company)
                        threading.Thread(target=work, daemon=True).start()
                    else:
                        self._serve()
            finally:
                company.cancelled.set()
                try:
                    while self._threads:
                        self._serve(_CANCEL_SECONDS)
                except queue.Empty:
                    pass  # it is still waiting for a GPU or a launcher, and has begun nothing

    def _serve(self, seconds: float | None = None) -> None:
        if call := self._calls.get(timeout=seconds):
            call()
        else:
            self._threads -= 1

    def _run_lane(self, lane: Sequence[Case], company: Company) -> None:
        try:
            for case in lane:
                show = partial(self._show, case)
                TargetRun(self._check, case, self._matrix, self._record, show, company).run()
                self._calls.put(partial(self._output.finish, case))
        except BaseException as error:
            if not company.cancelled.is_set():
                self._calls.put(partial(_raise, error))
        finally:
            self._calls.put(None)

    def _record(self, result: Result) -> None:
        self._calls.put(partial(self._recorder.add, result))

    def _show(self, case: Case, data: bytes) -> None:
        self._calls.put(partial(self._output.write, case, data))


def _raise(error: BaseException) -> None:
    raise error
