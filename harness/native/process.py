"""Runs a compiler, and caches what it makes for as long as the files that it read stay the same."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Outcome

from ..common.cache import cached_build
from ..common.process import describe_exit

Word = str | Path


class CompileError(Exception):
    """The compiler, its back end or the linker refused. The message is what it printed."""

    def explained(self) -> tuple[Outcome, str, dict[str, Any]]:
        """Return an outcome, one line that says why, and further keys of the result."""
        text = str(self)
        found = classify(text)
        if found.outcome is Outcome.OUT_OF_RESOURCES:
            return found.outcome, found.message, {"native": text, **found.fields}
        first_error = next((line for line in text.splitlines() if "error" in line), text)
        is_the_machines = found.outcome is Outcome.RUNNER_FAULT  # such as a full disk
        return (
            found.outcome if is_the_machines else Outcome.COMPILE_ERROR,
            first_error,
            {"native": text},
        )


class CompilerKilledError(CompileError):
    """A signal ended the compiler, as when the host runs out of memory."""

    def explained(self) -> tuple[Outcome, str, dict[str, Any]]:
        return Outcome.CRASH, str(self), {}


def run(command: Sequence[Word], environment: Mapping[str, str] | None = None) -> None:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env={**os.environ, **(environment or {})},
    )
    if done.returncode in (-signal.SIGKILL, -signal.SIGTERM):
        raise CompilerKilledError(f"{command[0]} {describe_exit(done.returncode)}")
    if done.returncode:
        raise CompileError(done.stdout.strip() or f"{command[0]} exited with {done.returncode}")


def dependency_flags(folder: Path) -> list[Word]:
    """Return the flags that make clang list the files that it reads.

    These go straight to the front end, because the driver ignores -MD for device code.
    """
    words: list[Word] = ["-dependency-file", folder / "read.d", "-MT", "all", "-sys-header-deps"]
    return [word for each in words for word in ("-Xclang", each)]


def cached_compile(kind: str, key: Sequence[str], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled, building again if a file that it read has changed.

    `build` passes `dependency_flags` to the compiler, which is how we learn what it read.
    """

    def build_and_record(folder: Path) -> None:
        build(folder)
        (folder / "read.json").write_text(json.dumps(_digests(_dependencies(folder / "read.d"))))

    # An entry that is out of date says which files matter, and their state is the next key.
    while True:
        folder = cached_build(kind, key, build_and_record)
        recorded = json.loads((folder / "read.json").read_text())
        if (current := _digests(recorded)) == recorded:
            return folder
        key = [*key, json.dumps(current)]


def _dependencies(makefile: Path) -> list[str]:
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(makefile.read_bytes()).replace("\\\n", " "))
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words[1:])
    return [str(Path(name).absolute()) for name in names]


def _digests(names: Iterable[str]) -> dict[str, str]:
    return {
        name: sha256(Path(name).read_bytes()).hexdigest() if os.path.isfile(name) else ""
        for name in names
    }
