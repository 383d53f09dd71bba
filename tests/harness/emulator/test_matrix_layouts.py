"""The matrix instructions that Triton does not emit, with layouts from AMD's ISA manuals."""

import numpy as np
import pytest

from tests.harness.emulator.snippets import each_lane


def numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape)


def multiply(name, a, b, c, rest="", **options):
    """Each operand has a row for each lane."""
    names = {np.dtype(np.float16): "half", np.dtype(np.float32): "float"}
    given = [(f"<{x.shape[1]} x {names[x.dtype]}>", x) for x in (a, b, c)]
    operands = ", ".join(f"{kind} %{x}" for (kind, _), x in zip(given, "abc", strict=True))
    body = f"%r = call {given[2][0]} @llvm.amdgcn.{name}({operands}{rest})"
    return each_lane(body, (given[2][0], np.zeros(c.shape, c.dtype)), *given, **options)


@pytest.mark.parametrize("size", [32, 16, 4])
def test_mfma_with_several_blocks(size):
    blocks = 64 // size
    a, b = numbers(blocks, size, 4), numbers(blocks, size, 4)[::-1]
    c = numbers(64, size * size * blocks // 64)
    operands = np.float16(a.reshape(64, 4)), np.float16(b.reshape(64, 4)), np.float32(c)
    name = f"mfma.f32.{size}x{size}x4f16"
    got = multiply(name, *operands, ", i32 0, i32 0, i32 0")
    for (block, i, j), product in np.ndenumerate(a @ b.swapaxes(1, 2)):
        lane, item = {
            32: (32 * (i // 4 % 2) + j, 16 * block + 4 * (i // 8) + i % 4),
            16: (16 * (i // 4) + j, 4 * block + i % 4),
            4: (4 * block + j, i),
        }[size]
        assert got[lane, item] == c[lane, item] + product
    # blgp 1 gives the upper half of the wave the lower half's B.
    copied = operands[0], np.tile(operands[1][:32], (2, 1)), operands[2]
    np.testing.assert_array_equal(
        multiply(name, *operands, ", i32 0, i32 0, i32 1"),
        multiply(name, *copied, ", i32 0, i32 0, i32 0"),
    )


@pytest.mark.parametrize("wave", [32, 64])
def test_rdna3_wmma_into_the_upper_halves(wave):
    a, b, copies = numbers(16, 16), numbers(16, 16)[::-1], wave // 16
    c = numbers(wave, 32 // copies)
    operands = (np.float16(x) for x in (np.tile(a, (copies, 1)), np.tile(b, (copies, 1)), c))
    got = multiply("wmma.f16.16x16x16.f16", *operands, ", i1 true", wave=wave, target="gfx1100")
    for (i, j), product in np.ndenumerate(a @ b.T):
        c[16 * (i % copies) + j, 2 * (i // copies) + 1] += product
    np.testing.assert_array_equal(got, c)
