"""Answers a checked program's questions about GEMMs, each as a case of the `gemm` suite.

inject/libraries.py starts it. Questions and answers are lines of JSON, and an empty line ends it.
"""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.file import Matrix, load_matrix
from gfxmatrix.matrix.gemm_layouts import GEMM
from gfxmatrix.matrix.gemm_logs.calls import logged_gemm
from gfxmatrix.matrix.gemm_logs.formats import read_call
from gfxmatrix.matrix.grids import read_grid
from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome

from ...common.messages import Call
from ...inject.libraries import Answer, Question
from ...inject.protocol import Settings
from ...run.executor import Executor

_SUITE = "gfxmatrix.suites.test_gemm"
_ONLY_LAUNCH = 1  # a work limit under which no kernel executes


def answers(questions: Iterable[Question], matrix: Matrix, target: str) -> Iterator[Answer]:
    executors: dict[tuple[str, bool], Executor] = {}
    with ExitStack() as cleanup:
        for question in questions:
            try:
                case = _case_of(question, matrix, target)
            except UsageError as error:
                yield Answer(Outcome.NOT_RUN, str(error), Cause.NOT_MODELLED)
                continue
            if (key := (question.library, question.execute)) not in executors:
                limit = matrix.work_limit if question.execute else _ONLY_LAUNCH
                executors[key] = Executor(replace(matrix, work_limit=limit), "virtual", fresh=False)
                cleanup.callback(executors[key].close)
            result = executors[key].run(Call(_SUITE, "test_gemm", case, {"case": case}))
            if result.evidence is Evidence.NONE or result.outcome is Outcome.TIMEOUT:
                # The library has said nothing.
                yield Answer(Outcome.NOT_RUN, result.message, result.cause or Cause.UNKNOWN)
            else:
                yield msgspec.convert(result, Answer, from_attributes=True)


def _case_of(question: Question, matrix: Matrix, target: str) -> Case:
    axes = dict(logged_gemm(read_call(question.bench_line)).axes)
    grid = read_grid(axes, matrix.vocabulary.suites[GEMM], matrix.vocabulary)
    ((params, implied),) = grid.points(question.library, grid.dtypes[0])
    return make_case(GEMM, target, question.library, grid.dtypes[0], params, "", implied)


def main() -> None:
    target = msgspec.json.decode(sys.argv[1], type=Settings).target
    matrix = load_matrix(present=[target])
    matrix.work_limit = int(os.environ.get("GFXMATRIX_WORK_LIMIT", matrix.work_limit))
    lines = itertools.takewhile(bytes.strip, sys.stdin.buffer)
    questions = (msgspec.json.decode(line, type=Question) for line in lines)
    for answer in answers(questions, matrix, os.environ["GFXMATRIX_DEVICE"].split()[0]):
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
