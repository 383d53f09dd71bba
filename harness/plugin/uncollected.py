"""Results for the files of marked tests that skip themselves, or fail, as they are imported.

Their tests are never collected, and would look to a report as if they had been deleted.
"""

import itertools
import os
import re
import sys
from collections.abc import Sequence

import pytest

from gfxmatrix.matrix.cases import case_from_id, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.results import Result
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..common.redaction import Redactor
from ..inject.pytest_hooks import collection_error
from ..judge.observation import End, Observation
from ..judge.rules import judge
from ..run.results import to_result
from .collection import DEFAULT_LIBRARY, MARKER
from .request import Request

_MARK = re.compile(rf"""mark\.{MARKER}\b(?:\([^)]*?library ?= ?["'](\w+))?""")


class UncollectedFiles:
    """The files of one session that gave no tests."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._files: dict[str, Observation] = {}

    def note(self, report: pytest.CollectReport) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            self._files[report.nodeid] = Observation(End.SKIPPED, reason)
        elif report.failed:
            text = report.longreprtext
            self._files[report.nodeid] = Observation(
                End.BROKEN, collection_error(text), native=text
            )

    def results(self, planned: Sequence[str]) -> list[Result]:
        """Return one for each file, library and target. The source tells what is marked."""
        request, results = self._request, []
        for name, seen in self._files.items():
            file = request.config.rootpath / name
            source = file.read_text(errors="replace") if file.is_file() else ""
            if not (libraries := {one or DEFAULT_LIBRARY for one in _MARK.findall(source)}):
                continue
            ending = judge(seen.redacted(Redactor(os.environ, sys.argv)))
            expectations = Expectations(request.matrix.expectations)
            for (target, stack), library in itertools.product(
                self._places(planned), sorted(libraries)
            ):
                case = make_case(OWN_TESTS, target, library, NO_DTYPE, {"test": name}, stack)
                results.append(to_result(case, ending, expectations))
        return results

    def _places(self, planned: Sequence[str]) -> list[tuple[str, str]]:
        """Return the targets that were named, or else those that other tests ran on."""
        request = self._request
        if request.selection.targets or (request.is_explicit and not planned):
            return list(itertools.product(request.targets, request.stacks))
        return sorted({(case.target, case.stack) for case in map(case_from_id, planned)})
