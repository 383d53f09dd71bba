"""Finds a ROCm installation's libraries, however they were installed."""

import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..common.cache import cache_root
from .builds import identify

HIP = "amdhip64"
ROOT_VARIABLES = ("ROCM_PATH", "ROCM_HOME")
MULTIARCH_FOLDER = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
_LIBRARY_FOLDERS = ("lib", "lib64", MULTIARCH_FOLDER, ".")
_Folders = tuple[Path, ...]


@dataclass(frozen=True)
class Installation:
    """The folders that hold one ROCm installation's libraries, in the order of search."""

    folders: _Folders

    def find(self, name: str) -> Path | None:
        """Return the real file of `lib<name>.so`. Wheels have no unversioned link to it."""
        for folder in self.folders:
            for path in sorted(folder.glob(f"lib{name}.so*")):
                if re.fullmatch(r"[^.]+\.so(\.\d+)*", path.name) and path.is_file():
                    return path.resolve()
        return None

    @cached_property
    def versions(self) -> dict[str, str]:
        """The version of `hip`, the `rocm` release and the kind of `build`, where known."""
        runtime = self.find(HIP)
        return identify(runtime) if runtime else {}

    @property
    def hip_version(self) -> str:
        return self.versions.get("hip", "")


def find_installation(path: str = "", processor: str = "") -> Installation:
    """Return the installation at `path`, or else the first one that has a HIP runtime.

    Installations are never mixed, but LD_LIBRARY_PATH comes first, as it would for any program.
    `processor` chooses among TheRock's library wheels, of which there can be one for each family.
    """
    if path:
        return Installation(_folders(Path(path), processor))
    overlay = [Path(one) for one in os.environ.get("LD_LIBRARY_PATH", "").split(":") if one]
    # Under `check` the virtual runtime is on that path, and it is no part of an installation.
    overlay = [folder for folder in overlay if not folder.is_relative_to(cache_root() / "builds")]
    found = next((one for one in _candidates(processor) if Installation(one).find(HIP)), ())
    return Installation((*overlay, *found))


def rocm_of_pytorch() -> str:
    """Return the path of the ROCm that PyTorch brings with it and always loads, if it has one."""
    torch = importlib.util.find_spec("torch")
    if not (torch and torch.origin):
        return ""
    package = Path(torch.origin).parent
    if Installation((package / "lib",)).find(HIP):
        return str(package)
    # TheRock's build of PyTorch has this file, and loads the wheels beside it.
    has_wheels = (package / "_rocm_init.py").exists() and _wheel_folders(package.parent, "")
    return str(package.parent) if has_wheels else ""


def _candidates(processor: str) -> Iterator[_Folders]:
    for variable in ROOT_VARIABLES:
        if root := os.environ.get(variable):
            yield _folders(Path(root), processor)
    for packages in map(Path, sys.path):
        yield _wheel_folders(packages, processor)
    system = Path(os.environ.get("GFXMATRIX_SYSROOT", "/"), "opt")
    for prefix in (system / "rocm", *_newest_first(system.glob("rocm-*"))):
        yield _folders(prefix, processor)
    # Before /usr, where other packages often bring an old runtime and no libraries.
    if package := rocm_of_pytorch():
        yield _folders(Path(package), processor)
    yield _folders(Path("/usr"), processor)


def _folders(root: Path, processor: str) -> _Folders:
    if wheels := _wheel_folders(root, processor):
        return wheels
    # From ROCm 7.9 the prefix is core-X.Y inside the root, and `core` links to the chosen one.
    for prefix in (root, root / "core", *_newest_first(root.glob("core-*"))):
        if Installation(folders := _library_folders(prefix)).find(HIP):
            return folders
    return _library_folders(root)


def _library_folders(prefix: Path) -> _Folders:
    return tuple(prefix / name for name in _LIBRARY_FOLDERS if (prefix / name).is_dir())


def _wheel_folders(packages: Path, processor: str) -> _Folders:
    """Return the folders of TheRock's wheels: the core, and the libraries for the processor."""

    def lacks_kernels(folder: Path) -> bool:
        return not any(folder.glob(f"*blas*/library/*{processor}*"))

    libraries = sorted(sorted(packages.glob("_rocm_sdk_libraries*/lib")), key=lacks_kernels)
    return (*packages.glob("_rocm_sdk_core/lib"), *libraries[:1])


def _newest_first(prefixes: Iterable[Path]) -> list[Path]:
    def numbers(path: Path) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", path.name)]

    return sorted(prefixes, key=numbers, reverse=True)
