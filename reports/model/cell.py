"""One cell of the support table, and everything that it tells a reader."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from itertools import groupby

from gfxmatrix.matrix.outcomes import UNANSWERED, WORKING, Evidence, Outcome
from gfxmatrix.matrix.results import Result, falls_short

from .alternatives import Alternative, alternatives
from .board import Board
from .builds import build_name, platform_of
from .entries import HISTORY_NIGHTS, Break, Entry
from .partial import which_cases
from .reasons import outcome_words, why_nothing_works
from .states import (
    EXECUTED,
    OWN_SUITES,
    CellKey,
    State,
    Status,
    is_unexpected,
    speaks_of_support,
    works,
)
from .support import Lack, status_of
from .text import listed, one_line

_EVIDENCE_ORDER = list(Evidence)


class Cell:
    """Every case of one library and datatype on one target, and what they add up to."""

    def __init__(
        self,
        key: CellKey,
        board: Board,
        column: Mapping[CellKey, Mapping[str, Entry]],
        lack: Lack,
    ) -> None:
        self.key = key
        self._board, self._column, self.lack = board, column, lack
        self.entries = list(board.cells[key].values())
        self.status = status_of(self.entries, board.nowhere, lack)
        self.state = self.status.state
        self.lost = [entry for entry in self.entries if entry.missed]
        self.unexpected = [e.result for e in self.entries if is_unexpected(e.result)]
        self._support = [entry for entry in self.entries if speaks_of_support(entry.result)]
        self._ever_answered = [e for e in self._support if e.result.outcome not in UNANSWERED]
        self._answered = [entry.result for entry in self._ever_answered if not entry.missed]
        self.answered, self.total = len(self._answered), len(self._support)

    @cached_property
    def outcomes(self) -> Counter[Outcome]:
        return Counter([(entry.missed or entry.result).outcome for entry in self._support])

    @cached_property
    def falls_short(self) -> bool:
        """Whether some case lacks an answer that it should have, or has too weak a one."""
        results = [entry.missed or entry.result for entry in self.entries]
        return any(falls_short(one) for one in results if one.cause or one.least_evidence)

    @cached_property
    def _passes(self) -> list[Result]:
        return [result for result in self._answered if result.outcome in WORKING]

    @cached_property
    def _failures(self) -> list[Result]:
        """The answers that count against the cell."""
        nowhere = self._board.nowhere
        return [r for r in self._answered if r.outcome not in WORKING and r.id not in nowhere]

    @cached_property
    def evidence(self) -> Evidence:
        """The weakest behind the cell's claim: its passes, unless failures decide it."""
        by_failures = self.state in (State.BROKEN, State.UNSUPPORTED)
        found = {result.evidence for result in (self._failures if by_failures else self._passes)}
        if self.status is Status.BROKEN:  # which it stays, even if that answer is lost
            found |= {entry.result.evidence for entry in self.lost if not works(entry.result)}
        return max(found, key=_EVIDENCE_ORDER.index, default=Evidence.NONE)

    @cached_property
    def checked(self) -> int:
        """How many passes had their numbers checked. We cannot tell what users' tests check."""
        return sum(
            result.evidence in EXECUTED and result.suite not in OWN_SUITES
            for result in self._passes
        )

    @cached_property
    def checked_text(self) -> str:
        """Such as "12 of 14 checked", or "" if no case of a suite passed."""
        if all(result.suite in OWN_SUITES for result in self._passes):
            return ""
        return f"{self.checked:,} of {len(self._passes):,} checked"

    @property
    def answered_text(self) -> str:
        """Such as "3 of 4 answered", or "" if all were."""
        return (
            "" if self.answered == self.total else f"{self.answered:,} of {self.total:,} answered"
        )

    @cached_property
    def tested(self) -> datetime | None:
        """The time of the oldest answer, lost or not."""
        times = {(entry.run, entry.result.answered_at) for entry in self._ever_answered}
        runs = self._board.runs
        return min((copied or runs[run].header.started for run, copied in times), default=None)

    @cached_property
    def stale(self) -> bool:
        """Whether some answer is from before the last night."""
        last = len(self._board.nights) - 1
        runs = {entry.run for entry in self._ever_answered}
        return any(self._board.runs[run].night < last for run in runs)

    @cached_property
    def versions(self) -> dict[str, list[str]]:
        distinct = groupby(entry.result.versions for entry in self._ever_answered)
        pairs = {pair for versions, _ in distinct for pair in versions.items()}
        versions: dict[str, list[str]] = {}
        for name, version in sorted(pairs):
            versions.setdefault(name, []).append(version)
        return versions

    @cached_property
    def builds(self) -> list[str]:
        """Where the libraries that answered came from, such as "Debian"."""
        distinct = {(e.run, e.result.library_path): e.result for e in self._ever_answered}
        return sorted(set(map(build_name, distinct.values())) - {""})

    @cached_property
    def products(self) -> set[str]:
        """The GPU products that answered."""
        runs = self._board.runs
        distinct = {e.run: e for e in self._ever_answered if runs[e.run].header.platforms}
        platforms = (platform_of(self._board.answer(entry)) for entry in distinct.values())
        return {platform.get("product", "") for platform in platforms} - {""}

    @cached_property
    def flaky(self) -> int:
        """How many cases are flaky, whatever they did last."""
        night = len(self._board.nights) - 1
        return sum(bool(e.flakiness(night)) for e in self.entries if e.flips or e.recoveries)

    @cached_property
    def reason(self) -> str:
        """What keeps the cell from being plainly supported."""
        if not self._support:
            return "probes only"
        if self.status is Status.UNKNOWN and not self.answered:
            return one_line(self._support[0].current.message, 120)
        fell_back = [result for result in self._passes if result.outcome is Outcome.FALLBACK]
        nowhere = [result for result in self._answered if result.id in self._board.nowhere]
        parts = []
        if self.lost:
            parts.append(f"was {outcome_words(entry.result for entry in self.lost)}")
        if self._failures and not self._passes:
            parts.append(
                why_nothing_works(self.key, self.status, self._failures, self.lack, self.builds)
            )
        elif self._failures:
            parts.append(f"fails: {self._which(self._failures)}")
        if fell_back and len(fell_back) < self.answered:
            parts.append(f"falls back: {self._which(fell_back)}")
        if nowhere and self.status is Status.SUPPORTED:
            parts.append(f"except {self._which(nowhere)}, refused on every GPU tested")
        if self._passes and self.answered < self.total and not self.lost:
            gaps = [entry.result for entry in self._support if not entry.result.answered]
            parts.append(f"no answer: {which_cases(gaps, self._answered)}")
        if self.status is Status.UNKNOWN and self.answered == self.total and self._passes:
            parts.append("passed, but its kernels were not executed")
        if self.flaky:
            parts.append(f"{self.flaky:,} flaky")
        return ". ".join(filter(None, parts))

    @property
    def note(self) -> str:
        """The reason, and the count of answers if some are missing."""
        return ". ".join(filter(None, (self.reason, self.answered_text)))

    @cached_property
    def alternatives(self) -> list[Alternative]:
        """What works on this GPU instead of the cases that fail."""
        if not self._failures:
            return []
        return alternatives(self.key, self._failures, self._column, self._board.nowhere)

    def describe(self, alternative: Alternative) -> str:
        """Name an alternative, with whatever makes it less than a plain replacement."""
        failures, covers = len(self._failures), alternative.covers
        # Where nothing works, the reader wants a library, and each case need not be matched.
        is_enough = alternative.covers_most and not self._passes
        caveats = list(alternative.caveats)
        if covers not in (0, failures) and not is_enough:
            caveats.insert(0, f"for {covers:,} of {failures:,}")
        return f"{alternative.words} ({', '.join(caveats)})" if caveats else alternative.words

    @cached_property
    def instead(self) -> str:
        """The alternatives in words, or "" if there are none."""
        return listed(map(self.describe, self.alternatives), 3, "; ")

    @cached_property
    def breaks(self) -> dict[Break, int]:
        """When the cases that do not work stopped working, oldest first, with their counts."""
        nowhere = self._board.nowhere
        breaks = (e.broke for e in self._support if e.broke and e.result.id not in nowhere)
        return dict(sorted(Counter(breaks).items(), key=lambda item: item[0].run))

    @property
    def history(self) -> list[Status | None]:
        return [night.statuses.get(self.key) for night in self._board.nights[-HISTORY_NIGHTS:]]

    def _which(self, some: list[Result]) -> str:
        chosen = {result.id for result in some}
        return which_cases(some, [one for one in self._answered if one.id not in chosen])
