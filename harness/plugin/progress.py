"""The progress of `gfxmatrix run`: one bar on a terminal, and a few lines in a log.

It takes the place of pytest's letter for each test. Plain pytest never loads it.
"""

import sys
import time
from collections.abc import Generator, Sequence
from typing import Any

import pytest
from rich import progress
from rich.console import Console

QUIET_SECONDS = 30
"""A log gets a line for each tenth of the cases, but not more often than this."""
REDRAW_SECONDS = 0.1


class Progress:
    """A plugin object for `pytest.main`. It leaves pytest's output alone under -v or -s."""

    def pytest_configure(self, config: pytest.Config) -> None:
        option = config.option
        if option.verbose <= 0 and option.capture != "no" and not option.collectonly:
            option.verbose = -2  # no count of passes and failures at the end
            option.no_header = True  # nor xdist's "bringing up nodes..."
            config.pluginmanager.register(_Display(config), "gfxmatrix-progress")


class _Display:
    """Counts finished cases, and shows the count."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._total = self._unexpected = 0
        self._finished: set[str] = set()
        self._shown_at, self._shown_tenths = time.monotonic(), 0
        self._bar: progress.Progress | None = None
        self._reporter: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if self._reporter:
            self._reporter._show_progress_info = False  # the "[100%]", which no option turns off

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._begin(len(session.items))

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._begin(len(ids))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, tuple[str, str, Any]]:
        category, _, word = yield
        return category, "", word

    def pytest_runtest_logfinish(self) -> None:
        """Free the reports that passed, which pytest keeps for a summary that nobody asked for."""
        reporter = self._reporter
        if (
            reporter
            and self._config.option.durations is None
            and "p" not in reporter.reportchars.lower()
        ):
            for category in "", "passed":  # a setup or a teardown that passes has no category
                reporter.stats.pop(category, None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid in self._finished or (report.when == "setup" and report.passed):
            return
        self._finished.add(report.nodeid)
        self._unexpected += report.failed
        done, waited = len(self._finished), time.monotonic() - self._shown_at
        red = f", {self._unexpected:,} failed" if self._unexpected else ""
        count = f"{done:,} of {self._total:,} cases{red}"
        tenths = 10 * done // max(self._total, 1)
        if self._bar and (waited >= REDRAW_SECONDS or done == self._total):
            self._bar.update(self._bar.task_ids[0], completed=done, description=count, refresh=True)
        elif not self._bar and waited >= QUIET_SECONDS and tenths > self._shown_tenths:
            print(count, flush=True)
        else:
            return
        self._shown_at, self._shown_tenths = time.monotonic(), tenths

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._bar:
                self._bar.stop()

    def _begin(self, total: int) -> None:
        if self._total or not total:
            return  # each xdist worker reports the same cases
        self._total = total
        said = f"Running {total:,} case{'' if total == 1 else 's'}"
        console = Console(file=sys.stdout)
        if not (sys.stdout.isatty() and console.is_interactive):
            print(f"{said}.", flush=True)
            return
        # No thread redraws it: this process forks, and pytest captures its output during a case.
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeElapsedColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar.add_task(said, total=total)
        self._bar.start()
