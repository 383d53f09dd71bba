"""Works out how a GoogleTest test ended, from its streamed events and its output.

The stream says only that a test did not pass, and not whether it failed or skipped itself.
GoogleTest's printer says which, and so does its XML report at the end. With neither, we guess
from the message.
"""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...judge.observation import End
from ..protocol import TestEnd

# How the messages of GoogleTest's and gMock's own failures begin. A skip's is the user's text.
_FAILURE = re.compile(
    r"\s*(Failed(\n|$)|Expected[ :]|Value of: |The difference between |Death test: "
    r"|.* evaluates to |(Unknown )?C\+\+ exception |(Unexpected|Uninteresting) mock "
    r"|Mock function |Actual function )"
)
# AMD's suites catch a signal, report it like this, and go on with the next test.
_CAUGHT_SIGNAL = re.compile(r"^Received (?!uncaught|unhandled).{1,40} signal$", re.MULTILINE)


class Part(NamedTuple):
    """One failure, skip or explicit success."""

    location: str
    message: str


def has_failed(parts: list[Part], output: str) -> bool | None:
    """Return whether a test that did not pass has failed, or None if that cannot be told yet."""
    said = [_printed_as(part, output) for part in parts]
    if "Failure" in said:
        return True
    return False if parts and all(said) else None


def looks_like_a_failure(parts: list[Part]) -> bool:
    return any(_FAILURE.match(part.message) for part in parts)


def failures_in(report: Path | None) -> set[str] | None:
    """Return the tests that GoogleTest's XML report says have failed, or None if there is none."""
    try:
        root = ElementTree.fromstring(report.read_text(errors="replace") if report else "")
    except (OSError, ElementTree.ParseError):
        return None
    failed = root.iterfind("*/testcase[failure]")
    return {f"{test.get('classname')}.{test.get('name')}" for test in failed}


def failure(parts: list[Part], output: str) -> TestEnd:
    """Return the end of a test that has failed."""
    failures = [part for part in parts if _printed_as(part, output) != "Skipped"] or [Part("", "")]
    first = next((part for part in failures if _FAILURE.match(part.message)), failures[0])
    unprinted = (part for part in parts if part.message.strip() not in output)
    native = output + "".join(f"{part.location}:\n{part.message}\n" for part in unprinted)
    if caught := _CAUGHT_SIGNAL.search("\n".join(part.message for part in failures)):
        return TestEnd(End.DIED, text=caught[0], native=native)
    text = first.message.removeprefix("Failed\n").strip() or "it failed"
    return TestEnd(End.FAILED, text=text, native=native, location=first.location)


def skip(parts: list[Part]) -> TestEnd:
    reason = parts[-1].message.strip() if parts else ""
    return TestEnd(End.SKIPPED, text=reason or "no reason was given")


def _printed_as(part: Part, output: str) -> str:
    """Return the word with which GoogleTest's usual printer showed this part, if it did."""
    place = part.location or "unknown file"
    return next((word for word in ("Failure", "Skipped") if f"{place}: {word}\n" in output), "")
