"""The result of one JUnit test case, in the dialects of pytest, GoogleTest, CTest and Surefire."""

import re
import shlex
from typing import Any

import junitparser

from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Expected, Result, result_of, unanswered

from ..model.text import one_line, shortened

_PRINTED = (junitparser.SystemOut, junitparser.SystemErr)
_FAILED = re.compile(r"fail|error|crash|abort|time.?out|timed|broken")
_PASSED = {"", "run", "completed", "pass", "passed", "passing", "success", "successful", "ok"}
_NOT_RUN = {"notrun", "disabled", "skip", "skipped", "suppressed", "ignored", "pending", "filtered"}
# The first words of a failure's message in CTest, Catch2, pytest-timeout and pytest-xdist.
_TIMED_OUT = re.compile(r"(Failed: )?Timeout\b")
_CRASHED = re.compile(
    r"SEGFAULT|ILLEGAL|NUMERICAL|INTERRUPT|OTHER_FAULT|Bus error|Signal \d|SIG[A-Z]{3,6}\b"
    r"|(Subprocess|Child) (aborted|killed|terminated)"
)
# A line of pytest's traceback, or the first line of a GoogleTest failure.
_LOCATION = re.compile(r"^(\S+\.\w+:\d+)(?::.*)?$", re.MULTILINE)


class ImportedTest(junitparser.TestCase):
    """A test case, with the attributes that GoogleTest and CTest add."""

    status = junitparser.Attr()
    value_param = junitparser.Attr()
    file = junitparser.Attr()
    line = junitparser.Attr()

    @property
    def full_name(self) -> str:
        name = ".".join(filter(None, (self.classname, self.name)))
        # Disabling a GoogleTest test renames it, and it must still be the same case.
        return re.sub(r"(^|[./])DISABLED_", r"\1", name)

    @property
    def problems(self) -> list[Any]:
        return [one for one in self if isinstance(one, junitparser.Failure | junitparser.Error)]

    @property
    def flakes(self) -> list[Any]:
        """Surefire's marks on a test that failed, and then passed when repeated."""
        marks = (one for one in self._elem if re.fullmatch("(flaky|rerun)(Failure|Error)", one.tag))
        return list(map(junitparser.Failure.fromelem, marks))

    @property
    def skip(self) -> Any:
        return next((one for one in self if isinstance(one, junitparser.Skipped)), None)

    @property
    def states(self) -> set[str]:
        """What the attributes `status` and `result` say. junitparser uses the second name."""
        return {self._elem.get(name, "").lower() for name in ("status", "result")}

    @property
    def is_from_ctest(self) -> bool:
        return self.name == self.classname and self.status in ("run", "fail", "notrun", "disabled")

    @property
    def could_not_start(self) -> bool:
        """Whether CTest failed to start it. CTest counts that as a failure, and writes a skip."""
        is_skipped = self.is_from_ctest and self.status == "notrun" and self.skip is not None
        return is_skipped and not (self.skip.message or "").startswith("SKIP_")

    @property
    def has_failed(self) -> bool:
        is_counted = any(self._elem.get(name, "").strip("0") for name in ("failures", "errors"))
        is_said = any(map(_FAILED.search, self.states))
        return bool(self.problems or is_counted or is_said or self.could_not_start)

    @property
    def seconds(self) -> float:
        try:
            seconds = self.time or 0.0
        except ValueError:
            return 0.0
        return seconds if 0 <= seconds < 1e9 else 0.0


def result_of_test(test: ImportedTest, case: Case, evidence: Evidence) -> Result:
    """Return what a test case says, as the result of `case`."""
    if test.has_failed or test.flakes:
        return _failure(test, case, evidence)
    if (skip := test.skip) is not None:
        message = one_line(skip.message or skip.text or "", 600)
        if skip.type == "pytest.xfail" and "[NOTRUN]" not in message:
            known = Expected((Outcome.FAILED,), one_line(message))
            return result_of(case, Outcome.FAILED, message, evidence=evidence, expected=known)
        return unanswered(case, Cause.SKIPPED, message)
    if test.states.intersection(_NOT_RUN):
        return unanswered(case, Cause.SKIPPED, "disabled or skipped")
    if strange := test.states - _PASSED:
        return unanswered(case, Cause.UNKNOWN, one_line(f"its status is {min(strange)!r}"))
    if not test.full_name:  # what pytest leaves of the test that an interrupt stopped
        return unanswered(case, Cause.INTERRUPTED)
    return result_of(case, Outcome.PASS, evidence=evidence, seconds=test.seconds)


def _failure(test: ImportedTest, case: Case, evidence: Evidence) -> Result:
    problems = [test.skip] if test.could_not_start else test.problems or test.flakes
    said = "\n".join(one.message or "" for one in problems).strip()
    written = "\n".join(one.text or one.message or "" for one in problems)
    printed = "\n".join(one.text or "" for one in test if isinstance(one, _PRINTED)).strip()
    # pytest quotes the test's source, whose words say nothing of what happened.
    raised = "\n".join(re.findall(r"^E +(.*)", written, re.MULTILINE))
    symptom = Outcome.FAILED
    if _TIMED_OUT.match(said):
        symptom = Outcome.TIMEOUT
    elif _CRASHED.match(said):
        symptom = Outcome.CRASH
    diagnosis = classify("\n".join([printed, raised or written, said]), symptom)
    # For an error in a fixture or an import, pytest's message names the test and not the cause.
    is_wrapped = raised and said.startswith(("failed on ", "collection failure"))
    plain = raised if is_wrapped else _LOCATION.sub("", said).strip() or said or raised or written
    is_fault = diagnosis.outcome is Outcome.RUNNER_FAULT
    fields = diagnosis.fields | ({"cause": Cause.RUNNER_FAULT} if is_fault else {})
    return result_of(
        case,
        diagnosis.outcome,
        one_line(diagnosis.message or plain or printed.rpartition("\n")[2], 600),
        evidence=Evidence.NONE if is_fault else evidence,
        seconds=test.seconds,
        flaky=not test.has_failed,
        location=_location(test, written),
        native=shortened("\n".join(filter(None, (written, printed)))),
        reproduce=_ctest_command(test.name) if test.is_from_ctest else "",
        **fields,
    )


def _location(test: ImportedTest, written: str) -> str:
    """Return the innermost of the user's own lines that the failure names."""
    own = [one for one in _LOCATION.findall(written) if "-packages/" not in one]
    if own:
        # GoogleTest lists one line for each failure, and the first is the cause.
        return one_line(own[0] if test.status else own[-1])
    return one_line(f"{test.file}:{test.line}") if test.file and test.line else ""


def _ctest_command(name: str | None) -> str:
    return shlex.join(["ctest", "--output-on-failure", "-R", f"^{re.escape(name or '')}$"])
