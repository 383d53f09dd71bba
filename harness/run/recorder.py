"""One run's record, from its header to its reports and its exit code."""

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import msgspec

from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.errors import ExitCode, UsageError
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.record import Header, RecordWriter, new_header, read_record
from gfxmatrix.matrix.results import Result, exit_code, result_of
from gfxmatrix.matrix.targets import TargetTable, known_targets

from ..common import cache
from ..common.failures import RunnerFaultError
from ..common.redaction import Redactor

_RELEVANT = re.compile(
    r"(ROCR|HIP|HSA|ROCM|TRITON|ROCBLAS|HIPBLASLT|HIPSPARSELT|TENSILE|MIGRAPHX|GPU|AMD)_.*"
    r"|CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|RUNNER_(NAME|ENVIRONMENT)"
    r"|GITHUB_(SERVER_URL|REPOSITORY|RUN_ID|RUN_ATTEMPT)"
)
_PACKAGES = ("gfxmatrix", "triton", "torch", "numpy", "ziglang")
_MOST_NATIVE = 6000


def fault_result(fault: RunnerFaultError, target: str, stack: str = "") -> Result:
    """A runner fault is a line of its own, so that it can never take a case's place."""
    params = {"cause": fault.cause} | ({"gpu": fault.gpu} if fault.gpu else {})
    case = make_case("runner", target, "hip", NO_DTYPE, params, stack)
    return result_of(case, Outcome.RUNNER_FAULT, fault.message, device=fault.gpu)


def make_header(
    planned: Iterable[str],
    devices: Mapping[str, str],
    table: TargetTable,
    job: str = "",
    warnings: Sequence[str] = (),
) -> Header:
    redactor = Redactor(os.environ)
    header = new_header(planned)
    header.command = redactor.text(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]))
    header.host, header.commit, header.job = platform.node(), _commit(), job
    header.versions = {"python": platform.python_version()} | {
        name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)
    }
    header.devices, header.warnings = dict(devices), list(warnings)
    header.environment = {
        name: redactor.variable(name, value)
        for name, value in sorted(os.environ.items())
        if _RELEVANT.fullmatch(name)
    }
    header.targets = [one for one in table if known_targets().targets.get(one.name) != one]
    return header


def _commit() -> str:
    try:
        found = subprocess.run(["git", "rev-parse", "--verify", "-q", "HEAD"], capture_output=True)
    except FileNotFoundError:
        return os.environ.get("GITHUB_SHA", "")
    return found.stdout.decode().strip() or os.environ.get("GITHUB_SHA", "")


class Recorder:
    def __init__(self, out: Path, header: Header) -> None:
        self.out, self.header = out, header
        self.results: list[Result] = []
        """Read back from the record by `finish`, so that a long run does not hold them twice."""
        self.page: Path | None = None
        self.trouble = ""
        """Why the record or the reports could not be written."""
        self._redactor = Redactor(os.environ)
        self._faults_seen: set[object] = set()
        cache.trim()
        try:
            self._writer = RecordWriter(out, header)
        except OSError as error:
            raise UsageError(f"cannot write a record in {out}: {error.strerror}.") from error

    @property
    def path(self) -> Path:
        return self._writer.path

    def add(self, result: Result) -> None:
        if self.trouble or self._is_repeated_fault(result):
            return
        result = self._redactor.result(result)
        if len(result.native) > _MOST_NATIVE:
            half = _MOST_NATIVE // 2
            result.native = f"{result.native[:half]}\n[...]\n{result.native[-half:]}"
        try:
            self._writer.append(result)
        except OSError as error:
            self.trouble = f"cannot write {self.path}: {error.strerror}"

    def add_json(self, line: str) -> None:
        self.add(msgspec.json.decode(line, type=Result))

    def finish(self) -> ExitCode:
        """Close the record and write the reports."""
        from gfxmatrix.reports.formats.site import write_folder

        try:
            self._writer.close()
            self.page = write_folder(self.out)
        except (OSError, UsageError) as error:
            self.trouble = self.trouble or f"cannot write the reports in {self.out}: {error}"
        try:
            self.results = read_record(self.path).results
        except UsageError as error:
            self.trouble = self.trouble or str(error)
        return ExitCode.RUNNER_FAULT if self.trouble else exit_code(self.results)

    def _is_repeated_fault(self, result: Result) -> bool:
        """Every worker, and every target, meets a bad runner anew."""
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
