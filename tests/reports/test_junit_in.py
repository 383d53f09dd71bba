import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.harness.common.redaction import Redactor
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.matrix.record import read_record
from gfxmatrix.matrix.results import exit_code
from gfxmatrix.reports.inputs.junit import Stated, read_junit
from tests.conftest import needs
from tests.reports.made_up import Site, cli

STATED = ["--target", "MI355X", "--evidence", "hardware"]
TESTS = """
import pytest

@pytest.mark.parametrize("dtype", ["bfloat16"])
def test_double_buffer(dtype):
    pass

def test_lds():
    raise RuntimeError("out of resource: shared memory, Required: 196608, Hardware limit: 163840.")

def test_quoted():
    status = "rocblas_status_not_implemented"
    assert 1 == 2

def test_no_gpu():
    raise RuntimeError("No HIP GPUs are available")

def test_skipped():
    pytest.skip("needs two GPUs")

@pytest.mark.xfail(reason="tracked")
def test_known():
    assert False
"""
GTEST = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="AllTests"><testsuite name="_/gemm_ex" timestamp="2026-03-01T02:00:00.000">
<testcase name="blas3/quick_gemm_ex_bf16_rbf16_r_NN" status="run" time="0.1" classname="_/gemm_ex">
  <failure message="got rocblas_status_not_implemented" type=""><![CDATA[gemm.hpp:1]]></failure>
</testcase>
<testcase name="blas3/1" value_param="{ a_type: &quot;f32_r&quot; }" classname="_/gemm_ex"/>
<testcase name="blas3/quick_gemm_ex_f32_cf32_c_NN" status="notrun" classname="_/gemm_ex"/>
<testcase name="blas3/1" time="nan" classname="_/gemm_ex"/>
</testsuite></testsuites>
"""


def imported(path, *options):
    cli("report", path, "--out", path.parent, *STATED, *options)
    (run,) = (path.parent / "runs").iterdir()
    return read_record(run).results


def test_pytests_own_output(tmp_path):
    (tmp_path / "test_them.py").write_text(TESTS)
    subprocess.run([sys.executable, "-m", "pytest", "-q", "--junitxml=in.xml"], cwd=tmp_path)
    results = imported(tmp_path / "in.xml")
    assert [(r.dtype, r.outcome, r.evidence, r.verdict) for r in results] == [
        ("bf16", "pass", "hardware", "as_expected"),
        ("any", "out_of_resources", "hardware", "regression"),
        ("any", "failed", "hardware", "regression"),
        ("any", "runner_fault", "none", "none"),
        ("any", "not_run", "none", "none"),
        ("any", "failed", "hardware", "as_expected"),
    ]
    assert (results[1].target, results[1].required, results[1].limit) == ("gfx950", 196608, 163840)


def test_googletest_output_imported_twice_is_one_run(tmp_path):
    (path := tmp_path / "in.xml").write_text(GTEST)
    imported(path, "--library", "rocBLAS")
    results = imported(path, "--library", "rocBLAS")
    assert [(r.library, r.dtype, r.outcome) for r in results] == [
        ("rocblas", "bf16", "not_implemented"),
        ("rocblas", "fp32", "pass"),
        ("rocblas", "any", "not_run"),
        ("rocblas", "any", "pass"),
    ]


def test_a_secret_in_a_message_is_hidden(tmp_path, monkeypatch):
    monkeypatch.setenv("OUR_TOKEN", "made-up-secret")
    (path := tmp_path / "in.xml").write_text(GTEST.replace("gemm.hpp", "made-up-secret"))
    assert imported(path)[0].native == "***:1"


def test_imported_failures_can_be_accepted(tmp_path):
    (path := tmp_path / "in.xml").write_text(GTEST)
    command = ["report", path, "--out", tmp_path / "site", *STATED, "--exit-code"]
    cli(*command, exits=1)
    cli("accept", tmp_path / "site", "--matrix", tmp_path / "ours.toml")
    cli(*command, "--matrix", tmp_path / "ours.toml", exits=0)


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (GTEST, STATED[:2], "--evidence"),
        (GTEST, [*STATED[2:], "--target", "cdna"], "JUnit is for one"),
        (GTEST[:200], STATED, "not JUnit XML"),
        ("<html/>", STATED, "not JUnit XML"),
        ("<testsuite>" * 5000 + "</testsuite>" * 5000, STATED, "no test case"),
        ("<testsuites/>", STATED, "no test case"),
    ],
    ids=["evidence", "targets", "cut", "other", "deep", "empty"],
)
def test_refusals(text, options, said, tmp_path):
    (path := tmp_path / "in.xml").write_text(text)
    assert said in cli("report", path, "--out", tmp_path, *options, exits=2).stderr


FAILED = '<testcase name="bad"><failure message="no"/></testcase>'


@pytest.mark.parametrize(
    ("more", "exits"),
    [
        ("", 0),
        (FAILED, 1),
        (f"<testsuites><testsuite>{FAILED}</testsuite></testsuites>", 1),
        ('<testsuite name="set_up"><error message="no"/></testsuite>', 1),
        ('<testsuite failures="1"><testcase name="bad" status="fail"/></testsuite>', 1),
        ('<testsuite failures="1"><testcase name="bad"/></testsuite>', 2),
        (f'{FAILED}<testsuite errors="1"><testcase name="other"/></testsuite>', 2),
        ('<testcase name="flaky"><flakyFailure message="no"/></testcase>', 1),
        ('<testcase time="0.000"/>', 3),
    ],
)
def test_no_failure_is_lost_wherever_it_stands(more, exits, tmp_path):
    passed = '<testsuite failures="0"><testcase name="good"/></testsuite>'
    (path := tmp_path / "in.xml").write_text(f"<testsuites>{passed}{more}</testsuites>")
    cli("report", path, "--out", tmp_path, "--exit-code", *STATED, exits=exits)


def gtest(day, slow, gemm):
    """GoogleTest's file for two suites. It dates one that never started to 1970."""
    stamp = f"2026-03-0{day}T02:00:00.000"
    first = "1970-01-01T00:00:00.000" if "DISABLED" in slow else stamp
    return f"""<testsuites timestamp="{stamp}" name="AllTests">
<testsuite name="slow" timestamp="{first}"><testcase classname="slow" {slow}/></testsuite>
<testsuite name="gemm" timestamp="{stamp}">
<testcase classname="gemm" name="bf16" file="gemm.cc" line="4" status="run">{gemm}</testcase>
</testsuite></testsuites>"""


RAN = 'name="big" status="run" result="completed"'
WRONG = '<failure message="gemm.cc:9&#x0A;Value of: ok">gemm.cc:9\nValue of: ok</failure>'


def two_nights(tmp_path, slow, gemm, exits):
    for day, text in (1, gtest(1, RAN, "")), (2, gtest(2, slow, gemm)):
        (path := tmp_path / f"{day}.xml").write_text(text)
        cli("report", path, "--out", tmp_path, *STATED)
    cli("report", tmp_path / "runs", "--out", tmp_path, "--exit-code", exits=exits)
    return Site(tmp_path)


def test_a_suite_dated_1970_does_not_turn_a_regression_into_a_fix(tmp_path):
    site = two_nights(tmp_path, 'name="DISABLED_big" status="notrun"', WRONG, exits=1)
    assert site.headline == "1 case regressed, 1 answer lost (1 of 2 cases answered)"
    assert "Value of: ok%0Agemm.bf16 at gemm.cc:9" in site.errors[0]


def test_a_test_that_now_skips_itself_has_lost_its_answer(tmp_path):
    two_nights(tmp_path, 'name="big" status="run" result="skipped"', "", exits=3)


def test_a_module_that_now_skips_itself_has_lost_its_tests(tmp_path):
    (tmp_path / "test_other.py").write_text("def test_it(): pass")
    for name, start in ("first", ""), ("second", "import pytest; pytest.importorskip('absent')"):
        (tmp_path / "test_them.py").write_text(f"{start}\ndef test_it(): pass")
        subprocess.run([sys.executable, "-m", "pytest", f"--junitxml={name}.xml"], cwd=tmp_path)
        cli("report", tmp_path / f"{name}.xml", "--out", tmp_path, *STATED)
    cli("report", tmp_path / "runs", "--out", tmp_path, "--exit-code", exits=3)
    assert "test_them.test_it" in Site(tmp_path).errors[0]


def test_a_time_in_another_zone_is_not_in_the_future(tmp_path):
    (path := tmp_path / "in.xml").write_text(GTEST.replace("2026-03", "2999-03"))
    assert "future" not in cli("report", path, "--out", tmp_path, *STATED).output


def test_one_files_pass_does_not_hide_anothers_failure(tmp_path):
    (tmp_path / "debug.xml").write_text(gtest(1, RAN, WRONG))
    (tmp_path / "release.xml").write_text(gtest(2, RAN, ""))
    cli("report", *tmp_path.glob("*.xml"), "--out", tmp_path, *STATED, "--exit-code", exits=1)


def test_ctests_own_output(tmp_path):
    needs(shutil.which("ctest"), "CTest")
    (tmp_path / "CTestTestfile.cmake").write_text("""
add_test(passes true)
add_test(fails false)
add_test(no_program /nonexistent/program)
add_test(no_file true)
set_tests_properties(no_file PROPERTIES REQUIRED_FILES /nonexistent/file)
add_test(skips sh -c "exit 77")
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
add_test(disabled true)
set_tests_properties(disabled PROPERTIES DISABLED TRUE)
""")
    subprocess.run(["ctest", "--output-junit", "in.xml"], cwd=tmp_path, capture_output=True)
    results = imported(tmp_path / "in.xml")
    assert [one.outcome for one in results] == ["pass", *["failed"] * 3, "not_run", "not_run"]
    again = subprocess.run(results[1].reproduce, shell=True, cwd=tmp_path, capture_output=True)
    assert b"1 tests failed out of 1" in again.stdout


@pytest.mark.parametrize(
    ("message", "printed", "outcome"),
    [
        ("SEGFAULT", "", "crash"),
        ("Subprocess aborted", "", "crash"),
        ("Subprocess aborted", "rocBLAS error: Cannot read TensileLibrary.dat", "missing_kernels"),
        ("Timeout", "", "timeout"),
        ("Failed", "", "failed"),
    ],
)
def test_how_a_ctest_test_ended(message, printed, outcome, tmp_path):
    (path := tmp_path / "in.xml").write_text(
        '<testsuite><testcase name="a" classname="a" status="fail">'
        f'<failure message="{message}"/><system-out>{printed}</system-out></testcase></testsuite>'
    )
    assert imported(path)[0].outcome == outcome


def test_a_missing_fixture_is_one_finding_that_names_its_tests(tmp_path):
    tests = "".join(f"def test_{name}(absent): pass\n" for name in "abc")
    (tmp_path / "test_them.py").write_text(f"{tests}def test_d():\n    assert 1 == 2\n")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "--junitxml=in.xml"], cwd=tmp_path)
    imported(tmp_path / "in.xml")
    fixture, assertion = Site(tmp_path).errors
    assert "3 cases. fixture 'absent' not found" in fixture
    assert "test_them.test_c at " in fixture
    assert "test_them.test_d at test_them.py:5" in assertion


def test_a_secret_is_hidden_in_names_and_before_any_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("OUR_KEY", secret := "first-line-of-it\nsecond-line-of-it")
    text = secret.replace("\n", "&#10;")
    (path := tmp_path / "in.xml").write_text(
        f'<testsuite hostname="{text}"><testcase name="a[{text}]">'
        f'<failure message="{"x" * 585} {text}">{text}</failure></testcase></testsuite>'
    )
    imported(path)
    for file in tmp_path.rglob("*.*"):
        assert file == path or b"first-line" not in file.read_bytes(), file


def element(tag, attributes, children):
    made = ElementTree.Element(tag, attributes)
    made.extend(children)
    return made


TAGS = st.sampled_from(["testsuite", "testcase", "testcase", "failure", "error", "skipped", "x"])
KEYS = st.sampled_from(["name", "classname", "status", "time", "timestamp", "message", "type"])
VALUES = st.sampled_from(["", "a", "notrun", "fail", "1e999", "0001-01-01", "pytest.xfail"])
ATTRIBUTES = st.dictionaries(KEYS, VALUES)
TREES = st.recursive(
    st.just([]),
    lambda inner: st.lists(st.builds(element, TAGS, ATTRIBUTES, inner), max_size=3),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(children=TREES)
def test_any_tree_is_read_or_refused_and_none_with_a_failure_is_green(children, tmp_path_factory):
    root = element("testsuites", {}, children)
    ElementTree.ElementTree(root).write(path := tmp_path_factory.getbasetemp() / "tree.xml")
    stated = Stated("gfx950", Evidence.HARDWARE, "ours", "")
    try:
        results = read_junit(path, stated, Expectations([]), Redactor({})).results
    except UsageError:
        return
    assert exit_code(results) or not {"failure", "error"} & {one.tag for one in root.iter()}


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ('status="run" result="completed">', 0),
        ('status="run" result="timeout">', 1),
        ('status="crashed">', 1),
        ('failures="1">', 1),
        ("><Failure/>", 1),
        ('><x:failure xmlns:x="x"/>', 1),
        ("><rerunFailure/>", 1),
        ('result="interrupted">', 3),
    ],
)
def test_only_what_says_that_it_passed_is_a_pass(tmp_path, case, code):
    path = tmp_path / "a.xml"
    path.write_text(
        f'<testsuite><testcase name="a"/><testcase name="b" {case}</testcase></testsuite>'
    )
    stated = Stated("gfx950", Evidence.HARDWARE, "tests", "")
    assert exit_code(read_junit(path, stated, Expectations([]), Redactor({})).results) == code


@pytest.mark.parametrize(
    ("outer", "inner", "code"),
    [
        ("", 'tests="5"', 3),
        ('tests="5"', 'tests="1"', 3),
        ('tests="1"', 'tests="1"', 0),
        ('tests="0"', 'tests="many"', 0),
        ("", 'tests="5" hostname="tbd"', 0),
        ("", 'tests="5" doctest_version="2.4"', 0),
    ],
)
def test_tests_that_are_counted_and_not_listed_have_no_answer(tmp_path, outer, inner, code):
    file = tmp_path / "a.xml"
    file.write_text(
        f"<testsuites {outer}><testsuite {inner}><testcase name='a'/></testsuite></testsuites>"
    )
    cli("report", file, *STATED, "--out", tmp_path, "--exit-code", exits=code)
    assert ("counts 4 tests more than it lists" in Site(tmp_path).summary) == bool(code)
    (tmp_path / "rules.toml").write_text(
        'expect = [{ suite = "tests", test = "(unlisted)", cause = "unknown", reason = "r" }]'
    )
    cli(
        "report",
        file,
        *STATED,
        "--out",
        tmp_path,
        "--exit-code",
        "--matrix",
        tmp_path / "rules.toml",
    )
