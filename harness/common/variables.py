"""Which environment variables can change an answer, and which a record keeps."""

import re
from collections.abc import Mapping

VIRTUAL_SYSTEM = "GFXMATRIX_VIRTUAL_SYSTEM"
"""Set only in processes that are on a virtual device."""
_OF_ROCM_AND_TRITON = r"(ROC|HIP|HSA|AMD|GPU|TRITON|TENSILE|MIGRAPHX|MIOPEN|GFXMATRIX_SEED)\w*"
_OF_COMPILERS = (
    r"(LLVM|MLIR|DISABLE|LD|CCC|GFXMATRIX_COMP|ANALYTICAL_GEMM)\w*"
    r"|CC|CPATH|CPLUS_INCLUDE_PATH|PATH|PYTHONPATH|OPTIMIZE_EPILOGUE"
)
_OF_THE_JOB = (
    r"CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|RUNNER_(NAME|ENVIRONMENT)"
    r"|GITHUB_(SERVER_URL|REPOSITORY|RUN_ID|RUN_ATTEMPT)"
)
_OF_THE_SESSION = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|CI|SSH|XDG|TERM|TMUX|DBUS|SLURM|PYTEST|GFXMATRIX_GROUP)(_\w*)?"
    r"|_|SHLVL|(OLD)?PWD|HOSTNAME|DISPLAY|COLUMNS|LINES|TMPDIR|INVOCATION_ID|JOURNAL_STREAM"
)
_READ = re.compile(f"{_OF_ROCM_AND_TRITON}|{_OF_COMPILERS}")
_RECORDED = re.compile(f"{_OF_ROCM_AND_TRITON}|{_OF_THE_JOB}")


def read_by_libraries(environment: Mapping[str, str | None]) -> dict[str, str]:
    """Return the variables that a library or a compiler may read."""
    return {k: v for k, v in sorted(environment.items()) if v is not None and _READ.fullmatch(k)}


def read_by_users(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a user's test may read: all but those of a login or a CI job."""
    return {k: v for k, v in sorted(environment.items()) if not _OF_THE_SESSION.fullmatch(k)}


def worth_recording(environment: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in sorted(environment.items()) if _RECORDED.fullmatch(k)}
