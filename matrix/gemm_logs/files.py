"""Finds the distinct GEMMs in a file, among whatever else a server wrote to it."""

import itertools
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from ..errors import UsageError
from ..schema import located
from .calls import LoggedGemm, PassedOver, logged_gemm
from .formats import CALL_START, from_first_call, is_stray_call, read_call, without_suffix

MAX_GEMMS = 100_000
_MAX_LINE_BYTES = 4 << 20
_MAX_REMEMBERED_BYTES = 64 << 20
_NOT_PLAIN_TEXT = {
    b"\xff\xfe": "UTF-16",
    b"\xfe\xff": "UTF-16",
    b"\x1f\x8b": "compressed",
    b"PK": "compressed",
}
_IN_A_RECORD = b'"gemms":["hipblaslt-bench '
_STRAY = "calls whose start is lost or garbled, or that are another program's"
_Meaning = LoggedGemm | str  # a GEMM, or why the call is passed over


@dataclass(frozen=True)
class Log:
    path: Path
    gemms: dict[LoggedGemm, int]
    """Each distinct GEMM, and the first line that has it."""
    calls: int
    passed_over: Counter[str]

    def summary(self) -> str:
        text = f"{self.path}: GEMM calls: {self.calls:,}, of which distinct: {len(self.gemms):,}."
        return f"{text} {self.omissions()}".rstrip()

    def omissions(self) -> str:
        kinds = [f"{kind} ({count:,})" for kind, count in self.passed_over.most_common()]
        return f"Passed over: {', '.join(kinds)}." if kinds else ""


def read_log(path: Path) -> Log:
    """Read a log. A run asks more than once, and only the first time costs anything.

    A folder of results stands for its newest record of `check` that has GEMMs.
    """
    if path.is_dir():
        return replace(read_log(_newest_with_gemms(path)), path=path)
    try:
        status = path.stat()
        is_file = stat.S_ISREG(status.st_mode)  # a pipe can be read only once
        state = (status.st_ino, status.st_size, status.st_mtime_ns) if is_file else status.st_ino
        with located(str(path)):
            return _read(path, state)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error


def _newest_with_gemms(folder: Path) -> Path:
    for record in sorted(folder.glob("runs/*.jsonl"), reverse=True):
        with record.open("rb") as lines:
            if any(_IN_A_RECORD in line for line in lines):
                return record
    raise UsageError(f"{folder} is a folder, and has no record of a program that made a GEMM.")


@lru_cache(maxsize=64)
def _read(path: Path, _state: object) -> Log:
    reader = _Reader()
    with path.open("rb", buffering=1 << 20) as file:
        lines = iter(partial(file.readline, _MAX_LINE_BYTES), b"")
        first = next(lines, b"")
        reader.read(itertools.chain([first], lines))
    log = reader.log(path)
    if log.gemms:
        return log
    if kind := _NOT_PLAIN_TEXT.get(first[:2]):
        raise UsageError(f"the file is {kind}, and we read plain UTF-8 text.")
    raise UsageError(
        "no GEMM was found. Make a log with ROCBLAS_LAYER=2 or HIPBLASLT_LOG_MASK=32, "
        f"or give a TunableOp file: see docs/gemms.md. {log.omissions()}".rstrip()
    )


class _Reader:
    """Logs repeat themselves, so each distinct text is parsed once and then only counted."""

    def __init__(self) -> None:
        self._index: dict[_Meaning, int] = {}
        self._first_lines: list[int] = []
        self._counts: list[int] = []
        self._by_line_end: dict[bytes, list[int]] = {}
        self._by_call: dict[str, int] = {}
        self._remembered_bytes = self._other_lines = 0

    def read(self, lines: Iterable[bytes]) -> None:
        for number, line in enumerate(lines, 1):
            if not (end := from_first_call(line)):
                if is_stray_call(line):
                    self._counts[self._index_of(_STRAY, number)] += 1
                else:
                    self._other_lines += not line.isspace()
                continue
            for index in self._by_line_end.get(end) or self._read_new(end, number):
                self._counts[index] += 1

    def log(self, path: Path) -> Log:
        gemms, calls, passed_over = {}, 0, Counter({"other lines": self._other_lines})
        for meaning, index in self._index.items():
            if meaning == _STRAY:
                where = f"{_STRAY}, from line {self._first_lines[index]}"
                passed_over[where] = self._counts[index]
            elif isinstance(meaning, str):
                passed_over[meaning] += self._counts[index]
            else:
                gemms[meaning], calls = self._first_lines[index], calls + self._counts[index]
        return Log(path, gemms, calls, +passed_over)

    def _read_new(self, end: bytes, number: int) -> list[int]:
        if self._remembered_bytes > _MAX_REMEMBERED_BYTES:
            self._by_line_end, self._by_call, self._remembered_bytes = {}, {}, 0
        indices = []
        for text in _calls_in(end):
            if text not in self._by_call:
                self._by_call[text] = self._index_of(_meaning(text, number), number)
            indices.append(self._by_call[text])
        self._by_line_end[end] = indices
        self._remembered_bytes += len(end)
        return indices

    def _index_of(self, meaning: _Meaning, number: int) -> int:
        if meaning not in self._index:
            if len(self._index) >= MAX_GEMMS:
                raise UsageError(f"it has more than the limit of {MAX_GEMMS:,} distinct GEMMs.")
            self._index[meaning] = len(self._counts)
            self._first_lines.append(number)
            self._counts.append(0)
        return self._index[meaning]


def _calls_in(end: bytes) -> Iterator[str]:
    """Yield the calls in the end of a line. Processes that share a log can put several in one."""
    starts = [found.start() for found in CALL_START.finditer(end)]
    if end[:1].isupper():  # TunableOp, whose last column can look like a profile's line
        starts = [start for start in starts if not end.startswith(b"function", start)]
    for start, stop in zip(starts, [*starts[1:], len(end)], strict=True):
        yield without_suffix(end[start:stop].decode(errors="replace"))


def _meaning(text: str, number: int) -> _Meaning:
    try:
        return logged_gemm(read_call(text))
    except PassedOver as kind:
        return str(kind)
    except UsageError as error:
        raise UsageError(
            f"line {number}: {error} We do not guess: mend or remove such lines."
        ) from error
