"""Across nights, an answer that was there and is gone is red, and so is a job that falls short."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.plan import Job, Plan
from gfxmatrix.reports.formats.site import write_folder
from tests.reports.made_up import START, Site, cli, excuse, record, report, result, save

TRITON = result(library="triton")
GONE = result("not_run", cause="not_installed", message="not installed: rocblas")


def reported(tmp_path, *records, exits, options=()):
    for one in records:
        save(tmp_path / "all", one)
    cli(
        "report", tmp_path / "all", "--out", tmp_path / "site", "--exit-code", *options, exits=exits
    )
    return Site(tmp_path / "site")


def test_a_library_that_vanishes_is_red_everywhere_and_stays_red(tmp_path):
    save(tmp_path / "all", record(result(), TRITON))
    first = next((tmp_path / "all/runs").iterdir())
    for day in 1, 2, 3:
        site = reported(tmp_path, record(GONE, TRITON, day=day), exits=3)
        assert site.headline == "1 answer lost (1 of 2 cases answered)"
        assert site.cells["gfx950 rocblas fp16"]["state"] == "unknown"
        assert site.statuses["gfx950 rocblas fp16"] == "lost"
        assert site.badge("gfx950-rocblas") == "1 answer lost, 0 of 1 answered"
        assert "lost" in site.badge("gfx950")
        assert site.red == ["error"]
        assert ["not installed: rocblas" in line for line in site.errors] == [True]
        assert "not_run" in (site.out / "cases.csv").read_text()
    for old in first, tmp_path / "all":
        assert "Lost answers" in cli("diff", old, tmp_path / "all", exits=3).stdout


@pytest.mark.parametrize(
    "tonight",
    [[result()], [result("not_run", cause="not_installed", expected=excuse("not_installed"))], []],
    ids=["answered", "expected", "dropped"],
)
def test_what_ends_a_loss(tonight, tmp_path):
    nights = record(result(), TRITON), record(GONE, TRITON, day=1), record(*tonight, TRITON, day=2)
    site = reported(tmp_path, *nights, exits=0)
    assert (site.red, site.errors) == ([], [])
    assert (site.badge("gfx950-rocblas") == "supported (dispatched)") == (tonight == [result()])


def test_a_library_that_was_never_there_is_not_lost(tmp_path):
    site = reported(tmp_path, record(GONE, TRITON), record(GONE, TRITON, day=1), exits=0)
    assert site.headline == "As expected (1 of 2 cases answered)"
    assert site.badge("gfx950") == "supported (dispatched), 1 of 2 answered"


def test_require_judges_tonights_evidence_and_not_an_older_answer(tmp_path):
    nights = record(result(hardware=True)), record(result(), day=1)
    site = reported(tmp_path, *nights, exits=3, options=["--require", "hardware"])
    assert (site.headline, site.red) == (
        "1 answer weaker than required (1 of 1 case answered)",
        ["error"],
    )


@pytest.mark.parametrize("cut_off_first", [True, False])
def test_one_jobs_answer_does_not_cover_for_another_that_was_cut_off(cut_off_first):
    jobs = [("hardware", result("not_run", cause="interrupted")), ("virtual", result())]
    same = {"environment": {"GITHUB_RUN_ID": "7"}}
    order = jobs if cut_off_first else jobs[::-1]
    assert report(*(record(one, job=job, **same) for job, one in order)).exit_code == 3


def test_what_the_virtual_device_cannot_model_loses_no_answer_of_tonights_gpu():
    same = {"environment": {"GITHUB_RUN_ID": "7"}}
    virtual = record(result("not_run", cause="not_modelled"), TRITON, job="virtual", **same)
    assert report(record(result(hardware=True), job="hardware", **same), virtual).exit_code == 0


@pytest.mark.parametrize("gpu_first", [True, False])
def test_the_virtual_device_does_not_make_up_for_an_answer_that_the_gpu_lost(gpu_first):
    tonight = {"environment": {"GITHUB_RUN_ID": "7"}, "day": 1}
    jobs = [("hardware", GONE), ("virtual", result())][:: 1 if gpu_first else -1]
    records = [record(one, TRITON, job=job, **tonight) for job, one in jobs]
    assert report(record(result(hardware=True)), *records).verdict == "1 answer lost"


@pytest.mark.parametrize(("attempt", "exits"), [("1", 1), ("2", 0)])
def test_only_a_new_attempt_at_a_workflow_takes_back_its_failure(attempt, exits):
    first, second = ({"GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": n} for n in ("1", attempt))
    made = report(record(result("crash"), environment=first), record(result(), environment=second))
    assert (made.exit_code, len(made.flaky)) == (exits, 1)


def test_jobs_of_one_plan_are_one_night_outside_github_too():
    jobs = [("virtual", result("crash")), ("hardware", result(hardware=True))]
    records = [record(one, job=job, command=f"gfxmatrix run --job {job}") for job, one in jobs]
    assert report(*records).exit_code == 1


def test_a_later_line_of_a_record_does_not_take_back_a_failure():
    assert report(record(result("crash"), result())).exit_code == 1


@pytest.mark.parametrize(("module", "test"), [("t/a.py", "t/a.py::test_x"), ("t.a", "t.a.test_x")])
def test_the_tests_of_a_module_that_now_skips_itself_are_lost(module, test, tmp_path):
    def own(name, outcome="pass"):
        return result(outcome, suite="check", params={"test": name})

    save(tmp_path / "first", first := record(own(test), own("t/ab.py::test_deleted"), TRITON))
    for day in 1, 2:
        site = reported(
            tmp_path, *[first][day - 1 :], record(own(module, "not_run"), TRITON, day=day), exits=3
        )
        assert site.headline.startswith("1 answer lost")
    tonight = save(tmp_path / "new", record(own(module, "not_run"), TRITON, day=3))
    assert test in cli("diff", tmp_path / "first", tonight, exits=3).stdout


FUTURE = (datetime.now(UTC) - START).days + 400


@pytest.mark.parametrize(
    ("future", "tonight", "exits"),
    [("pass", "crash", 1), ("pass", "not_run", 3), ("crash", "pass", 1), ("pass", "pass", 0)],
)
def test_a_record_from_the_future_hides_nothing(future, tonight, exits, tmp_path):
    nights = [record(result(), TRITON), record(result(tonight), TRITON, day=1)]
    site = reported(tmp_path, *nights, record(result(future), TRITON, day=FUTURE), exits=exits)
    assert "in the future" in site.summary
    assert (site.statuses["gfx950 rocblas fp16"] == "supported") == (not exits)


def test_history_is_older_than_the_inputs_whatever_its_date(tmp_path):
    save(tmp_path / "history", record(result("crash"), day=FUTURE))
    reported(tmp_path, record(result()), exits=0, options=["--history", tmp_path / "history"])


def test_a_runs_reports_speak_of_that_run_and_keep_the_others_findings(tmp_path):
    save(tmp_path, record(result("crash"), TRITON, command="gfxmatrix run"))
    save(tmp_path, record(result(dtype="bf16"), day=FUTURE))
    save(tmp_path, own := record(TRITON, command="gfxmatrix run --library triton"))
    write_folder(tmp_path, own)
    site = Site(tmp_path)
    assert (site.headline, site.red, site.errors) == ("As expected (1 of 1 case answered)", [], [])
    assert site.statuses["gfx950 rocblas fp16"] == "broken"
    assert "From other runs" in site.summary

    write_folder(tmp_path, own, ExitCode.UNEXPECTED)
    site = Site(tmp_path)
    assert (site.headline.startswith("1 fault"), site.red, len(site.errors)) == (True, ["error"], 1)


def test_a_copied_answer_keeps_its_date(tmp_path):
    site = reported(tmp_path, record(result(answered_at=START - timedelta(9))), exits=0)
    assert site.cells["gfx950 rocblas fp16"]["tested"].startswith("2026-02-20")
    assert "2026-02-20" in (site.out / "cases.csv").read_text()


@pytest.fixture
def night(tmp_path):
    """Reports tonight's records, after a night on which both jobs passed fp16 and bf16."""
    for target in "gfx942", "gfx950":
        results = result(target=target), result(target=target, dtype="bf16")
        save(tmp_path / "history", record(*results, job=target))

    def run(*records, exits, cases=2, device="virtual"):
        keys = {"runner": [], "container": "", "install": "run", "cases": cases, "args": ""}
        jobs = [Job(name=t, target=t, device=device, **keys) for t in ("gfx942", "gfx950")]
        (tmp_path / "plan.json").write_bytes(msgspec.json.encode(Plan(jobs)))
        for one in records:
            save(tmp_path / "tonight", one)
        folders = ["--history", tmp_path / "history", "--out", tmp_path / "site"]
        planned = ["--plan", tmp_path / "plan.json", "--exit-code"]
        cli("report", tmp_path / "tonight", *folders, *planned, exits=exits)
        return Site(tmp_path / "site")

    return run


def job(target, *dtypes, outcome="pass", day=1, **header):
    results = (result(outcome, target, dtype=dtype) for dtype in dtypes)
    return record(*results, job=target, day=day, **header)


def test_an_earlier_workflows_record_does_not_stand_in_for_a_silent_job(night):
    old = job("gfx942", "fp16", "bf16", environment={"GITHUB_RUN_ID": "99"})
    new = job("gfx950", "fp16", "bf16", environment={"GITHUB_RUN_ID": "100"})
    assert "gfx942 delivered no record" in night(old, new, exits=3).summary


def test_a_jobs_record_from_the_future_does_not_overrule_tonights(night):
    jobs = job("gfx942", "fp16", "bf16", outcome="crash"), job("gfx950", "fp16", "bf16")
    night(*jobs, job("gfx942", "fp16", "bf16", day=FUTURE), exits=1)


def test_no_badge_of_a_job_that_fell_short_is_green(night):
    site = night(job("gfx942", "fp16", "bf16"), job("gfx950", "fp16", "bf16"), cases=3, exits=3)
    assert site.badge("gfx942-rocblas") == "supported (dispatched), incomplete"


def test_an_empty_plan_and_a_pass_without_evidence_are_not_green(tmp_path):
    save(tmp_path / "tonight", record(result()))
    words = "report", tmp_path / "tonight", "--out", tmp_path / "site", "--exit-code"
    (tmp_path / "plan.json").write_text('{"include": []}')
    assert "is not the output" in cli(*words, "--plan", tmp_path / "plan.json", exits=2).output
    (saved,) = (tmp_path / "tonight").rglob("*.jsonl")
    saved.write_text(saved.read_text().replace('"evidence":"dispatched"', '"evidence":"none"'))
    cli(*words, exits=3)
    assert "on no evidence" in (tmp_path / "site/cases.csv").read_text()


def test_a_job_that_ran_less_than_its_plan_is_red(night):
    site = night(job("gfx942", "fp16"), job("gfx950", "fp16", "bf16"), exits=3)
    assert "The job gfx942 ran 1 of its 2 planned cases" in site.errors[0]
    assert [name for name, status in site.statuses.items() if status != "supported"] == [
        "gfx942 rocblas bf16"
    ]


def test_last_night_does_not_stand_in_for_a_job_that_delivered_nothing(night, tmp_path):
    (tmp_path / "tonight").mkdir()
    (tmp_path / "tonight" / "killed.jsonl").touch()
    site = night(exits=3)
    assert site.headline == "4 answers lost, 2 runner faults (0 of 4 cases answered)"
    assert set(site.statuses.values()) == {"lost"}
    assert site.summary.count("as of 2026-03-01") == 4
    assert "The job gfx950 delivered no record" in site.summary


def test_a_job_for_hardware_may_not_answer_from_the_virtual_device(night):
    jobs = job("gfx942", "fp16", "bf16"), job("gfx950", "fp16", "bf16")
    assert "ran on the virtual device" in night(*jobs, exits=3, device="hardware").summary


def test_cases_that_left_the_plan_are_dropped(night):
    site = night(job("gfx942", "fp16"), job("gfx950", "fp16"), cases=1, exits=0)
    assert list(site.statuses) == ["gfx942 rocblas fp16", "gfx950 rocblas fp16"]
    assert "no longer asked" in site.summary


def test_the_badge_of_a_dropped_library_does_not_stay_green(night, tmp_path):
    save(tmp_path / "history", record(TRITON, job="gfx950"))
    cli("report", tmp_path / "history", "--out", tmp_path / "site")
    site = night(job("gfx942", "fp16", "bf16"), job("gfx950", "fp16", "bf16"), exits=0)
    assert site.badge("gfx950-triton") == "no longer tested"
