"""Runs a GoogleTest program, notes each test, and starts it again after a test that ends it."""

import os
import sys
import tempfile
from pathlib import Path

from ...virtual.journal import Kind, note
from ..protocol import Runner, TestId, settings
from ..runner_journal import RunnerJournal
from .child import Program
from .googletest_flags import flags_of, is_on, list_tests, narrowed
from .googletest_process import Process

_UNLISTED = "(unlisted)"
"""Stands for the tests that did not run, in a program that cannot list them."""


def supervise(program: Program) -> int:
    """Run all the tests, in as few processes as their crashes allow. Return the exit status."""
    flags = flags_of(program)
    if "list_tests" in flags or flags.get("stream_result_to"):
        program.run_unsupervised()
    with tempfile.TemporaryDirectory(dir=RunnerJournal.folder()) as name:
        folder = Path(name)
        supervisor = _Supervisor(program, folder, flags)
        return supervisor.run_one(only) if (only := settings().only_test) else supervisor.run()


class _Supervisor:
    """All the processes that it takes to run one program's tests."""

    def __init__(self, program: Program, folder: Path, flags: dict[str, str]) -> None:
        self._program, self._folder = program, folder
        repeat = flags.get("repeat", "1")
        self._iterations = int(repeat) if repeat.isdecimal() else 1
        self._fails_fast = is_on(flags, "fail_fast")
        self._name = _name_of(program)

    def run_one(self, name: str) -> int:
        process = Process(narrowed(self._program, [name], self._folder), self._name)
        status = process.run()
        process.fail_suite_that_ended_it([name])
        return self._explained(1 if process.is_cut_short else status, [process])

    def run(self) -> int:
        processes = [Process(self._program, self._name, self._fails_fast)]
        status = processes[0].run()
        if not processes[0].is_cut_short:
            return self._explained(status, processes)
        listing = RunnerJournal()
        listing.start_up()
        left = list_tests(self._program.changed(**listing.variables), self._folder)
        listing.stop()
        if left is None:
            note(Kind.COLLECTED, "", [TestId(Runner.GOOGLETEST, _UNLISTED, self._name)])
            return status or 1
        note(Kind.COLLECTED, "", [TestId(Runner.GOOGLETEST, name, self._name) for name in left])
        while processes[-1].is_cut_short and (left := self._left_after(processes[-1], left)):
            print(f"\ngfxmatrix: {self._name} starts again, for {len(left):,} tests", flush=True)
            processes.append(Process(narrowed(self._program, left, self._folder), self._name))
            status = processes[-1].run()
        return self._explained(1 if processes[-1].is_cut_short else status or 1, processes)

    def _left_after(self, process: Process, names: list[str]) -> list[str]:
        process.fail_suite_that_ended_it(names)
        is_last_iteration = process.iteration + 1 >= self._iterations
        done = process.ended if is_last_iteration else process.fatal
        left = [name for name in names if name not in done]
        # A program that sets its own filter would meet the same end for ever.
        return left if len(left) < len(names) and not self._fails_fast else []

    def _explained(self, status: int, processes: list[Process]) -> int:
        """Return the status, and note it if failed tests are all that there is behind it."""
        troubles = [process.trouble for process in processes if process.trouble]
        for trouble in troubles:
            print(f"gfxmatrix: {self._name}: {trouble}", file=sys.stderr)
        if status == 1 and not troubles and any(process.has_failure for process in processes):
            note(Kind.TESTS_FAILED, "", status)
        return status or int(bool(troubles))


def _name_of(program: Program) -> str:
    """Return the name of the program's file, even if the dynamic loader was run to start it."""
    if os.path.basename(program.executable).startswith("ld-"):
        return next(os.path.basename(word) for word in program.words[1:] if os.path.isfile(word))
    return os.path.basename(program.executable)
