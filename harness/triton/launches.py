"""A launch's arguments as text, in the forms that `sweep --arg` takes."""

import numbers
from collections.abc import Mapping
from typing import Any

import triton.language as tl
from triton.runtime.jit import JITFunction, mangle_type

UNKNOWN = "?"
"""In place of a value that has no text, such as a tensor descriptor."""


def described(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the text of each argument. A tuple gives a list of texts."""
    return {name: _text(value) for name, value in arguments.items()}


def _text(value: Any) -> Any:
    if isinstance(value, tl.constexpr):
        return _text(value.value)
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, numbers.Real):  # NumPy's and enumerations' too
        return repr(int(value) if isinstance(value, numbers.Integral) else float(value))
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, tl.dtype):
        return f"tl.{value.name}"
    if isinstance(value, JITFunction) and "<locals>" not in value.fn.__qualname__:
        return f"@{value.fn.__module__}:{value.fn.__qualname__}"
    if type(value) in (tuple, list):
        return [_text(one) for one in value]
    if hasattr(value, "data_ptr"):
        try:
            return mangle_type(value)
        except Exception:  # Triton refuses it, and the launch has said so
            return UNKNOWN
    return UNKNOWN
