"""Whole runs on the virtual device, with faults planted in the cases and around them."""

import base64
import os
import re
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import GFXMATRIX, Ran, needs
from tests.doubles import misbehaving
from tests.reports.made_up import record, write_reports
from tests.reports.made_up import result as made_up

PLANTED = {
    "work": "pass",
    "widen": "fallback",
    "refuse": "not_implemented",
    "offer_nothing": "no_solution",
    "lack_kernels": "missing_kernels",
    "overflow": "out_of_resources",
    "miscompile": "compile_error",
    "miscalculate": "wrong_result",
    "fail": "failed",
    "crash": "crash",
    "hang": "timeout",
    "use_a_gap": "not_run",
}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_each_outcome_arrives_in_the_terminal_the_record_junit_and_the_page(gfx, tmp_path):
    gfx("run", matrix=misbehaving(["work"]))  # builds the kernel, which the deadline would cut off
    matrix = misbehaving([*PLANTED, "lose_the_device"], more="timeout = 4")
    ran = gfx("run", "--", "-v", matrix=matrix)
    assert ran.code == 3
    assert {act: ran.outcomes(act=act).pop() for act in PLANTED} == PLANTED
    assert ran.outcomes(suite="runner") == {"runner_fault"}
    assert ran.outcomes(act="lose_the_device") == {"not_run"}
    junit = ElementTree.parse(ran.out / "junit.xml")
    page = (ran.out / "index.html").read_text()
    for packed in re.findall(r'"(eF[\w+/=]{40,})"', page):  # what a cell opens to
        page += zlib.decompress(base64.b64decode(packed)).decode()
    for result in ran.results:
        assert re.search(result.outcome.replace("_", "[_ ]"), page)
        name = "fault 1 on gfx950" if result.suite == "runner" else result.id
        (case,) = (one for one in junit.iter("testcase") if name in one.get("name"))
        if result.outcome == "pass":
            assert not {"failure", "error", "skipped"} & {child.tag for child in case}
        else:
            assert str(result.outcome) in ElementTree.tostring(case, "unicode")
            assert re.search(result.outcome.replace("_", "[_ ]"), ran.output, re.IGNORECASE)
    assert "last words" in ran.where(act="crash")[0].native
    (overflow,) = ran.where(act="overflow")
    assert (overflow.resource, overflow.required, overflow.limit) == ("threads", 2048, 1024)
    assert not any(map(is_alive, (tmp_path / "hanging").read_text().split()))


def test_the_kinds_of_wrong_result(gfx):
    kinds = {"miscalculate": "inaccurate", "stop_short": "unwritten", "overrun": "out_of_bounds"}
    ran = gfx("run", matrix=misbehaving(kinds))
    assert {result.params["act"]: result.wrong for result in ran.results} == kinds
    assert ran.code == 1


def test_the_first_line_names_the_device(gfx):
    ran = gfx("run", matrix=misbehaving(["work"]))
    assert "gfx950 on the virtual device" in ran.output.splitlines()[0]
    assert f"Report: {ran.out / 'index.html'}" in ran.output
    assert (ran.code, ran.results[0].evidence) == (0, "emulated")
    again = gfx(*ran.results[0].reproduce.split()[1:])
    assert [(one.id, one.outcome) for one in again.results] == [(ran.results[0].id, "pass")]


def test_a_target_on_which_nothing_ran_is_not_green(gfx):
    assert gfx("run", matrix=misbehaving(["nothing"])).code == 3
    matrix = misbehaving(["work"]) + '[[exclude]]\ntarget = "gfx1151"'
    ran = gfx("run", "--target", "gfx950,gfx1151", matrix=matrix)
    assert ran.code == 3
    assert "Nothing ran on gfx1151" in ran.output


def test_expectations_decide_the_exit_code(gfx):
    def code(act, outcome):
        expect = f'[[expect]]\nact = "{act}"\noutcome = "{outcome}"\nreason = "known"\n'
        ran = gfx("run", matrix=misbehaving(["work", "refuse"]) + expect)
        return ran.code, "matches no case" in ran.output

    assert code("refuse", "not_implemented") == (0, False)
    assert code("refuse", "crash") == (1, False)
    assert code("other", "crash") == (1, True)


def test_a_library_that_aborts_on_every_case_costs_one_more_process(gfx, tmp_path):
    ran = gfx("run", matrix=misbehaving(["abort_at_start"], count=30))
    assert [result.outcome for result in ran.results] == ["crash"] * 30
    assert len({line.split()[0] for line in (tmp_path / "starts").read_text().splitlines()}) == 2


def test_a_killed_worker_costs_one_case(gfx):
    ran = gfx("run", matrix=misbehaving(["work", "be_killed", "slow"]))
    assert [result.outcome for result in ran.results] == ["pass", "crash", "pass"]


def test_a_killed_xdist_worker_leaves_its_case_unanswered(gfx):
    ran = gfx("run", "-n", "2", matrix=misbehaving(["work", "kill_pytest", "slow"]))
    assert ran.outcomes(act="kill_pytest") == {"not_run"}
    assert ran.outcomes(act="work") | ran.outcomes(act="slow") == {"pass"}
    assert ran.code == 3


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_run_that_is_cut_off_keeps_its_results_and_leaves_no_process(tmp_path, number, workers):
    (tmp_path / "gfxmatrix.toml").write_text(misbehaving(["work", "hang", "slow"]))
    write_reports([record(made_up())], tmp_path / "gfxmatrix-out")
    run = subprocess.Popen(
        [*GFXMATRIX, "run", "-n", workers],
        cwd=tmp_path,
        # A shell's background job would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((tmp_path / "hanging").exists)
    ran = Ran(0, "", tmp_path / "gfxmatrix-out")
    wait_for(lambda: ran.results[0].outcome == "pass")
    run.send_signal(number)
    assert run.wait(60) == (-9 if number == signal.SIGKILL else 3)
    assert [result.outcome for result in ran.results] == ["pass", "not_run", "not_run"]
    wait_for(lambda: not any(map(is_alive, (tmp_path / "hanging").read_text().split())), 20)
    for name, words in ("index.html", "Out of date"), ("badges/gfx950.svg", "run not finished"):
        assert (words in (ran.out / name).read_text()) == (number == signal.SIGKILL)


def test_resume_runs_only_what_is_missing(gfx, tmp_path):
    cut = gfx("run", "--", "-x", matrix=misbehaving(["work", "fail", "slow"])).record
    assert [result.outcome for result in cut.results] == ["pass", "failed", "not_run"]
    before = cut.path.read_bytes()
    (tmp_path / "starts").unlink()
    ran = gfx("run", "--resume", cut.path)
    assert [result.outcome for result in ran.results] == ["pass", "failed", "pass"]
    assert (tmp_path / "starts").read_text().split()[1::2] == ["slow"]
    assert (ran.code, cut.path.read_bytes()) == (1, before)


def test_a_full_disk_leaves_a_record_that_opens(gfx, tmp_path):
    can_mount = subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0
    needs(can_mount, "mount namespaces")
    (tmp_path / "small").mkdir()
    script = (
        'mount -t tmpfs -o size=32k none small && "$@"; code=$?; '
        "mkdir gfxmatrix-out; cp -r small/runs gfxmatrix-out; exit $code"
    )
    prefix = ["unshare", "-rm", "sh", "-c", script, "sh"]
    ran = gfx("run", "--out", "small", matrix=misbehaving(["work"], count=200), prefix=prefix)
    assert ran.code == 3
    assert "No space left on device" in ran.output
    assert ran.outcomes() == {"pass", "not_run"}
    assert "Traceback" not in ran.output


def test_no_secret_reaches_a_record_or_a_report(gfx):
    secret = "s3cr3t-value-of-the-runner"
    env = {"MY_TOKEN": secret, "TRITON_REMOTE_PASSWORD": "short", "HSA_XNACK": "0"}
    ran = gfx("run", matrix=misbehaving(["fail"]), env=env)
    assert "cannot reach" in ran.results[0].message
    assert ran.record.header.environment["HSA_XNACK"] == "0"
    assert ran.record.header.environment["TRITON_REMOTE_PASSWORD"] == "***"
    for path in ran.out.rglob("*.*"):
        if path.is_file():
            assert secret.encode() not in path.read_bytes()
            assert b"hunter2" not in path.read_bytes()


def test_two_runs_share_a_cold_cache_and_an_output_folder_with_awkward_names(tmp_path):
    folder = tmp_path / "données d'été"
    folder.mkdir()
    (folder / "gfxmatrix.toml").write_text(misbehaving(["work"]))
    # With no PATH there is no C compiler, and no git.
    env = {**os.environ, "GFXMATRIX_CACHE": str(folder / "le cache"), "PATH": ""}
    softmax = "resources/gfx950/triton/fp32/kernel:softmax/warps:4/width:1000"
    runs = [
        subprocess.Popen([*GFXMATRIX, "run", "--case", softmax, *more], cwd=folder, env=env)
        for more in ([], ["--case", "acts/gfx950/hip/fp32/act:work"])
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(list(folder.glob("gfxmatrix-out/runs/*"))) == 2

    for path in filter(Path.is_file, (folder / "le cache").glob("builds/*/*")):
        path.write_bytes(path.read_bytes()[:20])
    damaged = subprocess.run([*GFXMATRIX, "run", "--case", softmax], cwd=folder, env=env)
    assert damaged.returncode == 0


def test_launchers_and_emulators(gfx):
    stacks = f"""
[stacks.noisy]
launcher = ["sh", "-c", "printf 'a banner'; env -i \\"$@\\"", "sh"]
python = "{sys.executable}"
[stacks.broken]
launcher = "sh -c 'echo no such image >&2; exit 125'"
"""
    ran = gfx("run", matrix=misbehaving(["work"]) + stacks)
    assert ran.outcomes(stack="noisy") == {"pass"}
    assert ran.outcomes(stack="broken") == {"runner_fault", "not_run"}
    assert "no such image" in ran.where(suite="runner")[0].message
