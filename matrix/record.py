"""The record: a JSON Lines file that one run appends to, and that nothing ever rewrites."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec

from .cases import case_from_id
from .errors import UsageError
from .format1 import cause_of
from .outcomes import UNANSWERED, WORKING, Cause, Evidence, Outcome
from .results import Result, unanswered
from .targets import Target

FORMAT = 2
MAX_LINE_BYTES = 256 << 20  # the header lists every planned case


class Header(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The first line of a record. docs/record.md describes each key."""

    format: int
    run_id: str
    started: Annotated[datetime, msgspec.Meta(tz=True)]
    planned: list[str]
    command: str = ""
    host: str = ""
    commit: str = ""
    edits: str = ""
    """A digest of the changes to the code that are not committed, if there are any."""
    job: str = ""
    """The name of the planned CI job that this run is."""
    versions: dict[str, str] = {}
    devices: dict[str, str] = {}
    """For each target, the device that was chosen, in words."""
    platforms: dict[str, dict[str, str]] = {}
    """For each key of `devices` that is hardware: its product, driver, firmware and so on."""
    environment: dict[str, str] = {}
    targets: list[Target] = []
    """Targets that the built-in table does not know."""
    selectors: list[str] = []
    """The words by which the user named the targets."""
    virtual_products: dict[str, str] = {}
    """For each target that was named by a product: the product that its virtual device was."""
    warnings: list[str] = []


class _Versioned(msgspec.Struct):
    format: int


def new_header(planned: Iterable[str]) -> Header:
    now = datetime.now(UTC)
    run_id = f"{now:%Y%m%dT%H%M%S}-{os.urandom(3).hex()}"
    return Header(format=FORMAT, run_id=run_id, started=now, planned=list(planned))


class RecordWriter:
    """Appends lines to a new record, unbuffered so that a killed run loses no finished case."""

    def __init__(self, out: Path, header: Header) -> None:
        self.path = out / "runs" / f"{header.run_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("xb", buffering=0)
        try:
            self.append(header)
        except OSError:
            self.path.unlink()  # half a header would stop every later report on this folder
            raise

    def append(self, line: Header | Result) -> None:
        data = msgspec.json.encode(line) + b"\n"
        while data:  # a full disk first shows as a short write
            data = data[self._file.write(data) :]

    def close(self) -> None:
        os.fsync(self._file.fileno())
        self._file.close()


@dataclass
class Record:
    """A record, as read from its file."""

    path: Path
    header: Header
    results: list[Result]
    """One for each planned case. Those that never ran are `not_run`."""
    warnings: list[str] = field(default_factory=list)


_decode_result = msgspec.json.Decoder(Result).decode


def read_record(path: Path) -> Record:
    """Read a record of any format up to today's. Raise UsageError if it is not one."""
    try:
        with path.open("rb", buffering=1 << 20) as file:
            lines = iter(partial(file.readline, MAX_LINE_BYTES), b"")
            record = Record(path, _header(path, next(lines, b"")), [])
            _read_results(record, lines)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    no_evidence, is_format_1 = Evidence.NONE, record.header.format == 1
    for result in record.results:
        if result.evidence is no_evidence and result.outcome in WORKING and not is_format_1:
            result.outcome, result.message = Outcome.NOT_RUN, "it is said to work, on no evidence"
        if result.outcome in UNANSWERED and not result.cause:
            result.cause = cause_of(result) if is_format_1 else Cause.UNKNOWN
    record.results += never_ran(record.header, record.results)
    return record


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            return _header(path, file.readline(MAX_LINE_BYTES))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error


def never_ran(header: Header, results: Collection[Result]) -> list[Result]:
    """Return a result for each planned case that has none."""
    finished = {result.id for result in results}
    parts = {planned: ids for one in results if one.plan for planned, ids in one.plan.items()}
    if not parts and finished.issuperset(header.planned):
        return []
    return [
        unanswered(case_from_id(case_id), Cause.INTERRUPTED)
        for planned in header.planned
        for case_id in parts.get(planned, (planned,))
        if case_id not in finished
    ]


def _header(path: Path, line: bytes) -> Header:
    line = line.removeprefix("\ufeff".encode())
    try:
        version = msgspec.json.decode(line, type=_Versioned).format
        if version > FORMAT:
            raise UsageError(
                f"{path} has record format {version}, and this gfxmatrix reads up to {FORMAT}. "
                "Upgrade gfxmatrix."
            )
        header = msgspec.json.decode(line, type=Header)
        header.started = header.started.astimezone(UTC)
    except (ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f"{path} is not a gfxmatrix record: line 1: {error}.") from error
    if bad := [case_id for case_id in header.planned if case_id.count("/") < 3]:
        raise UsageError(f"{path}: line 1: {bad[0]!r} is not a case id.")
    return header


def _read_results(record: Record, lines: Iterable[bytes]) -> None:
    versions: dict[str, str] = {}
    for number, line in enumerate(lines, start=2):
        try:
            result = _decode_result(line)
        except (ValueError, RecursionError) as error:
            if line.isspace():
                continue
            if line.endswith(b"\n") or len(line) == MAX_LINE_BYTES:
                raise UsageError(f"{record.path}: line {number}: {error}.") from error
            record.warnings.append(f"{record.path}: the last line was cut off, and is left out.")
            continue
        # Neighbours mostly ran on the same builds, and one copy saves a large part of the memory.
        if result.versions == versions:
            result.versions = versions
        versions = result.versions
        record.results.append(result)
