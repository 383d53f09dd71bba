"""What a checked command's processes are told, and what they write in their journals.

They add lines of their own to those of the virtual runtime. Each process that runs tests starts
a journal of its own, so that tests that run side by side keep their events apart.
"""

import os
import site
import sys
from enum import StrEnum, auto
from functools import cache
from pathlib import Path

import msgspec

from gfxmatrix.matrix.targets import Target

from ..common.process import NOT_INHERITED, change_environment
from ..judge.observation import End
from ..judge.xfail import Xfail
from ..virtual.journal import VARIABLE
from .site import sitecustomize

IN_A_TEST = "GFXMATRIX_IN_TEST"
"""Set while a test runs. A test runner that a test starts is part of that test."""


class Settings(msgspec.Struct):
    """What the hooks in a checked process need to know."""

    target: Target
    virtual: bool
    first_fit: bool = False
    only_test: str = ""
    """If set, only the test of this name is run."""


class Runner(StrEnum):
    """The test runners whose tests are cases. A case has its runner as its `library`."""

    PYTEST = auto()
    GOOGLETEST = auto()
    CTEST = auto()


class TestId(msgspec.Struct, frozen=True, array_like=True):
    """Which test. Kind.COLLECTED has a list of these."""

    runner: Runner
    name: str
    program: str = ""
    """For GoogleTest, the program's file. Two programs may have tests of one name."""


class TestStart(msgspec.Struct):
    """The detail of Kind.TEST_START. The journal's events are this test's until TEST_STOP."""

    test: TestId | None
    """None for the set-up or tear-down that a suite's tests share."""
    pid: int = 0


class TestEnd(msgspec.Struct):
    """How its runner says that a test ended. Kind.TEST_END has a TestId and one of these."""

    end: End
    seconds: float = 0
    exception: str = ""
    text: str = ""
    native: str = ""
    location: str = ""
    xfail: Xfail | None = None


def variables(settings: Settings, journal: Path) -> dict[str, str | None]:
    """Return the changes to a checked command's environment. None removes a variable."""
    ours = [str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")]
    packages = [*site.getsitepackages(), str(Path(__file__).parents[3])]
    changes: dict[str, str | None] = {
        "GFXMATRIX_CHECK": msgspec.json.encode(settings).decode(),
        "GFXMATRIX_SITE": os.pathsep.join([sys.implementation.cache_tag, *packages]),
        "GFXMATRIX_INHERITED": " ".join(os.environ),
        VARIABLE: str(journal),
        "PYTHONPATH": os.pathsep.join(filter(None, ours)),
        "PYTHONUNBUFFERED": "1",
        **NOT_INHERITED,
    }
    return changes


def watch_this_process(target: Target, journal: Path) -> None:
    """Hook this process as `check` would. It must be on the virtual device already."""
    change_environment(variables(Settings(target, virtual=True), journal))
    sitecustomize.watch_imports()


@cache
def settings() -> Settings:
    return msgspec.json.decode(os.environ["GFXMATRIX_CHECK"], type=Settings)
