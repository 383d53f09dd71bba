"""`plan`, and the workflows that run its jobs."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.conftest import needs
from tests.reports.made_up import cli

ROOT = Path(__file__).parents[2]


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


def workflow(name):
    return yaml.safe_load((ROOT / ".github" / "workflows" / name).read_text())


def test_actionlint_accepts_the_workflows():
    needs(shutil.which("actionlint"), "actionlint")
    subprocess.run(["actionlint", *ROOT.glob(".github/workflows/*.yml")], cwd=ROOT, check=True)


def test_the_pull_request_matrix_knows_what_triton_does_on_gfx1030(gfx):
    path = ".github/pull-request.toml"
    assert f"--matrix {path}" in workflow("pull-request.yml")["jobs"]["plan"]["steps"][-1]["run"]
    ran = gfx("run", "--matrix", ROOT / path, "--target=gfx1030", "--dtype=tf32,int8")
    assert (ran.code, ran.outcomes()) == (0, {"compile_error", "not_implemented"}), ran.output


def test_no_pull_request_reaches_a_self_hosted_runner():
    assert set(workflow("nightly.yml")[True]) == {"schedule", "workflow_dispatch"}  # YAML's `on`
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
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1]["run"]
    environment = {"COMMAND": "run", "ARGS": args, "OUT": "out", "RUNNER_TEMP": str(tmp_path)}
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (3, ["run", "--out", "out", *words])
