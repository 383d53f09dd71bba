"""Debian's ROCm packages, fetched by an apt that has its own state, and unpacked in a folder.

apt checks the signatures and resolves the dependencies. Nothing is installed, and no package's
scripts are run.
"""

import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gfxmatrix.matrix.errors import UsageError

from ...rocm.fetched import FetchedStack, is_in_cache, is_release
from .programs import FetchError, output_of, succeeds

_UNPACKED_AT_ONCE = 4
_SUITES = ("unstable", "experimental")
_KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"
_ROCBLAS = r"librocblas\d+"
_LIBRARIES = rf"{_ROCBLAS}|libhipblaslt\d+|libhipsparselt\d+|libmigraphx(-c)?\d+"
_HEADERS = r"lib(rocblas|hipblaslt|hipblas-common|hipsparselt|hipsparse)-dev"
_RELEASE = re.compile(r"\d+(\.\d+)+")


class _Package(NamedTuple):
    name: str
    version: str
    suite: str

    @property
    def release(self) -> str:
        found = _RELEASE.search(self.version)
        return found[0] if found else "0"


def machines_mirror() -> str:
    """Return the Debian mirror that this machine's apt uses, if it uses one."""
    if not shutil.which("apt-get"):
        return ""
    ask = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    # An image that has never run `apt-get update` has sources, and no release to tell their origin.
    known = output_of([*ask, "Label: Debian"]).split()
    named = [
        one
        for one in output_of([*ask, "--no-release-info", "Component: main"]).split()
        if one.endswith("/debian/")
    ]
    return next(iter(known + named), "")


def fetch_debian(
    release: str, mirror: str, scratch: Path, root: Path, say: Callable[[str], None]
) -> FetchedStack:
    """Unpack the release into `root`, unless the cache has it. The default is the newest."""
    if not (mirror := mirror or machines_mirror()):
        raise UsageError(
            "this machine's apt has no Debian mirror. Give one with --url, or take AMD's wheels "
            "with --from amd --url INDEX."
        )
    apt = _Apt(scratch, mirror)
    say("Reading Debian's lists of packages.")
    apt.get("update", "--error-on=any")
    packages = apt.packages(_LIBRARIES)
    rocblas = _choose(release, [one for one in packages if re.fullmatch(_ROCBLAS, one.name)])
    stack = FetchedStack("debian", rocblas.release)
    if is_in_cache(stack):
        return stack
    # One suite's libraries were built against one HIP.
    wanted = [f"{one.name}={one.version}" for one in packages if one.suite == rocblas.suite]
    say(f"Fetching ROCm {rocblas.release} from Debian {rocblas.suite}.")
    options = ["--download-only", "--yes", "--no-install-recommends", "-t", rocblas.suite]
    apt.get("install", *options, *wanted)
    # Without their dependencies, which include a whole compiler. `check` builds with its own.
    if headers := [one for one in apt.packages(_HEADERS) if one.suite == rocblas.suite]:
        apt.download([f"{one.name}={one.version}" for one in headers])
    _unpack(sorted(apt.archives.glob("*.deb")), root, say)
    return stack


def _choose(release: str, candidates: list[_Package]) -> _Package:
    fitting = [one for one in candidates if is_release(one.release, release)]
    if not fitting:
        have = " and ".join(sorted({one.release for one in candidates})) or "no release"
        raise UsageError(f"Debian has {have} of ROCm. For another, use --from amd --url INDEX.")
    return max(fitting, key=lambda one: [int(part) for part in one.release.split(".")])


def _unpack(archives: list[Path], root: Path, say: Callable[[str], None]) -> None:
    def unpack(archive: Path) -> str:
        output_of(["dpkg-deb", "--extract", archive, root])
        description = output_of(["dpkg-deb", "--field", archive, "Package", "Version"])
        archive.unlink()
        say(f"Unpacked {archive.name.partition('_')[0]}.")
        return description

    say(f"Unpacking {len(archives)} packages.")
    root.mkdir()
    with ThreadPoolExecutor(_UNPACKED_AT_ONCE) as pool:
        descriptions = list(pool.map(unpack, archives))
    # As on a Debian machine, where the release is read from this file.
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    (root / "var/lib/dpkg/status").write_text("\n".join(descriptions))


class _Apt:
    """It keeps the machine's proxies and credentials, and leaves its packages and hooks alone."""

    def __init__(self, folder: Path, mirror: str) -> None:
        self.archives = folder / "archives"
        for name in ("lists/partial", "archives/partial", "empty", "trusted"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        shutil.copy(_keyring(folder), folder / "trusted/debian.gpg")
        mirror = re.sub("^file:", "copy:", mirror)  # or apt would leave the packages where they are
        lines = [f"deb {mirror} {suite} main\n" for suite in _SUITES]
        (folder / "sources.list").write_text("".join(lines))
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        (folder / "apt.conf").write_text("".join(f"#clear APT::Update::{one};\n" for one in hooks))
        settings = {
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
            "Dir::State::lists": folder / "lists",
            "Dir::Cache": folder,
            "Dir::Cache::archives": self.archives,
            "Dir::Cache::pkgcache": folder / "pkgcache.bin",
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": folder / "empty",
            "Dir::Etc::preferences": folder / "status",
            "Dir::Etc::preferencesparts": folder / "empty",
            "Dir::Etc::trustedparts": folder / "trusted",
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",  # apt's own user cannot write to root's cache
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
        }
        self._options = ["-c", str(folder / "apt.conf")]
        self._options += [f"-o{name}={value}" for name, value in settings.items()]

    def get(self, *arguments: str) -> None:
        if not succeeds(["apt-get", *self._options, *arguments]):
            raise FetchError(f"apt-get {arguments[0]} failed, as it says above.")

    def download(self, packages: list[str]) -> None:
        output_of(["env", "-C", self.archives, "apt-get", *self._options, "download", *packages])

    def packages(self, pattern: str) -> list[_Package]:
        names = output_of(["apt-cache", *self._options, "pkgnames", "lib"]).split()
        wanted = [name for name in names if re.fullmatch(pattern, name)]
        table = output_of(["apt-cache", *self._options, "madison", *wanted]) if wanted else ""
        rows = re.findall(r"^ *(\S+) *\| *(\S+) *\| *\S+ (\w+)/main", table, re.MULTILINE)
        return [_Package(*row) for row in rows]


def _keyring(scratch: Path) -> Path:
    """Return Debian's signing keys. Ubuntu does not install them, but has them in a package."""
    if (installed := Path("/", _KEYRING)).exists():
        return installed
    output_of(["env", "-C", scratch, "apt-get", "download", "debian-archive-keyring"])
    output_of(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch / "keys"])
    return scratch / "keys" / _KEYRING
