"""A suite of small Triton tests under `check`, against the same under Triton's interpreter.

Both are whole commands, with warm caches. At this size, starting up is most of the time.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.rows import GFXMATRIX, Cost, Row, cost

TARGET = "gfx950"
_ROUNDS = 5
_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "small_kernels.py"]


def measure() -> list[Row]:
    checked = [*GFXMATRIX, "check", f"--target={TARGET}", "--device=virtual", "--require=emulated"]
    # Compiled Python is one of the caches.
    usual = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("programs") / "small_kernels.py", folder)
        rounds = [
            (
                cost([*checked, f"--out=out{number}", "--", *_PYTEST], cwd=folder, env=usual),
                cost(_PYTEST, cwd=folder, env=usual | {"TRITON_INTERPRET": "1"}),
            )
            for number in range(1 + _ROUNDS)
        ]
    # The first round fills the caches.
    ours, theirs = (
        Cost(*map(min, zip(*side, strict=True))) for side in zip(*rounds[1:], strict=True)
    )
    work, other = f"`check` of 60 small Triton tests, warm, {TARGET}", "Triton's interpreter"
    return [
        Row(f"{work}: by the clock", ours.clock_seconds, other, theirs.clock_seconds, 1),
        Row(f"{work}: CPU time", ours.cpu_seconds, other, theirs.cpu_seconds, 1),
    ]
