"""The files that a user's tests read. `--resume` copies their answers only while none changes."""

import contextlib
import hashlib
import os
import stat
import sys
import time
from pathlib import Path
from typing import Any

from .cache import cache_root
from .user_code import PACKAGE

_MOST_BYTES = 16 << 20
_OF_THE_MACHINE = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/include", "/opt/rocm")


def digest_of(path: str) -> str:
    """Return a short digest of a file's size and first bytes, or "" if it cannot be read."""
    try:
        with open(path, "rb") as file:
            start = file.read(_MOST_BYTES)
            return hashlib.sha256(b"%d" % file.seek(0, os.SEEK_END) + start).hexdigest()[:8]
    except OSError:
        return ""


class Inputs:
    """Watches which modules this process imports, and which other files Python reads or loads."""

    def __init__(self) -> None:
        self._started, self._folder = time.time(), os.getcwd()
        folders = [PACKAGE, *PACKAGE.iterdir(), cache_root(), Path(os.__file__).parent]
        folders += map(Path, _OF_THE_MACHINE)
        self._not_the_users = tuple(f"{folder.resolve()}/" for folder in folders)
        self._opened: set[str] = set()
        self._known: set[str] = set()
        self._modules = 0
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_read or event == "ctypes.dlopen") and isinstance(arguments[0], str | os.PathLike):
            with contextlib.suppress(OSError):  # the working folder may be gone
                self._opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    def new(self) -> dict[str, str]:
        """Return the digest of each of the user's files that is new since the last call."""
        if len(sys.modules) != self._modules:  # an import may open only the compiled copy
            self._modules = len(sys.modules)
            files = (
                getattr(one, "__dict__", {}).get("__file__") for one in [*sys.modules.values()]
            )
            self._opened.update(one for one in files if isinstance(one, str))
        paths, self._opened = self._opened - self._known, set()
        self._known |= paths
        return {self._name(path): digest_of(path) for path in sorted(filter(self._is_input, paths))}

    def _name(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._folder, ""))

    def _is_input(self, path: str) -> bool:
        # Installed packages are known by their versions, and hidden folders hold caches.
        if "-packages/" in path or "/__pycache__/" in path:
            return False
        if "/." in f"/{os.path.dirname(self._name(path))}" and not path.endswith(".py"):
            return False
        try:
            status = os.stat(path)
        except OSError:
            return False
        is_older = stat.S_ISREG(status.st_mode) and status.st_ctime < self._started
        names = path, os.path.realpath(path)
        return is_older and not any(name.startswith(self._not_the_users) for name in names)
