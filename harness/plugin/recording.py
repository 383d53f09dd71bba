"""In the controller: the record, the reports, the lines about devices, and the exit code."""

import signal
import sys
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import pytest

from gfxmatrix.matrix.cases import case_from_id
from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.expansion import every_case
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.record import read_record
from gfxmatrix.matrix.results import silent_targets
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM, OWN_TESTS

from ..hardware.placement import describe
from ..run.recorder import Recorder, make_header
from .collection import CASE, case_id_of
from .request import Request, usage_errors
from .running import LINES


class Recording:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._recorder: Recorder | None = None
        self._silent: list[str] = []
        self._ran_a_test = False
        self._restore_sigterm: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        with usage_errors():
            if resumed := self._request.options.gfx_resume:
                read_record(self._request.path(resumed))  # refuse a bad one before anything runs
            if self._request.is_explicit:
                self._say(f"gfxmatrix: {self._devices()}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """xdist would go on, and the record would show no sign of the cases that were lost."""
        request = self._request
        if (
            report.failed
            and request.is_explicit
            and not request.options.continue_on_collection_errors
        ):
            self._say(f"\n{report.longreprtext}")
            pytest.exit("gfxmatrix: the tests could not be collected", ExitCode.USAGE)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not session.testsfailed or self._request.options.continue_on_collection_errors:
            self._begin([item.stash[CASE].id for item in session.items if CASE in item.stash])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if not self._recorder:
            self._begin(list(filter(None, map(case_id_of, ids))))

    def _begin(self, planned: list[str]) -> None:
        request = self._request
        if not planned or request.options.collectonly or request.options.setuponly:
            return
        with usage_errors():
            devices = {name: one.description for name, one in request.placements.items()}
            table, job = request.matrix.vocabulary.table, request.options.gfx_job or ""
            header = make_header(planned, devices, table, job, list(self._stale(planned)))
            self._recorder = Recorder(request.path(request.options.gfx_out), header)
        if threading.current_thread() is threading.main_thread():
            # A cancelled job gets its reports too.
            self._restore_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)

    def _stale(self, planned: Sequence[str]) -> Iterable[str]:
        """Judged against the whole matrix, not just the part that this run selects."""
        expectations = Expectations(self._request.matrix.expectations)
        if not expectations.any_from_user:
            return
        cases = [*every_case(self._request.matrix), *map(case_from_id, planned)]
        for one in expectations.unmatched(cases):
            # We cannot list users' tests that this run did not collect.
            if not one.match.names.get("suite", frozenset()) & {OWN_TESTS, OWN_PROGRAM}:
                yield f"{one.where} matches no case: {one.expected.reason}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_a_test |= report.when == "call"
        if self._recorder:
            for line in getattr(report, LINES, ()):
                self._recorder.add_json(line)
            vars(report).pop(LINES, None)  # pytest keeps every report until the end
            if self._recorder.trouble:
                raise KeyboardInterrupt(self._recorder.trouble)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._restore_sigterm is not None:
            signal.signal(signal.SIGTERM, self._restore_sigterm)
        if not self._recorder:
            if session.exitstatus == 0 and self._ran_a_test and self._request.target_was_typed:
                self._silent, session.exitstatus = self._request.targets, int(ExitCode.RUNNER_FAULT)
            return
        code = self._recorder.finish()
        self._silent = silent_targets(self._recorder.results) + self._targets_with_no_case()
        if self._silent and code is ExitCode.AS_EXPECTED:
            code = ExitCode.RUNNER_FAULT
        # Other tests in the session can fail it too.
        session.exitstatus = int(code or session.exitstatus)

    def _targets_with_no_case(self) -> list[str]:
        assert self._recorder
        request = self._request
        if not request.selection.targets or any(
            r.suite == OWN_TESTS for r in self._recorder.results
        ):
            return []
        have_cases = {case.target for case in request.unsharded}
        return [target for target in request.targets if target not in have_cases]

    def pytest_unconfigure(self) -> None:
        """After pytest's own summary, so that the devices are the last thing that a reader sees."""
        if not (recorder := self._recorder):
            if self._silent:
                self._say(f"Nothing ran on {', '.join(self._silent)}: no test is marked for it.")
            return
        from gfxmatrix.reports.formats.terminal import print_summary

        print_summary(recorder.results, recorder.header, sys.stdout)
        if cached := sum(result.cached for result in recorder.results):
            self._say(
                f"Cached answers: {cached:,}, whose inputs are unchanged. --fresh asks again."
            )
        if self._silent:
            self._say(f"Nothing ran on {', '.join(self._silent)}.")
        if recorder.trouble:
            self._say(f"Runner fault: {recorder.trouble}.")
        self._say(f"Record: {recorder.path}")
        if recorder.page:
            self._say(f"Report: {recorder.page}")
        self._say(f"gfxmatrix: {self._devices()}")

    def _devices(self) -> str:
        return describe({name: one.description for name, one in self._request.placements.items()})

    def _say(self, line: str) -> None:
        print(line, flush=True)
