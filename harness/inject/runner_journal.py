"""The journal of one process that runs tests, as its test runner's hooks write it."""

import os
import tempfile
import time
from pathlib import Path

import msgspec

from ..rocm import launch_log
from ..virtual.journal import VARIABLE, Event, JournalReader, Kind, append, event_of, parse
from .protocol import IN_A_TEST, TestEnd, TestId, TestStart, settings


class RunnerJournal:
    """A new journal. Tests that run side by side each have one, so their events stay apart."""

    def __init__(self) -> None:
        file, name = tempfile.mkstemp(dir=self.folder())
        os.close(file)
        self.path = Path(name)
        self.variables = {VARIABLE: name, IN_A_TEST: "1"}
        """What the process that runs the tests must have in its environment."""
        self._reader = JournalReader(self.path)
        self._started = time.perf_counter()
        self._log: launch_log.LogFiles | None = None
        self._shared_log: Path | None = None
        if not settings().virtual and (shared := os.environ.get(launch_log.FILE_VARIABLE)):
            self._shared_log = Path(shared)
            own = self._shared_log.with_name(self.path.name)
            self.variables[launch_log.FILE_VARIABLE] = str(own)
            self.follow_log_of(os.getpid())

    @staticmethod
    def folder() -> str:
        return os.path.dirname(os.environ[VARIABLE])

    def follow_log_of(self, pid: int) -> None:
        """Name the process that runs the tests. If it used HIP before them, it has the old log."""
        if shared := self._shared_log:
            patterns = f"{self.path.name}_*", f"{shared.name}_{pid}"
            self._log = launch_log.LogFiles(shared.parent, *patterns)

    def start_up(self) -> None:
        """Begin loading the tests. That may take longer than a test, and lasts until one starts."""
        self._note(Kind.STARTING, "")

    def start(self, test: TestId, pid: int = 0) -> None:
        """Begin a test. Give `pid` if its process did not start with `variables`."""
        self.note_launches()  # these came before the test
        self._started = time.perf_counter()
        self._note(Kind.TEST_START, TestStart(test, pid))

    def start_fixture(self) -> None:
        """Begin work that has a test's time limit, and is no test."""
        self._reader = JournalReader(self.path, from_end=True)
        self._note(Kind.TEST_START, TestStart(None))

    def stop(self) -> float:
        """Note that the test or fixture is over, and return how many seconds the test took."""
        self.note_launches()
        self._note(Kind.TEST_STOP, "")
        return round(time.perf_counter() - self._started, 4)

    def end(self, test: TestId, end: TestEnd) -> None:
        """Note how a test ended. That may be known only after later tests have run."""
        self._note(Kind.TEST_END, (test, end))

    def note_launches(self) -> str:
        """On hardware, note the launches in the runtime's log, and return its fatal errors."""
        kernels, fatal = self._log.read_new() if self._log else ([], "")
        for kernel in kernels:
            append(Event(Kind.LAUNCHED, kernel, "logged"), self.path)
        return fatal

    def fatal_errors(self) -> str:
        """On hardware, return the fatal errors in the log, of a process that noted its launches."""
        return self._log.read_new()[1] if self._log else ""

    def unexecuted(self) -> Event | None:
        """Return, for tests to inherit, a launch that the current fixture left unexecuted."""
        recorded = (one for one in parse(self._reader.new_lines()) if one.kind is Kind.RECORDED)
        return next((msgspec.structs.replace(one, kind=Kind.INHERITED) for one in recorded), None)

    def note_overdue(self, why: TestEnd) -> None:
        """Note that a time limit of the runner's own is about to end the process."""
        self._note(Kind.OVERDUE, why)

    def stopped(self) -> TestEnd | None:
        """Return how the process ran out of time, if that is why it ended."""
        for event in parse(self._reader.new_lines()):
            if event.kind is Kind.OVERDUE:
                return msgspec.json.decode(event.detail, type=TestEnd)
        return None

    def _note(self, kind: Kind, detail: object) -> None:
        append(event_of(kind, "", detail), self.path)
