"""The results of a command's tests on one target, on their way to the record."""

from collections.abc import Collection

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import INTERRUPTED, Result, result_of
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from ...run.recorder import Recorder


class PytestResults:
    """Every test that was collected gets a result, however the command or this process ends."""

    def __init__(self, command: Case, is_pytest: bool, recorder: Recorder) -> None:
        self._command, self._is_pytest, self._recorder = command, is_pytest, recorder
        self._ended: set[str] = set()
        self._held: list[Result] = []
        self._planned = 0

    def case(self, name: str) -> Case:
        return make_case(OWN_PROGRAM, self._command.target, "pytest", NO_DTYPE, {"test": name})

    def add(self, result: Result, collected: Collection[str], hold: bool) -> None:
        """`hold` keeps it back until we know whether the GPU was to blame."""
        self._ended.add(result.id)
        if hold:
            self._held.append(result)
            return
        if len(collected) > self._planned:
            self._planned = len(collected)
            own = [] if self._is_pytest else [self._command.id]
            result.plan = {self._command.id: own + [self.case(name).id for name in collected]}
        self._recorder.add(result)

    def blame_the_runner(self, message: str) -> None:
        self._held = [result_of(held, Outcome.NOT_RUN, message) for held in self._held]

    def close(self, collected: Collection[str]) -> None:
        missing = [case for case in map(self.case, collected) if case.id not in self._ended]
        for result in self._held + [
            result_of(one, Outcome.NOT_RUN, INTERRUPTED) for one in missing
        ]:
            self.add(result, collected, hold=False)
