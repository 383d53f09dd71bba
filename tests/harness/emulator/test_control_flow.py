"""Control flow of any shape."""

import random

import numpy as np
import pytest

from tests.harness.emulator.direct import run
from tests.harness.emulator.snippets import module

STORE = (
    "%at = getelementptr i32, ptr addrspace(1) %out, i32 %lane\nstore i32 {}, ptr addrspace(1) %at"
)


def is_reducible(exits):
    """Whether each loop has one way in: merging blocks into their only predecessor leaves one."""
    edges = {(block, to) for block, pair in enumerate(exits) for to in pair if to != block}
    for _ in exits:
        for block in range(1, len(exits)):
            if len(before := {source for source, to in edges if to == block}) == 1:
                [into] = before
                merged = {tuple(into if end == block else end for end in edge) for edge in edges}
                edges = {(source, to) for source, to in merged if source != to}
    return not edges


def random_graph(choose, count):
    """Each block's two successors. LLVM 22 compiles some irreducible graphs to endless loops."""
    while True:
        exits = [choose.sample(range(count), 2) for _ in range(count)]
        if is_reducible(exits):
            return exits


@pytest.mark.parametrize("seed", range(24))
def test_any_control_flow_graph_gives_each_lane_its_own_result(seed):
    """Each block mixes and swaps two numbers."""
    count, steps = 7, 30
    exits = random_graph(random.Random(seed), count)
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
    target, wave = [("gfx950", 64), ("gfx1100", 32), ("gfx1201", 64)][seed % 3]
    run(module("\n".join([*lines, STORE.format("%r")]), target=target, wave=wave), "k", 1, 100, out)

    def alone(x):
        n, y, taken = 0, 1, 0
        while True:
            x, y, taken = y, (x * (2654435761 + 2 * n) + y) % 2**32, taken + 1 + n % 3
            if taken > steps:
                return y
            n = exits[n][y < 2**31]

    assert list(out) == [alone(lane) for lane in range(100)]


@pytest.mark.parametrize(("target", "wave"), [("gfx908", 64), ("gfx1030", 32)])
def test_workgroups_meet_at_a_grid_barrier_twice(target, wave):
    """Each writes its own slot, reads the next one's, and then overwrites its own."""
    groups = 20
    meet = f"call void @llvm.amdgcn.ds.gws.barrier(i32 {groups - 1}, i32 0)"
    body = f"""%own = call i32 @llvm.amdgcn.workgroup.id.x()
        %after = add i32 %own, 1
        %next = urem i32 %after, {groups}
        %mine = getelementptr i32, ptr addrspace(1) %out, i32 %own
        %theirs = getelementptr i32, ptr addrspace(1) %out, i32 %next
        store volatile i32 %after, ptr addrspace(1) %mine
        {meet}
        %seen = load volatile i32, ptr addrspace(1) %theirs
        {meet}
        store volatile i32 %seen, ptr addrspace(1) %mine"""
    out = np.zeros(groups, np.int32)
    run(module(body, target=target, wave=wave), "k", groups, 1, out)
    assert out.tolist() == [*range(2, groups + 1), 1]
