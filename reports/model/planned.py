"""The board of a night that followed a plan, in which every job must account for itself."""

from collections.abc import Sequence
from pathlib import Path

from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.matrix.plan import Job, Plan

from .board import Board
from .nights import earlier_nights, find_records, in_order
from .report import Fault


def planned_night(
    plan: Plan, tonight: Sequence[Path], history: Sequence[Path]
) -> tuple[Board, list[Fault]]:
    """Return the board, and a fault for each job that did less than its plan.

    The report of a night must appear whatever its jobs left behind, even nothing.
    """
    board = Board()
    delivered = in_order(find_records(tonight, board.warnings))
    for night in earlier_nights(find_records(history, board.warnings), delivered):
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
