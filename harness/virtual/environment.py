"""The variables that put a process on a virtual device."""

import os
from pathlib import Path

from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import Target, known_targets

from ..emulator.build import emulator_variables
from ..rocm.installation import HIP, Installation
from .build import build_runtime

_HIP_WITHOUT_ROCM = "7.1.0"  # the version of the HIP headers that Triton ships
_USUAL_COMPUTE_UNITS = 16  # for a target with no product whose count is known


def device_variables(
    target: Target, target_id: str, installation: Installation, journal: Path
) -> dict[str, str]:
    """Enough for a process that loads TRITON_LIBHIP_PATH before any ROCm library."""
    table = known_targets().plus([target])
    units = target.compute_units or _USUAL_COMPUTE_UNITS
    generic = table.generics.get(target.generic)
    numbers = (installation.hip_version or _HIP_WITHOUT_ROCM).split(".")
    major, minor, patch = map(int, [*numbers, "0", "0"][:3])
    device_id = TargetId.parse(target_id, table).as_device()
    description = (  # device.c reads these in this order
        device_id,
        target.wave_size,
        target.max_threads,
        target.lds_bytes,
        units,
        max(1, units // target.cus_per_multiprocessor),
        target.xcds,
        target.kfd_version or 0,
        major * 10_000_000 + minor * 100_000 + patch,
        target.elf_mach or 0,
        generic.elf_mach if generic else 0,
        64 << 30,
        0,
        0,
        f"AMD {target.flagship or target.name} (virtual)",
    )
    return {
        "GFXMATRIX_DEVICE": " ".join(map(str, description)),
        "GFXMATRIX_JOURNAL": str(journal),
        "TRITON_LIBHIP_PATH": str(build_runtime(installation.find(HIP))),
        **emulator_variables(target.name, str(target.fp8), ecc="sramecc+" in str(device_id)),
    }


def program_variables(
    target: Target, target_id: str, installation: Installation, journal: Path
) -> dict[str, str]:
    """For an unmodified program and its children."""
    variables = device_variables(target, target_id, installation, journal)
    runtime = Path(variables["TRITON_LIBHIP_PATH"])
    # Preloading beats a library's own RPATH. It goes by name, since LD_PRELOAD splits at spaces.
    for name, first in ("LD_LIBRARY_PATH", runtime.parent), ("LD_PRELOAD", runtime.name):
        variables[name] = ":".join(filter(None, [str(first), os.environ.get(name)]))
    return variables
