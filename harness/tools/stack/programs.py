"""Runs the package managers that do the fetching."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_STANDARD_ERROR = 2


class FetchError(Exception):
    """The machine or the source is at fault, and not the request."""


def output_of(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> str:
    done = _run(command, environment, subprocess.PIPE, subprocess.PIPE)
    if done.returncode:
        raise FetchError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def succeeds(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> bool:
    """Run a command that shows its own progress and errors."""
    return not _run(command, environment, _STANDARD_ERROR, None).returncode


def _run(
    command: Sequence[str | Path],
    environment: Mapping[str, str] | None,
    stdout: int | None,
    stderr: int | None,
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            errors="replace",
            env={**os.environ, **(environment or {})},
        )
    except FileNotFoundError as error:
        raise FetchError(f"this machine has no {command[0]}.") from error
