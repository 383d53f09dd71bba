"""The variables with which detect.c hands GoogleTest and CTest to the supervisor."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from .build import built, preloading

RELAY_VARIABLE = "GFXMATRIX_RELAY_LIBRARY"
_SUPERVISOR = "gfxmatrix.harness.inject.supervisor.main"


def variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the changes to a command's environment."""
    # The supervisor is our own Python, and must not heed the command's PYTHON variables.
    path = [
        str(Path(__file__).parents[4]),
        *(one for one in sys.path if one not in ("", os.getcwd())),
    ]
    start = f"import sys; sys.path[:] = {path!a}; from {_SUPERVISOR} import main; main()"
    # AddressSanitizer ends a program in which another library comes before its own.
    sanitizer = ["verify_asan_link_order=0", environment.get("ASAN_OPTIONS")]
    return {
        "GFXMATRIX_PYTHON": sys.executable,
        "GFXMATRIX_SUPERVISOR": start,
        RELAY_VARIABLE: str(built("relay")),
        "ASAN_OPTIONS": ":".join(filter(None, sanitizer)),
        **preloading(built("detect"), environment),
    }
