"""The results of a command's tests on one target, on their way to the record."""

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.results import Result, unanswered
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from ...run.recorder import Recorder


class PytestResults:
    """Gives every test that was collected a result, however the command or this process ends."""

    def __init__(self, command: Case, is_pytest: bool, recorder: Recorder) -> None:
        self.collected: dict[str, None] = {}
        """The names of the tests that pytest means to run, in order."""
        self._command, self._is_pytest, self._recorder = command, is_pytest, recorder
        self._ended: set[str] = set()
        self._held: list[Result] = []
        self._planned = 0

    @property
    def has_results(self) -> bool:
        return bool(self.collected and self._ended)

    def case(self, name: str) -> Case:
        target, stack = self._command.target, self._command.stack
        return make_case(OWN_PROGRAM, target, "pytest", NO_DTYPE, {"test": name}, stack)

    def add(self, result: Result, hold: bool) -> None:
        """Record a test's result. `hold` keeps it back until we know if the GPU was to blame."""
        self._ended.add(result.id)
        if hold:
            self._held.append(result)
            return
        if len(self.collected) > self._planned:
            self._planned = len(self.collected)
            own = [] if self._is_pytest else [self._command.id]
            result.plan = {self._command.id: own + [self.case(name).id for name in self.collected]}
        self._recorder.add(result)

    def blame_the_runner(self, message: str) -> None:
        self._held = [unanswered(held, Cause.RUNNER_FAULT, message) for held in self._held]

    def close(self) -> None:
        missing = [case for case in map(self.case, self.collected) if case.id not in self._ended]
        for result in self._held + [unanswered(case, Cause.INTERRUPTED) for case in missing]:
            self.add(result, hold=False)
