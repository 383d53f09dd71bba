"""Inside a checked process: asks ROCm's libraries about a GEMM, through a process of our own.

A library can abort, and it needs a ROCm that the program may be unable to load.
"""

import atexit
import os
import subprocess
import sys
import threading
from functools import cache

import msgspec

from gfxmatrix.matrix.outcomes import Cause, Evidence, Outcome
from gfxmatrix.matrix.results import OurLimit

from ..rocm.fetched import fetched_stacks
from ..rocm.installation import find_installation

_SERVER = "gfxmatrix.harness.tools.check.gemm_server"
_turns = threading.Lock()


class Question(msgspec.Struct):
    library: str
    bench_line: str
    execute: bool
    """Whether the kernel is to be executed and checked, and not only launched."""


class Answer(msgspec.Struct):
    outcome: Outcome
    message: str
    cause: Cause | None = None
    evidence: Evidence = Evidence.NONE
    kernel: str = ""
    our_limit: OurLimit | None = None


@cache
def ask(library: str, bench_line: str, execute: bool) -> Answer:
    """Return the result that the `gemm` suite gives for this call on this process's target."""
    if not _is_installed(library):
        return Answer(
            Outcome.NOT_RUN, "it is not installed (see docs/stacks.md)", Cause.NOT_INSTALLED
        )
    with _turns:
        server = _server_of(os.getpid())
        assert server.stdin
        assert server.stdout
        try:
            server.stdin.write(msgspec.json.encode(Question(library, bench_line, execute)) + b"\n")
            return msgspec.json.decode(server.stdout.readline(), type=Answer)
        except (BrokenPipeError, msgspec.DecodeError):
            return Answer(Outcome.NOT_RUN, "the process that asks it has ended", Cause.UNKNOWN)


@cache
def _is_installed(library: str) -> bool:
    return bool(find_installation().find(library) or fetched_stacks())


@cache
def _server_of(process: int) -> subprocess.Popen[bytes]:
    """Start a server. A forked process needs its own."""
    environment = dict(os.environ)
    # It runs in none of the program's folders, with none of its modules, and without our hooks.
    environment["PYTHONPATH"] = environment["GFXMATRIX_SITE"].partition(os.pathsep)[2]
    for name in ("LD_PRELOAD", "GFXMATRIX_JOURNAL"):
        environment.pop(name, None)
    server = subprocess.Popen(
        [sys.executable, "-m", _SERVER, environment.pop("GFXMATRIX_CHECK")],
        env=environment,
        cwd="/",
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )

    @atexit.register
    def end() -> None:
        if os.getpid() == process:
            # An empty line ends it. Closing its input would not, while a fork holds that too.
            server.communicate(b"\n")

    return server
