"""Stand-ins with planted faults: ROCm libraries, a host with GPUs, and a suite that misbehaves."""

from pathlib import Path

import numpy as np

from gfxmatrix.harness.native.library import build_shared_library

HERE = Path(__file__).parent
CPU_BLAS = str(next(Path(np.__file__).parents[1].glob("numpy.libs/libscipy_openblas64_*")))
_built = {}


def build(source, library, link=()):
    library.parent.mkdir(parents=True, exist_ok=True)
    key = source, library.name, *link
    if key not in _built:
        build_shared_library([HERE / source], library, ["-D_GNU_SOURCE"], link)
        _built[key] = library.read_bytes()
    library.write_bytes(_built[key])


def misbehaving(acts, targets="gfx950", count=1, more=""):
    """A matrix file whose cases do the named things, each `count` times."""
    return f"""
targets = "{targets}"
{more}
[define.suite.acts]
tests = "{HERE / "acts.py"}"
libraries = ["hip"]
dtypes = ["fp32"]
axes = {{ number = {{ type = "int" }}, act = {{}} }}
[[grid.acts]]
act = {list(acts)}
number = {list(range(1, count + 1))}
"""
