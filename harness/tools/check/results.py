"""The results of a command's tests on one target, on their way to the record."""

from collections.abc import Callable, Iterable

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.outcomes import WORKING, Cause, Evidence
from gfxmatrix.matrix.results import Result, unanswered
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from ...inject.protocol import TestId
from .request import Check


class TestResults:
    """Gives every test that was collected a result, however the command or this process ends.

    The record's header plans one case, the command. A result's `plan` puts tests in its place.
    """

    def __init__(self, check: Check, command: Case, write: Callable[[Result], None]) -> None:
        self._check, self._command, self._write = check, command, write
        self._collected: dict[TestId, None] = {}
        """The tests that their runners mean to run, in order."""
        self._ended: dict[TestId, tuple[int, int]] = {}
        """For each test that has a result, the rank of its worst."""
        self._held: list[Result] = []
        self._latest: Result | None = None
        """Kept back to carry the last plan, which is known only when the command has ended."""
        self._planned = 0

    @property
    def has_results(self) -> bool:
        return any(test in self._collected for test in self._ended)

    def collect(self, tests: Iterable[TestId]) -> None:
        self._collected |= dict.fromkeys(tests)

    def case(self, test: TestId) -> Case:
        params = {"program": test.program} if test.program else {}
        params["test"] = self._check.redactor.name(test.name)
        target, stack = self._command.target, self._command.stack
        return make_case(OWN_PROGRAM, target, str(test.runner), NO_DTYPE, params, stack)

    def add(self, test: TestId, result: Result, hold: bool) -> None:
        """Record a test's result. `hold` keeps it back until we know if the GPU was to blame.

        A test that runs again gets another result only if that is worse than its earlier ones.
        """
        if (rank := _rank(result)) <= self._ended.get(test, (-1, 0)):
            return
        self._ended[test] = rank
        if hold:
            self._held.append(result)
        else:
            self._record(result)

    def blame_the_runner(self, message: str) -> None:
        self._held = [unanswered(held, Cause.RUNNER_FAULT, message) for held in self._held]

    def close(self, is_all: bool) -> None:
        """Record the rest. `is_all` says that the command has no result of its own to come."""
        missing = [self.case(test) for test in self._collected if test not in self._ended]
        for result in self._held + [unanswered(case, Cause.INTERRUPTED) for case in missing]:
            self._record(result)
        if self._latest:
            self._latest.plan = self._plan(with_command=not is_all)
            self._write(self._latest)

    def _record(self, result: Result) -> None:
        if not self._check.is_pytest:
            previous, self._latest = self._latest, result
            if not previous:
                return
            result = previous
        # A plan is written again only when it has doubled, so that the record stays linear.
        if len(self._collected) > (1 if self._check.is_pytest else 2) * self._planned:
            self._planned = len(self._collected)
            result.plan = self._plan(with_command=not self._check.is_pytest)
        self._write(result)

    def _plan(self, with_command: bool) -> dict[str, list[str]]:
        own = [self._command.id] if with_command else []
        return {self._command.id: own + [self.case(test).id for test in self._collected]}


def _rank(result: Result) -> tuple[int, int]:
    """Return a key that sorts results from a skip, through weaker passes, to a failure."""
    if result.cause in (Cause.SKIPPED, Cause.GPU_UNUSED):
        return 0, 0
    if result.outcome in WORKING:
        return 1, list(Evidence).index(result.evidence)
    return (3, result.expected is None) if result.answered else (2, 0)
