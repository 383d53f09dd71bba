import shlex
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT, Ran
from tests.doubles import misbehaving

OWN_TESTS = """
import os
import numpy as np
import pytest
import triton
import triton.language as tl
from gfxmatrix import NUMPY_TYPES

@triton.jit
def double(source, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.load(source + tl.arange(0, N)) * 2)

@pytest.fixture
def size():
    return 64

@pytest.mark.gfxmatrix(dtypes=["half", "bf16"])
@pytest.mark.parametrize("warps", [4, 32])
def test_double(gpu, dtype, size, warps):
    values = np.arange(size).astype(NUMPY_TYPES[dtype])
    out = gpu.output(values.shape, values.dtype)
    double[(1,)](gpu.array(values), out, size, num_warps=warps)
    gpu.check(out, values * 2)

@pytest.mark.gfxmatrix(targets="wave32")
class TestOthers:
    def test_aborts(self, target):
        assert target == "gfx1151"
        os.abort()

    def test_skips(self):
        pytest.skip("not today")

    @pytest.mark.skip(reason="never")
    def test_is_skipped(self):
        raise AssertionError

def test_ordinary():
    assert "GFXMATRIX_DEVICE" not in os.environ
"""


def run_pytest(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments], cwd=folder, capture_output=True, text=True
    )
    return Ran(done.returncode, done.stdout + done.stderr, folder / "gfxmatrix-out")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["gfxmatrix"]')
    (tmp_path / "test_own.py").write_text(OWN_TESTS)
    return tmp_path


def test_a_project_that_does_not_ask_sees_nothing(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--device')"
    )
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it(): assert 'gfxmatrix' not in sys.modules"
    )
    ran = run_pytest(tmp_path, "--device=cpu")
    assert (ran.code, ran.out.exists()) == (0, False)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_marked_tests_run_on_each_target_and_datatype(project, workers):
    (project / "gfxmatrix.toml").write_text(
        '[[expect]]\nsuite = "tests"\ntest = "test_own.py::TestOthers::test_aborts"\n'
        'outcome = "crash"\nreason = "planted"'
    )
    (project / "test_skips.py").write_text(
        "import pytest\npytest.importorskip('absent')\npytestmark = pytest.mark.gfxmatrix"
    )
    ran = run_pytest(project, "--target", "gfx950,gfx1151", "-n", workers)
    assert ran.code == 1
    assert "2 failed, 7 passed, 3 skipped, 1 xfailed" in ran.output
    of_file = [one.id for one in ran.where(test="test_skips.py", cause="skipped")]
    assert sorted(ran.record.header.planned + of_file) == sorted(one.id for one in ran.results)
    failed = ran.where(outcome="out_of_resources")
    assert {(one.target, one.dtype, one.params["test"]) for one in failed} == {
        ("gfx950", dtype, "test_own.py::test_double[32]") for dtype in ("fp16", "bf16")
    }
    assert {one.evidence for one in ran.where(outcome="pass")} == {"emulated"}
    assert len(ran.where(outcome="not_run")) == 4


def test_a_marked_test_can_use_pytorch(project, pytorch):
    (project / "test_torch.py").write_text("""
import pytest, torch
from test_own import double

@pytest.mark.gfxmatrix(dtypes=[torch.float16])
@pytest.mark.parametrize("factor", [2, 3])
def test_it(factor):
    values = torch.arange(64, device="cuda").half()
    out = torch.empty_like(values)
    double[(1,)](values, out, 64)
    torch.testing.assert_close(out, values * factor)
""")
    ran = run_pytest(project, "test_torch.py", "--target", "gfx950")
    said = [(result.outcome, result.evidence) for result in ran.results]
    assert said == [("pass", "emulated"), ("wrong_result", "emulated")], ran.output


def test_odd_endings(project, monkeypatch):
    shutil.copy(ROOT / "tests/harness/marked_tests.py", project / "test_odd.py")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/doubles"))
    monkeypatch.setenv("SERVICE_KEY", "Q1w2\\e3R4t5Y6u7I8o9")
    ran = run_pytest(project, "test_odd.py", "--target", "gfx950")
    by_name = {one.params["test"].partition("::test_")[2]: one for one in ran.results}
    assert (ran.code, len(by_name)) == (1, 22)
    for name, result in by_name.items():
        assert (result.cause or result.outcome) == name.partition("__")[0], result.message
    assert {name for name, one in by_name.items() if one.verdict == "as_expected"} == {
        "pass__a_fixtures_changes_arrive",
        "pass__and_are_undone",
        "pass__with_capsys",
        "pass__with_a_shared_fixture",
        "wrong_result__expected_by_xfail",
    }
    assert by_name["failed__in_setup"].location == "test_odd.py:19"
    assert "no fixture 'no_such_fixture'" in by_name["failed__missing_fixture"].message
    written = b"".join(path.read_bytes() for path in ran.out.rglob("*.*") if path.is_file())
    assert (b"Q1w2" in written, b"e3R4" in written) == (False, False)


def test_an_xfail_that_is_added_as_a_test_runs_holds_for_that_case_alone(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/doubles"))
    (project / "test_own.py").write_text("""
import pytest
from acts import work

@pytest.mark.gfxmatrix(library="hip", dtypes=["fp32", "fp16", "bf16", "int8"])
def test_it(gpu, dtype, request):
    if dtype in ("fp32", "bf16"):
        request.applymarker(pytest.mark.xfail(raises=KeyError if dtype == "bf16" else Exception))
    if dtype == "int8":
        request.applymarker(pytest.mark.xfail(strict=True))
    work(gpu, **{} if dtype == "int8" else {"value": 8})
""")
    verdicts = ["as_expected", "regression", "regression", "unexpected_pass"]
    ran = run_pytest(project, "--target=gfx950")
    assert [one.verdict for one in ran.results] == verdicts
    ran = run_pytest(project, "--target=gfx950", "--runxfail", f"--resume={ran.record.path}")
    assert [one.verdict for one in ran.results] == [*["regression"] * 3, "as_expected"]


def test_a_marked_unittest_does_not_pass_on_no_target(project):
    (project / "test_own.py").write_text(
        "import pytest, unittest\n@pytest.mark.gfxmatrix\n"
        "class TestIt(unittest.TestCase):\n    def test_it(self): pass"
    )
    ran = run_pytest(project)
    assert (ran.code, "cannot run a unittest.TestCase" in ran.output) == (1, True)


def test_ordinary_tests_alone_leave_no_record(project):
    (project / "test_ids.py").write_text(
        "import pytest\n@pytest.mark.parametrize('name', ['gemm/gfx950/rocblas/fp16'])\n"
        "def test_ordinary_with_an_id_like_a_case(name): pass"
    )
    ran = run_pytest(project, "-k", "ordinary", "-n1")
    assert (ran.code, ran.out.exists()) == (0, False)


def test_a_target_that_no_test_is_marked_for_is_not_green(project):
    arguments = ["-k", "ordinary or TestOthers"]
    ran = run_pytest(project, *arguments, "--target", "gfx950")
    assert (ran.code, "Nothing ran on gfx950" in ran.output) == (3, True)
    (project / "pytest.ini").write_text("[pytest]\naddopts = --target=gfx950")
    assert run_pytest(project, *arguments).code == 0


def test_mistakes_exit_2(project):
    ran = run_pytest(project, "--target", "gfx95")
    assert (ran.code, "Did you mean 'gfx950'" in ran.output) == (2, True)
    (project / "test_own.py").write_text(OWN_TESTS.replace("dtypes=", "dtype="))
    ran = run_pytest(project)
    assert (ran.code, "Did you mean 'dtypes'" in ran.output) == (2, True)


def test_plain_pytest_runs_the_suites(tmp_path):
    options = [
        "--out",
        tmp_path / "gfxmatrix-out",
        "-o",
        f"cache_dir={tmp_path}",
        "-k",
        "softmax and warps:16",
    ]
    ran = run_pytest(ROOT, "suites", "--target", "gfx950", "--dtype", "fp32", *options)
    ran.out = tmp_path / "gfxmatrix-out"
    assert [result.id for result in ran.results] == [
        "resources/gfx950/triton/fp32/kernel:softmax/warps:16/width:4000"
    ]
    assert ran.code == 0


def test_last_failed(gfx):
    gfx("run", matrix=misbehaving(["work", "fail"]))
    assert [result.params["act"] for result in gfx("run", "--", "--lf").results] == ["fail"]
    assert gfx("run", "--", "-k", "nowhere").code == 2


def test_a_project_with_its_own_device_option_takes_the_prefixed_plugin(project):
    (project / "conftest.py").write_text(
        'pytest_plugins = ["gfxmatrix.prefixed"]\n'
        "def pytest_addoption(parser): parser.addoption('--device')"
    )
    ran = run_pytest(project, "--device=cpu", "--gfx-target=gfx1151", "-k", "aborts", "-n", "1")
    (result,) = ran.results
    again = run_pytest(project, *shlex.split(result.reproduce)[1:])
    assert [(one.id, one.outcome) for one in again.results] == [(result.id, "crash")]


SHARED = """
import os, pytest

@pytest.fixture(scope="session")
def log():
    print("setup", file=open("log", "a"))
    yield
    print("teardown", file=open("log", "a"))

@pytest.fixture
def value():
    import helper
    return helper.VALUE + int(open("more").read()) + int(os.environ.get("MORE", 0))
"""
USES_SHARED = """
import acts, pytest
@pytest.mark.gfxmatrix(library="hip", dtypes=["fp16", "fp32"])
def test_it(gpu, log, value): acts.work(gpu, value)
"""


@pytest.fixture
def shared(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/doubles"))
    (tmp_path / "unit").mkdir()
    files = {"conftest.py": 'pytest_plugins = ["gfxmatrix"]', "helper.py": "VALUE = 7", "more": "0"}
    files |= {"unit/conftest.py": SHARED}
    files |= dict.fromkeys(["unit/test_a.py", "unit/test_b.py"], USES_SHARED)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return lambda *words: run_pytest(tmp_path, "--target=gfx950", *words)


def test_resume_sees_what_a_test_imports_and_reads(shared, tmp_path, monkeypatch):
    first = shared()
    assert (first.code, (tmp_path / "log").read_text()) == (0, "setup\nteardown\n"), first.output
    copied = shared("--resume", first.record.path).record
    assert [bool(one.answered_at) for one in copied.results] == [True] * 4
    assert {"helper.py", "more", "conftest.py"} <= copied.results[0].inputs.keys()
    with monkeypatch.context() as patch:
        patch.setenv("MORE", "1")
        assert shared("--resume", copied.path).outcomes() == {"wrong_result"}
    (tmp_path / "helper.py").write_text("VALUE = 77")
    assert shared("--resume", copied.path).outcomes() == {"wrong_result"}


def test_a_file_that_gives_no_tests_is_in_the_record(shared, tmp_path):
    (tmp_path / "unit/test_a.py").write_text(f"import absent{USES_SHARED}")
    (tmp_path / "unit/test_b.py").write_text(
        f"import pytest; pytest.importorskip('x'){USES_SHARED}"
    )
    (tmp_path / "test_c.py").write_text("def test_ordinary(): pass")
    ran = shared("--continue-on-collection-errors")
    said = [(one.params["test"], one.cause or one.outcome) for one in ran.results]
    assert (ran.code, said) == (1, [("unit/test_a.py", "failed"), ("unit/test_b.py", "skipped")])


def test_a_required_target_without_a_test_is_in_the_record(project):
    ran = run_pytest(project, "--target=gfx950,gfx1151", "--require=emulated", "-k", "is_skipped")
    assert (ran.code, ran.where(suite="runner")[0].message) == (3, "there is no case for gfx950")
