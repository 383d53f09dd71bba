import subprocess
import sys

import pytest

from gfxmatrix.matrix.record import read_record
from tests.reports.made_up import cli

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
        (GTEST, [*STATED, "--target", "cdna"], "JUnit is for one"),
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
