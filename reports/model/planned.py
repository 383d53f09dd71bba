"""The board of a night that followed a plan, in which every job must account for itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.plan import Job, Plan

from .board import Board
from .nights import Source, earlier_nights, find_records, in_order, workflow_run
from .report import Fault


def planned_night(
    plan: Plan, tonight: Sequence[Path], history: Sequence[Path]
) -> tuple[Board, list[Fault]]:
    """Return the board, and a fault for each job that did less than its plan.

    The report of a night must appear whatever its jobs left behind, even nothing.
    """
    board = Board()
    delivered, left_over = _of_tonight(find_records(tonight, board.warnings))
    for night in earlier_nights(find_records(history, board.warnings) + left_over, delivered):
        board.add_night(night, tolerant=True)
    board.add_night(delivered, tolerant=True)

    faults, incomplete = [], {}
    for job in plan.include:
        if shortfall := _shortfall(job, board):
            faults.append(Fault(job.target, f"The job {job.name} {shortfall}."))
            incomplete[job.target] = faults[-1].message
    for target, why in incomplete.items():
        board.miss_unasked(target, Cause.DESELECTED, why)
    board.drop_unasked({job.target for job in plan.include} - incomplete.keys())
    return board, faults


def _of_tonight(sources: Iterable[Source]) -> tuple[list[Source], list[Source]]:
    """Split the inputs into tonight's records, and those that an earlier night left among them."""
    sources = in_order(sources)
    # GitHub numbers its workflow runs in order.
    runs = (workflow_run(one.header) for one in sources)
    newest = max(runs, key=lambda number: (len(number), number), default="")
    dated_jobs = {one.header.job for one in sources if not one.in_future}
    tonight, left_over = [], []
    for one in sources:
        if workflow_run(one.header) not in ("", newest):
            left_over.append(one)
        else:
            tonight.append(replace(one, may_be_old=one.in_future and one.header.job in dated_jobs))
    return tonight, left_over


def _shortfall(job: Job, board: Board) -> str:
    attempts = board.last.attempts.get(job.name)
    if attempts is None:
        return "delivered no record"
    own = [result for result in attempts.values() if result.target == job.target]
    if len(own) < job.cases:
        return f"ran {len(own):,} of its {job.cases:,} planned cases"
    if job.device == "hardware" and any(result.device == "virtual" for result in own):
        return "was planned for hardware, and ran on the virtual device"
    return ""
