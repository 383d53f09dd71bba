"""Merging a new result of a case into what was known of it."""

from collections.abc import Sequence

from msgspec.structs import replace

from gfxmatrix.matrix.outcomes import UNANSWERED
from gfxmatrix.matrix.record import Header
from gfxmatrix.matrix.results import Result, falls_short

from .builds import changes_at_break, commit_changes, is_same_code, same_builds, setting_changes
from .entries import HISTORY_NIGHTS, Break, Entry, Run, answer_of
from .nights import workflow_run
from .states import is_plain_pass, is_unexpected, is_unproven_fix, on_hardware, severity, works


def updated(runs: Sequence[Run], old: Entry | None, new: Entry) -> Entry:
    """Return what stands for a case after a new result. docs/reports.md has the rules."""
    result = new.result
    if _is_no_news(result, old):
        return new
    has_answer = old is not None and old.result.outcome not in UNANSWERED
    if result.outcome in UNANSWERED:
        return _without_answer(runs, old, new) if old and has_answer else new
    if result.flaky:
        new.flips = (new.asked,) * 2  # it failed, and then it passed
    if old and has_answer:
        return _merged(runs, old, new)
    if not works(result):
        new.broke = Break(new.run)
    return new


def _without_answer(runs: Sequence[Run], old: Entry, new: Entry) -> Entry:
    """Return the entry of a case that had an answer, after an attempt that gave none."""
    then, now = runs[old.run], runs[new.run]
    if then.night == now.night and then.header.job != now.header.job:
        return old  # another job has answered it tonight
    if new.result.excused:
        return new
    return replace(old, missed=new.result, asked=new.asked)


def _merged(runs: Sequence[Run], old: Entry, new: Entry) -> Entry:
    """Return the entry of a case that had an answer, after another."""
    night = new.asked
    same_kind = on_hardware(old.result) == on_hardware(new.result)
    last, other = (old, old.other) if same_kind else (old.other, old)
    flips, recoveries = old.flips + new.flips, old.recoveries
    if last and last.result.outcome is not new.result.outcome:
        then, now = answer_of(runs, last), answer_of(runs, new)
        same_night = runs[last.run].night == night
        # Numbers that were looked at only one of the two times explain a difference too.
        pair = last.result, new.result
        is_explained = is_unproven_fix(*pair) or is_unproven_fix(*reversed(pair))
        same_setting = not (is_explained or setting_changes(then, now))
        if same_setting and works(new.result) and not works(last.result):
            recoveries += (night,)
        if same_setting and is_same_code(then, now):
            flips += (night,) * (2 if same_night else 1)
        # Within a workflow run, only the same job run again takes back a failure.
        is_same = same_setting and not commit_changes(then, now)
        is_retry = is_same and _is_new_attempt(then.header, now.header)
        in_workflow = same_night and workflow_run(now.header)
        if in_workflow and not is_retry and is_worse(last.result, new.result):
            new = Entry(last.result, last.run, night)

    if other:
        other = Entry(other.result, other.run, night)
        if _outlasts(runs, other, new):
            new, other = other, new
    new.other = other
    if old.asked == night and not same_kind and on_hardware(old.result):
        new.missed = old.missed  # the virtual device cannot make up for tonight's GPU job
    new.flips, new.recoveries = flips[-HISTORY_NIGHTS:], recoveries[-HISTORY_NIGHTS:]
    if not works(new.result):
        new.broke = old.broke or _break(runs, old, new)
    return new


def _break(runs: Sequence[Run], old: Entry, new: Entry) -> Break:
    changes = changes_at_break(answer_of(runs, old), answer_of(runs, new))
    return Break(new.run, tuple(changes), last_worked=old.run)


def _outlasts(runs: Sequence[Run], older: Entry, newer: Entry) -> bool:
    """Return whether an answer stands against a newer one from the other kind of device."""
    worse_by = severity(older.result) - severity(newer.result)
    if on_hardware(older.result):
        return worse_by > 0 or (worse_by == 0 and same_builds(older.result, newer.result))
    # Within a night, the order in which jobs start must not decide.
    same_night = runs[older.run].night == runs[newer.run].night
    return same_night and worse_by > 0


def _is_no_news(result: Result, old: Entry | None) -> bool:
    """Return whether a pass leaves nothing to remember, which is true of most."""
    if result.flaky or not is_plain_pass(result):
        return False
    if old is None:
        return True
    is_alike = is_plain_pass(old.result) and old.result.device == result.device
    return is_alike and old.result.evidence is result.evidence and not old.has_history


def is_worse(one: Result, other: Result) -> bool:
    """Return whether one result is worse news than another. No answer is worse than a good one."""

    def rank(result: Result) -> tuple[bool, bool, bool, int]:
        return is_unexpected(result), falls_short(result), not result.answered, severity(result)

    return rank(one) > rank(other)


def _is_new_attempt(before: Header, after: Header) -> bool:
    """Return whether a workflow run may have been started again between two of its records."""
    old, new = (header.environment.get("GITHUB_RUN_ATTEMPT") for header in (before, after))
    return old is None or old != new
