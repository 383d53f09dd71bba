"""Sends each test to a worker, and puts the result on the test's report."""

import os
import shlex
import sys
from collections.abc import Generator
from functools import cache, cached_property
from pathlib import Path

import msgspec
import pytest

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import UNEXPECTED, WORKING, Outcome, Verdict
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..common.messages import Call, Node
from ..common.redaction import Redactor
from ..common.user_code import PACKAGE
from ..common.xfail_marks import XfailMark, xfail_mark
from ..inject.site.sitecustomize import own_line
from ..judge.observation import End, Observation
from ..judge.rules import judge
from ..judge.xfail import Xfail, apply_xfail
from ..run.executor import Executor
from ..run.results import to_result
from ..run.resume import Resumed
from .collection import CASE, MARKER, without_case
from .request import Request, option_prefix

RESULT = pytest.StashKey[Result]()
_OUR_FIXTURES = {"case", "gpu", "target", "dtype"}
LINES = "gfxmatrix_lines"
"""The attribute of a report that carries lines for the record. xdist passes text through."""


class Running:
    """The hooks that run cases. Under xdist, each of its workers has them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._executor: Executor | None = None
        self._next: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._next = nextitem

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Leave fixtures to the worker. Fail a marked test with no case, which would pass here."""
        if _needs_pytest(item):
            item.setup = lambda: None  # type: ignore[method-assign]
        elif isinstance(item, pytest.Function) and CASE in item.stash:
            # pytest sets up only what has no value yet, and these two are a tenth of a quick case.
            item.funcargs.update(case=item.stash[CASE], gpu=None)
        is_marked = isinstance(item, pytest.Function) and item.get_closest_marker(MARKER)
        if is_marked and CASE not in item.stash:
            pytest.fail("gfxmatrix cannot run a unittest.TestCase. Use `gfxmatrix check`.", False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        case = pyfuncitem.stash.get(CASE, None)
        if case is None:
            return None
        request = self._request
        self._executor = self._executor or Executor(
            request.matrix, request.device, request.fresh, request.named_libraries
        )
        call = self._call(pyfuncitem, case)
        result = self._executor.run(call, self._resumed)
        mark = xfail_mark(pyfuncitem) or self._executor.xfail
        if mark and _covers(mark, result):
            apply_xfail(result, Xfail(mark.reason, mark.strict))
        pyfuncitem.stash[RESULT] = result
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """End the worker's shared fixtures even if its last test was skipped, or was copied."""
        is_last = _needs_pytest(item) and not self._following(item)
        if is_last and self._executor and (error := self._executor.tear_down()):
            pytest.fail(error, pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if CASE not in item.stash:
            return report
        report.keywords = {}  # pytest keeps three reports a case, and this is most of each
        result = item.stash.get(RESULT, None)
        if call.excinfo and (not result or _teardown_outweighs(result, report)):
            result = item.stash[RESULT] = self._outside_the_worker(item, call, report)
        elif result and call.when == "call":
            _set_status(report, item, result)
        # The record waits for the teardown, which can still fail the case.
        if result and call.when == "teardown":
            del item.stash[RESULT]
            result.reproduce = self._reproduce(item, result)
            faults = self._executor.take_faults() if self._executor else []
            setattr(report, LINES, [_encoded(one) for one in (*faults, result)])
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._executor:
            self._executor.close()

    def _outside_the_worker(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> Result:
        """Return the result of a skip mark, or of an error in one of pytest's hooks."""
        assert call.excinfo
        error, is_ours = call.excinfo.value, call.when == "call"
        if report.skipped:
            seen = Observation(End.SKIPPED, getattr(report, "wasxfail", None) or str(error))
        else:
            summary = str(error) if is_ours else f"{error} (in its {call.when})"
            exception = "" if is_ours else call.excinfo.typename
            seen = Observation(End.BROKEN, summary, exception, own_line(call.excinfo.tb))
            seen.native = report.longreprtext
        ending = judge(seen.redacted(Redactor(os.environ, sys.argv)))
        result = to_result(item.stash[CASE], ending, self._expectations)
        if result.verdict is Verdict.AS_EXPECTED:
            _set_status(report, item, result)
        return result

    @cached_property
    def _expectations(self) -> Expectations:
        return Expectations(self._request.matrix.expectations)

    @cached_property
    def _resumed(self) -> Resumed | None:
        given = self._request.options.gfx_resume
        return Resumed(self._request.path(given)) if given else None

    def _call(self, item: pytest.Function, case: Case) -> Call:
        suite = self._request.matrix.vocabulary.suites.get(case.suite)
        name = f"{item.cls.__qualname__}.{item.originalname}" if item.cls else item.originalname
        call = Call(suite.tests if suite else str(item.path), name, case)
        if _needs_pytest(item):
            started, following = item.config.invocation_params, self._following(item)
            fixtures = tuple(item.fixturenames)
            call.node = Node(str(started.dir), started.args, *_place(item), fixtures, following)
        else:
            call.arguments = {k: item.funcargs[k] for k in item._fixtureinfo.argnames if k != "gpu"}
        return call

    def _following(self, item: pytest.Item) -> tuple[str, str] | None:
        """Return the file and name of the next test, if the same worker's pytest will run it."""
        after = self._next
        is_shared = after and _needs_pytest(after) and _worker_of(after) == _worker_of(item)
        return _place(after) if after and is_shared else None

    def _reproduce(self, item: pytest.Item, result: Result) -> str:
        """Return a command that runs this case and no other."""
        prefix, config = "--", item.config
        selector = self._request.matrix.selector_of(result.target)
        if result.suite == OWN_TESTS:
            prefix = option_prefix(config.pluginmanager)
            file = os.path.relpath(item.path, config.invocation_params.dir)
            words = ["pytest", f"{file}::{item.nodeid.partition('::')[2]}"]
            for plugin in config.option.plugins:
                words += ["-p", plugin] if plugin.startswith("gfxmatrix") else []
            words += [f"{prefix}target", selector]
        else:
            words = ["gfxmatrix", "run", "--case", result.id]
            words += ["--target", selector] if selector != result.target else []
        if self._request.options.gfx_matrix:
            words += [f"{prefix}matrix", self._request.options.gfx_matrix]
        if result.device:
            words += [f"{prefix}device", "virtual" if result.device == "virtual" else "hardware"]
        return shlex.join(words)


def _needs_pytest(item: pytest.Item) -> bool:
    """Return whether a case is more than a call of a function, which is much quicker."""
    if not isinstance(item, pytest.Function) or CASE not in item.stash:
        return False
    if item.stash[CASE].suite == OWN_TESTS:
        return True
    return not _OUR_FIXTURES.issuperset(item.fixturenames) and not _is_built_in(item.path)


@cache
def _is_built_in(file: Path) -> bool:
    return file.resolve().parent == (PACKAGE / "suites").resolve()


def _place(item: pytest.Item) -> tuple[str, str]:
    return str(item.path), without_case(item.nodeid).partition("::")[2]


def _worker_of(item: pytest.Item) -> tuple[str, str, str]:
    case = item.stash[CASE]
    return case.stack, case.target, case.library


def _encoded(result: Result) -> str:
    try:
        return msgspec.json.encode(result).decode()
    except UnicodeEncodeError:  # stray bytes in a note
        return msgspec.json.encode(Redactor({}).deep(result)).decode()


def _teardown_outweighs(result: Result, report: pytest.TestReport) -> bool:
    return report.when == "teardown" and report.failed and result.verdict is not Verdict.REGRESSION


def _covers(mark: XfailMark, result: Result) -> bool:
    if mark.raises is None or result.outcome in WORKING:
        return True
    is_check = result.outcome is Outcome.WRONG_RESULT
    return (result.exception or ("AssertionError" if is_check else "CaseError")) in mark.raises


def _set_status(report: pytest.TestReport, item: pytest.Item, result: Result) -> None:
    said = f"{result.outcome} ({result.evidence})"
    if result.message:
        said += f": {result.message}"
    vars(report).pop("wasxfail", None)  # an xfail mark has become the result's expectation
    if result.verdict in UNEXPECTED:
        wanted = result.expected
        why = f"\nexpected {' or '.join(wanted.outcomes)}: {wanted.reason}" if wanted else ""
        report.outcome, report.longrepr = "failed", f"{said}{why}\n{result.native}".strip()
    elif result.outcome is Outcome.PASS:
        report.outcome, report.longrepr = "passed", None
    else:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, said)
        if result.expected and result.answered:
            report.wasxfail = result.expected.reason
