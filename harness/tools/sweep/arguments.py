"""A kernel's launch arguments, from `--arg NAME=VALUE` and from a recorded launch."""

import ast
import fnmatch
from collections.abc import Mapping, Sequence
from typing import Any

import triton.language as tl

from gfxmatrix.matrix.dtypes import canonical_dtype
from gfxmatrix.matrix.errors import UsageError, unknown

from ...common.user_code import load
from ...triton.launches import UNKNOWN
from ...triton.resources import Pointer

_TRITON_NAMES = {
    "fp8_e4m3": "fp8e4nv",
    "fp8_e5m2": "fp8e5",
    "fp8_e4m3fnuz": "fp8e4b8",
    "fp8_e5m2fnuz": "fp8e5b16",
    "mxfp4": "uint8",
    "tf32": "fp32",
}


def parse_arguments(
    words: Sequence[str], names: Sequence[str], options: Sequence[str]
) -> dict[str, Any]:
    """NAME may be several names or wildcards, with commas. A later word overrides an earlier."""
    arguments: dict[str, Any] = {}
    for word in words:
        patterns, equals, text = word.partition("=")
        if not equals:
            raise UsageError(f"--arg {word!r}: write NAME=VALUE, such as a=*fp16 or K=4096.")
        for pattern in map(str.strip, patterns.split(",")):
            if not (matched := [pattern] if pattern in options else fnmatch.filter(names, pattern)):
                raise unknown("kernel parameter", pattern, [*names, *options])
            arguments |= dict.fromkeys(matched, _value(text.strip()))
    return arguments


def recorded_arguments(texts: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """Return the values of a recorded launch. One that has no text is UNKNOWN."""

    def value(text: Any) -> Any:
        if not isinstance(text, list):
            return UNKNOWN if text == UNKNOWN else _value(text)
        items = tuple(map(value, text))
        return UNKNOWN if any(item is UNKNOWN for item in items) else items

    if gone := [name for name in texts if name not in known]:
        raise UsageError(
            f"the recorded launch has {', '.join(gone)}, which the kernel lacks. "
            "If the kernel has changed, run `gfxmatrix check` again."
        )
    return {name: value(text) for name, text in texts.items()}


def _value(text: str) -> Any:
    if text.startswith("@"):
        try:
            return load(text[1:])
        except Exception:  # such as a function of a test module, which only pytest can import
            return UNKNOWN
    if text in ("inf", "-inf", "nan"):
        return float(text)
    if text.startswith("*"):
        return Pointer(_dtype(text[1:]))
    if text.startswith("tl."):
        return _dtype(text[3:])
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def _dtype(text: str) -> Any:
    if text == "u1":  # Triton's word for a pointer to booleans
        return tl.int1
    name = {"i": "int", "u": "uint"}.get(text[:1], "") + text[1:] if text[1:].isdecimal() else text
    if not tl.dtype.is_dtype(name):
        name = canonical_dtype(text)
    if not tl.dtype.is_dtype(name := _TRITON_NAMES.get(name, name)):
        raise UsageError(f"{text!r} is not a datatype of Triton.")
    return tl.dtype(name)
