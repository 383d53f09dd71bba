"""Tells a hang from work that is only too slow for the emulator."""

import time

from ...inject.protocol import TestEnd
from ...judge.observation import End

_RECENT_SECONDS = 2  # a long launch notes its progress each second
_START_UP_FACTOR = 10
_AMPLE_SECONDS = 600


def seconds_to_start(seconds: float) -> float:
    """Return how long a test runner may take to load its tests, given the limit for one test."""
    return max(seconds, min(_START_UP_FACTOR * seconds, _AMPLE_SECONDS))


class Deadline:
    """The time limit of a test, or of a stretch between tests.

    Progress is a launch that ends on the virtual device, or one that gets on with its work.
    Past the limit, the next progress shows that the work is too slow. A whole limit's time with
    none shows that it hangs.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._start = self._progress = time.monotonic()

    def note_progress(self) -> None:
        self._progress = time.monotonic()

    def missed(self, now: float) -> TestEnd | None:
        """Return how it has run out of time, if it has."""
        if self._progress > self._start + self._seconds:
            return _too_slow(f"{self._seconds:g} s")
        if now > self._progress + self._seconds:
            return TestEnd(
                End.TIMED_OUT, now - self._start, text=f"no answer in {self._seconds:g} s"
            )
        return None

    def reviewed(self, timeout: TestEnd) -> TestEnd:
        """Return the end of a test that its runner has stopped, by a time limit of its own."""
        if self._progress > max(self._start, time.monotonic() - _RECENT_SECONDS):
            return _too_slow("the test's own time limit")
        return timeout


def _too_slow(limit: str) -> TestEnd:
    text = f"too slow for gfxmatrix: its kernels were still executing after {limit}"
    return TestEnd(End.TOO_SLOW, text=text)
