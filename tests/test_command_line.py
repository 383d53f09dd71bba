"""What people really type."""

import errno
import shlex
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest

from gfxmatrix.harness.run.recorder import make_header
from gfxmatrix.matrix.file import load_matrix
from tests.conftest import GFXMATRIX
from tests.doubles import HERE, misbehaving
from tests.reports.made_up import cli, record, result, save

SECOND_SUITE = """
[define.suite.second]
tests = "{}"
libraries = "triton"
dtypes = "fp32"
axes.act.default = "fail"
[[grid.second]]
"""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-n banana", "-n takes a number or auto, not 'banana'."),
        ("-n -1", "-n takes a number or auto, not '-1'."),
        ("gfx950", "'gfx950' needs an option, such as --target, before it."),
        ("--shard 3/3", "1 cases cannot make 3 shards."),
        ("--shard banana", "a shard is written like 2/4, not 'banana'."),
        ("--out gfxmatrix.toml", "cannot write to gfxmatrix.toml: File exists."),
        ("--resume .", "cannot read .: Is a directory."),
    ],
)
def test_a_mistake_gets_one_line(gfx, words, message):
    ran = gfx("run", *words.split(), matrix=misbehaving(["work"]))
    assert (ran.code, ran.output) == (2, f"gfxmatrix: {message}\n")


def test_a_matrix_in_a_pipe_is_not_taken_for_an_empty_one(tmp_path):
    words = [*GFXMATRIX, "run", "--matrix", "/dev/stdin"]
    done = subprocess.run(words, input=b'targets = "gfx950"', cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"not a pipe" in done.stderr) == (2, True)


def test_pytests_usual_options_need_no_dashes_before_them(gfx):
    ran = gfx("run", "-v", "-x", "-k", "not widen", matrix=misbehaving(["widen", "fail", "work"]))
    assert [one.outcome for one in ran.results] == ["failed", "not_run"]
    assert "act:fail/number:1] FAILED" in ran.output
    assert [one.params["act"] for one in gfx("run", "--lf").results] == ["fail"]


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_mistyped_expression_leaves_no_record(gfx, workers):
    ran = gfx("run", "-n", workers, "-k", "work and (", matrix=misbehaving(["work"]))
    assert (ran.code, (ran.out / "runs").exists()) == (2, False), ran.output


@pytest.mark.parametrize(
    ("source", "workers", "message"),
    [
        ("def check_it(case, gpu): pass", "0", "the suite second has no test to run"),
        ("def test_it(): pass", "1", "the suite second has no test to run"),
        ("import pytest; pytest.importorskip('absent')", "0", "must not skip itself"),
        ("import absent", "0", "No module named 'absent'"),
        ("import absent", "1", "No module named 'absent'"),
    ],
)
def test_a_suite_that_cannot_run_is_not_passed_over(gfx, tmp_path, source, workers, message):
    (tmp_path / "second.py").write_text(source)
    ran = gfx("run", "-n", workers, matrix=misbehaving(["work"]) + SECOND_SUITE.format("second.py"))
    assert (ran.code, message in ran.output) == (2, True), ran.output
    assert not (ran.out / "runs").exists()


def test_two_suites_can_share_a_file(gfx):
    ran = gfx("run", matrix=misbehaving(["work"]) + SECOND_SUITE.format(HERE / "acts.py"))
    assert {one.suite: one.outcome for one in ran.results} == {"acts": "pass", "second": "failed"}


def test_the_folders_own_pytest_settings_are_ignored(gfx, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --absent")
    (tmp_path / "conftest.py").write_text("raise SystemExit")
    assert gfx("run", matrix=misbehaving(["work"])).code == 0


def test_a_resumed_run_keeps_to_its_own_device_and_expectations(gfx):
    first = gfx("run", matrix=misbehaving(["fail"])).record.path
    known = '[[expect]]\nact = "fail"\noutcome = "failed"\nreason = "known"'
    assert gfx("run", "--resume", first, matrix=misbehaving(["fail"]) + known).code == 0
    assert gfx("run", "--resume", first, "--device", "hardware").code == 3


def test_a_terminal_without_unicode_costs_only_the_symbols(gfx):
    ran = gfx("run", matrix=misbehaving(["work"]), env={"PYTHONIOENCODING": "latin-1"})
    assert (ran.code, "fp32 ? emul" in ran.output) == (0, True), ran.output


def test_a_full_disk_is_no_traceback():
    done = subprocess.run(
        f"{shlex.join(GFXMATRIX)} list >/dev/full", shell=True, capture_output=True
    )
    assert done.returncode
    assert done.stderr.startswith(b"gfxmatrix: [Errno 28]")


def test_an_interrupted_command_is_not_an_unexpected_result(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "glob", interrupt)
    assert "interrupted" in cli("list", exits=3).output


def test_a_folder_does_not_differ_from_itself(tmp_path):
    for day, outcome in enumerate(["pass", "not_run", "crash"]):
        save(tmp_path, record(result(outcome), day=day))
    assert "No case changed" in cli("diff", tmp_path, tmp_path).output


def test_report_does_not_pretend_to_judge_records_anew(tmp_path):
    path = save(tmp_path, record(result()))
    said = cli("report", path, "--out", tmp_path, "--matrix", "any.toml", exits=2).output
    assert "--matrix is for JUnit" in said


def test_last_failed_forgets_no_suite(gfx, tmp_path):
    (tmp_path / "second.py").write_text("def test_it(case, gpu): raise RuntimeError")
    built_in = """
[[grid.gemm]]
library = "triton"
dtype = "tf32"
[[expect]]
suite = "gemm"
outcome = "crash"
reason = "planted"
"""
    gfx("run", matrix=misbehaving(["work", "fail"]) + SECOND_SUITE.format("second.py") + built_in)
    assert sorted(one.suite for one in gfx("run", "--lf").results) == ["acts", "gemm", "second"]


def test_a_stack_that_is_not_there_is_a_runner_fault(gfx):
    ran = gfx("run", matrix=misbehaving(["work"], more='stacks.a = {}\nstacks.b.path = "mistyped"'))
    assert (ran.code, ran.outcomes(stack="a")) == (3, {"pass"})
    assert "there is no folder" in ran.where(outcome="runner_fault")[0].message


@pytest.mark.parametrize(
    "words", ["run --matrix a --matrix=b", "run -k a -k b", "gate --list gfx90a --list gfx942"]
)
def test_an_input_that_would_be_dropped_is_refused(words):
    assert "takes one value, and was given 2" in cli(*words.split(), exits=2).stderr


@pytest.mark.parametrize(
    ("error", "code"),
    [(OSError(errno.ENOSPC, "full"), 3), (OSError(errno.ENOENT, "absent"), 2), (KeyError(), 3)],
)
def test_only_the_users_mistakes_exit_2(monkeypatch, error, code):
    monkeypatch.setattr("gfxmatrix.matrix.file.load_matrix", Mock(side_effect=error))
    cli("list", exits=code)


def test_ctrl_c_before_the_first_case_exits_3(gfx, tmp_path):
    (tmp_path / "early.py").write_text("raise KeyboardInterrupt")
    assert gfx("run", matrix=SECOND_SUITE.format("early.py")).code == 3


def test_the_header_names_the_version_that_would_be_imported(tmp_path, monkeypatch):
    (tmp_path / "triton-1.2.3.dist-info").mkdir()
    (tmp_path / "triton-1.2.3.dist-info/METADATA").write_text("Name: triton\nVersion: 1.2.3")
    monkeypatch.syspath_prepend(tmp_path)
    assert make_header([], {}, load_matrix()).versions["triton"] == "1.2.3"
