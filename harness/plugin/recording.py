"""In the controller: the record, the reports, the lines about devices, and the exit code."""

import json
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pytest

from gfxmatrix.matrix.cases import Case, case_from_id
from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.expansion import every_case, gemm_notes
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.record import read_record
from gfxmatrix.matrix.results import Result, silent_targets, unanswered
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM, OWN_TESTS

from ..common import cache
from ..common.failures import RunnerFaultError
from ..hardware.placement import describe
from ..run.recorder import Recorder, make_header
from ..run.results import fault_result
from .collection import CASE, LOOKALIKES, case_id_of
from .request import Request, usage_errors
from .running import LINES
from .uncollected import UncollectedFiles

# Other tests in the session can fail it too. Any other status of pytest's means a broken run.
_CODES: dict[int, ExitCode] = {0: ExitCode.AS_EXPECTED, 1: ExitCode.UNEXPECTED}


class Recording:
    """The hooks that write the record. Under xdist, only its controller has them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._recorder: Recorder | None = None
        self._silent: list[str] = []
        self._ran_a_test = False
        self._uncollected = UncollectedFiles(request)
        self._restore_sigterm: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        with usage_errors():
            if resumed := self._request.options.gfx_resume:
                read_record(self._request.path(resumed))  # refuse a bad one before anything runs
            if self._request.is_explicit:
                self._say(f"gfxmatrix: {self._devices()}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Stop at a file that cannot be collected. xdist would go on without its cases."""
        request = self._request
        self._uncollected.note(report)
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
    def pytest_configure_node(self, node: Any) -> None:
        name = f"gfxmatrix-{os.urandom(8).hex()}.json"
        node.workerinput[LOOKALIKES] = os.path.join(tempfile.gettempdir(), name)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        plain = set()
        if (path := Path(node.workerinput[LOOKALIKES])).exists():
            plain = set(json.loads(path.read_text()))
            path.unlink()
        if not self._recorder:
            self._begin(list(filter(None, (case_id_of(one) for one in ids if one not in plain))))

    def _begin(self, planned: list[str]) -> None:
        request = self._request
        if request.options.collectonly or request.options.setuponly:
            return
        with usage_errors():
            left_out = self._left_out_of_job(planned)
            if not (planned := planned + [case.id for case in left_out]):
                return
            header = make_header(
                planned, request.placements, request.matrix, request.selection.targets
            )
            header.job = request.options.gfx_job or ""
            header.warnings += [
                *self._stale(planned),
                *gemm_notes(request.matrix, request.selection),
            ]
            cache.trim()
            out = request.path(request.options.gfx_out)
            self._recorder = Recorder(out, header, request.matrix, request.require)
        for case in left_out:
            self._recorder.add(unanswered(case, Cause.DESELECTED))
        if threading.current_thread() is threading.main_thread():
            # A cancelled job gets its reports too.
            self._restore_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)

    def _left_out_of_job(self, planned: Sequence[str]) -> list[Case]:
        """Return the cases of a planned job that pytest's own options, such as -k, removed."""
        collected = set(planned)
        if not self._request.options.gfx_job or any(
            one.startswith(f"{OWN_TESTS}/") for one in planned
        ):
            return []
        return [case for case in self._request.cases if case.id not in collected]

    def _stale(self, planned: Sequence[str]) -> Iterable[str]:
        """Yield a warning for each expectation that matches no case of the whole matrix."""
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
                self._recorder.add(msgspec.json.decode(line, type=Result))
            vars(report).pop(LINES, None)  # pytest keeps every report until the end
            if self._recorder.trouble:
                raise KeyboardInterrupt(self._recorder.trouble)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        request = self._request
        of_files = self._uncollected.results(
            self._recorder.header.planned if self._recorder else ()
        )
        is_whole = request.is_explicit and not (request.options.keyword or request.options.markexpr)
        if not self._recorder and is_whole and session.exitstatus in _CODES:
            self._begin([result.id for result in of_files])
        if self._restore_sigterm is not None:
            signal.signal(signal.SIGTERM, self._restore_sigterm)
        if not self._recorder:
            if (
                session.exitstatus == 0
                and self._ran_a_test
                and (request.target_was_typed or request.require)
            ):
                self._silent, session.exitstatus = request.targets, int(ExitCode.RUNNER_FAULT)
            return
        for result in of_files:
            self._recorder.add(result)
        if empty := self._targets_with_no_case():  # in the record, so that a report is red too
            fault = RunnerFaultError("no_case", f"there is no case for {', '.join(empty)}")
            self._recorder.add(fault_result(fault, empty[0]))
        least = _CODES.get(session.exitstatus, ExitCode.RUNNER_FAULT)
        session.exitstatus = int(self._recorder.finish(least))
        self._silent = list(dict.fromkeys(silent_targets(self._recorder.results) + empty))

    def _targets_with_no_case(self) -> list[str]:
        """Return the targets that were named, and for which there is nothing to run."""
        assert self._recorder
        request, planned = self._request, self._recorder.header.planned
        if not request.selection.targets:
            return []
        if not any(one.startswith(f"{OWN_TESTS}/") for one in planned):
            have_cases = {case.target for case in request.unsharded}
        elif request.require:
            have_cases = {case_from_id(one).target for one in planned}
        else:  # a marker may leave targets out
            return []
        return [target for target in request.targets if target not in have_cases]

    def pytest_unconfigure(self) -> None:
        """Print our summary after pytest's own."""
        if not (recorder := self._recorder):
            if self._silent:
                self._say(f"Nothing ran on {', '.join(self._silent)}: no test is marked for it.")
            return
        from gfxmatrix.reports.formats.terminal import print_summary

        print_summary(recorder.results, recorder.header, sys.stdout, recorder.code)
        if cached := sum(result.cached for result in recorder.results):
            self._say(
                f"Cached answers: {cached:,}, whose inputs are unchanged. --fresh asks again."
            )
        if self._silent:
            self._say(f"Nothing ran on {', '.join(self._silent)}.")
        self._say("\n".join(recorder.closing_lines()))
        if not self._request.is_explicit:  # or it was the first line
            self._say(f"gfxmatrix: {self._devices()}")

    def _devices(self) -> str:
        return describe({name: one.description for name, one in self._request.placements.items()})

    def _say(self, line: str) -> None:
        print(line, flush=True)
