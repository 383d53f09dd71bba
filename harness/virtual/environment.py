"""The variables that put a process on a virtual device."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gfxmatrix.matrix.targets import Target

from ..compiler import hiprtc
from ..emulator.build import emulator_variables
from ..rocm.installation import HIP, Installation
from .build import build_runtime
from .description import describe
from .discovery import system
from .discovery.build import build_redirection


def device_variables(
    target: Target, target_id: str, installation: Installation, journal: Path, executes: bool = True
) -> dict[str, str]:
    """Return enough for a process that loads TRITON_LIBHIP_PATH before any ROCm library.

    Without `executes` the emulator is not built, and launches are only recorded.
    """
    description = describe(target, target_id, installation)
    variables = {"GFXMATRIX_DEVICE": str(description), "GFXMATRIX_JOURNAL": str(journal)}
    # Each of the two builds leaves a core idle for a while.
    with ThreadPoolExecutor(1) as pool:
        runtime = pool.submit(build_runtime, installation.find(HIP))
        if executes:
            has_ecc = "sramecc+" in description.target_id
            variables |= emulator_variables(target.name, str(target.fp8), ecc=has_ecc)
    variables["TRITON_LIBHIP_PATH"] = str(runtime.result())
    if library := installation.find("hiprtc"):
        variables["GFXMATRIX_HIPRTC"] = str(library)
    else:
        variables["GFXMATRIX_HIPRTC_COMPILER"] = hiprtc.command()
    return variables


def program_variables(
    target: Target, target_id: str, installation: Installation, journal: Path, executes: bool = True
) -> dict[str, str]:
    """Return the variables for an unmodified program and its children."""
    variables = device_variables(target, target_id, installation, journal, executes)
    root = system.build_system(describe(target, target_id, installation))
    # Preloading beats a library's own RPATH. A path survives a script that sets LD_LIBRARY_PATH,
    # but LD_PRELOAD splits at spaces.
    libraries = Path(variables["TRITON_LIBHIP_PATH"]), build_redirection()
    preloaded = [one.name if " " in str(one) else str(one) for one in libraries]
    folders = [str(one.parent) for one in libraries]
    if not installation.find("amd_smi"):
        variables["GFXMATRIX_STAND_INS"] = str(system.STAND_INS)  # for sitecustomize.py
    return variables | {
        system.VARIABLE: str(root),
        "LD_PRELOAD": _joined(*preloaded, os.environ.get("LD_PRELOAD")),
        "LD_LIBRARY_PATH": _joined(*folders, os.environ.get("LD_LIBRARY_PATH")),
        # AddressSanitizer otherwise stops a program in which another library is preloaded.
        "ASAN_OPTIONS": _joined("verify_asan_link_order=0", os.environ.get("ASAN_OPTIONS")),
        # Last, so that ROCm's own tools come first where they are installed.
        "PATH": _joined(os.environ.get("PATH", os.defpath), str(root / "bin")),
    }


def _joined(*paths: str | None) -> str:
    return os.pathsep.join(filter(None, paths))
