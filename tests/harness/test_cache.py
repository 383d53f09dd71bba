import os
import sys

import pytest

from gfxmatrix.harness.common import cache
from gfxmatrix.harness.rocm.installation import find_installation
from gfxmatrix.harness.virtual.build import build_runtime
from tests import doubles


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GFXMATRIX_CACHE", str(tmp_path / "cache"))


def entry(key, text="x", size=1):
    return cache.cached_build("test", key, lambda folder: (folder / "f").write_text(text * size))


def test_each_part_of_the_key_counts_and_damage_is_mended():
    first = entry(["ab", "c"], "first")
    assert (entry(["ab", "c"], "second") / "f").read_text() == "first"
    assert len({first, entry(["a", "bc"]), entry(["ab", "d"])}) == 3
    (first / "f").write_text("firsT")
    assert (entry(["ab", "c"], "third") / "f").read_text() == "third"


def test_a_build_that_failed_is_not_kept():
    def fail(folder):
        (folder / "f").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached_build("test", ["k"], fail)
    assert (entry(["k"], "whole") / "f").read_text() == "whole"


def test_the_least_recently_used_entries_go_first(monkeypatch):
    folders = [entry([str(number)], size=400_000) for number in range(5)]
    for number, folder in enumerate(folders):
        os.utime(folder, (number, number))
    entry(["0"])
    monkeypatch.setenv("GFXMATRIX_CACHE_MIB", "1")
    cache.trim()
    assert [folder.exists() for folder in folders] == [True, False, False, False, True]


def test_a_home_that_cannot_be_written(monkeypatch, tmp_path):
    monkeypatch.delenv("GFXMATRIX_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/proc/nowhere")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert entry(["k"]).is_relative_to(tmp_path)


def test_the_virtual_runtime_is_rebuilt_for_another_real_one(tmp_path):
    real = tmp_path / "libamdhip64.so.6"
    doubles.build("rocblas.c", real)
    first = build_runtime(real)
    assert build_runtime(real) == first != build_runtime(None)
    doubles.build("hipsparselt.c", real)
    assert build_runtime(real) != first


@pytest.mark.parametrize(
    ("runtime", "library", "variable"),
    [
        ("lib/libamdhip64.so.7.2.1", "lib/librocblas.so.5", "ROCM_PATH"),
        ("lib64/libamdhip64.so", "lib64/librocblas.so", "ROCM_HOME"),
        (
            "_rocm_sdk_core/lib/libamdhip64.so.7",
            "_rocm_sdk_libraries_gfx950/lib/librocblas.so.5",
            "",
        ),
        ("torch/lib/libamdhip64.so", "torch/lib/librocblas.so", ""),
    ],
)
def test_libraries_are_found_as_users_install_them(
    tmp_path, monkeypatch, runtime, library, variable
):
    for name in (runtime, library, "torch/__init__.py", f"{library}.debug"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    if variable:
        monkeypatch.setenv(variable, str(tmp_path))
    else:
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert find_installation().find("rocblas") == tmp_path / library
    assert find_installation().find("hipblaslt") is None


def test_the_cache_is_measured_once_an_hour(monkeypatch):
    monkeypatch.setenv("GFXMATRIX_CACHE_MIB", "0")
    cache.trim()
    os.utime(folder := entry(["old"]), (0, 0))
    cache.trim()
    assert folder.exists()
    os.utime(cache.cache_root() / ".trimmed-to-0", (0, 0))
    cache.trim()
    assert not folder.exists()
