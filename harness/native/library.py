"""Builds C with the clang and lld that pip installs, so that a machine needs no compiler."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import zig
from .process import run


def build_shared_library(
    sources: Sequence[Path], output: Path, flags: Sequence[str] = (), link: Sequence[str] = ()
) -> None:
    """Compile and link C sources.

    It names no C library, and uses the one in the process that loads it.
    """
    compiler = [str(zig.executable()), "clang", *zig.c_library_flags(), "-O2", "-fPIC", *flags]
    objects = [output.with_name(f"{source.stem}.o") for source in sources]
    # All at once: three sources in turn on two cores would leave one core idle at the end.
    with ThreadPoolExecutor(len(sources)) as pool:
        list(pool.map(lambda one, made: run([*compiler, "-c", one, "-o", made]), sources, objects))
    run([zig.executable(), "ld.lld", "-shared", "-Bsymbolic", *link, *objects, "-o", output])
    for made in objects:
        made.unlink()
