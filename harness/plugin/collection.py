"""Turns cases into test parameters, in such a way that a node id alone tells its case."""

import json
import os
import re
import sys
from collections.abc import Container, Generator, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

import pytest

from gfxmatrix.matrix.cases import Case, case_from_id, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.errors import UsageError, unknown
from gfxmatrix.matrix.expansion import chosen_names
from gfxmatrix.matrix.matching import MatchIndex, compatible_ids
from gfxmatrix.matrix.schema import located
from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..common.redaction import Redactor
from ..common.user_code import module_file
from .request import Request

MARKER = "gfxmatrix"
DEFAULT_LIBRARY = "triton"
CASE = pytest.StashKey[Case]()
LOOKALIKES = "gfxmatrix_lookalikes"
"""In an xdist worker's input: a file for the controller, since xdist has no message for this."""
_MARKER_KEYS = ("targets", "dtypes", "library")
_CASE_IN_NODE_ID = re.compile(r"([\[-])([a-z][a-z0-9_]*/gfx[^/]+(?:/[^/]+){2,})\]$")


def case_id_of(node_id: str) -> str | None:
    """Return the id of the case that a node id ends in. xdist's controller knows only node ids."""
    found = _CASE_IN_NODE_ID.search(node_id)
    if not found or not found[2].startswith(f"{OWN_TESTS}/"):
        return found[2] if found else None
    return _of_own_test(case_from_id(found[2]), node_id).id


def without_case(node_id: str) -> str:
    """Return the node id that the test would have without gfxmatrix."""
    return _CASE_IN_NODE_ID.sub(lambda found: "]" if found[1] == "-" else "", node_id)


def _of_own_test(case: Case, node_id: str) -> Case:
    test = _redactor().name(without_case(node_id))
    return make_case(case.suite, case.target, case.library, case.dtype, {"test": test}, case.stack)


@cache
def _redactor() -> Redactor:
    return Redactor(os.environ, sys.argv)


class Collection:
    """The hooks that give each marked test and each suite its cases."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._functions: dict[Path, str] = {}
        """The node id of the test function in each suite's file."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Fail a suite whose file yields no test, which would else drop out unnoticed."""
        report = yield
        if report.failed or not (
            self._request.is_explicit and isinstance(collector, pytest.Module)
        ):
            return report
        file = collector.path.resolve()
        # With --lf, that plugin passes over the files that had no failure.
        plugins = collector.config.pluginmanager
        if file in self._functions or plugins.has_plugin("lfplugin-collwrapper"):
            return report
        if suites := self._suites_of_file.get(file):
            report.outcome, report.longrepr = (
                "failed",
                f"gfxmatrix: the suite {suites[0]} has no test to run. {file} needs a function "
                "like `def test_it(case, gpu)`, and must not skip itself as it is imported.",
            )
        return report

    @pytest.hookimpl(trylast=True)  # our part of the id must come last
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        marker = metafunc.definition.get_closest_marker(MARKER)
        if not marker and not {"case", "gpu"} <= set(metafunc.fixturenames):
            return
        try:
            with located(metafunc.definition.nodeid):
                cases = list(self._marked(marker)) if marker else self._of_suite(metafunc)
        except UsageError as error:
            pytest.fail(f"gfxmatrix: {error}", pytrace=False)
        if cases is not None:
            if "case" not in metafunc.fixturenames:
                metafunc.fixturenames.append("case")
            metafunc.parametrize("case", cases, ids=[case.id for case in cases])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        self._arrange(items)
        try:
            yield
        except pytest.UsageError:
            items.clear()  # a mistyped -k starts no run, so it must leave no record
            raise

    @pytest.hookimpl(tryfirst=True)  # before xdist tells its controller
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Under xdist, name the plain tests whose parameters look like a case id."""
        if path := getattr(session.config, "workerinput", {}).get(LOOKALIKES):
            plain = (item.nodeid for item in session.items if CASE not in item.stash)
            if lookalikes := list(filter(_CASE_IN_NODE_ID.search, plain)):
                with open(path, "x") as file:
                    json.dump(lookalikes, file)

    def _arrange(self, items: list[pytest.Item]) -> None:
        ours, others = [], []
        for item in items:
            params = item.callspec.params if hasattr(item, "callspec") else {}
            case = params.get("case")
            if isinstance(case, Case):
                is_own = case.suite == OWN_TESTS
                item.stash[CASE] = _of_own_test(case, item.nodeid) if is_own else case
                ours.append(item)
            elif "case" not in params or not self._is_ours(item):
                others.append(item)  # what is left is pytest's stand-in for "no parameters"
        if any(item.stash[CASE].suite == OWN_TESTS for item in ours):
            excludes = MatchIndex(self._request.matrix.excludes)
            ours = [
                item
                for item in ours
                if item.stash[CASE].suite != OWN_TESTS or not excludes.find(item.stash[CASE])
            ]
        items[:] = others + _by_worker(ours)

    def _is_ours(self, item: pytest.Item) -> bool:
        marked = item.get_closest_marker(MARKER) is not None
        return marked or item.nodeid.partition("[")[0] in self._functions.values()

    @cached_property
    def _suites_of_file(self) -> dict[Path, list[str]]:
        found: dict[Path, list[str]] = {}
        for suite in self._request.matrix.vocabulary.suites.values():
            if file := module_file(suite.tests):
                found.setdefault(file.resolve(), []).append(suite.name)
        return found

    def _of_suite(self, metafunc: pytest.Metafunc) -> list[Case] | None:
        file, function = metafunc.definition.path.resolve(), metafunc.definition.nodeid
        if not (suites := self._suites_of_file.get(file)):
            return None
        if self._functions.setdefault(file, function) != function:
            raise UsageError(f"a suite has one test function, and it is {self._functions[file]}.")
        return [case for case in self._request.cases if case.suite in suites]

    def _marked(self, marker: pytest.Mark) -> Iterator[Case]:
        request, matrix = self._request, self._request.matrix
        for key in [*marker.kwargs, *map(str, marker.args)]:
            if key not in _MARKER_KEYS:
                raise unknown("keyword of the gfxmatrix marker", key, _MARKER_KEYS)
        library = str(marker.kwargs.get("library", DEFAULT_LIBRARY))
        if not re.fullmatch(r"\w+", library, re.ASCII):
            raise UsageError(f"library: {library!r} cannot be part of a case id.")
        allowed = compatible_ids(
            select(_listed(marker.kwargs.get("targets", "all")), matrix.vocabulary.table)
        )
        dtypes = chosen_names(matrix, "dtype", _listed(marker.kwargs.get("dtypes", NO_DTYPE))) or []
        wanted: Container[str] = chosen_names(matrix, "dtype", request.selection.dtypes) or dtypes
        for stack in request.stacks:
            for target in filter(allowed.__contains__, request.targets):
                for dtype in filter(wanted.__contains__, dtypes):
                    yield make_case(OWN_TESTS, target, library, dtype, {}, stack)


def _listed(names: object) -> list[str]:
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [str(names)]


def _by_worker(items: list[pytest.Item]) -> list[pytest.Item]:
    """Put cases that share a worker together, and otherwise keep their order.

    Libraries go by name, as in `gfxmatrix list`. That puts Triton's slow compiles last, so the
    xdist workers that share them out at the end need not switch libraries.
    """
    groups: dict[tuple[str, str], dict[str, list[pytest.Item]]] = {}
    for item in items:
        case = item.stash[CASE]
        groups.setdefault((case.stack, case.target), {}).setdefault(case.library, []).append(item)
    return [item for group in groups.values() for name in sorted(group) for item in group[name]]
