"""`plan`, and the workflows that run its jobs."""

import http.server
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.plan import SMALL_IMAGE
from tests.conftest import needs
from tests.reports.made_up import cli

ROOT = Path(__file__).parents[1]


@pytest.fixture
def plan(tmp_path):
    def make(text, *options, exits=0):
        (path := tmp_path / "our matrix.toml").write_text(f'suites = "resources"\n{text}')
        done = cli("plan", "--matrix", path, *options, exits=exits)
        (tmp_path / "plan.json").write_text(done.stdout)
        return done.stderr if exits else json.loads(done.stdout)["include"]

    return make


def test_by_default_only_gfx950_gets_a_self_hosted_runner(plan):
    hardware = [job for job in plan("") if job["device"] == "hardware"]
    assert [(job["runner"], job["container"], job["install"]) for job in hardware] == [
        (["self-hosted", "linux", "gfx950"], "", "run")
    ]
    assert {job["runner"][0] for job in plan("", "--virtual")} == {"ubuntu-24.04"}


def test_the_jobs_cover_every_case_once(plan, tmp_path):
    text = 'targets = "gfx90a:xnack+ gfx950"\nplan.cases_per_shard = 7\n[stacks.a]\n[stacks.b]\n'
    jobs = plan(text, "--dtype", "fp16")
    listed = []
    for job in jobs:
        words = shlex.split(job["args"])
        options = dict(zip(words[::2], words[1::2], strict=True))
        assert (options.pop("--job"), options.pop("--device")) == (job["name"], job["device"])
        del options["-n"]
        ids = cli("list", *(word for pair in options.items() for word in pair)).stdout.split()
        assert len(ids) == job["cases"] <= 7
        listed += ids
    every = cli("list", "--matrix", tmp_path / "our matrix.toml", "--dtype", "fp16").stdout.split()
    assert sorted(listed) == sorted(every)
    assert len({job["name"] for job in jobs if ":" not in job["name"]}) == len(jobs)


def test_a_self_check_runs_the_virtual_device_on_the_same_runner(plan):
    jobs = plan('targets = "gfx942"\nplan.self_check = true\nrunners.mi300x = "ours"')
    assert [(job["device"], job["runner"]) for job in jobs] == [
        ("hardware", ["ours"]),
        ("virtual", ["ours"]),
    ]


def test_mistakes_in_a_plan(plan):
    assert "256 jobs" in plan("plan.cases_per_shard = 1", exits=2)
    assert "Did you mean 'container'" in plan('plan.containr = "x"', exits=2)


@pytest.mark.parametrize(
    ("text", "container", "rocm"),
    [
        ("", SMALL_IMAGE, "--from debian --target gfx1151"),
        ('plan.container = "ours"', "ours", ""),
        ('stacks.a.container = "theirs"', "theirs", ""),
        ('stacks.a.release = "6.4"', SMALL_IMAGE, "6.4 --from debian --target gfx1151"),
        (
            'plan = { container = "", release = 7.10, source = "amd", url = "file:///a b" }',
            "",
            "7.10 --from amd --target gfx1151 --url 'file:///a b'",
        ),
    ],
)
def test_where_a_hosted_job_gets_its_rocm(plan, text, container, rocm):
    (job,) = plan(text, "--target=gfx1151", "--suite=gemm")
    assert (job["container"], job["rocm"].partition(" --matrix")[0]) == (container, rocm)
    assert plan(text, "--target=gfx1151")[0]["rocm"] == "" or "stacks" in text


def test_a_job_ends_after_its_lease_gives_up():
    minutes = workflow("night.yml")["jobs"]["run"]["timeout-minutes"]
    assert load_matrix().lease_timeout < minutes * 60 - 1800


def workflow(name):
    return yaml.safe_load((ROOT / ".github" / "workflows" / name).read_text())


def test_actionlint_accepts_the_workflows():
    needs(shutil.which("actionlint"), "actionlint")
    subprocess.run(["actionlint", *ROOT.glob(".github/workflows/*.yml")], cwd=ROOT, check=True)


def test_no_pull_request_reaches_a_self_hosted_runner():
    assert set(workflow("nightly.yml")[True]) == {"schedule", "workflow_dispatch"}  # YAML's `on`
    assert "pull_request" in workflow("night.yml")["jobs"]["plan"]["if"]
    jobs = workflow("pull-request.yml")["jobs"].values()
    assert {job["runs-on"] for job in jobs} == {"ubuntu-24.04"}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("", []),
        ("--matrix 'a b' $(false) *\n-n 2", ["--matrix", "a b", "$(false)", "*", "-n", "2"]),
    ],
)
def test_the_action_splits_arguments_and_expands_nothing(args, words, tmp_path):
    (echo := tmp_path / "gfxmatrix").write_text('#!/bin/sh\nprintf "%s\\n" "$@"; exit 3')
    echo.chmod(0o755)
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][2]["run"]
    environment = {"COMMAND": "run", "ARGS": args, "OUT": "out", "RUNNER_TEMP": str(tmp_path)}
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (3, ["run", "--out", "out", *words])


def tools_without_python(folder, programs):
    """A PATH that has only these scripts and the shell's usual tools."""
    folder.mkdir()
    tools = "bash cat cut date dirname basename head mkdir mktemp sed tail tee tr xargs"
    for name in tools.split():
        (folder / name).symlink_to(shutil.which(name))
    (folder / "printf").symlink_to("/usr/bin/printf")
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)
    return str(folder)


@pytest.mark.parametrize(
    ("step", "programs", "words"),
    [
        ("install", {}, "needs Python 3.11 or later, and this runner has none"),
        ("install", {"python3": '[ "$1" = -V ] && echo Python 3.10.12'}, "has Python 3.10.12"),
        ("install", {"python3.11": 'case "$2" in *pip) exit 1; esac'}, "install python3.11-venv"),
        ("fetch-rocm", {"gfxmatrix": "echo 'no \"disk\" left'; exit 3"}, "fetched. no disk left"),
    ],
)
def test_the_night_says_what_a_runner_lacks(plan, tmp_path, step, programs, words):
    (job,) = plan('targets = "gfx950"')
    environment = {"PATH": tools_without_python(tmp_path / "bin", programs), "ROCM": "7.2"}
    environment |= {"ARGS": job["args"], "OUT": str(tmp_path / "out")}
    environment |= {"RUNNER_TEMP": str(tmp_path), "RUNNER_TOOL_CACHE": str(tmp_path)}
    done = subprocess.run([ROOT / ".github" / step, "run"], env=environment, capture_output=True)
    assert (done.returncode, b"::error" in done.stdout) == (3, True), done.stderr
    merge = ["--plan", tmp_path / "plan.json", "--out", tmp_path / "site", "--exit-code"]
    cli("report", tmp_path / "out", *merge, exits=3)
    assert words in (tmp_path / "site/summary.md").read_text().replace("\\", "")


class Pages(http.server.BaseHTTPRequestHandler):
    """As GitHub's does, it reports success for a commit that it has deployed, and does nothing."""

    def do_GET(self):
        site = f"http://127.0.0.1:{self.server.server_port}/site/"
        if self.path.startswith("/site/"):
            assert "Authorization" not in self.headers
            self.answer(200 if self.server.shown == 7 else 404, "stamp.txt")
        else:
            facts = {"html_url": site, "tree": {"sha": "t"}, "value": "id", "status": "succeed"}
            self.answer(200, json.dumps(facts))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/git/commits"):
            self.answer(self.server.commit_status, '{"sha": "new"}')
            return
        if body["pages_build_version"] == self.server.refused:
            self.answer(404, "{}")
            return
        if body["pages_build_version"] != "yesterdays":
            self.server.shown = body["artifact_id"]
        self.answer(200, json.dumps({"id": body["pages_build_version"]}))

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.mark.parametrize(
    ("commit_status", "refused", "head", "code", "words"),
    [
        (201, "", "yesterdays", 0, "shows this night"),
        (403, "", "yesterdays", 1, "did not change"),
        (201, "new", "todays", 0, "shows this night"),
        (201, "new", "yesterdays", 1, "did not change"),
    ],
)
def test_the_site_changes_or_the_night_says_so(tmp_path, commit_status, refused, head, code, words):
    with http.server.HTTPServer(("127.0.0.1", 0), Pages) as server:
        server.shown, server.commit_status, server.refused = 6, commit_status, refused
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {"GITHUB_API_URL": url, "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/id"}
        environment |= {"GITHUB_TOKEN": "t", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "t"}
        environment |= {"GITHUB_SHA": head, "GITHUB_REPOSITORY": "o/r"}
        environment |= {"GITHUB_OUTPUT": str(tmp_path / "out"), "PUBLISH_WAIT_SECONDS": "0"}
        command = [sys.executable, ROOT / ".github/publish", "7", "stamp.txt"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        server.shutdown()
    assert (done.returncode, words in done.stdout + done.stderr) == (code, True), done.stderr
