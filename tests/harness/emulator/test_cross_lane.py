"""Each cross-lane operation, against its description in AMD's CDNA 4, RDNA 3 and RDNA 4 manuals.

Lane n holds 100 + n, so a result names the lane that it came from.
"""

import numpy as np
import pytest

from tests.harness.emulator.snippets import each_lane

OLD, ZERO, IDLE = -1, -100, -2
LANES = np.arange(64)
ROWS = LANES.reshape(4, 16)


def sources(call, wave=64, other=LANES, **options):
    """The lane that each lane got its value from: or OLD, ZERO, or IDLE if it did not run."""
    inputs = [("i32", np.int32(each[:wave])) for each in (100 + LANES, np.asarray(other))]
    out = ("i32", np.full(wave, 100 + IDLE, np.int32))
    body = call if "%r" in call else f"%r = call i32 @llvm.amdgcn.{call}"
    return list(each_lane(body, out, *inputs, wave=wave, **options) - 100)


def dpp(control, rows=15, banks=15, zero=False, **options):
    modifiers = f"i32 {control}, i32 {rows}, i32 {banks}, i1 {str(zero).lower()}"
    return sources(f"update.dpp.i32(i32 {100 + OLD}, i32 %a, {modifiers})", **options)


def padded(lanes, before=0, after=0):
    return np.pad(lanes, [(0, 0)] * (lanes.ndim - 1) + [(before, after)], constant_values=OLD)


DPP = {
    "quad_perm:[3,0,0,2]": (0x83, LANES.reshape(-1, 4)[:, [3, 0, 0, 2]]),
    "row_shl:3": (0x103, padded(ROWS[:, 3:], after=3)),
    "row_shr:15": (0x11F, padded(ROWS[:, :1], before=15)),
    "row_ror:4": (0x124, np.roll(ROWS, 4, axis=1)),
    "wave_shl:1": (0x130, padded(LANES[1:], after=1)),
    "wave_rol:1": (0x134, np.roll(LANES, -1)),
    "wave_shr:1": (0x138, padded(LANES[:-1], before=1)),
    "wave_ror:1": (0x13C, np.roll(LANES, 1)),
    "row_mirror": (0x140, ROWS[:, ::-1]),
    "row_half_mirror": (0x141, LANES.reshape(-1, 8)[:, ::-1]),
    "row_bcast:15": (0x142, np.repeat([OLD, 15, 31, 47], 16)),
    "row_bcast:31": (0x143, np.repeat([OLD, OLD, 31, 31], 16)),
    "row_share:5": (0x155, np.repeat([5, 21, 37, 53], 16)),
    "row_xmask:8": (0x168, np.roll(ROWS, 8, axis=1)),
}


@pytest.mark.parametrize("name", DPP)
def test_dpp_control_as_an_intrinsic_and_as_assembly(name):
    control, expected = DPP[name]
    target = "gfx1100" if control > 0x150 else "gfx950"
    assert dpp(control, target=target) == list(expected.flat)
    assembly = f'%r = call i32 asm "v_mov_b32_dpp $0, $1 {name}", "=v,v,0"(i32 %a, i32 {100 + OLD})'
    assert sources(assembly, target=target) == list(expected.flat)


def test_dpp_bound_ctrl_gives_zero_but_masked_rows_and_banks_keep_the_old_value():
    assert dpp(0x111, zero=True)[:3] == [ZERO, 0, 1]
    masked = dpp(0x111, rows=0b0010, banks=0b1001, zero=True)
    assert masked == [OLD] * 16 + [ZERO, 16, 17, 18] + [OLD] * 8 + [27, 28, 29, 30] + [OLD] * 32


def test_dpp_from_an_inactive_lane_is_defined():
    assert dpp(0x111, active=[1, 2])[:4] == [IDLE, OLD, 1, IDLE]
    assert dpp(0x111, zero=True, active=[1, 2])[:4] == [IDLE, ZERO, 1, IDLE]


def test_dpp_in_a_wave_of_32_and_dpp8():
    options = {"wave": 32, "target": "gfx1100"}
    assert dpp(0x140, **options) == list(ROWS[:2, ::-1].flat)
    order = [7, 0, 0, 1, 2, 6, 5, 4]
    selects = sum(lane << 3 * n for n, lane in enumerate(order))
    expected = LANES[:32].reshape(-1, 8)[:, order]
    assert sources(f"mov.dpp8.i32(i32 %a, i32 {selects})", **options) == list(expected.flat)


FFT_0 = "0 16 8 24 4 20 12 28 2 18 10 26 6 22 14 30 1 17 9 25 5 21 13 29 3 19 11 27 7 23 15 31"
FFT_16 = [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15]
HALF = LANES[:32]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (0x401F, np.roll(HALF, 16)),  # SWAPX16
        (0x1C1F, HALF.reshape(-1, 8)[:, ::-1]),  # REVERSEX8
        (0x0078, np.repeat([3, 11, 19, 27], 8)),  # BCASTX8 of thread 3
        (0x801B, HALF.reshape(-1, 4)[:, ::-1]),  # quads
        (0xC020, np.roll(HALF, -1)),  # rotate left by 1
        (0xC420, np.roll(HALF, 1)),  # rotate right by 1
        (0xC050, np.roll(HALF.reshape(2, 16), -2, axis=1)),  # rotate by 2, keeping bit 4
        (0xE000, np.array(FFT_0.split(), int)),
        (0xE010, np.array([FFT_16, np.add(FFT_16, 16)])),
        (0xE01F, HALF),
    ],
)
def test_swizzle_works_on_each_32_lanes(pattern, expected):
    assert sources(f"ds.swizzle(i32 %a, i32 {pattern})") == [*expected.flat, *(expected + 32).flat]


@pytest.mark.parametrize(
    ("target", "wave", "expected"),
    [
        ("gfx950", 64, np.roll(LANES, -40)),
        ("gfx1201", 64, np.roll(LANES, -40)),
        ("gfx1100", 32, np.roll(HALF, -8)),
        ("gfx1100", 64, np.roll(LANES.reshape(2, 32), -8, axis=1)),
    ],
)
def test_bpermute_takes_byte_addresses_and_wraps(target, wave, expected):
    got = sources("ds.bpermute(i32 %b, i32 %a)", wave, 4 * (LANES + 40) + 3, target=target)
    assert got == list(expected.flat)


def test_permute_pushes_and_the_highest_writer_wins():
    got = sources("ds.permute(i32 %b, i32 %a)", other=4 * (LANES // 2))
    assert got == [*range(1, 64, 2), *[ZERO] * 32]


def test_readlane_uses_only_the_bits_that_the_wave_has():
    assert sources("readlane.i32(i32 %a, i32 63)") == [63] * 64
    assert sources("readlane.i32(i32 %a, i32 63)", wave=32, target="gfx1100") == [31] * 32
    assert sources("readlane.i32(i32 %a, i32 %b)", other=[70] * 64) == [6] * 64


def test_readfirstlane_and_writelane():
    assert sources("readfirstlane.i32(i32 %a)", active=range(37, 64))[36:39] == [IDLE, 37, 37]
    assert sources("writelane.i32(i32 99, i32 2, i32 %a)")[:4] == [0, 1, OLD, 3]


def test_permlane16_selects_within_a_row_and_permlanex16_from_its_partner():
    order = [3, 1, 4, 1, 5, 9, 2, 6, 15, 14, 0, 8, 7, 7, 10, 12]
    low, high = (sum(x << 4 * n for n, x in enumerate(part)) for part in (order[:8], order[8:]))
    rest = f"i32(i32 99, i32 %a, i32 {low}, i32 {high}, i1 false, i1 false)"
    assert sources(f"permlane16.{rest}", target="gfx1100") == list(ROWS[:, order].flat)
    across = ROWS[[1, 0, 3, 2]][:, order]
    assert sources(f"permlanex16.{rest}", target="gfx1100") == list(across.flat)
    variable = "permlanex16.var(i32 99, i32 %a, i32 %b, i1 false, i1 false)"
    assert sources(variable, other=order * 4, target="gfx1201") == list(across.flat)


def test_permlanex16_from_an_inactive_lane_follows_its_two_flags():
    def first(fetch, zero):
        call = f"permlanex16.i32(i32 99, i32 %a, i32 0, i32 0, i1 {fetch}, i1 {zero})"
        return sources(call, wave=32, target="gfx1100", active=range(16))[0]

    assert (first("false", "false"), first("false", "true")) == (OLD, ZERO)
    assert first("true", "false") == 16


def test_permlane64_swaps_halves_and_does_nothing_in_a_wave_of_32():
    assert sources("permlane64.i32(i32 %a)", target="gfx1100") == list(np.roll(LANES, 32))
    assembly = f'%r = call i32 asm "v_permlane64_b32 $0, $1", "=v,v,0"(i32 %a, i32 {100 + OLD})'
    assert sources(assembly, wave=32, target="gfx1100") == [OLD] * 32


@pytest.mark.parametrize(
    ("size", "first", "second"),
    [(16, [0, 4, 2, 6], [1, 5, 3, 7]), (32, [0, 1, 4, 5], [2, 3, 6, 7])],
)
def test_permlane_swaps_trade_rows_between_two_registers(size, first, second):
    both = np.arange(128).reshape(8, 16)  # rows 4 to 7 are the second register's
    for index, rows in enumerate((first, second)):
        body = f"""%s = call {{ i32, i32 }} @llvm.amdgcn.permlane{size}.swap(i32 %a, i32 %b, i1 false, i1 false)
            %r = extractvalue {{ i32, i32 }} %s, {index}"""  # noqa: E501
        assert sources(body, other=164 + LANES) == list(both[rows].flat)


@pytest.mark.parametrize("wave", [32, 64])
def test_ballot_counts_only_active_lanes(wave):
    body = "%c = icmp ne i32 %lane, 3\n%r = call i64 @llvm.amdgcn.ballot.i64(i1 %c)"
    active = [0, 3, 5, wave - 1]
    out = each_lane(
        body, ("i64", np.zeros(wave, np.uint64)), wave=wave, active=active, target="gfx1201"
    )
    assert set(out[active]) == {1 | 1 << 5 | 1 << wave - 1}


def test_mbcnt_counts_the_mask_below_each_lane():
    body = """%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 1431655765, i32 100)
        %r = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)"""
    assert sources(body) == [(n + 1) // 2 for n in range(32)] + list(range(16, 48))


def test_wave_reduce_leaves_out_inactive_lanes():
    assert sources("wave.reduce.umin.i32(i32 %a, i32 0)", active=[9, 40])[40] == 9
    assert sources("wave.reduce.add.i32(i32 %a, i32 0)", active=[9, 40])[40] == 149
