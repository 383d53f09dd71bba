"""Sees the kernels that a real HIP runtime launches, in that runtime's own log."""

import os
import re
from pathlib import Path

FILE_VARIABLE = "AMD_LOG_LEVEL_FILE"
"""The runtime appends to this path, followed by `_` and its process id."""
_KERNELS_ONLY = {"AMD_LOG_LEVEL": "5", "AMD_LOG_MASK": str(0x80)}
_LAUNCH = re.compile(r"^:\d:.*?ShaderName : ([^,\n]+)", re.MULTILINE)
# The runtime prints level 0, its fatal errors, even when the log is off.
_OPTIONAL_LINE = re.compile(r"^:[1-9]:\S+\s*:\d+\s*: \d+ us:.*\n?", re.MULTILINE)
_RUNTIMES_OWN = "__amd_rocclr_"  # it copies and fills memory with kernels


def variables() -> dict[str, str]:
    """Return the variables that turn the log on. A user's own choice of log is left alone."""
    return {} if os.environ.get("AMD_LOG_LEVEL", "0") != "0" else dict(_KERNELS_ONLY)


def launched(log: str) -> list[str]:
    """Return the distinct kernels that this text shows to have been launched."""
    names = dict.fromkeys(name.strip() for name in _LAUNCH.findall(log))
    return [name for name in names if not name.startswith(_RUNTIMES_OWN)]


def without_log(output: str) -> str:
    """Return the output as it would have been with the log off."""
    return _OPTIONAL_LINE.sub("", output)


class LogFiles:
    """The log files of some processes, read as they grow."""

    def __init__(self, folder: Path, *patterns: str) -> None:
        self._folder, self._patterns = folder, patterns
        self._positions: dict[Path, int] = {}

    def read_new(self) -> tuple[list[str], str]:
        """Return the kernels launched since the last call, and the fatal errors logged since."""
        kernels: dict[str, None] = {}
        fatal = []
        for path in (path for pattern in self._patterns for path in self._folder.glob(pattern)):
            with path.open("rb") as file:
                file.seek(self._positions.get(path, 0))
                while lines := file.readlines(1 << 20):
                    kernels |= dict.fromkeys(launched(b"".join(lines).decode(errors="replace")))
                    fatal += [line for line in lines if line.startswith(b":0:")]
                self._positions[path] = file.tell()
        return list(kernels), b"".join(fatal).decode(errors="replace")
