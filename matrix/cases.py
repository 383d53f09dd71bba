"""A case: one point of the matrix, with an id that is the same on every machine."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, unquote

import msgspec

Value = int | str


class Case(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One point of the matrix: a suite, a target, a library, a datatype and further axes."""

    id: str
    suite: str
    target: str
    library: str
    dtype: str
    stack: str = ""
    params: dict[str, Value] = {}


def make_case(
    suite: str,
    target: str,
    library: str,
    dtype: str,
    params: Mapping[str, Value],
    stack: str = "",
    unnamed: Collection[str] = (),
) -> Case:
    """Return the case with these values, and its id.

    The id sorts its axes, so that the order of keys in a matrix file does not change it.

    It leaves out the `unnamed` ones, so that a suite can gain an axis and keep its ids.
    """
    parts = [suite, target, library, dtype]
    parts += [_part(name, params[name]) for name in sorted(params) if name not in unnamed]
    if stack:
        parts.append(_part("stack", stack))
    return Case(
        id="/".join(parts),
        suite=suite,
        target=target,
        library=library,
        dtype=dtype,
        stack=stack,
        params=dict(params),
    )


def on_targets(case: Case, targets: Iterable[str]) -> Iterator[Case]:
    """Yield the same case on each of the targets, which is quicker than making each anew."""
    rest = case.id.split("/", 2)[2]
    for target in targets:
        case_id = f"{case.suite}/{target}/{rest}"
        yield msgspec.structs.replace(case, id=case_id, target=target, params=dict(case.params))


def case_from_id(case_id: str) -> Case:
    """Return all that an id tells. A case that never ran has left nothing else."""
    suite, target, library, dtype, *parts = case_id.split("/")
    texts = {name: unquote(text) for name, _, text in (part.partition(":") for part in parts)}
    stack = texts.pop("stack", "")
    params = {name: axis_value(text) for name, text in texts.items()}
    return Case(
        id=case_id,
        suite=suite,
        target=target,
        library=library,
        dtype=dtype,
        stack=stack,
        params=params,
    )


def axis_value(text: str) -> Value:
    is_number = text.isdecimal() and len(text) < 19 and str(int(text)) == text
    return int(text) if is_number else text


@lru_cache(maxsize=4096)
def _part(name: str, value: Value) -> str:
    return f"{name}:{quoted_value(value)}"


def quoted_value(value: Value) -> str:
    """Return an axis's value as an id spells it."""
    return quote(str(value), safe="+:[]=,", errors="backslashreplace")
