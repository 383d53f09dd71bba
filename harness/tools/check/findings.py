"""The part of a check's summary that is about kernels, and about what was not checked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import Result

from ...inject.protocol import KernelFailure
from .judging import diagnose

MOST_KERNELS = 20
_MOST_NAMES = 6


def findings(results: Sequence[Result]) -> Iterator[str]:
    targets: defaultdict[tuple[KernelFailure, bool], dict[str, None]] = defaultdict(dict)
    for result in results:
        for failure in msgspec.convert(
            result.details.get("failed_kernels", []), list[KernelFailure]
        ):
            targets[failure, result.outcome is Outcome.PASS][result.target] = None
    if targets:
        yield from ("", "Kernels that failed")
    for (failure, handled), names in list(targets.items())[:MOST_KERNELS]:
        remark = " (the program went on, and passed)" * handled
        yield f"  {failure.kernel} ({failure.source}) on {', '.join(names)}{remark}"
        yield f"    {diagnose(failure).message}"
        yield f"    launched at {failure.launched_at}" + f" with {failure.config}" * bool(
            failure.config
        )
        if failure.nearest:
            yield f"    nearest that fits: {failure.nearest}"
    if len(targets) > MOST_KERNELS:
        yield f"  and {len(targets) - MOST_KERNELS} more, in the record"
    yield from _not_checked(results)


def _not_checked(results: Sequence[Result]) -> Iterator[str]:
    """Remarks that differ only in the kernels that they name become one."""
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        for remark in result.details.get("not_checked", []):
            text, _, listed = remark.removesuffix(".").partition(": ")
            names[text] |= dict.fromkeys(filter(None, listed.split(", ")))
    if names:
        yield from ("", "Not checked")
    for text, kernels in names.items():
        shown = list(kernels)[:_MOST_NAMES]
        shown += [f"and {len(kernels) - len(shown)} more"] * (len(kernels) > len(shown))
        yield f"  {text}{': ' * bool(shown)}{', '.join(shown)}."
