"""Races, missing waits and fresh memory. Each fault is planted, and has a twin that passes."""

import ctypes
import mmap
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.harness.emulator.direct import Fault, NotModelled, compiled, fresh, restart_seeds, run
from tests.harness.emulator.snippets import each_lane, module

SOURCE = Path(__file__).with_name("hazards.hip")
every_target = pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
on_rdna3_too = pytest.mark.parametrize("target", ["gfx950", "gfx1100", "gfx1201"])


@cache
def code(target, fixed=False):
    return compiled(SOURCE, target, *(["-DFIXED"] if fixed else []))


def line(mark):
    lines = SOURCE.read_text().splitlines()
    return next(f"hazards.hip:{n + 1}" for n, text in enumerate(lines) if f"at: {mark}" in text)


def launch(target, kernel, fixed=False, grid=1, n=0, **options):
    out = np.zeros(256, np.int32)
    out[128:] = np.arange(128) if "early" in kernel else 0
    run(code(target, fixed), kernel, grid, 128, out, n, **options)
    return list(out)


@every_target
@pytest.mark.parametrize("blocks", [1, 2, 3])
def test_a_race_names_both_lines_both_waves_and_the_cure(target, blocks):
    with pytest.raises(Fault) as fault:
        launch(target, "read_after_write", grid=blocks, n=7)
    wave = 100 // (64 if target == "gfx950" else 32)
    assert f"at {line('the read')}: lane" in str(fault.value)
    assert f"of wave {wave} in block" in str(fault.value)
    assert f"which wave 0 writes at {line('the write')}" in str(fault.value)
    assert "Put a barrier" in str(fault.value)
    assert launch(target, "read_after_write", True, blocks, 7)[:blocks] == [7] * blocks


@every_target
@pytest.mark.parametrize(
    ("kernel", "words", "right"),
    [
        ("write_after_read", "reads LDS", 64),
        ("two_writes", "writes global memory", 2),
        ("lost_update", "LDS at offset 0", 2),
        ("read_after_atomic", "reads LDS", sum(range(128))),
        ("atomic_after_write", "writes LDS", 128),
        ("last_wave_reads_a_counter", "reads LDS", 128),
        ("unrelated_atomic_between", "reads LDS", 9),
        ("loop_bound", "reads LDS", 26),
        ("lost_signal", "LDS", 4),
        ("long_before_the_atomic", "writes LDS", 128),
        ("guess_that_is_also_used", "reads LDS", 6),
        ("seen_only_in_print", "reads LDS", 0),
        ("neighbouring_bytes", "writes LDS", 0),
    ],
)
def test_each_kind_of_race(target, kernel, words, right):
    for blocks in 1, 2:
        with pytest.raises(Fault, match=f"{words}.* That is a race"):
            launch(target, kernel, grid=blocks)
    assert launch(target, kernel, fixed=True)[0] == right


@every_target
@pytest.mark.parametrize("kernel", ["read_between_writes", "write_between_writes"])
def test_a_race_that_only_a_middle_wave_can_lose(target, kernel):
    out = np.zeros(1, np.int32)
    with pytest.raises(Fault, match="That is a race"):
        run(code(target), kernel, 1, 256, out, 0)
    run(code(target, fixed=True), kernel, 1, 256, out, 0)
    assert out[0] == 5


@every_target
@pytest.mark.parametrize("blocks", [1, 2, 70])
@pytest.mark.parametrize("kernel", ["index_from_a_neighbour", "index_from_a_middle_wave"])
def test_a_stray_access_is_named_as_the_race_that_causes_it(target, kernel, blocks):
    out = np.zeros(64, np.int32)
    with pytest.raises(Fault, match=r"reads LDS .* That is a race"):
        run(code(target), kernel, blocks, 256, out, 0)
    run(code(target, fixed=True), kernel, blocks, 256, out, 0)
    assert out[0] == 3
    with pytest.raises(Fault, match="writes 4 bytes"):  # no order of the waves mends this one
        run(code(target), kernel, blocks, 256, out, 1 << 20)


@every_target
@pytest.mark.parametrize(
    ("kernel", "first"),
    [
        ("the_same_value", 0),
        ("thrown_away", 7),
        ("ordered_by_a_flag", 7),
        ("lock_with_a_plain_release", 1),
        ("shortcut_beside_a_queue", 127),
        ("the_last_to_arrive_reads", 66),
    ],
)
def test_what_cannot_change_the_result_is_no_fault(target, kernel, first):
    assert launch(target, kernel)[0] == first


@every_target
def test_the_order_of_a_sum_of_atomics_is_no_race(target):
    total = np.int32(launch(target, "sum_by_compare_and_swap", grid=3)[0]).view(np.float32)
    assert total == pytest.approx(3 * sum(1 / n for n in range(1, 129)), rel=1e-5)


@on_rdna3_too  # where a float atomicAdd is a loop around compare-and-swap
@pytest.mark.parametrize(
    "kernel",
    [
        "scatter_of_floats",
        "shortcut_beside_a_sum",
        "old_value_of_a_maximum",
        "first_free_lock",
        "elapsed_time",
        "last_workgroup_wins",
    ],
)
def test_a_harmless_race_is_not_blamed_for_what_else_is_left_to_chance(target, kernel):
    for blocks in 1, 2, 7, 7:
        assert any(launch(target, kernel, grid=blocks))


@every_target
@pytest.mark.parametrize("blocks", [1, 5])
def test_a_harmless_race_is_not_blamed_for_a_stray_access(target, blocks):
    with pytest.raises(Fault, match="writes 4 bytes at offset 1024"):
        launch(target, "last_to_arrive_strays", grid=blocks)


@every_target
def test_of_many_races_the_one_that_matters_is_named(target):
    with pytest.raises(Fault, match=f"at {line('the guilty read')}: .* {line('the guilty write')}"):
        launch(target, "race_among_harmless_ones")
    with pytest.raises(Fault, match=f"at {line('the read behind a lock')}: "):
        launch(target, "race_behind_a_lock")


@every_target
def test_another_workgroup_can_get_in_between_two_waves(target):
    def totals(fixed):
        restart_seeds(code(target, fixed))
        return {launch(target, "last_workgroup_adds_up", fixed, grid=8)[0] for _ in range(12)}

    assert totals(fixed=True) == {8} != totals(fixed=False)


@every_target
def test_the_same_read_is_a_race_once_its_value_is_used(target):
    with pytest.raises(Fault, match="That is a race"):
        launch(target, "thrown_away", n=1)


@every_target
def test_a_missing_wait_names_the_use_the_load_and_the_cure(target):
    words = rf"at {line('the use')}: .* uses v\d+ before .* the load at {line('the load')}.* vmcnt"
    with pytest.raises(Fault, match=words):
        launch(target, "early_use_of_a_load")
    with pytest.raises(Fault, match="lgkmcnt"):
        launch(target, "the_wrong_counter")
    for kernel in "early_use_of_a_load", "the_wrong_counter":
        assert launch(target, kernel, fixed=True)[:128] == [n ^ 1 for n in range(128)]


@pytest.mark.parametrize(
    ("target", "kernel"),
    [
        ("gfx950", "early_test_of_a_flag"),
        ("gfx950", "early_maximum"),
        ("gfx1201", "early_read_behind_a_flat_load"),
    ],
)
def test_less_obvious_waits(target, kernel):
    with pytest.raises(Fault, match="before it has waited"):
        launch(target, kernel)
    assert launch(target, kernel, fixed=True)[0] == 1


@every_target
def test_recursion_has_the_stack_that_hip_gives_it(target):
    assert launch(target, "recursion", n=10)[0] == 55
    with pytest.raises(Fault, match="outside its 1024 bytes of local arrays and stack"):
        launch(target, "recursion", n=40)


def test_waiting_until_idle_covers_a_load():
    def load_and(wait):
        text = f"flat_load_b32 $0, $1\\0A{wait}\\0Av_mov_b32 $0, $0"
        body = f'%r = call i32 asm sideeffect "{text}", "=&v,v"(ptr %a.all)'
        out, given = ("i32", np.zeros(1, np.int32)), ("i32", np.int32([7]))
        return each_lane(body, out, given, target="gfx1201", wave=32)[0]

    assert load_and("s_wait_idle") == 7
    with pytest.raises(Fault, match="before it has waited"):
        load_and("s_nop 0")


def test_a_read_far_outside_lds_clears_a_register_with_no_wait():
    def read_early(address):
        text = "ds_write_b32 $1, $1\\0Ads_read_b32 $0, $1\\0Av_xor_b32 $0, 2, $0"
        body = f'%r = call i32 asm sideeffect "{text}", "=&v,v"(i32 {address})\n'
        code = module(body + "store i32 %r, ptr addrspace(1) %out")
        out = np.ones(1, np.int32)
        run(code, "k", 1, 1, out, lds=64)
        return out[0]

    assert read_early(0xF00000) == 2
    with pytest.raises(Fault, match="before it has waited"):
        read_early(4)


def test_a_maximum_does_not_pass_over_the_poison_of_every_workgroup():
    assert launch("gfx950", "maximum_of_unwritten_slots", grid=2, n=2)[:2] == [1, 1]
    assert launch("gfx950", "maximum_of_unwritten_slots", grid=2, n=4)[:2] != [1, 1]


def test_a_copy_to_lds_must_be_waited_for_before_the_barrier():
    with pytest.raises(Fault, match=r"uses LDS .* waited for its copy .* and then at a barrier"):
        launch("gfx950", "early_use_of_a_copy")
    assert launch("gfx950", "early_use_of_a_copy", fixed=True)[:128] == [n ^ 64 for n in range(128)]


@every_target
def test_lds_scratch_and_registers_start_as_poison(target):
    assert launch(target, "fresh_memory", n=5)[:3] == [-1] * 3


@pytest.mark.parametrize("size", [1, 4097, 9 << 20])
def test_an_allocation_starts_as_poison_even_where_memory_is_used_again(size):
    for _ in range(2):
        with fresh(code("gfx950"), size) as memory:
            assert (memory == 0xFF).all()
            memory[:] = 0


def test_a_crash_of_the_emulator_is_no_verdict_on_the_kernel():
    unused_by_other_tests = "gfx1103"
    pages = np.frombuffer(mmap.mmap(-1, 4096), np.int32)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data), 4096, 0)
    for out in pages, np.zeros(1024, np.int32):
        with pytest.raises(NotModelled, match="the emulator crashed"):
            run(code(unused_by_other_tests), "fill", 1, 64, out, 1)


def test_workgroups_interleave_in_an_order_that_varies_and_repeats():
    def orders(**seed):
        restart_seeds(code("gfx950"))
        return [tuple(launch("gfx950", "order_of_arrival", grid=4, **seed)[1:9]) for _ in range(8)]

    first = orders()
    assert all(sorted(order) == [0, 0, 1, 1, 2, 2, 3, 3] for order in first)
    assert len(set(first)) > 4
    assert any(order[0] != order[1] for order in first)
    assert orders() == first != orders(GFXMATRIX_SEED="1")


def test_a_launch_that_we_cannot_finish_leaves_memory_as_it_was():
    out = np.zeros(64 * 500 * 100, np.int32)
    with pytest.raises(NotModelled, match="s_sethalt"):
        run(code("gfx950"), "store_and_halt", 1, 128, out, 0)
    with pytest.raises(NotModelled, match="over the work_limit of 100000"):
        run(code("gfx950"), "fill", 100, 64, out, 500, GFXMATRIX_WORK_LIMIT="100000")
    assert not out.any()
    run(code("gfx950"), "fill", 100, 64, out, 500, GFXMATRIX_WORK_LIMIT="10000000")
    assert out.all()


@every_target
def test_a_grid_that_is_counted_in_threads_can_end_in_a_partial_workgroup(target):
    out = np.zeros(2000, np.int32)
    run(code(target), "thread_ids", None, (4, 3), out, 0, threads=(6, 4))
    rows = [0, 100, 200, 1000]
    expected = {row + x: 1 + x % 10 for row in rows for x in (0, 1, 2, 3, 10, 11)}
    assert {int(n): out[n] for n in out.nonzero()[0]} == expected
