"""When a case broke, what changed then, and which cases are flaky."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.reports.model.changes import Kind
from tests.reports.made_up import cli, nightly, only_cell, record, report, result, save

WORKING = ("pass", "fallback")
OUTCOMES = st.sampled_from(["pass", "pass", "fallback", "no_solution", "timeout", "not_run"])
NIGHTS = st.lists(st.tuples(OUTCOMES, st.integers(1, 2)), min_size=2, max_size=12)


def daily(nights):
    """A night for each (outcome, version), each at a new commit."""
    return report(
        *(
            record(result(outcome, version=str(version)), day=day, commit=f"c{day}")
            for day, (outcome, version) in enumerate(nights)
        )
    )


@settings(max_examples=200, deadline=None, derandomize=True)
@given(NIGHTS)
def test_history_agrees_with_a_simple_model(nights):
    made = daily(nights)
    answers = [(day, *night) for day, night in enumerate(nights) if night[0] != "not_run"]
    steps = list(pairwise(answers))

    breaks = [(old, new) for old, new in steps if old[1] in WORKING and new[1] not in WORKING]
    found = [(one.run, one.changes, one.from_the_start) for one in only_cell(made).breaks]
    if not answers or answers[-1][1] in WORKING:
        assert found == []
    elif not breaks:
        assert found == [(answers[0][0], (), True)]
    else:
        old, new = breaks[-1]
        versions = [f"rocblas {old[2]} → {new[2]}"] if old[2] != new[2] else []
        assert found == [(new[0], (*versions, f"commit c{old[0]} → c{new[0]}"), False)]
        assert [one.last_worked for one in only_cell(made).breaks] == [old[0]]

    recoveries = sum(a[1] not in WORKING and b[1] in WORKING and a[2] == b[2] for a, b in steps)
    assert bool(made.flaky) == (recoveries > 1)

    kinds = {change.kind for change in made.changes}
    rank = {"pass": 0, "fallback": 1, "no_solution": 2, "timeout": 3}
    was, now = ("pass", "pass")
    if steps and nights[-1][0] != "not_run":
        was, now = (answer[1] for answer in steps[-1])
    assert (Kind.REGRESSION in kinds) == (was in WORKING and rank[now] > rank[was])
    assert (Kind.FIX in kinds) == (now in WORKING and rank[now] < rank[was] and not made.flaky)


def test_scattered_failures_are_flaky_though_every_night_has_a_new_commit():
    made = daily([("crash" if day in (1, 4, 6, 9, 12) else "pass", 1) for day in range(14)])
    assert (len(made.flaky), made.changes) == (1, [])


def test_flakiness_is_forgotten_after_thirty_steady_nights():
    assert not daily([("crash" if day in (1, 3) else "pass", 1) for day in range(40)]).flaky


def test_only_cases_that_worked_count_as_regressed():
    def night(*outcomes, day):
        return record(*(result(one, params={"n": n}) for n, one in enumerate(outcomes)), day=day)

    made = report(night("pass", "no_solution", day=0), night("crash", "crash", day=1))
    assert made.verdict == "1 case regressed, 1 other unexpected result"


GPU = {"product": "MI355X", "driver": "6.14", "partition": "SPX/NPS1"}


@pytest.mark.parametrize(
    ("header", "versions", "said"),
    [
        ({"versions": {"torch": "2.9"}}, {}, "torch 2.8 → 2.9"),
        ({"commit": "b" * 40}, {}, "commit aaaaaaaaaa → bbbbbbbbbb"),
        ({"environment": {"HSA_XNACK": "1"}}, {}, "HSA_XNACK unset → 1"),
        ({"platforms": {"gfx950": GPU | {"product": "MI350X"}}}, {}, "product MI355X → MI350X"),
        ({"platforms": {"gfx950": GPU | {"driver": "6.16"}}}, {}, "driver 6.14 → 6.16"),
        ({"platforms": {"gfx950": GPU | {"partition": "CPX"}}}, {}, "partition SPX/NPS1 → CPX"),
        ({}, {"build": "therock"}, "ROCm from AMD's packages → TheRock"),
        ({}, {"clang": "21"}, "clang 20 → 21"),
    ],
)
def test_everything_that_changed_is_named(header, versions, said, tmp_path):
    usual = {"versions": {"torch": "2.8"}, "commit": "a" * 40, "platforms": {"gfx950": GPU}}
    builds = {"build": "amd", "clang": "20"}
    old = record(result(hardware=True, versions=builds), **usual)
    new = record(
        result("crash", hardware=True, versions=builds | versions), day=1, **usual | header
    )
    made = report(old, new)
    assert made.changed_settings == [said]
    assert [one.changes for one in only_cell(made).breaks] == [(said,)]
    output = cli("diff", save(tmp_path, old), save(tmp_path, new), exits=1).stdout
    assert output.startswith(f"Changed: {said}\n")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({}, {"hardware": True}, "device virtual → hardware"),
        ({"hardware": True}, {"hardware": True, "device": "GPU-2"}, "GPU GPU-1 → GPU-2"),
        ({}, {"evidence": Evidence.EMULATED}, "evidence dispatched → emulated"),
        ({"library_path": "/a.so"}, {"library_path": "/b.so"}, "library /a.so → /b.so"),
        ({"inputs": {"k.py": "1"}}, {"inputs": {"k.py": "2"}}, "edits to k.py"),
    ],
)
def test_a_break_names_what_changed_in_how_the_case_was_answered(before, after, said):
    made = nightly(result(**before), result("wrong_result", **after))
    assert [one.changes for one in only_cell(made).breaks] == [(said,)]


@pytest.mark.parametrize(
    ("header", "fields", "is_flaky"),
    [
        ({}, {}, True),
        ({"environment": {"ROCR_VISIBLE_DEVICES": "1"}}, {}, True),
        ({"environment": {"HSA_XNACK": "1"}}, {}, False),
        ({"edits": "5f3a"}, {}, False),
        ({}, {"inputs": {"k.py": "2"}}, False),
    ],
)
def test_a_failure_that_the_user_mends_without_a_commit_is_fixed_and_not_flaky(
    header, fields, is_flaky
):
    night = record(result("failed", inputs={"k.py": "1"}), result(dtype="bf16"))
    again = record(result(**fields), day=0.1, command="pytest k.py::test", **header)
    assert bool(report(night, again).flaky) == is_flaky


@pytest.mark.parametrize(("commit", "is_flaky"), [("", False), ("5f3a", True)])
def test_a_checked_program_outside_git_may_have_been_mended(commit, is_flaky):
    night = record(result("failed", suite="check"), result(), commit=commit)
    again = record(result(suite="check"), day=0.1, commit=commit, command="check --test=a")
    assert bool(report(night, again).flaky) == is_flaky


def test_wrong_numbers_that_are_no_longer_checked_are_not_fixed(tmp_path):
    wrong, unchecked = result("wrong_result", evidence=Evidence.EMULATED), result()
    made = nightly(wrong, unchecked, wrong, unchecked)
    assert ([change.kind for change in made.changes], made.flaky) == ([Kind.WEAKER], [])
    old, new = record(result("crash", hardware=True)), record(unchecked, day=1)
    assert "Fixes" not in cli("diff", save(tmp_path, old), save(tmp_path, new)).stdout


def test_a_flaky_case_says_so_in_its_cell_and_when_it_fails_again():
    outcomes = ["pass", "crash", "pass", "crash", "pass"]
    assert only_cell(nightly(*map(result, outcomes))).note == "1 flaky"
    (change,) = nightly(*map(result, [*outcomes, "crash"])).changes
    assert change.extent == "1 case (1 flaky) in fp16"


def two_regressions():
    def night(outcome, day):
        cases = [result(outcome), result(outcome, dtype="bf16"), result(library="triton")]
        return record(*cases, day=day, command="gfxmatrix run")

    return night("pass", 0), night("crash", 1)


@pytest.mark.parametrize(
    ("command", "day"),
    [
        ("gfxmatrix run --case ID", 3),
        ("gfxmatrix check --test=a -- pytest", 3),
        ("pytest a.py::b", 3),
        ("gfxmatrix run --dtype fp16", 1.2),
    ],
)
def test_repeating_a_part_keeps_the_nights_findings(command, day):
    made = report(*two_regressions(), record(result("crash"), day=day, command=command))
    assert (len(made.board.nights), made.verdict, made.exit_code) == (2, "2 cases regressed", 1)
    made = report(*two_regressions(), record(result(), day=day, command=command))
    assert (made.verdict, len(made.flaky)) == ("1 case regressed", 1)
    assert Kind.FIX not in {change.kind for change in made.changes}


def test_repeating_a_case_twice_keeps_them_too():
    repeats = [record(result("crash"), day=day, command="pytest a.py::b") for day in (1.1, 3, 4)]
    assert report(*two_regressions(), *repeats).verdict == "2 cases regressed"


def test_an_upgrade_on_the_same_day_is_news_though_its_matrix_differs_a_little():
    def run(outcome, extra, day):
        cases = [result(outcome, dtype=dtype) for dtype in ("fp16", "bf16")]
        return record(*cases, result(library=extra), day=day, command=f"run --library {extra}")

    made = report(run("pass", "migraphx", 0), run("missing_kernels", "hipsparselt", 0.1))
    assert made.verdict == "2 cases regressed"
    assert [cell.key.library for cell in made.table.cells.values() if cell.stale] == ["migraphx"]


def test_a_job_of_single_cases_still_has_nights():
    runs = [
        record(result(dtype=dtype), day=day, command=f"pytest a.py::{dtype}")
        for day in range(3)
        for dtype in ("fp16", "bf16")
    ]
    assert len(report(*runs).board.nights) == 3


def test_the_same_command_with_fewer_cases_has_dropped_the_others():
    narrowed = record(result(library="triton"), day=1.1, command="gfxmatrix run")
    made = report(*two_regressions(), narrowed)
    assert (made.exit_code, len(made.earlier[0].results)) == (0, 2)
