"""Shapes by list and by name, rules with wildcards, and expectations that name software."""

import pytest

from gfxmatrix.matrix.cases import case_from_id
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expansion import Selection, expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.versions import VersionRange

GRID = 'targets = "gfx950"\n[[grid.gemm]]\nlibrary = "hipblaslt"\ndtype = "bf16"\n'
SIZES = f"{GRID}m = [11, 64]\nn = [1, 16]\nk = 128\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "m.toml").write_text(text)
        return load_matrix(tmp_path / "m.toml")

    return load


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ('dtype = "fp8"', "11x1x128 11x16x128 64x1x128 64x16x128"),
        ('shape = "*x1x*"', "11x16x128 64x16x128"),
        ('shape = ["11X*", "64x1x128"]', "64x16x128"),
        ("n = 1\nm = [1, 64]", "11x1x128 11x16x128 64x16x128"),
    ],
)
def test_lists_of_sizes_and_the_rules_that_match_them(load, rule, left):
    cases = expand(load(f"{SIZES}[[exclude]]\n{rule}"))
    assert [case.params["shape"] for case in cases] == left.split()


def test_a_named_shape_is_shown_matched_and_run_again_by_its_id(load):
    shapes = 'shape = { lm_head = "128256x1x8192", qkv = "6144x1x4096" }\nalpha = 1.0\nbeta = 0.25'
    matrix = load(f'{GRID}{shapes}\npad = 64\n[[exclude]]\nname = "q*"')
    (case,) = expand(matrix)
    assert "/alpha:1/beta:0.25/compute:fp32/name:lm_head/out:bf16/pad:64/shape:128256x" in case.id
    assert expand(matrix, Selection(cases=[case.id])) == [case]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{GRID}m = 1\nn = 2", "all of m, n and k"),
        (f"{GRID}m = 1\nn = 2\nk = 0", "k: 0 is not a whole number above 0"),
        (f"{GRID}lda = 127", "lda: 127 is shorter than a column of 128x128x128 TN"),
        (f'{GRID}ldb = "128+128"', "not one value for each shape"),
        (f'{GRID}alpha = "inf"', "not a number"),
        (f"{GRID}bias = 'fp32'", "only where epilogue is bias"),
        ('[[expect]]\nversions.rcom = 7\noutcome = "crash"\nreason = "x"', "Did you mean 'rocm'"),
        ('[[expect]]\nversions.rocm = "new"\noutcome = "crash"\nreason = "x"', "not a version"),
        ('[[expect]]\nbuild = "debain"\noutcome = "crash"\nreason = "x"', "Did you mean 'debian'"),
        ('stacks.a = { release = "7.2", path = "x" }', "cannot have a path"),
    ],
)
def test_mistakes(load, text, words):
    with pytest.raises(UsageError, match=words):
        load(text)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("7.1", "7.1 7.1.1 7.1.0a2026", "7.10.0 7 7.2 unknown"),
        ("<=7.2", "7.2.4 6.4", "7.12 10.0"),
        (">7.2, <10", "7.9", "7.2.4 10.0.1"),
        ("!=3.9", "3.8.0 3.10.0+git1", "3.9.0+rocm7"),
    ],
)
def test_version_ranges(text, inside, outside):
    assert all(version in VersionRange.parse(text) for version in inside.split())
    assert not any(version in VersionRange.parse(text) for version in (*outside.split(), ""))


def test_an_expectation_holds_only_for_the_software_that_it_names(load):
    rule = '[[expect]]\nversions.rocm = 7.10\nbuild = "amd"\noutcome = "crash"\nreason = "x"'
    matrix = load(GRID + rule)
    (case,), expectations = expand(matrix), Expectations(matrix.expectations)
    assert expectations.of(case, {"rocm": "7.10.1", "build": "amd"}).outcomes == ("crash",)
    for versions in {"rocm": "7.1", "build": "amd"}, {"rocm": "7.10", "build": "debian"}, {}:
        assert expectations.of(case, versions) is None


def test_a_known_gap_ends_with_its_release():
    expectations = Expectations(load_matrix().expectations)
    case = case_from_id("gemm/gfx1030/triton/fp16/shape:128x128x128")
    assert expectations.of(case, {"triton": "3.9.0"}).outcomes == ("not_implemented",)
    assert expectations.of(case, {"triton": "3.10.0"}) is None
