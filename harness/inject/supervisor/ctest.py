"""Runs CTest, gives each of its tests a journal, and notes how CTest says that each ended."""

import re
import shutil
import tempfile
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import msgspec

from ...judge.observation import End
from ...virtual.journal import JournalReader, Kind, note
from ..protocol import Runner, TestEnd, TestId, settings
from ..runner_journal import RunnerJournal
from .child import Child, Program

_START = re.compile(r" +Start +(\d+): (.*?)(?: \(run \d+/\d+\))?")
_RESULT = re.compile(r" *(?:\d+/\d+)? *Test +#(\d+): .*")
# It ends the line of the result, or else comes on a line of its own.
_VERDICT = re.compile(r"(?:^|\.)(?:   (?=Passed)|\*\*\*)([A-Z].*?)(?:\s*[\d.]+ sec)?$")
_CTEST_GOES_ON = re.compile(r"\n(?:\d+% tests passed|test \d+$|The following tests)", re.MULTILINE)
_RUNS_NO_TEST = re.compile(r"-N|--show-only.*|--help.*|-h|--version|--print-labels|--list-presets")
# With these, CTest would configure and build even when it is asked only to list its tests.
_DOES_MORE = re.compile(r"-[DMST].*|--(dashboard|script.*|test-action|test-model|build-and-test)")
_ENDS = {
    "Passed": End.SUCCEEDED,
    "Skipped": End.SKIPPED,
    "Not Run (Disabled)": End.SKIPPED,
    "Not Run": End.BROKEN,
    "Timeout": End.TIMED_OUT,
    "Exception": End.DIED,
}
_NO_OUTPUT = ("Passed", "Skipped", "Not Run")
_TESTS_FAILED = 8  # CTest's exit status


class _Listed(msgspec.Struct):
    name: str


class _Listing(msgspec.Struct):
    tests: list[_Listed]


@dataclass
class _Test:
    id: TestId
    journal: RunnerJournal = field(default_factory=RunnerJournal)
    verdict: str = ""
    """CTest's words, such as `Passed`."""
    output: list[str] = field(default_factory=list)


def supervise(program: Program) -> int:
    """Run CTest, and return its exit status."""
    if any(map(_RUNS_NO_TEST.fullmatch, program.words[1:])):
        program.run_unsupervised()
    # Its build folder is a working folder, wherever it is. See preloads/writes.c.
    program = program.changed(CTEST_OUTPUT_ON_FAILURE="1", GFXMATRIX_WORKING_FOLDER="")
    if only := settings().only_test:
        program = program.changed(["-R", "^{}$".format(re.sub(r"([^\w])", r"\\\1", only))])
    if not any(map(_DOES_MORE.fullmatch, program.words[1:])):
        _note_plan(program)
    with tempfile.TemporaryDirectory(dir=RunnerJournal.folder()) as name:
        # Unlike its output, the log is there even with --quiet.
        child = Child(program.changed(["--output-log", f"{name}/log"]), is_ctest=True)
        log = _Log(Path(name))
        for report in child.reports():
            log.read_new()
            if report is not None:
                child.answer(log.next_variables)
        log.read_new()
        log.close()
        for option, wanted in pairwise(program.words):  # our option has overridden the user's
            if option in ("-O", "--output-log") and Path(name, "log").exists():
                shutil.copyfile(Path(name, "log"), wanted)
    if child.process.returncode == _TESTS_FAILED and log.has_failure:
        note(Kind.TESTS_FAILED, "", _TESTS_FAILED)
    return child.process.returncode


def _note_plan(program: Program) -> None:
    printed = program.changed(["--show-only=json-v1"]).output()
    try:
        tests = msgspec.json.decode(printed[printed.find(b"{") :], type=_Listing).tests
    except ValueError:  # the real run will say what is wrong
        return
    note(Kind.COLLECTED, "", [TestId(Runner.CTEST, test.name) for test in tests])


def _reason_in(output: str) -> str:
    """Return the first line of GoogleTest's first failure, or else the last line of all."""
    _, found, after = output.partition(": Failure\n")
    return after.partition("\n")[0] if found else output.strip().rpartition("\n")[2]


class _Log:
    """CTest's log, read as it grows."""

    def __init__(self, folder: Path) -> None:
        self.next_variables: dict[str, str] = {}
        """Those of the test that CTest is about to start."""
        self.has_failure = False
        self._folder = folder
        self._reader: JournalReader | None = None
        self._running: dict[str, _Test] = {}
        self._ending: _Test | None = None
        """The test whose result is the last that was logged. Its output follows."""

    def read_new(self) -> None:
        for line in self._new_text().split("\n")[:-1]:
            started, result = _START.fullmatch(line), _RESULT.fullmatch(line)
            if started and started[1] not in self._running:
                self.close()
                self._running[started[1]] = test = _Test(TestId(Runner.CTEST, started[2]))
                test.journal.start(test.id)
                self.next_variables = test.journal.variables
            elif result and result[1] in self._running:
                self.close()
                self._ending = self._running.pop(result[1])
            if self._ending and self._ending.verdict:
                self._ending.output.append(line)
            elif self._ending and (verdict := _VERDICT.search(line)):
                self._ending.verdict = " ".join(verdict[1].split())
        if self._ending and (self._ending.output or self._ending.verdict.startswith(_NO_OUTPUT)):
            self.close()

    def close(self) -> None:
        """Note the end of the test whose result was logged last."""
        if not (test := self._ending):
            return
        self._ending = None
        end = next((_ENDS[words] for words in _ENDS if test.verdict.startswith(words)), End.FAILED)
        self.has_failure |= end not in (End.SUCCEEDED, End.SKIPPED)
        output = _CTEST_GOES_ON.split("\n".join(test.output))[0]
        native = output + test.journal.note_launches()
        reason = _reason_in(output) if end in (End.FAILED, End.DIED) else ""
        words = [] if end is End.SUCCEEDED else [f"CTest says {test.verdict}", reason]
        text = ": ".join(filter(None, words))
        test.journal.end(test.id, TestEnd(end, test.journal.stop(), text=text, native=native))

    def _new_text(self) -> str:
        """CTest writes the log under a temporary name, and renames it at the end."""
        for path in self._folder.iterdir():
            self._reader = self._reader or JournalReader(path)
            self._reader.path = path
            try:
                return self._reader.new_lines().decode(errors="replace")
            except FileNotFoundError:
                break
        return ""
