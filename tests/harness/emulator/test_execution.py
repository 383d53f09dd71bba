"""The faults that hardware hides, and correct kernels that must raise no alarm."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.harness.emulator.direct import Fault, NotModelled, compiled, run

SOURCE = Path(__file__).with_name("kernels.hip")


@cache
def emulation(target):
    return compiled(SOURCE, target)


def line(mark):
    lines = SOURCE.read_text().splitlines()
    return next(f"kernels.hip:{n + 1}" for n, text in enumerate(lines) if f"at: {mark}" in text)


@pytest.fixture(params=[("gfx950", 64), ("gfx1151", 32)], ids=["wave64", "wave32"])
def go(request):
    def launch(kernel, threads, n=0, size=None, grid=1, lds=0):
        out = np.zeros(size or threads, np.int32)
        run(emulation(request.param[0]), kernel, grid, threads, out, n, lds=lds)
        return list(out)

    launch.wave = request.param[1]
    return launch


def test_an_overrun_names_the_kernel_the_lane_and_the_line(go):
    assert go("overrun", 70) == [1] * 70
    with pytest.raises(Fault) as fault:
        go("overrun", 70, size=69)
    assert str(fault.value) == (
        f"Kernel overrun at {line('overrun')}: lane 5 of wave {64 // go.wave} in block (0, 0, 0) "
        "writes 4 bytes at offset 276, outside an allocation of 276 bytes"
    )


@pytest.mark.parametrize(
    ("kernel", "n", "words"),
    [
        ("underrun", 1, "lane 0 .* reads 4 bytes at offset -4"),
        ("null_pointer", 0, "outside any allocation"),
        ("lds_overrun", 1, "at offset 256, outside its 256 bytes of LDS"),
        ("dynamic_lds", 0, "outside its 4 bytes of LDS"),
        ("local_array", 44, r"at offset 1[78]\d, outside its 1[67]\d bytes of local arrays"),
        ("variable_overrun", 1, "writes 4 bytes at offset 256, outside an allocation of 256 bytes"),
    ],
)
def test_other_accesses_out_of_bounds(go, kernel, n, words):
    with pytest.raises(Fault, match=words):
        go(kernel, 64, n)


def test_the_same_accesses_within_bounds(go):
    assert go("lds_overrun", 64) == list(range(63, -1, -1))
    assert go("dynamic_lds", 70, 1, lds=280) == list(range(70, 0, -1))
    assert go("variable_overrun", 64) == list(range(64))
    assert go("local_array", 70, 39) == list(range(0, 39 * 70, 39))


def test_a_value_from_an_inactive_lane_is_reported_if_the_result_depends_on_it(go):
    words = f"at {line('shuffle')}: lane 4 .* from inactive lane 5, and the result depends on it"
    with pytest.raises(Fault, match=words):
        go("shuffle_in_branch", 32, 5)
    with pytest.raises(Fault, match=r"lane 12 .* inactive lane 20"):
        go("branch_on_inactive", 20)
    with pytest.raises(Fault, match="inactive lane 20"):
        go("inactive_through_lds", 20, 20)


def test_a_value_from_an_inactive_lane_that_is_thrown_away_is_no_fault(go):
    assert go("inactive_through_lds", 20, 19) == [*range(1, 20), 0]
    assert go("guarded_partial_sum", 21, 21)[0] == 21
    assert go("guarded_partial_max", 21, 21)[0] == 10


@pytest.mark.parametrize("threads", [7, 45, 64, 100])
def test_the_device_librarys_reductions_work_on_partial_waves(go, threads):
    assert set(go("library_votes", threads, threads)) == {11000 + -(-threads // 3)}


def test_a_barrier_that_some_lanes_go_around(go):
    with pytest.raises(Fault, match=f"at {line('barrier')}: lane 5 .* does not reach a barrier"):
        go("barrier_in_branch", 128, 5)


def test_a_barrier_that_whole_waves_go_around_is_a_race(go):
    with pytest.raises(Fault, match=r"with no barrier between"):
        go("barrier_in_branch", 256, 64)


def test_a_barrier_in_a_loop_of_uneven_length(go):
    with pytest.raises(Fault, match="does not reach a barrier"):
        go("barrier_in_uneven_loop", 128, 130)


def test_barriers_that_all_lanes_reach_or_that_lanes_return_before(go):
    assert go("barrier_in_branch", 128, 128) == [*range(128)][::-1]
    assert go("barrier_in_uneven_loop", 128, 256) == [128] * 128
    for n in (5, 64, 70):
        assert go("return_before_barrier", 128, n) == [*range(n)][::-1] + [-1] * (128 - n)


def test_lanes_of_one_wave_are_in_lockstep_and_separate_waves_race(go):
    if go.wave == 64:
        assert go("lockstep_sum", 128)[0] == 128
    else:
        with pytest.raises(Fault, match="That is a race"):
            go("lockstep_sum", 128)


def test_lanes_come_together_in_each_iteration_and_after_the_loop(go):
    q = go.wave // 4
    first, second, third, after = 3 * q, q, q, 1_000_000 * go.wave
    expected = [0, first, first * 100 + second, first * 100 + third]
    assert go("ballots_in_uneven_loop", go.wave, 4) == [after + seen for seen in expected] * q


def test_waiting_for_a_later_wave_or_workgroup_ends(go):
    assert go("wait_for_later_wave", 128, 7)[:64] == [7] * 64
    assert go("wait_for_later_groups", 128, grid=20)[:21] == [20] * 21


def test_printf_and_assert(go, capfd):
    go("prints", 64, 2)
    rest = "| 2.50|a long enough string|1099511627776|x|%|  7|a b c\n"
    assert capfd.readouterr().out == f"0{rest}-1{rest}"
    go("asserts", 64, 64)
    with pytest.raises(Fault, match=r"lane 3 .* trapped.*tid != n"):
        go("asserts", 64, 3)
    assert "tid != n" in capfd.readouterr().err


def test_what_is_not_modelled_is_named_but_only_if_a_lane_reaches_it(go):
    assert list(np.int32(go("rare_assembly", 4)).view(np.float32)) == [0.5, 1.5, 2.5, 3.5]
    with pytest.raises(NotModelled, match=r"s_sethalt"):
        go("rare_assembly", 4, 1)
    with pytest.raises(NotModelled, match="malloc"):
        go("allocates", 4, 16)


def test_a_buffer_reads_zeros_past_its_end_word_by_word():
    out = np.arange(1, 9, dtype=np.int32)
    run(emulation("gfx950"), "bounded_buffer", 1, 4, out, 5)
    assert list(out) == [11, 12, 13, 14, 15, 10, 10, 10]
