"""`--resume`: which answers of an earlier record still hold."""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

import msgspec

from gfxmatrix.matrix.outcomes import WORKING
from gfxmatrix.matrix.record import read_record
from gfxmatrix.matrix.results import Result

from ..common.inputs import digest_of
from ..common.messages import Call
from ..common.user_code import PACKAGE
from ..common.variables import read_by_libraries, read_by_users


class Resumed:
    """The answers that may be copied into this run's record, which is then whole."""

    def __init__(self, path: Path) -> None:
        record = read_record(path)
        self._answers: dict[str, Result] = {}
        for result in record.results:
            result.answered_at = result.answered_at or record.header.started
            # A case that a plugin repeated has several lines, and its failure stands.
            is_new = result.id not in self._answers
            if result.answered and (is_new or result.outcome not in WORKING):
                self._answers[result.id] = result
        inputs = {pair for result in record.results for pair in result.inputs.items()}
        self._has_changed = any(digest_of(file) != digest for file, digest in inputs)
        self._inputs = dict(inputs)

    def answer(self, call: Call) -> Result | None:
        """Return the earlier answer, unless the case or a file that users' tests read differs."""
        earlier = self._answers.get(call.case.id)
        if not earlier or earlier.params != call.case.params:
            return None
        return None if self._has_changed and call.runs_users_code else earlier

    def copy(self, earlier: Result) -> Result:
        """Return it for the new record. The first copy lists the files that they all rest on."""
        inputs, self._inputs = {} if self._has_changed else self._inputs, {}
        return msgspec.structs.replace(earlier, inputs=inputs)


@cache
def fingerprint(settings: tuple[object, ...], runs_users_code: bool) -> str:
    """Return a short digest of a worker's settings, of gfxmatrix, and of the environment."""
    parts: list[object] = [settings, _own_sources(), read_by_libraries(os.environ)]
    if runs_users_code:
        packages = (one.name for folder in sys.path for one in Path(folder).glob("*.dist-info"))
        parts += [read_by_users(os.environ), sorted(set(packages))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@cache
def _own_sources() -> str:
    digest = hashlib.sha256()
    for part in ("harness", "matrix", "suites"):
        for folder, _, names in sorted(os.walk(PACKAGE / part)):
            for name in sorted(names) if not folder.endswith("__pycache__") else ():
                digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()
