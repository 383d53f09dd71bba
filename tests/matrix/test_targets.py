import json
import re
import struct
import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from gfxmatrix.cli import main
from gfxmatrix.harness.native import zig
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.selectors import CAPABILITIES, select
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import known_targets, name_of_kfd_version

TABLE = known_targets()
parse = TargetId.parse


def spellings(processor):
    """Every valid ID of a processor."""
    ids = [processor.name]
    for feature in processor.features:
        ids = [one + suffix for one in ids for suffix in ("", f":{feature}+", f":{feature}-")]
    return ids


ids = st.sampled_from([parse(text) for target in TABLE for text in spellings(target)])
words = st.sampled_from([*TABLE.targets, *CAPABILITIES, *TABLE.generics, "cdna", "gfx11*"])


def names(selector):
    return [str(one) for one in select(selector)]


def clang(target_id, *flags, source=""):
    command = [zig.executable(), "clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={target_id}"]
    command += ["-nogpulib", "-x", "c", "-", *flags, "-o", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True)


def kernel(lds_bytes):
    return f"""
    [[clang::loader_uninitialized]]
    __attribute__((address_space(3))) volatile char lds[{lds_bytes}];
    __attribute__((amdgpu_kernel)) void k(int i) {{ lds[i] = 1; }}"""


# Retired, or newer than the clang that pip installs. Any other processor must compile.
NOT_IN_CLANG = {"gfx940", "gfx941", "gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx1250-strict"}
NOT_IN_CLANG |= {"gfx1310", "gfx11-7-generic", "gfx12-5-generic", "gfx13-generic"}


@pytest.mark.parametrize("name", sorted({*TABLE.targets, *TABLE.generics} - NOT_IN_CLANG))
def test_the_table_agrees_with_clang(name):
    processor, target = TABLE.processors[name], TABLE.targets.get(name)
    lds_bytes = target.lds_bytes if target else 4
    code = clang(name, "-c", source=kernel(lds_bytes))
    assert code.returncode == 0, code.stderr
    assert struct.unpack_from("<I", code.stdout, 48)[0] & 0xFF == processor.elf_mach
    for feature in "sramecc", "xnack":
        # Clang 22 predates the settled rules for gfx125x.
        if not (target and target.family == "CDNA5"):
            accepted = clang(f"{name}:{feature}+", "-E").returncode == 0
            assert accepted == (feature in processor.features), feature
    if target:
        text = clang(name, "-S", source=kernel(4)).stdout.decode()
        assert int(re.search(r"\.wavefront_size: (\d+)", text)[1]) == target.wave_size
        assert int(re.search(r"\.max_flat_workgroup_size: (\d+)", text)[1]) == target.max_threads
        assert b"local memory" in clang(name, "-c", source=kernel(lds_bytes + 4)).stderr
        assert name_of_kfd_version(target.kfd_version) == name


def test_clang_knows_no_processor_that_the_table_lacks():
    command = [zig.executable(), "clang", "--target=amdgcn-amd-amdhsa", "--print-supported-cpus"]
    listed = re.findall(
        r"gfx[\w-]+", subprocess.run(command, capture_output=True, text=True).stderr
    )
    assert "gfx950" in listed
    # ROCm never ran on gfx6.
    assert set(listed) - set(TABLE.processors) == {"gfx600", "gfx601", "gfx602"}


@pytest.mark.parametrize(
    ("given_id", "canonical"),
    [
        ("gfx90a:xnack+:sramecc-", "gfx90a:sramecc-:xnack+"),
        ("fiji", "gfx803"),
        (" GFX942", "gfx942"),
    ],
)
def test_canonical_form(given_id, canonical):
    assert str(parse(given_id)) == canonical


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gfx90a:xnack", r"write xnack\+ or xnack-"),
        ("gfx90a:xnack+:xnack-", "twice"),
        ("gfx1100:xnack-", "cannot be set"),
        ("gfx1250:xnack+", "cannot be set"),
        ("gfx90a:xnak+", "Did you mean 'xnack'"),
        ("gfx000", "not a GPU"),
        ("gfx95O", "Did you mean 'gfx950'"),
    ],
)
def test_invalid_ids(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text)


def test_the_counts_of_valid_ids():
    counts = {"gfx906": 9, "gfx908": 9, "gfx90a": 9, "gfx940": 9, "gfx900": 3, "gfx1010": 3}
    counts |= {"gfx803": 1, "gfx1030": 1}
    assert {name: len(spellings(TABLE[name])) for name in counts} == counts


def test_a_generic_target_covers_only_its_members():
    assert parse("gfx11-generic").compatible_with(parse("gfx1151"))
    assert not parse("gfx11-generic").compatible_with(parse("gfx1170"))
    assert not parse("gfx1100").compatible_with(parse("gfx1151"))
    assert not parse("gfx9-4-generic:xnack+").compatible_with(parse("gfx950:xnack-"))


@given(ids)
def test_an_id_survives_printing_and_any_order(one):
    name, *features = str(one).split(":")
    assert parse(":".join([name, *reversed(features)]).upper()) == one
    assert one.as_device() in one.expand()


@given(ids, st.data())
def test_ids_are_compatible_when_they_share_a_full_id(one, data):
    other = data.draw(st.sampled_from(spellings(one.processor)).map(parse) | ids)
    assert one.compatible_with(other) == bool(set(one.expand()) & set(other.expand()))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("gfx94*", "gfx940 gfx941 gfx942"),
        ("GFX120X", "gfx1200 gfx1201"),
        ("MI355X; rx 7900 xtx, strix halo", "gfx950 gfx1100 gfx1151"),
        ("AMD Instinct MI300X", "gfx942"),
        ("strix-halo mi300x 7900 xtx RX 7800 XT", "gfx1151 gfx942 gfx1100 gfx1101"),
        ("Ryzen AI Max+ 395", "gfx1151"),
        ("cdna 3 !early mi300 silicon", "gfx942"),
        ("gfx90a:xnack+ mi 355x:xnack-", "gfx90a:xnack+ gfx950:xnack-"),
        ("rdna3.5 !gfx1154", "gfx1150 gfx1151 gfx1152 gfx1153"),
        ("cdna !wave64", "gfx1250 gfx1250-strict gfx1251"),
        ("gfx9-4-generic:xnack+", "gfx942:xnack+ gfx950:xnack+"),
        ("gfx000\ngfx90a\ngfx90a\n", "gfx90a"),
    ],
)
def test_selectors(selector, expected):
    assert names(selector) == expected.split()


@pytest.mark.parametrize("selector", ["", "gfx000", "gfx77*", "mi999", "cdna !all", "rdna3:xnack+"])
def test_a_selector_that_names_nothing_is_an_error(selector):
    with pytest.raises(UsageError):
        select(selector)


@given(st.lists(words, min_size=1, max_size=4), st.sampled_from([",", ";", " ", " , "]))
def test_a_list_of_selectors_is_their_union(some, separator):
    union = dict.fromkeys(name for word in some for name in names(word))
    assert names(separator.join(some).upper()) == list(union)


@given(st.text(max_size=20))
def test_any_text_gives_targets_or_a_usage_error(text):
    try:
        assert select(text)
    except UsageError:
        return


def test_the_targets_command():
    def targets(*arguments):
        return CliRunner().invoke(main, ["targets", *arguments]).output.strip()

    expanded = targets("gfx940:xnack+", "--expand", "--format", "ids")
    assert expanded.split() == ["gfx940:sramecc+:xnack+", "gfx940:sramecc-:xnack+"]
    assert targets("gfx120x", "--format", "cmake") == "gfx1200;gfx1201"
    assert targets("gfx120x", "--format", "spack") == "amdgpu_target=gfx1200,gfx1201"
    assert json.loads(targets("mi355x", "--format", "json"))[0]["lds_bytes"] == 163840
    assert "MI355X" in targets("gfx950")
