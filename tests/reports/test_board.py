"""Merging and history."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gfxmatrix.reports.formats.site import write_folder
from gfxmatrix.reports.model import nights
from tests.reports.made_up import (
    START,
    nightly,
    only_cell,
    record,
    report,
    result,
    save,
    write_reports,
)


def hardware(outcome="pass", **fields):
    return result(outcome, hardware=True, **fields)


@pytest.mark.parametrize(
    ("results", "state", "evidence"),
    [
        ((hardware(), result("wrong_result")), "broken", "dispatched"),
        ((hardware(), hardware("crash")), "broken", "hardware"),
        ((hardware("crash"), result()), "broken", "hardware"),
        ((hardware("crash"), result(), result(version="9")), "broken", "hardware"),
        ((hardware("crash"), result("no_solution")), "broken", "hardware"),
        ((hardware("crash"), result(), hardware()), "supported", "hardware"),
        ((hardware(), result()), "supported", "hardware"),
        ((hardware(), result(version="9")), "supported", "dispatched"),
        ((result("crash"), hardware()), "supported", "hardware"),
        ((hardware(), result("runner_fault")), "unknown", "none"),
        ((hardware("crash"), result("runner_fault"), result("not_run")), "broken", "hardware"),
    ],
)
def test_what_stands(results, state, evidence):
    cell = only_cell(nightly(*results))
    assert (cell.state, cell.evidence) == (state, evidence)


ANSWERS = st.builds(
    result,
    st.sampled_from(["pass", "fallback", "no_solution", "crash"]),
    hardware=st.booleans(),
    version=st.sampled_from("12"),
)


@given(st.lists(ANSWERS, min_size=1, max_size=5))
def test_no_order_of_results_hides_a_failure(results):
    (entry,) = nightly(*results).entries
    newest_hardware = [one for one in results if one.device != "virtual"][-1:]
    if any(one.outcome != "pass" for one in [results[-1], *newest_hardware]):
        assert entry.result.outcome != "pass"
    faults = [one for answer in results for one in (answer, result("runner_fault"))]
    assert nightly(*faults).entries[0].result == entry.result


CASES = st.lists(ANSWERS, min_size=1, max_size=4).map(
    lambda answers: [replace(one, id=f"{one.id}/n:{n}") for n, one in enumerate(answers)]
)


def standing(*records):
    made = report(*records)
    return {entry.result.id: entry.result for entry in made.entries}, made.exit_code


@given(st.lists(CASES, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_the_order_and_the_copies_of_records_change_nothing(runs, random):
    records = [record(*results, day=day) for day, results in enumerate(runs)]
    jumbled = records + random.choices(records, k=2)
    random.shuffle(jumbled)
    assert standing(*jumbled) == standing(*records)


@given(CASES, CASES, st.integers(0, 4))
def test_shards_add_up_to_the_whole_run(before, results, cut):
    shards = record(*results[:cut], day=1), record(*results[cut:], day=1)
    assert standing(record(*before), *shards) == standing(record(*before), record(*results, day=1))


def test_within_a_workflow_run_the_order_of_jobs_does_not_matter():
    same = {"environment": {"GITHUB_RUN_ID": "7"}}
    for results in (result("crash"), hardware()), (hardware(), result("crash")):
        assert only_cell(report(*(record(one, **same) for one in results))).state == "broken"


def test_within_a_workflow_run_no_later_pass_hides_a_failure():
    def run(*results):
        return report(*(record(one, environment={"GITHUB_RUN_ID": "7"}) for one in results))

    assert only_cell(run(result("crash"), result(version="another build"))).state == "broken"
    assert run(result("crash"), result()).flaky


def test_shards_are_one_night_and_stacks_stay_apart():
    made = report(*(record(result(stack=s), day=day) for day in (0, 1) for s in ("old", "new")))
    assert (len(made.board.nights), len(made.table.cells), made.changes) == (2, 2, [])


def test_a_case_that_was_not_selected_keeps_its_result_and_age():
    made = report(record(result(), result(dtype="bf16")), record(result(), day=3))
    fresh, old = made.table.in_order()
    assert (old.state, old.tested.date(), old.stale) == ("supported", START.date(), True)
    assert (fresh.stale, made.changes) == (False, [])


def test_history_says_when_a_cell_first_broke_and_what_changed():
    made = nightly(
        result("crash"),
        result(),
        result("runner_fault"),
        result("no_solution", version="5.0"),
        result("no_solution", version="5.1"),
    )
    cell = only_cell(made)
    assert cell.history == ["broken", "supported", "lost", "unsupported", "unsupported"]
    (broke,) = cell.breaks
    assert made.board.runs[broke.run].header.started.date() == (START + timedelta(3)).date()
    assert broke.changes == ("rocblas 4.4 → 5.0",)


def test_flaky_needs_changes_of_outcome_that_no_version_explains():
    assert nightly(result(), result("crash"), result()).flaky
    assert nightly(result("crash", flaky=True), result()).flaky
    assert not nightly(result(), result("crash")).flaky
    assert not nightly(result(), result("crash", version="5"), result(version="6")).flaky
    assert not nightly(hardware("crash"), result(), hardware("crash"), result()).flaky


def test_hardware_and_virtual_are_compared_only_for_the_same_builds(tmp_path):
    assert not nightly(hardware("wrong_result"), result(version="9")).comparisons
    assert "on 1 of 1 cases" in nightly(hardware(), result()).agreement
    page = write_reports([record(hardware("wrong_result")), record(result())], tmp_path)
    for path in page, tmp_path / "summary.md", tmp_path / "annotations.txt":
        assert "agrees with hardware on 0 of 1 cases" in path.read_text()


def test_a_folder_reads_only_new_records_and_gives_the_same_page(tmp_path, monkeypatch):
    results = [hardware(), hardware("crash", version="5"), result(), result("runner_fault")] * 2
    records = [record(one, day=day) for day, one in enumerate(results)]
    read, real = [], nights.read_record
    monkeypatch.setattr(nights, "read_record", lambda path: read.append(path) or real(path))
    for number, one in enumerate(records, start=1):
        save(tmp_path, one)
        read.clear()
        page = write_folder(tmp_path).read_text()
        assert len(read) <= 2
        assert page == write_reports(records[:number], tmp_path / "afresh").read_text()

    next((tmp_path / "runs").glob(f"{records[0].header.run_id}*")).unlink()
    page = write_folder(tmp_path).read_text()
    assert page == write_reports(records[1:], tmp_path / "afresh").read_text()


def test_runs_that_share_a_folder_all_reach_its_report(tmp_path):
    def run(target):
        save(tmp_path, record(result(target=target)))
        write_folder(tmp_path)

    targets = ["gfx908", "gfx90a", "gfx942", "gfx950"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, targets))
    cells = json.loads((tmp_path / "support.json").read_text())["cells"]
    assert [(cell["target"], cell["state"]) for cell in cells] == [
        (t, "supported") for t in targets
    ]


def test_a_damaged_record_in_the_folder_costs_only_a_warning(tmp_path):
    save(tmp_path, record(result()))
    (tmp_path / "runs" / "damaged.jsonl").write_text("{")
    page = write_folder(tmp_path).read_text()
    assert "damaged.jsonl is not a gfxmatrix record" in page
    assert 'data-cell="gfx950/rocblas/fp16"' in page


def test_a_record_that_plans_nonsense_does_not_hide_the_night_before(tmp_path):
    save(tmp_path, record(result("failed")))
    later = record(result())
    later.header.started += timedelta(days=1)
    later.header.planned.append("nonsense")
    save(tmp_path, later)
    write_folder(tmp_path)
    summary = (tmp_path / "summary.md").read_text()
    assert "1 unexpected result" in summary
    assert "is not a case id" in summary


def faulty(**header):
    """As the harness records a bad runner: one line for the cause, and each case not run."""
    fault = result("runner_fault", library="hip", dtype="any", suite="runner", message="no driver")
    blocked = {"cause": "runner_fault", "message": "runner fault: no driver"}
    cases = [result("not_run", target, **blocked) for target in ("gfx950", "gfx942")]
    return record(fault, *cases, **header)


def test_a_fault_is_told_once_and_has_no_cell():
    made = report(record(hardware()), faulty(day=1))
    assert [(f.where, f.message) for f in made.faults] == [("gfx950, gfx942", "no driver")]
    assert [(c.key.library, c.status) for c in made.table.in_order()] == [
        ("rocblas", "unknown"),
        ("rocblas", "lost"),
    ]
    assert (made.changes, made.exit_code) == ([], 3)


def test_a_job_that_is_run_again_leaves_its_fault_behind():
    job = {"job": "one", "environment": {"GITHUB_RUN_ID": "7"}}
    again = record(hardware(), hardware(target="gfx942"), **job)
    again.header.started += timedelta(hours=20)
    made = report(faulty(**job), again)
    assert (len(made.board.nights), made.faults, made.exit_code) == (1, [], 0)
