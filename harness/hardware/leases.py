"""Sole use of a GPU, among the workers of one run and among the runs on one host."""

import fcntl
import os
import time
from collections.abc import Sequence
from pathlib import Path

from ..common.failures import RunnerFaultError
from .topology import Gpu, system_path

_POLL_SECONDS = 0.1


class Lease:
    """Sole use of one GPU. It is a file lock, so the kernel releases it however we end."""

    def __init__(self, gpu: Gpu) -> None:
        """Take the GPU, or raise BlockingIOError if someone else has it."""
        self.gpu = gpu
        # Every user of a GPU can open its render node. Containers that are given their own copy
        # of the node must share a folder instead.
        if folder := os.environ.get("GFXMATRIX_LOCKS"):
            path, create = Path(folder, f"{gpu.identity}.lock"), os.O_CREAT
        else:
            path, create = system_path(f"dev/dri/renderD{gpu.render_minor}"), 0
        try:
            self._file = os.fdopen(os.open(path, os.O_RDONLY | create, 0o644), "rb")
        except OSError as error:
            raise RunnerFaultError("lock", f"cannot lock {path}: {error.strerror}.") from error
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise

    def close(self) -> None:
        self._file.close()


def lease_any(gpus: Sequence[Gpu], seconds: float) -> Lease:
    """Wait for one to be free. Hold no other lease meanwhile, or two runs can deadlock."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for gpu in gpus:
            try:
                return Lease(gpu)
            except BlockingIOError:
                continue
        time.sleep(_POLL_SECONDS)
    raise RunnerFaultError(
        "busy",
        f"other gfxmatrix runs have held every GPU for {seconds:g} s. End them, or raise "
        "lease_timeout in the matrix file.",
    )
