"""The suite's answers alone: which cases fit, with nothing generated or run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gfxmatrix.harness.common.forks import Died, cores, in_forks
from gfxmatrix.harness.tools.sweep.results import Answer, Sweep
from gfxmatrix.harness.tools.sweep.sweeping import measure, of_death
from gfxmatrix.harness.triton.resources import Pointer
from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import Outcome

from .launches import launch_of


def suite_cases(matrix: Matrix, selectors: Sequence[str]) -> list[Case]:
    return expand(matrix, Selection(targets=selectors, suites=["resources"]))


def compiler_arguments(case: Case) -> tuple[Any, dict[str, Any]]:
    """Return the case's kernel and its arguments by name, with no data behind the pointers."""
    launch = launch_of(case)
    pointers = map(Pointer, [*(array.dtype for array in launch.inputs), launch.out_type])
    named = zip(launch.kernel.arg_names, [*pointers, *launch.scalars], strict=False)
    return launch.kernel, dict(named) | launch.options


def sweep_suite(matrix: Matrix, selectors: Sequence[str]) -> dict[str, Sweep]:
    cases, expectations = suite_cases(matrix, selectors), Expectations(matrix.expectations)
    launches: dict[str, tuple[Any, dict[str, Any]]] = {}

    def answer_for(case: Case) -> Answer:
        if (key := repr((case.dtype, case.params))) not in launches:
            launches[key] = compiler_arguments(case)
        kernel, arguments = launches[key]
        return measure(kernel, matrix.vocabulary.table[case.target], arguments)

    sweeps: defaultdict[str, Sweep] = defaultdict(lambda: Sweep([]))
    replies = in_forks(answer_for, cases, cores(), matrix.timeout, reuse=True)
    for case, reply in zip(cases, replies, strict=True):
        answer = of_death(reply) if isinstance(reply, Died) else reply
        answer.config = {"dtype": case.dtype, **case.params}
        expected = expectations.of(case)
        answer.excused = bool(expected and answer.outcome in expected.outcomes)
        answer.excused &= answer.outcome is not Outcome.PASS
        sweeps[case.target].answers.append(answer)
    return dict(sweeps)
