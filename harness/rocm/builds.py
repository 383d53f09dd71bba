"""Tells who built a ROCm installation, and its release, from the files around its runtime.

Nothing is loaded, since the virtual device must not share a process with the real runtime.
"""

import re
from pathlib import Path

_RELEASE = r"(\d+\.\d+(?:\.\d+)?)"
_HIP_PARTS = r"HIP_VERSION_MAJOR=(\d+)\s+HIP_VERSION_MINOR=(\d+)\s+HIP_VERSION_PATCH=(\d+)"


def identify(runtime: Path) -> dict[str, str]:
    """Return the `hip` version, `rocm` release and kind of `build`, without the unknown ones."""
    is_multiarch = runtime.parent.name.endswith("-linux-gnu")
    prefix = runtime.parents[2 if is_multiarch else 1]
    hip = _search(_HIP_PARTS, prefix / "share/hip/version") or runtime.name.partition(".so.")[2]
    release = _search(_RELEASE, prefix / ".info/version")
    if prefix.name == "torch":
        build = "pytorch"
        hip = _search(rf"(?m)^hip\b.*?{_RELEASE}", prefix / "version.py")
        release = _search(rf"(?m)^rocm\b.*?{_RELEASE}", prefix / "version.py")
    elif prefix.name == "_rocm_sdk_core":
        build = "therock"
        for metadata in prefix.parent.glob("rocm_sdk_core-*.dist-info/METADATA"):
            release = _search(rf"(?m)^Version: {_RELEASE}", metadata)
    elif (prefix / "share/therock").is_dir() or prefix.name.startswith("core-"):
        build = "therock"
    elif (prefix / "conda-meta").is_dir():
        build = "conda"
    elif is_multiarch:
        build = "debian"
        package = r"(?m)^Package: libamdhip64-\d+\n(?:.+\n)*?Version: "
        release = _search(package + _RELEASE, prefix.parent / "var/lib/dpkg/status")
        # A container or a sandbox may show us another system's list of packages.
        release = release if _major_minor(release) == _major_minor(hip) else ""
    else:
        build = "amd" if release and prefix != Path("/usr") else "other"
    # Until ROCm 7.2, HIP had the release's own first two numbers.
    if not release and build != "therock" and hip.count(".") > 0:
        release = _major_minor(hip)
    found = {"hip": hip, "rocm": release, "build": build}
    return {key: value for key, value in found.items() if value}


def _major_minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _search(pattern: str, path: Path) -> str:
    """Return the pattern's groups in the file, joined with dots, or nothing."""
    try:
        found = re.search(pattern, path.read_text(errors="replace"))
    except OSError:
        return ""
    return ".".join(found.groups()) if found else ""
