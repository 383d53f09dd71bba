"""JUnit in: another tool's results, as a record."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol
from xml.etree import ElementTree

import msgspec

from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE, canonical_dtype
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import Cause, Evidence
from gfxmatrix.matrix.record import FORMAT, Header, Record
from gfxmatrix.matrix.results import unanswered
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..formats.files import replace_file
from ..model.nights import CLOCK_SKEW
from ..model.text import count, one_line
from .junit_cases import ImportedTest, result_of_test

MAX_BYTES = 512 << 20
UNLISTED = "(unlisted)"
"""The name of the case that stands for the tests that a file counts and does not list."""
_SUITES = ("testsuites", "testsuite")
_PROBLEMS = ("failure", "error")
_FIRST_REAL_YEAR = 1971  # GoogleTest dates a suite that never started to 1970
# Only spellings with a digit: "double" and "half" are ordinary words in a test's name.
# rocBLAS marks complex types with "_c".
_DTYPE = re.compile(
    r"(?<![a-z\d])((?:b?f|fp|b?float|i|int|[tx]f|mxfp)\d+(?:_e\dm\d[a-z]*|_fnuz)?)"
    r"(?![a-z\d]|_c(?:\b|_|b?f\d))"
)


@dataclass(frozen=True)
class Stated:
    """The facts that JUnit lacks, which the user gives on the command line."""

    target: str
    evidence: Evidence
    library: str
    dtype: str
    """Empty, to take it from each test's name."""


class Redactor(Protocol):
    """Takes the secrets out of free text, and out of a test's name."""

    def text(self, text: str) -> str: ...
    def name(self, text: str) -> str: ...


_as_test: Callable[[ElementTree.Element], ImportedTest] = ImportedTest.fromelem


def read_junit(path: Path, stated: Stated, expectations: Expectations, hide: Redactor) -> Record:
    """Read a JUnit file, leaving out its secrets."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
        data = path.read_bytes()
        root = ElementTree.fromstring(data)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except (SyntaxError, ValueError, LookupError) as error:
        raise UsageError(f"{path} is not JUnit XML: {error}") from error
    # Before anything is cut or joined, which could leave a secret unrecognisable.
    for element in root.iter():
        tag = element.tag.rpartition("}")[2]  # a failure is one in any namespace and letter case
        element.tag = tag.lower() if tag.lower() in (*_PROBLEMS, "skipped") else tag
        if element.text and not element.text.isspace():
            element.text = hide.text(element.text)
        for key in element.attrib.keys() & {"message", "file", "hostname"}:
            element.set(key, hide.text(element.attrib[key]))
        for key in element.attrib.keys() & {"name", "classname"}:
            element.set(key, hide.name(element.attrib[key]))

    seen: Counter[str] = Counter()
    results = []
    for test in _tests(path, root):
        name = test.full_name
        seen[name] += 1
        params = {"test": name} | ({"repeat": str(seen[name])} if seen[name] > 1 else {})
        dtype = stated.dtype or _dtype(f"{test.name} {test.value_param or ''}")
        case = make_case(OWN_TESTS, stated.target, stated.library, dtype, params)
        result = result_of_test(test, case, stated.evidence)
        result.expected = expectations.of(result) or result.expected
        results.append(result)

    if unlisted := _unlisted(root):
        case = make_case(OWN_TESTS, stated.target, stated.library, NO_DTYPE, {"test": UNLISTED})
        said = f"the file counts {count(unlisted, 'test')} more than it lists"
        results.append(result := unanswered(case, Cause.UNKNOWN, said))
        result.expected = expectations.of(result)

    started, file_name = _started(path, root), one_line(hide.name(path.name))
    # The same import twice is one run, judged by the newer expectations.
    digest = hashlib.sha256(data + repr(stated).encode())
    header = Header(
        format=FORMAT,
        run_id=f"{started:%Y%m%dT%H%M%S}-{digest.hexdigest()[:12]}",
        started=started,
        planned=[result.id for result in results],
        command=f"imported from {file_name}",
        host=next(root.iter("testsuite"), root).get("hostname", ""),
        devices={stated.target: f"{stated.evidence}, as stated on import"},
    )
    return Record(path, header, results)


def _started(path: Path, root: ElementTree.Element) -> datetime:
    """Return the earliest time in the file that can be true, or else when the file was written."""
    times = []
    for suite in (one for one in root.iter() if one.tag in _SUITES):
        with suppress(ValueError, OverflowError):
            times.append(datetime.fromisoformat(suite.get("timestamp", "")).astimezone(UTC))
    # Most tools give local time without its zone, which can be hours ahead of this machine's.
    latest = datetime.now(UTC) + CLOCK_SKEW
    written = min(datetime.fromtimestamp(path.stat().st_mtime, UTC), datetime.now(UTC))
    real = (time for time in times if time.year >= _FIRST_REAL_YEAR and time <= latest)
    return min(real, default=written)


def _tests(path: Path, root: ElementTree.Element) -> list[ImportedTest]:
    """Find the tests wherever they stand. junitparser misses those outside a suite, as Node's."""
    if root.tag not in _SUITES:
        raise UsageError(f"{path} is not JUnit XML: it starts with <{root.tag}>.")
    tests = []
    # Children come before their parents, so a failure is passed up in one walk.
    has_failure: set[ElementTree.Element] = set()
    for element in reversed(list(root.iter())):
        # A suite can fail by itself, as it is set up.
        if element.tag == "testcase" or any(child.tag in _PROBLEMS for child in element):
            tests.append(test := _as_test(element))
            if test.has_failed:
                has_failure.add(element)
        if not has_failure.isdisjoint(element):
            has_failure.add(element)
        counts_some = any(element.get(f"{kind}s", "").strip("0") for kind in _PROBLEMS)
        if element.tag in _SUITES and counts_some and element not in has_failure:
            raise UsageError(f"{path} counts failures or errors, and names no test that had one.")
    if not tests:
        raise UsageError(f"{path} holds no test case.")
    return tests[::-1]


def _unlisted(root: ElementTree.Element) -> int:
    """Return how many tests the suites count and do not list, as after a run that was cut off."""
    if root.get("name") == "pytest tests" or any(
        map(_counts_more_than_tests, root.iter("testsuite"))
    ):
        return 0
    listed: Counter[ElementTree.Element] = Counter()
    missing: Counter[ElementTree.Element] = Counter()
    for element in reversed(list(root.iter())):  # children come before their parents
        if element.tag in _SUITES:
            listed[element] = sum(listed[one] + (one.tag == "testcase") for one in element)
            counted = re.fullmatch("[0-9]{1,18}", element.get("tests", ""))
            own = int(counted[0]) - listed[element] if counted else 0
            missing[element] = max(own, sum(missing[one] for one in element))
    return missing[root]


def _counts_more_than_tests(suite: ElementTree.Element) -> bool:
    """Return whether it is Catch2's or doctest's (assertions), or pytest's (subtests)."""
    is_catch2 = suite.get("hostname") == "tbd"
    return is_catch2 or "doctest_version" in suite.attrib or suite.get("name") == "pytest"


def save(record: Record, out: Path) -> Path:
    """Write an imported record into OUT/runs, and return its path."""
    path = out / "runs" / f"{record.header.run_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [record.header, *record.results]
    replace_file(path, (msgspec.json.encode(line) + b"\n" for line in lines))
    return path


def _dtype(text: str) -> str:
    for word in _DTYPE.findall(text.lower()):
        with suppress(UsageError):
            return canonical_dtype(word)
    return NO_DTYPE
