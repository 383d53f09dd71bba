import pytest

from tests.reports.made_up import cli, expected, record, result, save


@pytest.fixture
def diff(tmp_path):
    def run(old, new, exits):
        save(tmp_path / "old", record(*old))
        save(tmp_path / "new", record(*new))
        return cli("diff", tmp_path / "old", tmp_path / "new", exits=exits).stdout

    return run


@pytest.mark.parametrize(
    ("old", "new", "said", "exits"),
    [
        ("pass", "pass", "No case changed", 0),
        ("pass", "missing_kernels", "rocblas lost gfx950", 1),
        ("pass", "fallback", "rocblas regressed on gfx950", 1),
        ("not_implemented", "crash", "rocblas did not work before", 1),
        ("missing_kernels", "pass", "rocblas gained gfx950", 0),
        ("missing_kernels", "not_implemented", "fails differently", 0),
        ("pass", "not_run", "rocblas has no answer now on gfx950", 3),
        ("pass", "runner_fault", "The runner is at fault", 3),
        ("not_run", "crash", "New failures", 1),
        ("not_run", "pass", "rocblas has new cases", 0),
        ("not_run", "not_run", "No case that both sides asked has an answer", 3),
    ],
)
def test_one_case(diff, old, new, said, exits):
    output = diff([result(old)], [result(new, version="5.1")], exits)
    assert said in output
    assert ("rocblas 4.4 → 5.1" in output) == {old, new}.isdisjoint(["not_run", "runner_fault"])


def test_a_target_is_lost_only_when_nothing_works_there(diff):
    other = result(dtype="bf16")
    assert "regressed on gfx950" in diff([result(), other], [result("crash"), other], 1)


def test_a_case_that_is_no_longer_asked_is_not_lost(diff):
    output = diff([result(), result(target="gfx942")], [result()], 0)
    assert (
        "No longer asked (1 case)\n  rocblas has cases that are no longer asked on gfx942" in output
    )


def test_a_known_failure_that_changes_kind_is_a_regression(diff):
    known = expected("no_solution")
    diff([result("no_solution", expected=known)], [result("missing_kernels", expected=known)], 1)


def test_a_canary_that_passes_is_a_regression(diff):
    canary = expected("wrong_result", "canary")
    output = diff([result("wrong_result", expected=canary)], [result(expected=canary)], 1)
    assert "a fault was planted" in output


def test_two_named_stacks_are_compared_with_each_other(diff):
    assert "lost gfx950" in diff([result(stack="a")], [result("crash", stack="b")], 1)
