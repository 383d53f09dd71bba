"""The part of a check's summary that is about kernels, and about what was not checked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from gfxmatrix.matrix.outcomes import WORKING
from gfxmatrix.matrix.results import Result

from ...judge.account import explain_kernel
from ...virtual.journal import KernelFailure

MOST_KERNELS = 20
_MOST_NAMES = 6


def findings(results: Sequence[Result]) -> Iterator[str]:
    """Yield the lines."""
    yield from _failed_kernels(results)
    yield from _ignored_errors(results)
    yield from _not_checked(results)


def _failed_kernels(results: Sequence[Result]) -> Iterator[str]:
    targets: defaultdict[tuple[KernelFailure, bool], dict[str, None]] = defaultdict(dict)
    for result in results:
        has_passed = result.outcome in WORKING
        if result.fault:  # its own message says more than the launch's status
            continue
        failures = msgspec.convert(result.details.get("failed_kernels", []), list[KernelFailure])
        for failure in failures:
            # A test that catches a kernel's error expects it. A program may be hiding it.
            if "test" not in result.params or (not has_passed and result.kernel == failure.kernel):
                targets[failure, has_passed][result.target] = None
    if targets:
        yield from ("", "Kernels that failed")
    for (failure, has_passed), names in list(targets.items())[:MOST_KERNELS]:
        remark = " (the program went on, and passed)" if has_passed else ""
        config = f" with {failure.config}" if failure.config else ""
        yield f"  {failure.kernel} ({failure.source}) on {', '.join(names)}{remark}"
        yield f"    {explain_kernel(failure).message}"
        yield f"    launched at {failure.launched_at}{config}"
        if failure.nearest:
            yield f"    nearest that fits: {failure.nearest}"
    if len(targets) > MOST_KERNELS:
        yield f"  and {len(targets) - MOST_KERNELS} more, in the record"


def _ignored_errors(results: Sequence[Result]) -> Iterator[str]:
    """Yield the libraries' errors in programs that passed. A test may have asked for its own."""
    targets: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        if result.outcome in WORKING and "test" not in result.params:
            for error in result.details.get("library_errors", ()):
                targets[error][result.target] = None
    if targets:
        yield from ("", "Calls that failed (the program went on, and passed)")
    yield from (f"  {error} on {', '.join(names)}" for error, names in targets.items())


def _not_checked(results: Sequence[Result]) -> Iterator[str]:
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        for remark, kernels in result.details.get("not_checked", {}).items():
            names[remark] |= dict.fromkeys(kernels)
    if names:
        yield from ("", "Not checked")
    for remark, kernels in names.items():
        shown = list(kernels)[:_MOST_NAMES]
        if len(kernels) > len(shown):
            shown.append(f"and {len(kernels) - len(shown)} more")
        yield f"  {remark}: {', '.join(shown)}." if shown else f"  {remark}."
