"""The conformance run counts fairly. CI runs the real suites apart, since they start slowly."""

import pytest

from conformance.suites import SUITES
from conformance.tally import tally
from gfxmatrix.matrix.outcomes import Cause, Evidence
from gfxmatrix.matrix.results import OurLimit
from tests.reports.made_up import result

TOO_LARGE = OurLimit(Cause.TOO_LARGE, "a large launch")


def one_test(outcome="pass", **fields):
    return result(outcome, params={"test": "a"}, **fields)


def passes(count):
    return [one_test(evidence=Evidence.EMULATED)] * count + [result(evidence=Evidence.EMULATED)]


@pytest.mark.parametrize(
    "limited",
    [
        one_test(our_limit=TOO_LARGE),
        one_test("not_run", cause="failed_at_limit", our_limit=TOO_LARGE),
        one_test("not_run", cause="too_slow"),
    ],
)
def test_one_test_in_a_hundred_may_meet_a_limit_of_ours(limited):
    assert tally([*passes(99), limited], drawn=100).is_good
    assert not tally([*passes(98), limited, limited], drawn=100).is_good


@pytest.mark.parametrize("failure", [one_test("wrong_result"), one_test(), result("crash")])
def test_a_single_failure_or_unexplained_pass_is_too_many(failure):
    counts = tally([*passes(999), failure], drawn=1000)
    assert counts.failed == [failure]
    assert not counts.is_good


def test_tests_that_launch_nothing_do_not_raise_the_share():
    idle = [one_test("not_run", cause="gpu_unused")] * 900
    assert tally([*passes(9), one_test(our_limit=TOO_LARGE), *idle], drawn=910).share == 0.9
    assert not tally(idle, drawn=900).is_good


def test_the_tests_that_ran_must_be_as_many_as_were_drawn():
    assert tally(passes(9), drawn=10).share == 0.9
    assert [tally(passes(n), drawn=500).is_good for n in (499, 500, 501)] == [False, True, False]


def test_a_large_sample_is_split_into_filters_that_fit_in_an_argument(tmp_path):
    names = [f"_/group.test/{'x' * 100}_{n}" for n in range(3000)]
    filters = [given for _, given in SUITES[0].commands(names, tmp_path)]
    assert max(map(len, filters)) < 128 << 10
    assert [name for one in filters for name in one.partition("=")[2].split(":")] == names


def test_listings_are_read_past_the_programs_own_remarks():
    google_test, *_, backend_ops = SUITES
    listing = ["version: 1", "  indented remark", "_/a.", "  b/smoke_1  # GetParam() = x.", "  c"]
    assert list(google_test.read_listing(listing)) == ["_/a.b/smoke_1", "_/a.c"]
    table = ["op_name,op_params,supported", 'ADD,"n=1,m=2",1', "MUL,n=1,0"]
    assert list(backend_ops.read_listing(table)) == ["ADD(n=1,m=2)"]
