"""JUnit in: another tool's results, as a record."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import junitparser
import msgspec

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.dtypes import NO_DTYPE, canonical_dtype
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import UNANSWERED, Evidence, Outcome
from gfxmatrix.matrix.record import FORMAT, Header, Record
from gfxmatrix.matrix.results import Expected, Result, result_of
from gfxmatrix.matrix.vocabulary import OWN_TESTS

from ..formats.site import replace_file
from ..model.text import one_line, shortened

MAX_BYTES = 512 << 20
_SUITES = ("testsuites", "testsuite")
_PROBLEMS = ("failure", "error")
_PRINTED = (junitparser.SystemOut, junitparser.SystemErr)
# Only spellings with a digit: "double" and "half" are ordinary words in a test's name.
# rocBLAS marks complex types with "_c".
_DTYPE = re.compile(
    r"(?<![a-z\d])((?:b?f|fp|b?float|i|int|[tx]f|mxfp)\d+(?:_e\dm\d[a-z]*|_fnuz)?)"
    r"(?![a-z\d]|_c(?:\b|_|b?f\d))"
)


@dataclass(frozen=True)
class Stated:
    """What JUnit does not say, and so the user must."""

    target: str
    evidence: Evidence
    library: str
    dtype: str
    """Empty, to take it from each test's name."""


class _Test(junitparser.TestCase):
    """With the attributes that GoogleTest adds."""

    status = junitparser.Attr()
    value_param = junitparser.Attr()


_as_test: Callable[[ElementTree.Element], _Test] = _Test.fromelem


def read_junit(path: Path, stated: Stated, expectations: Expectations) -> Record:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
        data = path.read_bytes()
        root = ElementTree.fromstring(data)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except (SyntaxError, ValueError, LookupError) as error:
        raise UsageError(f"{path} is not JUnit XML: {error}") from error
    tests = _tests(path, root)
    suite = next(root.iter("testsuite"), root)

    seen: Counter[str] = Counter()
    results = []
    for test in tests:
        name = ".".join(filter(None, (test.classname, test.name)))
        seen[name] += 1
        params = {"test": name} | ({"repeat": str(seen[name])} if seen[name] > 1 else {})
        dtype = stated.dtype or _dtype(f"{test.name} {test.value_param or ''}")
        case = make_case(OWN_TESTS, stated.target, stated.library, dtype, params)
        result = _result(test, case, stated.evidence)
        result.expected = expectations.of(case) or result.expected
        results.append(result)

    started = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    with suppress(ValueError, OverflowError):
        started = datetime.fromisoformat(suite.get("timestamp", "")).astimezone(UTC)
    # The same import twice is one run.
    digest = hashlib.sha256(data + repr((stated, [r.expected for r in results])).encode())
    header = Header(
        format=FORMAT,
        run_id=f"{started:%Y%m%dT%H%M%S}-{digest.hexdigest()[:12]}",
        started=started,
        planned=[result.id for result in results],
        command=one_line(f"imported from {path.name}"),
        host=suite.get("hostname", ""),
        devices={stated.target: f"{stated.evidence}, as stated on import"},
    )
    return Record(path, header, results)


def _tests(path: Path, root: ElementTree.Element) -> list[_Test]:
    """Wherever they stand: junitparser's own walk misses those outside a suite, such as Node's."""
    if root.tag not in _SUITES:
        raise UsageError(f"{path} is not JUnit XML: it starts with <{root.tag}>.")
    failed = {one for one in root.iter() if any(child.tag in _PROBLEMS for child in one)}
    suites = (one for one in root.iter() if one.tag in _SUITES)
    if not failed and any(
        one.get(f"{kind}s", "").strip("0") for one in suites for kind in _PROBLEMS
    ):
        raise UsageError(f"{path} counts failures or errors, and names no test that had one.")
    # A suite can fail by itself, as it is set up.
    tests = [_as_test(one) for one in root.iter() if one.tag == "testcase" or one in failed]
    if not tests:
        raise UsageError(f"{path} holds no test case.")
    return tests


def save(record: Record, out: Path) -> Path:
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


def _result(test: _Test, case: Case, evidence: Evidence) -> Result:
    outcome, message, native, expected, fields = Outcome.PASS, "", "", None, {}
    problems = [one for one in test.result if not isinstance(one, junitparser.Skipped)]
    skipped = next((one for one in test.result if isinstance(one, junitparser.Skipped)), None)
    if problems:
        native = "\n".join(one.text or one.message or "" for one in problems)
        said = "\n".join(one.message or "" for one in problems)
        printed = (one.text or "" for one in test if isinstance(one, _PRINTED))
        # pytest quotes the test's source, whose words say nothing of what happened.
        raised = "\n".join(re.findall(r"^E .*", native, re.MULTILINE)) or native
        diagnosis = classify("\n".join([*printed, raised, said]))
        outcome, fields = diagnosis.outcome, diagnosis.fields
        message = diagnosis.message or one_line(said.strip() or raised)
    elif skipped is not None:
        outcome, message = Outcome.NOT_RUN, skipped.message or skipped.text or "skipped"
        if skipped.type == "pytest.xfail" and "[NOTRUN]" not in message:
            outcome = Outcome.FAILED
            expected = Expected((outcome,), one_line(message))
    elif test.status in ("notrun", "disabled", "skipped"):
        outcome, message = Outcome.NOT_RUN, "disabled"
    return result_of(
        case,
        outcome,
        one_line(message, 600),
        evidence=Evidence.NONE if outcome in UNANSWERED else evidence,
        seconds=_seconds(test),
        expected=expected,
        native=shortened(native),
        **fields,
    )


def _seconds(test: _Test) -> float:
    try:
        seconds = test.time or 0.0
    except ValueError:
        return 0.0
    return seconds if 0 <= seconds < 1e9 else 0.0
