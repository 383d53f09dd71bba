"""Finds a ROCm installation's libraries, however they were installed."""

import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HIP = "amdhip64"
_LIBRARY_FOLDERS = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}", ".")


@dataclass(frozen=True)
class Installation:
    folders: tuple[Path, ...]

    def find(self, name: str) -> Path | None:
        """The real file of `lib<name>.so`. Wheels have no unversioned link to it."""
        for folder in self.folders:
            for path in sorted(folder.glob(f"lib{name}.so*")):
                if re.fullmatch(r"[^.]+\.so(\.\d+)*", path.name) and path.is_file():
                    return path.resolve()
        return None

    @property
    def hip_version(self) -> str:
        """From the runtime's file name, since the virtual device must not load that file."""
        path = self.find(HIP)
        return path.name.partition(".so.")[2] if path else ""


def find_installation(path: str = "") -> Installation:
    """The installation at `path`, or else the first one that has a HIP runtime.

    Installations are never mixed, but LD_LIBRARY_PATH comes first, as it would for any program.
    """
    if path:
        return Installation(_folders(Path(path)))
    overlay = [Path(one) for one in os.environ.get("LD_LIBRARY_PATH", "").split(":") if one]
    found = next((one for one in _candidates() if Installation(one).find(HIP)), ())
    return Installation((*overlay, *found))


def _candidates() -> Iterator[tuple[Path, ...]]:
    for variable in ("ROCM_PATH", "ROCM_HOME"):
        if root := os.environ.get(variable):
            yield _folders(Path(root))
    for packages in map(Path, sys.path):  # TheRock's wheels
        yield (*packages.glob("_rocm_sdk_core/lib"), *packages.glob("_rocm_sdk_libraries*/lib"))
    # Triton and PyTorch load this copy, and one process cannot hold two runtimes.
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        yield (Path(torch.origin).with_name("lib"),)
    yield _folders(Path("/opt/rocm"))
    versioned = Path("/opt").glob("rocm-*")
    for versioned_root in sorted(versioned, key=_numbers, reverse=True):
        yield _folders(versioned_root)
    yield _folders(Path("/usr"))


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.name)]


def _folders(root: Path) -> tuple[Path, ...]:
    return tuple(root / name for name in _LIBRARY_FOLDERS if (root / name).is_dir())
