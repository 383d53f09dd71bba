"""Sends each test to a worker, and puts the result on the test's report."""

import inspect
import os
import shlex
from collections.abc import Generator
from functools import cache, cached_property
from typing import Any

import msgspec
import pytest

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import UNANSWERED, UNEXPECTED, Outcome
from gfxmatrix.matrix.record import read_record
from gfxmatrix.matrix.results import Result, result_of
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..common.messages import Call
from ..common.redaction import Redactor
from ..run.executor import Executor
from .collection import CASE
from .request import Request, option_prefix

RESULT = pytest.StashKey[Result]()
LINES = "gfxmatrix_lines"
"""The attribute of a report that carries lines for the record. xdist passes text through."""


class Running:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._executor: Executor | None = None
        self._redactor = Redactor(os.environ)  # a remote xdist worker has secrets of its own

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        case = pyfuncitem.stash.get(CASE, None)
        if case is None:
            return None
        if not (result := self._answered_before.get(case.id)):
            request = self._request
            self._executor = self._executor or Executor(
                request.matrix, request.device, request.fresh
            )
            result = self._executor.run(self._call(pyfuncitem, case))
            result.reproduce = self._reproduce(pyfuncitem, result)
        pyfuncitem.stash[RESULT] = result
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if CASE not in item.stash:
            return report
        report.keywords = {}  # pytest keeps three reports a case, and this is most of each
        if call.when == "teardown":
            return report
        if RESULT in item.stash:
            result = item.stash[RESULT]
            del item.stash[RESULT]
            _set_status(report, item, result)
        elif report.passed:
            return report
        else:  # a skip mark, a fixture's error, or an argument that cannot be sent to a worker
            assert call.excinfo
            result = result_of(item.stash[CASE], Outcome.NOT_RUN, call.excinfo.exconly()[:600])
        faults = self._executor.take_faults() if self._executor else []
        setattr(report, LINES, [self._encoded(one) for one in (*faults, result)])
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._executor:
            self._executor.close()

    @cached_property
    def _answered_before(self) -> dict[str, Result]:
        """A resumed run copies these into its own record, which is then whole."""
        if not (given := self._request.options.gfx_resume):
            return {}
        placement = cache(self._request.placement)
        expectations = Expectations(self._request.matrix.expectations)
        return {
            result.id: msgspec.structs.replace(result, expected=expectations.of(result))
            for result in read_record(self._request.path(given)).results
            if result.outcome not in UNANSWERED
            # The virtual device must not answer for hardware, nor hardware for it.
            and (result.device == "virtual") == placement(result.target, result.stack).virtual
        }

    def _encoded(self, result: Result) -> str:
        # A user's test can note any object.
        return msgspec.json.encode(self._redactor.result(result), enc_hook=repr).decode()

    def _call(self, item: pytest.Function, case: Case) -> Call:
        values = item.funcargs | {"case": case}
        arguments = {name: values[name] for name in _parameters(item.function) if name in values}
        arguments.pop("gpu", None)
        suite = self._request.matrix.vocabulary.suites.get(case.suite)
        name = f"{item.cls.__qualname__}.{item.originalname}" if item.cls else item.originalname
        return Call(suite.tests if suite else str(item.path), name, case, arguments)

    def _reproduce(self, item: pytest.Item, result: Result) -> str:
        prefix = "--"
        if result.suite == OWN_TESTS:
            prefix = option_prefix(item.config.pluginmanager)
            words = ["pytest", item.nodeid, f"{prefix}target", result.target]
        else:
            words = ["gfxmatrix", "run", "--case", result.id]
        if self._request.options.gfx_matrix:
            words += [f"{prefix}matrix", self._request.options.gfx_matrix]
        if result.device:
            words += [f"{prefix}device", "virtual" if result.device == "virtual" else "hardware"]
        return shlex.join(words)


@cache
def _parameters(function: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def _set_status(report: pytest.TestReport, item: pytest.Item, result: Result) -> None:
    said = f"{result.outcome} ({result.evidence})" + f": {result.message}" * bool(result.message)
    vars(report).pop("wasxfail", None)  # expectations decide, not pytest's own xfail mark
    if result.verdict in UNEXPECTED:
        wanted = result.expected
        why = f"\nexpected {' or '.join(wanted.outcomes)}: {wanted.reason}" if wanted else ""
        report.outcome, report.longrepr = "failed", f"{said}{why}\n{result.native}".strip()
    elif result.outcome is not Outcome.PASS:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, said)
        if result.expected and result.outcome not in UNANSWERED:
            report.wasxfail = result.expected.reason
