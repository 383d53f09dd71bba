"""Reading IR, and control flow of any shape."""

import random

import numpy as np
import pytest

from gfxmatrix.harness.emulator.from_ir.build import Unreadable, build_emulation
from gfxmatrix.harness.emulator.from_ir.lowering import lower
from tests.harness.emulator.direct import NotModelled, run
from tests.harness.emulator.snippets import module

STORE = (
    "%at = getelementptr i32, ptr addrspace(1) %out, i32 %lane\nstore i32 {}, ptr addrspace(1) %at"
)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "int main() {}",
        module("").replace("amdgcn-amd-amdhsa", "x86_64-linux-gnu"),
        module("").partition("ret")[0],
        module("%x = add i32 %lane,"),
        module("%x = add i32 %missing, 1"),
        module("%x = add q32 %lane, 1"),
        module("br label %nowhere\nnext:"),
        module("%x = select i1 true, i32 1"),
    ],
)
def test_text_that_is_not_valid_ir_is_unreadable(text):
    with pytest.raises(Unreadable):
        build_emulation(text, 64)


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("%x = call float @llvm.amdgcn.cubeid(float 0.0, float 0.0, float 0.0)", "amdgcn.cubeid"),
        ("%x = call i32 @llvm.amdgcn.ballot.next(i1 true)", "ballot.next"),
        ("%x = call i32 @llvm.amdgcn.readlane.i32(i32 %lane)", "readlane.i32 with these"),
        ("call void @elsewhere()", "elsewhere"),
        ("%x = va_arg ptr null, i32", "va_arg"),
        ("%x = udiv i128 1, 1", "udiv"),
    ],
)
def test_a_refusal_names_the_instruction_and_spares_other_kernels(body, name):
    good = "define amdgpu_kernel void @good() {\n  ret void\n}"
    emulation = build_emulation(module(body, before=good), 64)
    run(emulation, "good", 1, 1)
    with pytest.raises(NotModelled, match=name):
        run(emulation, "k", 1, 1, None)


def test_a_kernel_that_the_module_lacks_is_not_a_pass():
    with pytest.raises(NotModelled, match="no source"):
        run(build_emulation(module(""), 32), "other", 1, 1)


def test_a_cache_hit_lowers_nothing(monkeypatch):
    first = build_emulation(module(STORE.format(1)), 64)
    monkeypatch.setattr(f"{lower.__module__}.lower", None)
    assert build_emulation(module(STORE.format(1)), 64) == first


@pytest.mark.parametrize("seed", range(25))
def test_any_control_flow_graph_gives_each_lane_its_own_result(seed):
    """Each block mixes and swaps two numbers. The graphs have nested and irreducible loops."""
    choose, count, steps = random.Random(seed), 7, 30
    exits = [(choose.randrange(count), choose.randrange(count)) for _ in range(count)]
    exits = [(left, right if right != left else (left + 1) % count) for left, right in exits]
    lines = ["br label %b0"]
    for n, (left, right) in enumerate(exits):
        before = [m for m in range(count) if n in exits[m]]
        for name, start, value in (("x", "%lane", "y"), ("y", "1", "z"), ("t", "0", "u")):
            incoming = [f"[ %{value}{m}, %go{m} ]" for m in before]
            incoming += [f"[ {start}, %entry ]"] * (n == 0)
            lines += [f"b{n}:"] * (name == "x") + [f"%{name}{n} = phi i32 {', '.join(incoming)}"]
        lines += f"""%m{n} = mul i32 %x{n}, {2654435761 + 2 * n - 2**32}
            %z{n} = add i32 %m{n}, %y{n}
            %u{n} = add i32 %t{n}, {1 + n % 3}
            %done{n} = icmp ugt i32 %u{n}, {steps}
            br i1 %done{n}, label %end, label %go{n}
            go{n}:
            %side{n} = icmp slt i32 %z{n}, 0
            br i1 %side{n}, label %b{left}, label %b{right}""".splitlines()
    lines += ["end:", "%r = phi i32 " + ", ".join(f"[ %z{n}, %b{n} ]" for n in range(count))]
    out = np.zeros(100, np.uint32)
    run(build_emulation(module("\n".join([*lines, STORE.format("%r")])), 64), "k", 1, 100, out)

    def alone(x):
        n, y, taken = 0, 1, 0
        while True:
            x, y, taken = y, (x * (2654435761 + 2 * n) + y) % 2**32, taken + 1 + n % 3
            if taken > steps:
                return y
            n = exits[n][y < 2**31]

    assert list(out) == [alone(lane) for lane in range(100)]
