"""Counts how the tests of a sample ended."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.results import Result

LEAST_SHARE = 0.99


@dataclass
class Tally:
    """One suite on one target."""

    drawn: int
    executed: int = 0
    """They passed, and every kernel of theirs was executed."""
    without_kernels: int = 0
    """They passed, or skipped themselves, and launched nothing. Most test a bad argument."""
    at_our_limit: list[Result] = field(default_factory=list)
    failed: list[Result] = field(default_factory=list)

    @property
    def share(self) -> float:
        """Of the tests that needed the emulator, or that gave no result, how many passed on it."""
        return self.executed / max(1, self.drawn - self.without_kernels)

    @property
    def is_good(self) -> bool:
        reported = self.executed + self.without_kernels + len(self.at_our_limit)
        return self.share >= LEAST_SHARE and not self.failed and reported == self.drawn


def tally(results: Iterable[Result], drawn: int) -> Tally:
    """Count the results of a `check` of `drawn` tests."""
    counts = Tally(drawn)
    for result in results:
        is_test, is_pass = "test" in result.params, result.outcome == Outcome.PASS
        if result.our_limit or result.cause == Cause.TOO_SLOW:
            counts.at_our_limit += [result] * is_test
        elif is_pass and result.evidence == Evidence.EMULATED:
            counts.executed += is_test
        elif result.cause in (Cause.GPU_UNUSED, Cause.SKIPPED):
            counts.without_kernels += is_test
        else:
            counts.failed.append(result)
    return counts
