"""AMD's own builds of ROCm, which TheRock publishes as wheels: a core, the libraries, and the
kernels of each GPU. pip fetches them, and runs none of their code."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ...rocm.fetched import FetchedStack
from .programs import FetchError, succeeds

_OPTIONS = ("--no-deps", "--only-binary=:all:", "--no-cache-dir", "--disable-pip-version-check")


def fetch_wheels(
    release: str,
    index: str,
    processors: Sequence[str],
    scratch: Path,
    root: Path,
    say: Callable[[str], None],
) -> FetchedStack:
    """Install the release into `root`, for those of the processors that it has kernels for."""
    if not importlib.util.find_spec("pip"):
        raise FetchError(f"this needs pip. Install it with: {sys.executable} -m ensurepip")

    def pip(command: str, *arguments: str | Path) -> bool:
        words = [sys.executable, "-m", "pip", command, *_OPTIONS, *arguments]
        return succeeds(words, {"TMPDIR": str(scratch)})  # /tmp is often too small

    def download(requirement: str) -> bool:
        source = ["--index-url", index] if index else []
        return pip("download", *source, "--dest", scratch, requirement)

    # The pattern also takes the nightly builds, such as 7.12.0a20260101.
    if not download(f"rocm-sdk-core=={release}.*" if release else "rocm-sdk-core"):
        raise UsageError(
            f"pip found no rocm-sdk-core {release or 'of any release'}, as it says above. AMD "
            "publishes its wheels on an index of its own: give that with --url."
        )
    version = next(scratch.glob("rocm_sdk_core-*.whl")).name.split("-")[1]
    if not download(f"rocm-sdk-libraries=={version}"):
        raise FetchError(f"pip found no rocm-sdk-libraries {version}, as it says above.")
    fetched = [name for name in processors if download(f"rocm-sdk-device-{name}=={version}")]
    if not fetched:
        raise UsageError(f"ROCm {version} has no wheel for {', '.join(processors)}.")
    say(f"Unpacking ROCm {version}.")
    # In one call, since the wheels share folders.
    if not pip("install", "--no-index", "--no-compile", "--target", root, *scratch.glob("*.whl")):
        raise FetchError("pip could not unpack the wheels, as it says above.")
    return FetchedStack("amd", version, tuple(fetched))
