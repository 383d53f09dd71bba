"""Inside a worker: a pytest session, so that a test runs in one process with its fixtures.

Like xdist's, it starts from the controller's command line. It reports nothing by itself.
"""

import contextlib
import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig

from gfxmatrix.matrix.cases import Case

from ..common.messages import WORKER_PLUGIN, Call, Node
from ..common.xfail_marks import XfailMark, xfail_mark
from ..inject import pytest_hooks
from ..inject.unexecuted import UnexecutedKernels
from .device import Device

# These options would choose other tests, or write over the controller's files.
_OVERRIDES = {
    **dict.fromkeys(("lf", "stepwise", "usepdb", "trace", "cacheclear"), False),
    "maxfail": 0,
    "dist": "no",
    "basetemp": None,
    "xmlpath": None,
    "log_file": os.devnull,
}


class Session:
    """The session, and the plugin that drives it."""

    def __init__(self, node: Node, device: Device, run_body: Callable[..., None]) -> None:
        """`run_body` calls a test function with its arguments."""
        self._device, self._run_body = device, run_body
        self._items: dict[tuple[str, str], pytest.Item] = {}
        self._files: set[str] = set()
        self._folders: dict[Path, pytest.Collector | None] = {}
        self._collection_error = ""
        os.chdir(node.folder)
        words = list(node.words)
        # The controller reads what is printed. `check`'s hooks would report each test again.
        end = words.index("--") if "--" in words else len(words)
        words[end:end] = ["--capture=no", "-p", f"no:{pytest_hooks.__name__}"]
        config = _prepareconfig(words)
        vars(config.option).update(_OVERRIDES)
        config.pluginmanager.register(self, WORKER_PLUGIN)
        if device.is_virtual:
            config.pluginmanager.register(UnexecutedKernels())
        with contextlib.redirect_stdout(open(os.devnull, "w")):  # pytest keeps it as its terminal
            config._do_configure()
        self._session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=self._session)

    def collect(self, node: Node) -> None:
        """Import the test's file, once. Raise if the test is not in it."""
        if node.file not in self._files:
            self._collection_error = ""
            self._session.perform_collect([node.file])
        if (node.file, node.name) not in self._items:
            if self._collection_error:
                raise ImportError(self._collection_error)
            raise LookupError(f"the worker has no {node.name}: its id must be the same each time")
        self._files.add(node.file)
        here = getattr(self._items[node.file, node.name], "fixturenames", ())
        if missing := set(node.fixtures).difference(here, ["case"]):
            raise LookupError(f"the worker's pytest lacks the fixture {min(missing)!r}")

    def run(
        self, call: Call, on_phase: Callable[[str, BaseException | None], None]
    ) -> XfailMark | None:
        """Run a collected test, and return its `xfail` mark.

        `on_phase` hears how its setup, call and teardown each ended.
        """
        assert call.node
        self._case, self._on_phase = call.case, on_phase
        item = self._items[call.node.file, call.node.name]
        # The test that came before may have expected another to follow.
        self._session._setupstate.teardown_exact(item.parent)  # type: ignore[arg-type]
        if getattr(item, "cls", None):  # one item serves each datatype, with an instance for each
            vars(item).pop("_instance", None)
            vars(item).pop("_obj", None)
        markers = list(item.own_markers)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self._following(item, call.node))
        item.own_markers[:] = markers  # one that this case added is not for the next datatype
        return xfail_mark(item)

    def tear_down(self) -> None:
        self._session._setupstate.teardown_exact(None)

    def _following(self, item: pytest.Item, node: Node) -> Any:
        """Return the node whose fixtures pytest must keep after this test."""
        if not node.following:
            return None
        following = self._items.get(node.following, self._session)
        return item.parent if following is item else following

    @pytest.fixture
    def case(self) -> Case:
        return self._case

    @pytest.fixture
    def gpu(self) -> Device:
        return self._device

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_directory(self, path: Path) -> Generator[None, Any, Any]:
        """Keep one node for each folder, since its conftest.py's fixtures are tied to the first."""
        return self._folders.setdefault(path, (yield))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items[str(item.path), item.nodeid.partition("::")[2]] = item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            pytest.skip(report.longrepr[2].removeprefix("Skipped: "))
        if report.failed:
            self._collection_error = pytest_hooks.collection_error(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        names = pyfuncitem._fixtureinfo.argnames
        self._run_body(pyfuncitem.obj, {name: pyfuncitem.funcargs[name] for name in names})
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        self._on_phase(call.when, call.excinfo.value if call.excinfo else None)
        return (yield)
