"""Exit codes, and the errors that are the user's to mend."""

import difflib
import errno
from collections.abc import Iterable
from enum import IntEnum

_BAD_PATH = (
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP),
    *(errno.EACCES, errno.EPERM, errno.EROFS),
)


class ExitCode(IntEnum):
    """What every command exits with. RUNNER_FAULT stands for any lack of a trustworthy answer."""

    AS_EXPECTED = 0
    UNEXPECTED = 1
    USAGE = 2
    RUNNER_FAULT = 3


class UsageError(Exception):
    """Bad usage or input. The message names the cause, and is shown without a traceback."""


def is_bad_path(error: OSError) -> bool:
    """Return whether the user named a wrong path. A full disk, for one, is the machine's fault."""
    return error.errno in _BAD_PATH


def unknown(what: str, given: str, known: Iterable[str]) -> UsageError:
    """Return the error for a name that is not among `known`, with a near match if there is one."""
    names = list(known)
    if near := difflib.get_close_matches(given.lower(), names, n=1):
        return UsageError(f"unknown {what} {given!r}. Did you mean {near[0]!r}?")
    listed = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return UsageError(f"unknown {what} {given!r}.{listed}")
