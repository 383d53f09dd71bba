"""Runs CTest, gives each of its tests a journal, and notes how CTest says that each ended."""

import re
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import msgspec

from ...judge.observation import End
from ...virtual.journal import JournalReader, Kind, note
from ..protocol import Runner, TestEnd, TestId, settings
from ..runner_journal import RunnerJournal
from .child import Child, Program

_START = re.compile(r" +Start +(\d+): (.*?)(?: \(run \d+/\d+\))?")
_RESULT = re.compile(r" *(?:\d+/\d+)? *Test +#(\d+): (.*)")
# It follows the test's name. An error, or a quoted regular expression, may add lines.
_VERDICT = re.compile(r"(?:   (?=Passed)|\*\*\*)([A-Z].*?)\s*[\d.]+ sec$", re.DOTALL)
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
    result: str = ""
    """What CTest has logged so far of its result, after its name."""
    verdict: str = ""
    """CTest's words, such as `Passed`."""
    output: list[str] = field(default_factory=list)


def supervise(program: Program) -> int:
    """Run CTest, and return its exit status."""
    if any(map(_RUNS_NO_TEST.fullmatch, program.words[1:])):
        program.run_unsupervised()
    # Its build folder is shared, even if it is a temporary one. See preloads/writes.c.
    program = program.changed(CTEST_OUTPUT_ON_FAILURE="1", GFXMATRIX_WORKING_FOLDER="")
    if only := settings().only_test:
        program = _narrowed(program, only)
    names = None if any(map(_DOES_MORE.fullmatch, program.words[1:])) else _note_plan(program)
    with tempfile.TemporaryDirectory(dir=RunnerJournal.folder()) as name:
        # Unlike its output, the log is there even with --quiet.
        child = Child(program.changed(["--output-log", f"{name}/log"]), is_ctest=True)
        log = _Log(Path(name), names)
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


def _narrowed(program: Program, name: str) -> Program:
    """Return CTest with options that have it run this test, whatever it was told before."""
    words = [word for word in program.words if word != "--rerun-failed"]  # it overrides -R
    # -I counts among the tests that -R leaves. With -U it adds to them, so give it no test.
    numbers = "0,0,1" if {"-U", "--union"} & set(words) else "1,,1"
    pattern = "^{}$".format(re.sub(r"([^\w])", r"\\\1", name))
    return replace(program, words=[*words, "-I", numbers, "-R", pattern])


def _note_plan(program: Program) -> set[str] | None:
    """Note the tests that CTest means to run, and return their names if it lists them."""
    printed = program.changed(["--show-only=json-v1"]).output()
    try:
        tests = msgspec.json.decode(printed[printed.find(b"{") :], type=_Listing).tests
    except ValueError:  # the real run will say what is wrong
        return None
    note(Kind.COLLECTED, "", [TestId(Runner.CTEST, test.name) for test in tests])
    return {test.name for test in tests}


def _reason_in(output: str) -> str:
    """Return the first line of GoogleTest's first failure, or else the last line of all."""
    _, found, after = output.partition(": Failure\n")
    return after.partition("\n")[0] if found else output.strip().rpartition("\n")[2]


class _Log:
    """CTest's log, read as it grows."""

    def __init__(self, folder: Path, names: set[str] | None) -> None:
        """A test's output may hold another CTest's lines, so only tests of these `names` count."""
        self._names = names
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
            self._take(line)
        if self._ending and (self._ending.output or self._ending.verdict.startswith(_NO_OUTPUT)):
            self.close()

    def _take(self, line: str) -> None:
        started, result = _START.fullmatch(line), _RESULT.fullmatch(line)
        if started and started[1] not in self._running and self._is_planned(started[2]):
            self.close()
            self._running[started[1]] = test = _Test(TestId(Runner.CTEST, started[2]))
            test.journal.start(test.id)
            self.next_variables = test.journal.variables
            return
        running = self._running.get(result[1]) if result else None
        if result and running and result[2].startswith(f"{running.id.name} "):
            self.close()
            self._ending = self._running.pop(result[1])
            line = result[2].removeprefix(running.id.name)
        if self._ending and self._ending.verdict:
            self._ending.output.append(line)
        elif self._ending:
            self._ending.result += f"\n{line}"
            if verdict := _VERDICT.search(self._ending.result):
                self._ending.verdict = " ".join(verdict[1].split()).rstrip(":")

    def _is_planned(self, name: str) -> bool:
        return self._names is None or name in self._names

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
