"""Lets one target at a time change shared files, among those that run side by side."""

import fcntl
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...common.cache import cache_root
from ...inject.preloads.build import built, preloading


class Turn:
    """One target's turn. Once it has begun, it lasts until that target's command has ended."""

    def __init__(self, lock: str, folder: Path) -> None:
        """`lock` is the file that all the targets share, and `folder` is this job's own."""
        self._lock, self._folder = open(lock, "rb"), folder  # noqa: SIM115
        self._is_granted = False

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the changes to the command's environment. writes.c reads them."""
        return {
            "GFXMATRIX_TURN": str(self._folder),
            "GFXMATRIX_WORKING_FOLDER": os.getcwd().rstrip("/"),
            "GFXMATRIX_TEMPORARY_FOLDER": os.path.realpath(tempfile.gettempdir()),
            "GFXMATRIX_OWN_FOLDER": str(self._folder.resolve()),
            "GFXMATRIX_CACHE_FOLDER": str(cache_root().resolve()),
            **preloading(built("writes"), environment),
        }

    def is_waiting(self) -> bool:
        """Grant the turn if the command wants it and it is free. Return whether it must wait."""
        if self._is_granted or not (self._folder / "wanted").exists():
            return False
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        (self._folder / "granted").touch()
        self._is_granted = True
        return False

    def close(self) -> None:
        self._lock.close()
