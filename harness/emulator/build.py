"""Builds the machine, and tells the virtual runtime how to reach it and its translator."""

import contextlib
import importlib.util
import os
import re
import shlex
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ..common.cache import cache_root, cached_build, file_identity
from ..native import zig
from ..native.library import build_shared_library

_HERE = Path(__file__).parent
INTERFACE = _HERE / "machine" / "interface.h"
_FLAGS = (
    *("-march=native", "-std=gnu23", "-D_GNU_SOURCE", "-fvisibility=hidden"),
    *("-fwrapv", "-fno-math-errno", "-fno-strict-aliasing", "-ffp-contract=off"),
    # The handlers' loops run once or twice, so preparing them costs more than it saves.
    *("-mllvm", "-disable-lsr"),
)
_PARTS = 2


def emulator_variables(processor: str, fp8: str, ecc: bool) -> dict[str, str]:
    """Return the variables with which the virtual runtime executes kernels for one processor."""
    llvm = disassembler_library()
    key = f"{_sources_digest()} {file_identity(llvm)} {processor} {fp8} {ecc}"
    translations = cache_root() / "builds" / f"translations-{sha256(key.encode()).hexdigest()[:32]}"
    with contextlib.suppress(OSError):  # without the folder, launches only take longer
        translations.mkdir(parents=True, exist_ok=True)
        os.utime(translations)
    return {
        "GFXMATRIX_MACHINE": str(build_machine()),
        "GFXMATRIX_TRANSLATIONS": str(translations),
        "GFXMATRIX_TRANSLATOR": _translator_command(str(llvm), processor, fp8, ecc),
    }


def disassembler_library() -> Path:
    """Return LLVM as AMD's wheel has it. Importing that package would load all of its bindings."""
    spec = importlib.util.find_spec("rocm")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (library := Path(folder, "llvm", "librocmllvm.so")).exists():
            return library
    raise UsageError("rocm-llvm-python is missing. Install gfxmatrix with its [run] extra.")


def _translator_command(*arguments: str | bool) -> str:
    """Return a shell command that needs no environment, and sees nothing of the program's."""
    elftools = importlib.util.find_spec("elftools")
    homes = [_HERE.parents[1], *((elftools and elftools.submodule_search_locations) or ())]
    packages = [str(Path(home).parent) for home in homes]
    program = (
        f"import sys; sys.path += {packages!r}; "
        f"from {__package__}.translator import serve; serve(*{arguments!r})"
    )
    needed = [name for name in ("LD_LIBRARY_PATH",) if name in os.environ]
    variables = [f"{name}={os.environ[name]}" for name in needed]
    return shlex.join(["exec", "env", *variables, sys.executable, "-I", "-S", "-c", program])


@cache
def _sources_digest() -> str:
    files = sorted(path for path in _HERE.rglob("*") if path.suffix in (".py", ".c", ".h"))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def build_machine() -> Path:
    """Return the machine as a shared library, built for this CPU."""
    cpu = re.findall(r"(?m)^flags.*", Path("/proc/cpuinfo").read_text())[0]
    tools = map(file_identity, (zig.system_libraries() / "libc.so.6", zig.executable()))
    return cached_build("machine", [_sources_digest(), cpu, *tools], _build) / "machine.so"


def _build(folder: Path) -> None:
    from . import semantics  # noqa: F401 (it defines the operations)
    from .operations import generated_sources

    for name, text in generated_sources(_PARTS).items():
        (folder / name).write_text(text)
    # One file for all that is written by hand, since most take less time than their headers do.
    written = sorted(INTERFACE.parent.glob("*.c"))
    (folder / "whole.c").write_text("".join(f'#include "{path.name}"\n' for path in written))
    generated = sorted(folder.glob("*.c"), reverse=True)
    build_shared_library(
        generated,
        folder / "machine.so",
        flags=[*_FLAGS, f"-I{folder}", f"-I{INTERFACE.parent}"],
        link=[f"-L{zig.system_libraries()}", "-l:libc.so.6", "-l:libm.so.6"],
    )
    for path in generated:
        path.unlink()
