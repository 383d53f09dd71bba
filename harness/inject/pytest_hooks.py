"""Inside a checked pytest: notes the tests collected, where each starts, and how it ends."""

import os
import sys
import tempfile
import time
from collections.abc import Generator
from typing import Any

import pluggy

from .protocol import JOURNAL, TestEnd, note, printable

_wrapper = pluggy.HookimplMarker("pytest")(wrapper=True, tryfirst=True)
_IN_A_TEST = "GFXMATRIX_IN_TEST"


def install() -> None:
    # A pytest that a test starts is part of that test.
    if _IN_A_TEST not in os.environ:
        config: Any = sys.modules["_pytest.config"]
        config.default_plugins += (__name__,)


def pytest_configure(config: Any) -> None:
    if _IN_A_TEST not in os.environ:
        config.pluginmanager.register(_Tests())


class _Tests:
    def __init__(self) -> None:
        self._journal = ""
        self._end = TestEnd("passed")

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            names = [printable(item.nodeid) for item in session.items]
            note("collected", "", names)

    @_wrapper
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, object, object]:
        outside = os.environ[JOURNAL]
        if not self._journal:
            file, self._journal = tempfile.mkstemp(dir=os.path.dirname(outside))
            os.close(file)
        os.environ.update({JOURNAL: self._journal, _IN_A_TEST: "1"})
        self._end, start = TestEnd("passed"), time.perf_counter()
        note("test_start", "", [printable(item.nodeid)])
        try:
            result = yield
            if torch_hooks := sys.modules.get(f"{__package__}.pytorch.hooks"):
                torch_hooks.note_use_of_hardware()
            self._end.seconds = round(time.perf_counter() - start, 4)
            note("test_end", "", self._end)
            return result
        finally:
            os.environ[JOURNAL] = outside
            os.environ.pop(_IN_A_TEST, None)

    @_wrapper
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo:  # on the report, which pytest-forked makes in another process
            report.gfxmatrix_error = [call.excinfo.typename, printable(call.excinfo.value)[:2000]]
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.passed or self._end.status == "failed":
            return
        error, text = getattr(report, "gfxmatrix_error", ("", report.longreprtext[-2000:]))
        if hasattr(report, "wasxfail"):
            text = f"marked xfail. {report.wasxfail}"
        native = printable(report.longreprtext + report.capstderr)[-6000:]
        # A plugin's "rerun" is a failure too: no retry turns a result green.
        status = "skipped" if report.skipped else "failed"
        self._end = TestEnd(status, 0, error, printable(text), native)
