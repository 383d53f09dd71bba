"""One run's record, from its header to its reports and its exit code."""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import msgspec

from gfxmatrix.matrix.errors import ExitCode, UsageError, is_bad_path
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import Matrix
from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.record import Header, Record, RecordWriter, new_header, read_record
from gfxmatrix.matrix.results import Result, exit_code
from gfxmatrix.matrix.targets import known_targets
from gfxmatrix.reports.formats.unfinished import mark_unfinished

from ..common.inputs import digest_of
from ..common.redaction import Redactor
from ..common.variables import worth_recording
from ..hardware.placement import Placement

_PACKAGES = ("gfxmatrix", "triton", "torch", "numpy", "ziglang")
_OTHER_NAMES = {"triton": ("pytorch-triton-rocm", "triton-rocm")}
_SOURCES = (".py", ".hip", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp")
_MOST_NATIVE = 6000
_FREE_TEXT = (
    *("message", "native", "reproduce", "details", "bench", "kernel", "library_path"),
    *("location", "versions", "our_limit", "expected", "inputs"),
)


def make_header(
    planned: Iterable[str],
    placements: Mapping[str, Placement],
    matrix: Matrix,
    selectors: Sequence[str] = (),
) -> Header:
    """Return the header of a run that starts now. `selectors` are its `--target` values."""
    header = new_header(planned)
    header.command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    header.host = platform.node()
    commit = _git("rev-parse", "--verify", "-q", "HEAD").decode().strip()
    header.commit = commit or os.environ.get("GITHUB_SHA", "")
    header.edits = _edits() if commit else ""
    header.versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        if version := _version(name):
            header.versions[name] = version
    header.devices = {name: one.description for name, one in placements.items()}
    header.platforms = {name: one.platform for name, one in placements.items() if one.platform}
    header.environment = worth_recording(os.environ)
    known = known_targets().targets
    header.targets = [one for one in matrix.vocabulary.table if known.get(one.name) != one]
    header.selectors = list(selectors or matrix.selectors)
    # A key is "TARGET" or "TARGET in STACK".
    virtual = [name.split()[0] for name, one in placements.items() if one.virtual]
    header.virtual_products = matrix.virtual_products(virtual)
    header.warnings = matrix.products_left_out(virtual)
    return header


def _version(package: str) -> str:
    """Return the version of the copy that comes first on the path, which is the one imported."""
    for folder in sys.path:
        for name in (package, *_OTHER_NAMES.get(package, ())):
            for found in metadata.distributions(name=name, path=[folder]):
                return found.version
    return ""


def _edits() -> str:
    """Return a digest of the changes that are not committed, or "" if there are none."""
    edits = _git("diff-index", "--patch", "HEAD")
    # Other new files are mostly the output of earlier runs.
    new = _git("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    for name in os.fsdecode(new).split("\0"):
        if name.endswith(_SOURCES):
            edits += digest_of(name).encode()
    return hashlib.sha256(edits).hexdigest()[:12] if edits else ""


def _git(*words: str) -> bytes:
    """Return what git prints, which is nothing outside a repository or without git."""
    try:
        return subprocess.run(["git", *words], capture_output=True).stdout
    except FileNotFoundError:
        return b""


class Recorder:
    """Writes a run's record, without secrets, and then its reports.

    Every line that a run writes passes through here.
    """

    def __init__(
        self, out: Path, header: Header, matrix: Matrix, require: Evidence | None = None
    ) -> None:
        launchers = [word for one in matrix.vocabulary.stacks.values() for word in one.launcher]
        self._redactor = Redactor(os.environ, [*sys.argv, *launchers])
        self.out, self.header = out, self._redacted_header(header)
        self.results: list[Result] = []
        """Read back from the record by `finish`, so that a long run does not hold them twice."""
        self.page: Path | None = None
        self.code = ExitCode.RUNNER_FAULT
        """The run's exit code, once it has finished."""
        self.trouble = ""
        """Why the record or the reports could not be written."""
        self._expectations, self._require = Expectations(matrix.expectations), require
        self._faults_seen: set[object] = set()
        try:
            self._writer = RecordWriter(out, self.header)
            mark_unfinished(out, header.started)
        except OSError as error:
            if not is_bad_path(error):
                raise
            raise UsageError(f"cannot write a record in {out}: {error.strerror}.") from error

    @property
    def path(self) -> Path:
        return self._writer.path

    def add(self, result: Result) -> None:
        if self.trouble or self._is_repeated_fault(result):
            return
        if not result.answered and not result.expected:
            result.expected = self._expectations.of(result)
        result = self._redacted(result)
        result.least_evidence = self._require
        if len(result.native) > _MOST_NATIVE:
            half = _MOST_NATIVE // 2
            result.native = f"{result.native[:half]}\n[...]\n{result.native[-half:]}"
        try:
            self._writer.append(result)
        except OSError as error:
            self.trouble = f"cannot write {self.path}: {error.strerror}"

    def finish(self, least: ExitCode = ExitCode.AS_EXPECTED) -> ExitCode:
        """Close the record and write the reports. `least` is the code if the record is green."""
        from gfxmatrix.reports.formats.site import write_folder

        record = None
        try:
            record = self._read_back()
            self._writer.close()
        except (OSError, UsageError) as error:
            self.trouble = self.trouble or f"cannot finish {self.path}: {error}"
        code = ExitCode.RUNNER_FAULT if self.trouble else exit_code(self.results) or least
        try:
            self.page = write_folder(self.out, record or read_record(self.path), code)
        except (OSError, UsageError) as error:
            self.trouble = self.trouble or f"cannot write the reports in {self.out}: {error}"
        self.code = ExitCode.RUNNER_FAULT if self.trouble else code
        return self.code

    def closing_lines(self) -> list[str]:
        """Return the lines that say where the record and the page are, or why they are not."""
        lines = [f"Runner fault: {self.trouble}."] if self.trouble else []
        lines.append(f"Record: {self.path}")
        if self.page:
            lines.append(f"Report: {self.page}")
        return lines

    def _read_back(self) -> Record:
        """Read the record. A case that never ran gets a line if an expectation allows that."""
        record = read_record(self.path)
        self.results = record.results
        for result in self.results:
            if result.cause is Cause.INTERRUPTED and not result.expected:
                result.expected = self._expectations.of(result)
                if result.excused:
                    self.add(result)
            result.least_evidence = self._require
        return record

    def _redacted_header(self, header: Header) -> Header:
        redactor = self._redactor
        return msgspec.structs.replace(
            header,
            planned=[redactor.case_id(case_id) for case_id in header.planned],
            command=redactor.text(header.command),
            environment={k: redactor.variable(k, v) for k, v in header.environment.items()},
            devices=redactor.deep(header.devices),
            warnings=redactor.deep(header.warnings),
        )

    def _redacted(self, result: Result) -> Result:
        redactor = self._redactor
        hidden = {
            key: redactor.deep(value) for key in _FREE_TEXT if (value := getattr(result, key))
        }
        hidden["id"] = redactor.case_id(result.id)
        hidden["params"] = {
            axis: redactor.name(value) if isinstance(value, str) else value
            for axis, value in result.params.items()
        }
        hidden["plan"] = {
            redactor.case_id(command): list(map(redactor.case_id, cases))
            for command, cases in result.plan.items()
        }
        return msgspec.structs.replace(result, **hidden)

    def _is_repeated_fault(self, result: Result) -> bool:
        """Return whether the record has this fault. Each worker and target meets it anew."""
        if result.outcome is not Outcome.RUNNER_FAULT:
            return False
        cause = result.params.get("cause", result.message)
        # Each GPU that is lost in mid-run is news, unless it has been named already.
        repeated = result.device in self._faults_seen or (
            cause != "retired" and cause in self._faults_seen
        )
        if not repeated:
            self._faults_seen.update(filter(None, (cause, result.device)))
        return repeated
