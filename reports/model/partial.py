"""Saying in a few words which cases of a cell fail."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, combinations, filterfalse

from gfxmatrix.matrix.cases import Case, Value

from .text import count, listed

Setting = tuple[str, Value]
Rule = tuple[Setting, ...]
MOST_RULES = 6
MOST_FOR_PAIRS = 300  # cases in a cell, past which only single axes are tried


def which_cases(failing: Sequence[Case], others: Sequence[Case]) -> str:
    """Name the axis values that set `failing` apart, as in "compute bf16; trans NT, TT"."""
    rules, left = separating_rules(failing, others)
    parts = _phrases(rules)
    if left:
        parts.append(count(left, "other case" if parts else "case"))
    return "; ".join(parts)


def separating_rules(failing: Sequence[Case], others: Sequence[Case]) -> tuple[list[Rule], int]:
    """Return rules that fit none of `others`, widest first, and how many cases they leave over."""
    left = [_settings(case) for case in failing]
    rules: list[Rule] = []
    for size in (1, 2):
        if not left or (size > 1 and len(failing) + len(others) > MOST_FOR_PAIRS):
            break
        ruled_out = _all_rules(others, size)
        while left and len(rules) < MOST_RULES:
            counts = Counter(filterfalse(ruled_out.__contains__, _rules(left, size)))
            if not counts:
                break
            best = max(counts, key=counts.__getitem__)
            rules.append(best)
            left = list(filterfalse(set(best).issubset, left))
    return rules, len(left)


def _settings(case: Case) -> list[Setting]:
    return [("suite", case.suite), *case.params.items()]


def _rules(cases: Iterable[list[Setting]], size: int) -> Iterable[Rule]:
    if size == 1:
        return zip(chain.from_iterable(cases))
    return chain.from_iterable(combinations(sorted(settings), size) for settings in cases)


def _all_rules(cases: Sequence[Case], size: int) -> set[Rule]:
    if size > 1:
        return set(_rules(map(_settings, cases), size))
    settings: set[Setting] = {("suite", suite) for suite in {case.suite for case in cases}}
    return set(zip(settings.union(*[case.params.items() for case in cases])))


def _phrases(rules: Iterable[Rule]) -> list[str]:
    values: dict[str, list[str]] = {}
    for *conditions, (axis, value) in rules:
        lead = "".join(f"{name} {setting} with " for name, setting in conditions) + axis
        values.setdefault(lead, []).append(str(value))
    return [f"{lead} {listed(texts)}" for lead, texts in values.items()]
