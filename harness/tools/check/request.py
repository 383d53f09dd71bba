"""What a `check` command line asks for, and the case that it makes."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from gfxmatrix.matrix.cases import Case, make_case
from gfxmatrix.matrix.dtypes import NO_DTYPE
from gfxmatrix.matrix.vocabulary import OWN_PROGRAM

from ...common.redaction import Redactor

SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Check:
    """A user's program, and how to run it."""

    words: Sequence[str]
    """A command, or source files and the program's arguments, perhaps with `--` between."""
    device: str
    timeout: float
    flags: Sequence[str] = ()
    first_fit: bool = False
    only_test: str = ""
    other_options: Sequence[str] = ()
    """Further options that a command must have to repeat a case."""

    @cached_property
    def sources(self) -> list[str]:
        return list(takewhile(lambda word: word.endswith(SOURCE_SUFFIXES), self.words))

    @property
    def arguments(self) -> Sequence[str]:
        """The command, or the arguments of the program that is built."""
        rest = self.words[len(self.sources) :]
        return rest[1:] if self.sources and rest and rest[0] == "--" else rest

    @property
    def is_pytest(self) -> bool:
        """Whether its tests are the cases. We learn their names only as they run."""
        return any(os.path.basename(word) in ("pytest", "py.test") for word in self.words)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(os.environ, [*self.flags, *self.words])

    def case(self, target: str, stack: str) -> Case:
        first = self.words[0] if self.sources else os.path.basename(self.words[0])
        name = self.redactor.name(shlex.join([first, *self.words[1:]]), distinct=False)
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        library = "hip" if self.sources else "pytest" if self.is_pytest else "command"
        params = {"command": name}
        if self.only_test:  # or its one test would pass for the whole command's plan
            params["only"] = self.redactor.name(self.only_test)
        return make_case(OWN_PROGRAM, target, library, NO_DTYPE, params, stack)

    def reproduce(self, case: Case, selector: str, virtual: bool) -> str:
        """Return a command that runs this case and no other."""
        options = [f"--target={selector}", f"--device={'virtual' if virtual else 'hardware'}"]
        if case.stack:
            options.append(f"--stack={case.stack}")
        if test := case.params.get("test", self.only_test):
            options.append(f"--test={test}")
        if self.first_fit:
            options.append("--first-fit")
        options += [*self.other_options, *(f"--flag={flag}" for flag in self.flags)]
        # The one test takes the filter's place, and a filter can name thousands.
        words = [word for word in self.words if not (test and word.startswith("--gtest_filter="))]
        return shlex.join(["gfxmatrix", "check", *options, "--", *words])
