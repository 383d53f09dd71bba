"""Carries a test's arguments, and what its fixtures changed, from pytest's process to a worker."""

import inspect
import os
import pickle
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import pytest

from ..common.messages import Call

_PYTESTS_OWN = "PYTEST_CURRENT_TEST"
_OURS = {"case", "gpu", "target", "dtype"}
_LIMIT = "A marked test runs in a worker process, which only picklable values can reach"


class Fixtures:
    """Compares pytest's process, as each test is about to run, with how it was before the first."""

    def __init__(self) -> None:
        self._environment, self._folder = dict(os.environ), os.getcwd()
        self._changed: set[str] = set()
        self._has_moved = self._is_needed = False

    def add_to(self, call: Call, item: pytest.Function) -> None:
        """Fill in the call. Fail the test if something that it relies on cannot be sent."""
        values = item.funcargs | {"case": call.case}
        for name in _parameters(item.function):
            if name in values and name != "gpu":
                value = values[name]
                is_patcher = isinstance(value, pytest.MonkeyPatch)
                call.arguments[name] = pytest.MonkeyPatch() if is_patcher else value
        if call.module.startswith("gfxmatrix.") or (values.keys() <= _OURS and not self._is_needed):
            return
        self._is_needed = True  # later tests must undo what this one's fixtures change
        for name, value in call.arguments.items():
            _require_picklable(value, f"the argument `{name}`")
        now, before = dict(os.environ), self._environment
        self._changed.update(name for name, _ in now.items() ^ before.items())
        # Earlier changes too, since a worker that started meanwhile has inherited them.
        call.environment = {name: now.get(name) for name in self._changed - {_PYTESTS_OWN}}
        if (folder := os.getcwd()) != self._folder or self._has_moved:
            call.folder, self._has_moved = folder, True
        if isinstance(patcher := values.get("monkeypatch"), pytest.MonkeyPatch):
            call.patches = _patches(patcher)


def _patches(patcher: pytest.MonkeyPatch) -> list[tuple[str, str, Any]]:
    """Return the attributes of modules that were replaced. pytest lists them only privately."""
    if any(mapping is not os.environ for mapping, _, _ in patcher._setitem):
        pytest.fail(f"{_LIMIT}: a fixture's monkeypatch.setitem cannot.", pytrace=False)
    patches = []
    for owner, name, _ in patcher._setattr:
        if not isinstance(owner, ModuleType) or not hasattr(owner, name):
            pytest.fail(f"{_LIMIT}: a fixture's patch of {owner!r}.{name} cannot.", pytrace=False)
        value = getattr(owner, name)
        _require_picklable(value, f"a fixture's patch of {owner.__name__}.{name}")
        patches.append((owner.__name__, name, value))
    return patches


def _require_picklable(value: object, what: str) -> None:
    try:
        pickle.dumps(value)
    except Exception as error:  # an object's own code decides what it raises
        pytest.fail(f"{_LIMIT}: {what} cannot ({error}).", pytrace=False)


@cache
def _parameters(function: Callable[..., object]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)
