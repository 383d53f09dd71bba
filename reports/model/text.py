"""Words for people, and the cleaning that keeps other people's text inert."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)")


def clean(text: str) -> str:
    """Remove colour codes, and spell out every other control character."""
    if text.isprintable():
        return text
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


@lru_cache(maxsize=1024)  # cases share most of their texts
def one_line(text: str, most: int = 300) -> str:
    """Clean a text, join its lines, and cut it to `most` characters."""
    line = " ".join(clean(text[: most * 8]).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def shortened(text: str, most: int = 4000) -> str:
    """Clean a log and cut out its middle, since it names its cause at one end or the other."""
    if len(text) > most:
        text = f"{text[: most // 2]}\n[{len(text) - most} characters cut]\n{text[-most // 2 :]}"
    return clean(text)


def for_log(line: str) -> str:
    """Return one line that GitHub's runner cannot take for a command, in either syntax."""
    return _WORKFLOW_COMMAND.sub(r"\g<0>\\", clean(line).replace("\n", " "))


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(for_log(f"Warning: {warning}"), file=sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 12, separator: str = ", ") -> str:
    """Join the first few distinct names, and count the rest."""
    unique = list(dict.fromkeys(names))
    rest = f" and {len(unique) - most} more" if len(unique) > most else ""
    return separator.join(unique[:most]) + rest
