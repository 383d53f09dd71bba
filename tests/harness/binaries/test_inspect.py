import json
import os
import struct
import zipfile

import msgspec
import pytest
from click.testing import CliRunner

from gfxmatrix.cli import main
from tests.harness.binaries.builders import (
    bundle,
    code_object,
    compressed,
    host_file,
    kpack,
    library,
    split_library,
)


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def wheel(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def run(*words):
    return CliRunner().invoke(main, ["inspect", *map(str, words)], catch_exceptions=False)


def report(*words):
    return json.loads(run(*words, "--format", "json").stdout)


def failing(path, target):
    return {
        os.path.basename(one["path"]): one["reason"]
        for one in report(path, "--target", target)["failures"]
    }


@pytest.mark.parametrize(
    ("data", "targets"),
    [
        (code_object(0x53F), ["gfx90a"]),
        (code_object(0xE3F), ["gfx90a:sramecc+:xnack-"]),
        (code_object(0x12F, abi=1), ["gfx906:sramecc-:xnack+"]),
        (code_object(0x1000054, abi=4), ["gfx11-generic"]),
        (code_object(0xFE), ["unknown-0xfe"]),
        (bundle("gfx1100", "gfx9-4-generic:xnack-"), ["gfx1100", "gfx9-4-generic:xnack-"]),
        *[
            (
                library(*[compressed(bundle(t), version, method) for t in ("gfx942", "gfx950")]),
                ["gfx942", "gfx950"],
            )
            for version in (1, 2, 3)
            for method in (0, 1)
        ],
        (host_file({"__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa-gfx908": b"x"}), ["gfx908"]),
        (kpack("gfx1151", "lib/a.so#0"), ["gfx1151"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_lists_targets(tmp_path, data, targets):
    [file] = report(write(tmp_path, {"file": data}) / "file")["files"]
    assert file["targets"] == targets


@pytest.mark.parametrize(
    ("shipped", "device", "loads"),
    [
        ("gfx90a", "gfx90a:xnack+", True),
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx90a:xnack-", "gfx90a:xnack+", False),
        ("gfx90a:xnack+", "gfx90a", False),
        ("gfx11-generic", "gfx1151", True),
        ("gfx11-generic", "gfx1201", False),
        ("gfx1100", "gfx1101", False),
        ("gfx9999", "gfx950", False),
        ("amdgcnspirv", "gfx950", True),
    ],
)
def test_compatibility_rules(tmp_path, shipped, device, loads):
    write(tmp_path, {"liba.so": library(bundle(shipped))})
    result = run(tmp_path, "--target", device)
    assert result.exit_code == (0 if loads else 1)


def test_one_source_file_built_without_the_target_fails_the_library(tmp_path):
    write(tmp_path, {"liba.so": library(bundle("gfx942", "gfx950"), bundle("gfx942"))})
    assert failing(tmp_path, "gfx942") == {}
    assert failing(tmp_path, "gfx950") == {"liba.so": "1 of 2 bundles have no code"}


def test_kernels_named_by_target_are_judged_as_a_set(tmp_path):
    files = {"asm/gfx942/a.co": code_object(0x54C), "asm/gfx950/b.co": code_object(0x54F)}
    write(tmp_path, files)
    assert failing(tmp_path, "gfx942,gfx950") == {}
    assert failing(tmp_path, "gfx1100") == {"*": "no code for this target"}


def test_a_target_in_a_folder_name_hides_no_library(tmp_path):
    files = {
        "sdk_gfx110X/a.so": library(bundle("gfx1100")),
        "sdk_gfx110X/b.so": library(bundle("gfx1101")),
    }
    assert list(failing(write(tmp_path, files), "gfx1100")) == ["b.so"]


def table(**contents):
    return msgspec.msgpack.encode(contents)


TENSILE = {
    "library/TensileLibrary_lazy_gfx90a.dat": table(),
    "library/TensileLibrary_HH_gfx90a.dat": table(),
    "library/TensileLibrary_HH_gfx90a.co": compressed(bundle("gfx90a:xnack-")),
    "library/TensileLibrary_HH_fallback_gfx90a-xnack-.hsaco": code_object(0x63F),
    "library/TensileLibrary_HH_fallback_gfx90a-xnack+.hsaco": code_object(0x73F),
    "library/TensileLibrary_HH_gfx942.co": code_object(0x54C),
}


def test_tensile_needs_an_index_and_each_code_object(tmp_path):
    write(tmp_path, TENSILE)
    assert failing(tmp_path, "gfx90a") == {}
    assert failing(tmp_path, "gfx942") == {"library": "no TensileLibrary_lazy_gfx942.dat"}
    (tmp_path / "library/TensileLibrary_HH_gfx90a.co").unlink()
    assert "no code object" in failing(tmp_path, "gfx90a")["library"]


def test_warns_where_an_xnack_mode_loses_tuned_kernels(tmp_path):
    [warning] = report(write(tmp_path, TENSILE))["warnings"]
    assert warning["device"] == "gfx90a:sramecc+:xnack+"
    assert "tuned kernels are lost" in warning["reason"]
    assert report(tmp_path, "--target", "gfx90a:xnack-")["warnings"] == []


HOST = {"lib/liba.so": split_library("lib/liba.so", "../.kpack/a_@GFXARCH@.kpack")}
DEVICE = {
    ".kpack/a_gfx942.kpack": kpack("gfx942", "lib/liba.so#0", "lib/liba.so#1"),
    ".kpack/a_gfx950.kpack": kpack("gfx950", "lib/liba.so#0", "lib/other.so#1"),
}


def test_a_split_library_is_judged_by_its_archives(tmp_path):
    path = write(tmp_path, HOST | DEVICE) / "lib/liba.so"
    assert report(path)["served"] == report(tmp_path)["served"] == ["gfx942"]
    assert failing(path, "gfx950") == {"liba.so": "1 of 2 bundles have no code"}


def test_a_split_wheel_needs_its_device_wheel(tmp_path):
    host, device = wheel(tmp_path / "a.whl", HOST), wheel(tmp_path / "b.whl", DEVICE)
    assert run(host, "--target", "gfx942").exit_code == 1
    assert run(host, device, "--target", "gfx942").exit_code == 0


def test_a_wheel_reads_as_its_unpacked_folder(tmp_path):
    files = TENSILE | {"pkg/_C.so": library(bundle("gfx90a", "gfx942")), "pkg/a.py": b"pass"}
    packed = run(wheel(tmp_path / "é a.whl", files), "--target", "gfx942").stdout
    unpacked = run(write(tmp_path / "é a", files), "--target", "gfx942").stdout
    assert packed.replace(".whl", "") == unpacked
    assert "1 of 2 would fail" in packed


def test_links_are_followed_once(tmp_path):
    write(tmp_path, {"store/liba.so.1": library(bundle("gfx942"))})
    (tmp_path / "store/liba.so").symlink_to("liba.so.1")
    (tmp_path / "store/loop").symlink_to(".")
    (tmp_path / "view").mkdir()
    (tmp_path / "view/lib").symlink_to("../store")
    (tmp_path / "view/dangling").symlink_to("nothing")
    os.mkfifo(tmp_path / "view/pipe")
    assert list(failing(tmp_path / "view", "gfx950")) == ["liba.so.1"]


def test_no_gpu_code_is_not_support(tmp_path):
    write(tmp_path, {"liba.so": host_file({".text": b"\xc3"})})
    result = run(tmp_path, "--target", "gfx942")
    assert (result.exit_code, result.stdout) == (1, "No AMD GPU code was found.\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (library(bundle("gfx942"))[:-40], "section table is cut off"),
        (bundle("gfx942")[:-1], "bundle is cut off"),
        (bundle()[:24] + struct.pack("<Q", 2**60), "past our limit"),
        (compressed(bundle("gfx942"))[:-1], "bundle is cut off"),
        (compressed(bundle("gfx942")).replace(b"\x28\xb5", b"??"), "does not decompress"),
        (kpack("gfx942", "a#0")[:-3], "cannot be decoded"),
        (kpack("gfx942")[:68] + b"\x81\xa3toc\xdf\xff\xff\xff\xff", "cannot be decoded"),
        (b"PK\x03\x04 not really", "not a sound zip"),
        (b"", "not a wheel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_refused_by_name(tmp_path, data, cause):
    result = run(write(tmp_path, {"bad file": data}) / "bad file")
    assert result.exit_code == 2
    assert "bad file" in result.stderr
    assert cause in result.stderr


def test_a_zip_bomb_is_refused_before_it_is_unpacked(tmp_path):
    result = run(wheel(tmp_path / "a.whl", {"a.so": b"CCOB" + bytes(100 << 20)}))
    assert result.exit_code == 2
    assert "would unpack to 100 MiB" in result.stderr


def pieces(*names):
    return table(rows=[{"type": "Placeholder", "value": f"TensileLibrary_{one}"} for one in names])


BOTH_KINDS = table(solutions=[{"sourceKernel": True}, {"sourceKernel": False}])
XNACK_OFF, XNACK_ON = code_object(0x63F), code_object(0x73F)
KERNELS = {
    "TensileLibrary_lazy_gfx90a.dat": pieces("Type_HH_gfx90a", "Type_SS_fallback"),
    "TensileLibrary_Type_HH_gfx90a.dat": BOTH_KINDS,
    "TensileLibrary_Type_HH_gfx90a.co": code_object(0x53F),
    "TensileLibrary_Type_HH_gfx90a-xnack-.hsaco": XNACK_OFF,
    "TensileLibrary_Type_HH_gfx90a-xnack+.hsaco": XNACK_ON,
    "TensileLibrary_Type_SS_fallback.dat": table(),
    "TensileLibrary_Type_SS_fallback_gfx90a-xnack-.hsaco": XNACK_OFF,
    "TensileLibrary_Type_SS_fallback_gfx90a-xnack+.hsaco": XNACK_ON,
    "Kernels.so-000-gfx90a-xnack-.hsaco": XNACK_OFF,
    "Kernels.so-000-gfx90a-xnack+.hsaco": XNACK_ON,
}
ROCBLAS = {"lib/librocblas.so.5": library(bundle("gfx90a"))}
ITS_KERNELS = {f"lib/rocblas/library/{name}": data for name, data in KERNELS.items()}


@pytest.mark.parametrize("dropped", KERNELS)
def test_a_library_fails_without_any_one_of_its_kernel_files(tmp_path, dropped):
    write(tmp_path, ROCBLAS | ITS_KERNELS)
    assert run(tmp_path, "--target=gfx90a:xnack-,gfx90a:xnack+").exit_code == 0
    (tmp_path / "lib/rocblas/library" / dropped).unlink()
    for path in tmp_path, tmp_path / "lib/librocblas.so.5":
        for mode in "+-":
            is_unharmed = "xnack" in dropped and f"xnack{mode}" not in dropped
            assert run(path, f"--target=gfx90a:xnack{mode}").exit_code == (0 if is_unharmed else 1)


def test_a_library_needs_its_own_folder_where_it_looks(tmp_path):
    host, kernels = wheel(tmp_path / "a.whl", ROCBLAS), wheel(tmp_path / "b.whl", ITS_KERNELS)
    assert "no rocblas/library" in failing(host, "gfx90a")["librocblas.so.5"]
    assert run(host, kernels, "--target=gfx90a").exit_code == 0
    elsewhere = {name.replace("rocblas", "hipblaslt"): data for name, data in ITS_KERNELS.items()}
    assert list(failing(write(tmp_path / "c", ROCBLAS | elsewhere), "gfx90a")) == [
        "librocblas.so.5"
    ]
    without_tensile = host_file({".rodata": b"other text", ".hip_fatbin": bundle("gfx90a")})
    assert failing(write(tmp_path / "d", {"librocblas.so": without_tensile}), "gfx90a") == {}


def test_a_library_needs_the_shared_files_that_it_names(tmp_path):
    named = host_file({".rodata": b"TensileLibrary_\0hipblasltTransform.hsaco\0"})
    files = {f"hipblaslt/library/{name}": data for name, data in KERNELS.items()}
    write(tmp_path, files | {"libhipblaslt-1a2b.so.1": named})
    assert "no hipblasltTransform" in failing(tmp_path, "gfx90a")["libhipblaslt-1a2b.so.1"]
    write(tmp_path, {"hipblaslt/library/hipblasltTransform.hsaco": bundle("gfx90a")})
    assert failing(tmp_path, "gfx90a") == {}


@pytest.mark.parametrize("name", ["TensileLibrary_lazy_gfx90a.dat", "TensileLibrary_BB_gfx90a.dat"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [(pieces("a")[:-4], "cannot be decoded"), (b"", "is empty"), (b"version 1", "is not in")],
)
def test_a_damaged_table_is_refused(tmp_path, name, data, cause):
    assert f"{name}: the table {cause}" in run(write(tmp_path, {name: data})).stderr


@pytest.mark.parametrize("name", ["libx_rocm{}.so", "torch2{0}-rocm{0}/x.so", "rocm-{}.1/lib/x.so"])
def test_one_rocm_versions_build_is_enough(tmp_path, name):
    old, new = library(bundle("gfx90a")), library(bundle("gfx90a", "gfx950"))
    write(tmp_path, {name.format(6): old, name.format(7): new})
    found = report(tmp_path, "--target=gfx90a:xnack-,gfx950:xnack-")
    [warning] = found["warnings"]
    assert found["failures"] == []
    assert warning["reason"] == f"it loads only from {name.format(7).split('/')[0]}"
    assert run(tmp_path, "--target=gfx1100").exit_code == 1


def test_a_build_must_serve_the_device_as_a_whole(tmp_path):
    has, lacks = library(bundle("gfx950")), library(bundle("gfx90a"))
    crossed = {"rocm6/a.so": has, "rocm6/b.so": lacks, "rocm7/a.so": lacks, "rocm7/b.so": has}
    assert run(write(tmp_path / "a", crossed), "--target=gfx950").exit_code == 1
    unrelated = {"liba_rocm6.so": lacks, "libb_rocm7.so": has}
    assert list(failing(write(tmp_path / "b", unrelated), "gfx950")) == ["liba_rocm6.so"]


@pytest.mark.parametrize(("first", "second"), [("gfx942", "gfx950"), ("MI300", "mi350x")])
def test_each_gpus_folder_may_have_kernels_of_its_own(tmp_path, first, second):
    files = {f"hsa/{first}/moe/a.co": code_object(0x54C), f"hsa/{second}/b.co": code_object(0x54F)}
    assert failing(write(tmp_path, files), "gfx942,gfx950") == {}
    assert run(tmp_path, "--target=gfx1100").exit_code == 1


def test_a_gpus_own_variant_must_be_whole(tmp_path):
    kernels = {"gfx950/a.co": code_object(0x54F), "gfx950/b.co": code_object(0x54C)}
    assert "b.co: no code" in failing(write(tmp_path / "a", kernels), "gfx950")["*"]
    in_part = library(bundle("gfx950"), bundle("gfx942"))
    libraries = {"x_gfx950.so": in_part, "x_gfx90a_gfx942.so": library(bundle("gfx90a", "gfx942"))}
    assert failing(write(tmp_path / "b", libraries), "gfx90a,gfx942") == {}
    assert "1 of 2 bundles" in failing(tmp_path / "b", "gfx950")["x_*.so"]


HAS, LACKS = library(bundle("gfx90a")), library(bundle("gfx1100"))


@pytest.mark.parametrize(
    ("having", "lacking", "loads"),
    [
        (["conv2d_rocm64.so"], ["conv3d_rocm64.so"], False),
        (["x+rocm6.4-cp310/x.so"], ["x+rocm6.4-cp311/x.so"], False),
        (["a_rocm6.so", "b_rocm7.so"], ["a_rocm7.so", "b_rocm6.so"], False),
        (["a_rocm6.so", "b_rocm6.so"], ["a_rocm7.so", "b_rocm7.so"], True),
        (["rocm/6.4/x.so"], ["rocm/7.0/x.so"], True),
        (["gfx90a/rocm6/x.so"], ["gfx1100/rocm6/x.so", "gfx1100/rocm7/x.so"], True),
        (["sdk_gfx90X_dcgpu/x.so"], ["sdk_gfx110X_all/x.so", "sdk_gfx1100/x.so"], True),
    ],
)
def test_which_files_are_variants_of_each_other(tmp_path, having, lacking, loads):
    write(tmp_path, dict.fromkeys(having, HAS) | dict.fromkeys(lacking, LACKS))
    assert run(tmp_path, "--target=gfx90a").exit_code == (0 if loads else 1)


@pytest.mark.parametrize("lost", ["/library/", "TensileLibrary_Type_HH_gfx90a.co", "_lazy_"])
def test_a_whole_build_does_not_excuse_one_that_has_lost_files(tmp_path, lost):
    whole = ROCBLAS | ITS_KERNELS
    write(tmp_path / "rocm6", whole)
    write(tmp_path / "rocm7", {name: data for name, data in whole.items() if lost not in name})
    assert failing(tmp_path, "gfx90a")["rocm*"].startswith("rocm7: ")


def test_an_empty_kernel_file_fails_its_own_gpu(tmp_path):
    whole = {"gfx942/a.co": code_object(0x54C), "gfx950/a.co": code_object(0x54F)}
    write(tmp_path, whole | {"gfx942/b.co": b""})
    assert "b.co: it holds no code" in failing(tmp_path, "gfx942")["*"]
    assert failing(tmp_path, "gfx950") == {}
