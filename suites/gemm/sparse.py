"""2:4 sparse GEMM, repeated on one workspace, since split-K faults live in what a launch leaves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries import hipsparselt
from gfxmatrix.harness.rocm.libraries.gemm import Gemm, Operands
from gfxmatrix.harness.worker.arrays import Array, DeviceArray
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import Outcome

from ..numerics import generator
from .blocks import bits_of
from .checking import check_output
from .dense import LAUNCHES_ON_A_WORKSPACE, WORKSPACE_GUARD, note_kernels
from .inputs import Inputs, make_inputs
from .operands import allocate, fill, operand_bytes

_CHEAP_BYTES = 1 << 20


def run_sparse(gpu: Device, gemm: Gemm, sparse: str) -> None:
    """Prune, check, compress and multiply. `sparse` names the structured operand, `a` or `b`."""
    gpu.note(bench=hipsparselt.bench_line(gemm, sparse))
    random = generator(repr(gemm))
    with (
        gpu.remembering_missing_kernels("hipsparselt"),
        hipsparselt.Plan(gpu, gemm, sparse) as plan,
    ):
        gpu.note(details={"workspace_bytes": plan.workspace_bytes})
        # Zeroed once. Its counters must be left ready for the next launch by the last one.
        workspace = gpu.workspace(plan.workspace_bytes, WORKSPACE_GUARD)
        workspace.fill_bytes(0)
        operands, compressed = allocate(gpu, gemm), gpu.workspace(plan.compressed_bytes)
        for number in range(1, LAUNCHES_ON_A_WORKSPACE + 1):
            try:
                # Pruning costs many times more than the product, so a large matrix is kept.
                if number == 1 or operand_bytes(gemm) <= _CHEAP_BYTES:
                    inputs = make_inputs(gemm, random, exact=number > 1, patterned=True)
                    fill(gemm, inputs, operands)
                    pruned = _prune(gpu, plan, gemm, sparse, inputs, getattr(operands, sparse))
                    plan.compress(pruned, compressed, gpu.workspace(plan.scratch_bytes))
                else:
                    _shift_dense_operand(inputs, sparse)
                    fill(gemm, inputs, operands)
                _multiply(gpu, plan, gemm, replace(operands, **{sparse: compressed}), workspace)
                compressed.check_guards("compressed matrix")
                check_output(gpu, gemm, inputs, operands)
            except CaseError as error:
                error.message += f" (in launch {number} on one workspace)"
                raise
            if not gpu.executed:  # a launch that is only recorded leaves nothing behind
                break


def split_k(gemm: Gemm, kernels: Sequence[str], workspace_bytes: int) -> str:
    """Return how the library divided K among workgroups, if it did."""
    if any("GSUAMBSK" in name for name in kernels):
        # Such a kernel is often run with K in one piece. Then it needs no room for partial sums.
        two_partial_sums = 2 * gemm.m * gemm.n * 4
        return "mbsk" if workspace_bytes >= two_partial_sums else "mbsk_unsplit"
    # The library's log omits the second kernel, but only that kernel needs the partial sums kept.
    has_second = workspace_bytes or any("PostGSU" in name for name in kernels)
    return "two_kernels" if has_second else "none"


def _multiply(
    gpu: Device, plan: hipsparselt.Plan, gemm: Gemm, operands: Operands, workspace: DeviceArray
) -> None:
    gpu.forget_kernels()
    plan.multiply(operands, workspace)
    if kernels := note_kernels(gpu):
        gpu.note(details={"split_k": split_k(gemm, kernels, plan.workspace_bytes)})
    gpu.synchronize()
    workspace.check_guards("workspace")


def _shift_dense_operand(inputs: Inputs, sparse: str) -> None:
    """Change every sum, so that one which an earlier launch left in the workspace shows."""
    if sparse == "a":
        inputs.b = np.roll(inputs.b, 1, axis=1)
    else:
        inputs.a = np.roll(inputs.a, 1, axis=2)


def _prune(
    gpu: Device, plan: hipsparselt.Plan, gemm: Gemm, sparse: str, inputs: Inputs, dense: DeviceArray
) -> DeviceArray:
    """Also puts the pruned values into `inputs`, since ties can be broken either way."""
    pruned = gpu.output(dense.shape, dense.dtype)
    plan.prune(dense, pruned)
    # Each line is a row of A or a column of B, so that K runs along it.
    lines, places = (inputs.a[0], inputs.rows) if sparse == "a" else (inputs.b[0].T, inputs.columns)
    has_too_many = bool(((lines[np.unique(places)] != 0).reshape(-1, 4).sum(axis=1) > 2).any())
    for matrix, is_dense in (pruned, False), (dense, has_too_many):
        invalid = gpu.array(np.array([-1], np.int32))
        plan.prune_check(matrix, invalid)
        gpu.synchronize()
        if gpu.executed and (invalid.read()[0] > 0) != is_dense:
            wrongly = "accepts a dense matrix" if is_dense else "does not accept the pruned matrix"
            raise CaseError(Outcome.WRONG_RESULT, f"the prune check {wrongly}", wrong="inaccurate")
    if gpu.executed:
        pruned.check_guards("pruned matrix")
        layout, trans = (gemm.a, gemm.trans[0]) if sparse == "a" else (gemm.b, gemm.trans[1])
        kept = pruned.read()[0, :, : layout.rows]
        kept = kept if (trans == "T") == (sparse == "a") else kept.T
        # The lines of a large matrix repeat, and those that were alike must still be.
        used, firsts = np.unique(places, return_index=True)
        _check_pruning(lines[used], kept[firsts])
        lines[used] = kept[firsts]
        pairs = zip(bits_of(kept), (bits_of(lines)[place] for place in places), strict=True)
        if not all(np.array_equal(*pair) for pair in pairs):
            message = "pruning gave different results for the same values"
            raise CaseError(Outcome.WRONG_RESULT, message, wrong="inaccurate")
    return pruned


def _check_pruning(dense: Array, pruned: Array) -> None:
    """Of each four values along K, the two largest must stay and the others be zero."""
    before, after = (one.astype(np.float32).reshape(-1, 4) for one in (dense, pruned))
    unchanged_or_zero = ((after == before) | (after == 0)).all()
    largest = np.sort(np.abs(before)) * np.array([0, 0, 1, 1], np.float32)
    if not (unchanged_or_zero and np.array_equal(np.sort(np.abs(after)), largest)):
        message = "pruning did not keep exactly the two largest of each four values"
        raise CaseError(Outcome.WRONG_RESULT, message, wrong="inaccurate")
