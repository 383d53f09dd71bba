"""Saying in a few words why no case of a cell works."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gfxmatrix.matrix.outcomes import WORKING, Outcome, Verdict
from gfxmatrix.matrix.results import Result

from .states import CellKey, Status
from .support import Lack
from .text import listed, one_line

_RESOURCES = {"lds": "shared memory (LDS)", "threads": "threads", "registers": "registers"}


def why_nothing_works(
    key: CellKey, status: Status, failures: Sequence[Result], lack: Lack, builds: Sequence[str]
) -> str:
    """Return the reason that goes under the status of a cell in which nothing works."""
    if status is Status.GPU_CANNOT:
        return _what_the_gpu_lacks(failures, lack)
    if status not in (Status.NOT_IN_BUILD, Status.UNSUPPORTED):
        return outcome_words(failures)
    if known := _known_reason(failures):
        reason = f"known: {known}"
    elif status is Status.NOT_IN_BUILD:
        # The records cannot tell whether other builds have them.
        reason = f"no kernels in ROCm from {listed(builds)}" if builds else "no kernels"
    elif lack.instructions and key.target not in lack.done_without:
        elsewhere = f" as on {listed(lack.done_without, 1)}" if lack.done_without else ""
        reason = f"no {lack.instructions} instructions, and no fallback{elsewhere}"
    else:
        reason = outcome_words(failures)
    routes = {str(result.details.get("routed_to", key.library)) for result in failures}
    if key.library not in routes:
        reason = f"sent to {listed(sorted(routes))}: {reason}"
    return reason


def outcome_words(results: Iterable[Result]) -> str:
    outcomes = Counter(result.outcome for result in results)
    return ", ".join(outcome.replace("_", " ") for outcome, _ in outcomes.most_common())


def _what_the_gpu_lacks(failures: Sequence[Result], lack: Lack) -> str:
    if not lack.is_to_blame:
        resources = (_RESOURCES.get(result.resource or "", "resources") for result in failures)
        return f"these cases need more {listed(resources)} than it has"
    reason = f"no {lack.instructions} instructions"
    # Otherwise the cell's red flag would seem to say that the GPU is a surprise.
    surprises = {result.outcome for result in failures if result.verdict is Verdict.REGRESSION}
    if Outcome.MISSING_KERNELS in surprises:
        return f"{reason}, and no kernels in this build"
    return reason


def _known_reason(failures: Sequence[Result]) -> str:
    """Return the reason of the one expectation that covers all the failures, or else ""."""
    reasons = set(map(_explanation, failures))
    return one_line(reasons.pop(), 120) if len(reasons) == 1 else ""


def _explanation(failure: Result) -> str:
    rule = failure.expected
    # A rule that would also let the case work does not say why it fails.
    if rule and failure.outcome in rule.outcomes and WORKING.isdisjoint(rule.outcomes):
        return rule.reason
    return ""
