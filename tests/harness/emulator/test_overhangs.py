"""Words that hang over the end of an allocation or of LDS, as those of small atomics do."""

import numpy as np
import pytest

from tests.harness.emulator.direct import Fault, run
from tests.harness.emulator.snippets import module

THREADS = 128
PARAMETERS = "ptr addrspace(1) %out, i32 %index"
every_target = pytest.mark.parametrize("target", ["gfx950", "gfx1201"])


def launch(target, body, dtype, index, lds=0):
    """Runs on three elements that hold 6. What follows them must stay as it is."""
    memory = np.full(8, 6, dtype)
    code = module(body, PARAMETERS, target)
    run(code, "k", 1, THREADS, memory[:3], index, lds=lds)
    assert list(memory[3:]) == [6] * 5
    return list(memory[:3])


@every_target
@pytest.mark.parametrize(
    ("verb", "kind", "dtype", "operand", "right"),
    [
        ("add", "i8", np.uint8, "1", 6 + THREADS),
        ("and", "i8", np.uint8, "3", 2),
        ("xchg", "i16", np.uint16, "9", 9),
        ("fadd", "half", np.float16, "1.0", 6 + THREADS),
    ],
)
def test_the_last_element_may_be_updated(target, verb, kind, dtype, operand, right):
    body = f"""%at = getelementptr {kind}, ptr addrspace(1) %out, i32 %index
        atomicrmw {verb} ptr addrspace(1) %at, {kind} {operand} monotonic"""
    assert launch(target, body, dtype, 2) == [6, 6, right]


@every_target
@pytest.mark.parametrize("update", ["add 1", "and 60", "or 60", "umin 1", "umax 1", "xchg 0"])
def test_the_element_after_it_may_not(target, update):
    verb, operand = update.split()
    body = f"""%at = getelementptr i8, ptr addrspace(1) %out, i32 %index
        atomicrmw {verb} ptr addrspace(1) %at, i8 {operand} monotonic"""
    with pytest.raises(Fault, match="4 bytes at offset 0, outside an allocation of 3 bytes"):
        launch(target, body, np.uint8, 3)


@every_target
@pytest.mark.parametrize("load", ["load volatile", "load"], ids=["vector", "scalar"])
def test_a_compare_and_swap_matches_the_word_that_was_read(target, load):
    body = f"""%old = {load} i32, ptr addrspace(1) %out
        %new = or i32 %old, 1
        cmpxchg ptr addrspace(1) %out, i32 %old, i32 %new monotonic monotonic"""
    assert launch(target, body, np.uint8, 0) == [7, 6, 6]


@every_target
@pytest.mark.parametrize("load", ["load volatile", "load"], ids=["vector", "scalar"])
def test_a_read_is_a_fault_if_the_missing_bytes_are_used(target, load):
    body = f"""%at = getelementptr i16, ptr addrspace(1) %out, i32 2
        %word = {load} i32, ptr addrspace(1) %at
        %shifted = lshr i32 %word, %index
        %half = trunc i32 %shifted to i16
        store i16 %half, ptr addrspace(1) %out"""
    assert launch(target, body, np.uint16, 0) == [6, 6, 6]
    with pytest.raises(Fault, match="reads 4 bytes at offset 4, outside an allocation of 6 bytes"):
        launch(target, body, np.uint16, 16)


@every_target
@pytest.mark.parametrize(("verb", "start"), [("maxnum", "100.0"), ("minnum", "-100.0")])
def test_a_missing_number_may_not_take_part_in_an_extreme(target, verb, start):
    body = f"""%at = getelementptr half, ptr addrspace(1) %out, i32 2
        %pair = load volatile <2 x half>, ptr addrspace(1) %at
        %one = extractelement <2 x half> %pair, i32 %index
        %best = call half @llvm.{verb}.f16(half %one, half {start})
        %stored = fptosi half %best to i16
        store i16 %stored, ptr addrspace(1) %out"""
    launch(target, body, np.float16, 0)
    with pytest.raises(Fault, match="reads 4 bytes at offset 4, outside an allocation of 6 bytes"):
        launch(target, body, np.float16, 1)


@every_target
def test_retries_of_a_compare_and_swap_may_change_the_order_of_blocks(target):
    """Its first guess is right only if the missing bytes are zeros."""
    body = """br label %again
        again:
        %guess = phi i32 [0, %entry], [%old, %again]
        %new = add i32 %guess, 1
        %both = cmpxchg ptr addrspace(1) %out, i32 %guess, i32 %new monotonic monotonic
        %old = extractvalue {i32, i1} %both, 0
        %won = extractvalue {i32, i1} %both, 1
        br i1 %won, label %done, label %again
        done:
        %block = call i32 @llvm.amdgcn.workgroup.id.x()
        %ticket = atomicrmw add ptr addrspace(1) %order, i32 1 monotonic
        %first = getelementptr i32, ptr addrspace(1) %order, i32 1
        %at = getelementptr i32, ptr addrspace(1) %first, i32 %ticket
        store i32 %block, ptr addrspace(1) %at"""
    count, order = np.zeros(4, np.uint8), np.zeros(33, np.int32)
    code = module(body, "ptr addrspace(1) %out, ptr addrspace(1) %order", target)
    run(code, "k", 32, 1, count[:1], order)
    assert list(count) == [32, 0, 0, 0]
    assert sorted(order[1:]) == list(range(32))


@every_target
def test_a_store_may_never_overhang(target):
    with pytest.raises(Fault, match="writes 4 bytes at offset 0, outside an allocation of 3 bytes"):
        launch(target, "store i32 0, ptr addrspace(1) %out", np.uint8, 0)


@every_target
def test_the_same_holds_in_lds(target):
    body = """%last = getelementptr i16, ptr addrspace(3) null, i32 2
        store volatile i16 0, ptr addrspace(3) %last
        fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier()
        %at = getelementptr i16, ptr addrspace(3) null, i32 %index
        atomicrmw add ptr addrspace(3) %at, i16 1 monotonic
        call void @llvm.amdgcn.s.barrier()
        %sum = load volatile i16, ptr addrspace(3) %last
        store i16 %sum, ptr addrspace(1) %out"""
    assert launch(target, body, np.uint16, 2, lds=6) == [THREADS, 6, 6]
    with pytest.raises(Fault, match="writes 4 bytes at offset 4, outside its 6 bytes of LDS"):
        launch(target, body, np.uint16, 3, lds=6)
