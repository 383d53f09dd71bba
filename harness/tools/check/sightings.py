"""What is seen of a command as it runs, on its way to the controller."""

from typing import NamedTuple

from ...inject.protocol import TestId
from ...judge.observation import Observation
from ...judge.xfail import Xfail


class Output(NamedTuple):
    """Something that the command printed."""

    data: bytes


class Collected(NamedTuple):
    """The tests that a test runner means to run, in order."""

    tests: list[TestId]


class TestSeen(NamedTuple):
    """A test that has ended."""

    test: TestId
    seen: Observation
    seconds: float = 0
    xfail: Xfail | None = None


class CommandSeen(NamedTuple):
    """The whole command. Its events are those outside any test."""

    seen: Observation
    status: int | None
    only_compiled: bool = False
    is_explained: bool = False
    """Whether a test runner gave that same status, for no other reason than failed tests."""


class Secrets(NamedTuple):
    """Secret variables that a process of the command had."""

    variables: dict[str, str]


Sighting = Output | Secrets | Collected | TestSeen | CommandSeen
