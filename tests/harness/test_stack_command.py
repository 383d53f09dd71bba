"""`gfxmatrix stack`, against a folder of made-up wheels in AMD's layout, and a made-up mirror."""

import subprocess
import sys
import zipfile

import pytest

from gfxmatrix.harness.hardware.placement import place
from gfxmatrix.harness.rocm.installation import MULTIARCH_FOLDER, Installation
from gfxmatrix.harness.tools.stack import debian
from gfxmatrix.harness.virtual.build import build_runtime
from gfxmatrix.matrix.schema import Stack
from tests import doubles
from tests.conftest import needs
from tests.doubles.host import Host
from tests.reports.made_up import cli

KERNELS = "_rocm_sdk_libraries/lib/rocblas/library/TensileLibrary_{}.dat"
SIGN = r"""
set -e
export GNUPGHOME=$(mktemp -d)
trap 'gpgconf --kill all; rm -r "$GNUPGHOME"' EXIT
gpg -q --batch --passphrase '' --quick-generate-key mirror ed25519
gpg --export >../key.gpg
list=main/binary-$(dpkg --print-architecture)/Packages
for suite in unstable experimental; do
  file=dists/$suite/$list
  mkdir -p "${file%/*}"
  dpkg-scanpackages $suite >$file
  printf 'Suite: %s\nDate: %s\nComponents: main\nSHA256:\n %s %s %s\n' \
    $suite "$(date -Ru)" $(sha256sum <$file | cut -c-64) $(wc -c <$file) $list |
    gpg --clearsign >dists/$suite/InRelease
done
"""


def add_wheel(index, name, version, files):
    stem = f"{name.replace('-', '_')}-{version}"
    (index / name).mkdir(parents=True, exist_ok=True)
    files = files | {
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(index / name / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    links = (f'<a href="{one.name}">{one.name}</a>' for one in (index / name).glob("*.whl"))
    (index / name / "index.html").write_text("".join(links))


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """No stack leaks into other tests, but the builds are shared with them."""
    builds = build_runtime(None).parents[1]
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/builds").symlink_to(builds)
    monkeypatch.setenv("GFXMATRIX_CACHE", str(tmp_path / "cache"))
    for name in ("ROCM_PATH", "ROCM_HOME", "PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    return tmp_path / "cache"


def test_amds_wheels_from_the_command_to_an_answer(gfx, tmp_path, own_cache, monkeypatch):
    index, rocblas = tmp_path / "index", tmp_path / "librocblas.so"
    doubles.build("rocblas.c", rocblas)
    runtime = build_runtime(None).read_bytes()
    for version in ("7.12.0", "7.13.0"):
        add_wheel(index, "rocm-sdk-core", version, {"_rocm_sdk_core/lib/libamdhip64.so.7": runtime})
        library = {"_rocm_sdk_libraries/lib/librocblas.so.5": rocblas.read_bytes()}
        add_wheel(index, "rocm-sdk-libraries", version, library)
        for target in ("gfx950", "gfx942"):
            add_wheel(index, f"rocm-sdk-device-{target}", version, {KERNELS.format(target): ""})
    source = ["--from", "amd", "--url", index.as_uri()]

    added = gfx("stack", "add", "7.12", *source, "--target", "MI355X,gfx1030")
    assert (added.code, "no wheel of amd-7.12.0 for gfx1030" in added.output) == (2, True)
    folder = own_cache / "stacks/amd-7.12.0"
    assert [path.name for path in folder.rglob("*.dat")] == ["TensileLibrary_gfx950.dat"]

    matrix = 'targets = "gfx950 gfx942"\n[grid.gemm]\nlibrary = "rocblas"\ndtype = "fp32"'
    ran = gfx("run", matrix=matrix, env={"FAULT": "none", "CPU_BLAS": doubles.CPU_BLAS})
    (answered,) = ran.where(target="gfx950")
    assert answered.outcome == "pass"
    assert answered.library_path.startswith(str(folder))
    assert (answered.versions["rocm"], answered.versions["build"]) == ("7.12.0", "therock")
    # Its kernels were not fetched, which is no finding about ROCm.
    (unfetched,) = ran.where(target="gfx942")
    assert (unfetched.cause, "gfxmatrix stack add" in unfetched.message) == ("not_installed", True)

    named = Stack(release="7.12", source="amd")
    assert (
        "stack add 7.12 --from amd --target gfx942" in place("gfx942", "auto", named).fault.message
    )
    monkeypatch.setenv("GFXMATRIX_SYSROOT", str(Host(tmp_path / "h", ["gfx950"], False).root))
    assert place("gfx950", "auto").fetched is None  # a GPU runner's own ROCm is under test
    assert place("gfx950", "auto", named).fetched.name == "amd-7.12.0"

    assert cli("stack", "add", "7.12", "--from=amd", "--target=gfx950").exit_code == 0  # no fetch
    assert gfx("stack", "add", "9", *source).code == 2
    assert cli("stack", "list").output.split()[::3] == ["amd-7.12.0", "gfx950"]
    assert cli("stack", "remove", "amd-7.12.0").exit_code == 0
    assert [path.name for path in (own_cache / "stacks").iterdir()] == [".lock"]


def add_package(mirror, suite, name, version, files, depends=""):
    source = mirror.parent / f"{name}-{version}"
    fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: none\n"
    fields += f"Depends: {depends}\n" if depends else ""
    for path, text in {"DEBIAN/control": f"{fields}Description: made up\n", **files}.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_text(text)
    (mirror / suite).mkdir(parents=True, exist_ok=True)
    subprocess.run(["dpkg-deb", "-Znone", "--build", source, mirror / suite], check=True)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Signed with a key of its own, which takes the place of Debian's."""
    tools = subprocess.run(["which", "gpg", "dpkg-scanpackages"], capture_output=True)
    needs(tools.returncode == 0, "gpg and dpkg-dev")
    mirror, lib = tmp_path / "mirror", f"usr/{MULTIARCH_FOLDER}"
    for suite, release, soname in ("unstable", "6.4.4", 6), ("experimental", "7.2.4", 7):
        hip = {f"{lib}/libamdhip64.so.{release}": ""}
        add_package(mirror, suite, f"libamdhip64-{soname}", f"{release}-1", hip)
        blas = {f"{lib}/librocblas.so.{soname - 2}": ""}
        depends = f"libamdhip64-{soname}"
        add_package(mirror, suite, f"librocblas{soname - 2}", f"{release}-1", blas, depends)
    subprocess.run(["bash", "-c", SIGN], cwd=mirror, check=True, capture_output=True)
    monkeypatch.setattr(debian, "_keyring", lambda _: tmp_path / "key.gpg")
    return mirror


def test_debians_packages(gfx, mirror, own_cache):
    def add(*words, exits=0):
        return cli("stack", "add", *words, "--url", mirror.as_uri(), exits=exits)

    assert "Debian has 6.4.4 and 7.2.4 of ROCm." in add("7.0", exits=2).output
    assert "debian-7.2.4 is in" in add().output
    assert "debian-6.4.4 is in" in add("6").output
    placement = place("gfx950", "virtual")
    assert placement.description == "the virtual device, with debian-6.4.4"
    versions = Installation((placement.fetched.path / MULTIARCH_FOLDER,)).versions
    assert (versions["rocm"], versions["build"]) == ("6.4.4", "debian")
    # Debian's C library on its LD_LIBRARY_PATH would break any command. Python gets its loader.
    libraries = placement.fetched.path / MULTIARCH_FOLDER
    next(libraries.glob("libamdhip64*")).write_bytes(build_runtime(None).read_bytes())
    (libraries / "ld.so").write_text('#!/bin/sh\necho "the loader runs $4"')
    (libraries / "ld.so").chmod(0o755)
    script = f'echo "path: $LD_LIBRARY_PATH"; {sys.executable}'
    ran = gfx("check", "--", "sh", "-c", script, matrix='targets = "gfx950"')
    assert f"the loader runs {sys.executable}" in ran.output
    assert "stacks/debian" not in ran.output

    # A package that is not the one that was signed for is refused, unless we do not need it.
    package = next(mirror.glob("experimental/librocblas*"))
    package.write_bytes(package.read_bytes().replace(b"made up", b"Made up"))
    add()
    cli("stack", "remove", "debian-7.2.4")
    add(exits=3)
    assert cli("stack", "list").output.split()[0] == "debian-6.4.4"
