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
from .checking import check_output
from .dense import note_kernels
from .inputs import Inputs, make_inputs
from .operands import upload

ROUNDS = 3
_WORKSPACE_GUARD = 1 << 20  # a synchronizer that is too small pushes whole tiles past the end


def run_sparse(gpu: Device, gemm: Gemm, sparse: str) -> None:
    gpu.note(bench=hipsparselt.bench_line(gemm, sparse))
    random = generator(repr(gemm))
    with (
        gpu.remembering_missing_kernels("hipsparselt"),
        hipsparselt.Plan(gpu, gemm, sparse) as plan,
    ):
        gpu.note(details={"workspace_bytes": plan.workspace_bytes})
        # Zeroed once. Its counters must be left ready for the next launch by the last one.
        workspace = gpu.workspace(plan.workspace_bytes, _WORKSPACE_GUARD)
        workspace.fill_bytes(0)
        for number in range(1, ROUNDS + 1):
            try:
                _round(gpu, plan, gemm, sparse, make_inputs(gemm, random), workspace)
            except CaseError as error:
                error.message += f" (in launch {number} on one workspace)"
                raise
            if not gpu.executed:  # a launch that is only recorded leaves nothing behind
                break


def split_k(kernels: Sequence[str], workspace_bytes: int) -> str:
    if any("GSUAMBSK" in name for name in kernels):
        return "mbsk"
    # The library's log omits the second kernel, but only that kernel needs the partial sums kept.
    has_second = workspace_bytes or any("PostGSU" in name for name in kernels)
    return "two_kernels" if has_second else "none"


def _round(
    gpu: Device,
    plan: hipsparselt.Plan,
    gemm: Gemm,
    sparse: str,
    inputs: Inputs,
    workspace: DeviceArray,
) -> None:
    operands = upload(gpu, gemm, inputs)
    pruned = _prune(gpu, plan, gemm, sparse, inputs, operands)
    compressed = gpu.workspace(plan.compressed_bytes)
    plan.compress(pruned, compressed, gpu.workspace(plan.scratch_bytes))
    gpu.forget_kernels()
    plan.multiply(replace(operands, **{sparse: compressed}), workspace)
    if kernels := note_kernels(gpu):
        gpu.note(details={"split_k": split_k(kernels, plan.workspace_bytes)})
    compressed.check_guards("compressed matrix")
    workspace.check_guards("workspace")
    check_output(gpu, gemm, inputs, operands)


def _prune(
    gpu: Device, plan: hipsparselt.Plan, gemm: Gemm, sparse: str, inputs: Inputs, operands: Operands
) -> DeviceArray:
    """Also puts the pruned values into `inputs`, since ties can be broken either way."""
    dense: DeviceArray = getattr(operands, sparse)
    pruned = gpu.output(dense.shape, dense.dtype)
    plan.prune(dense, pruned)
    for matrix, is_dense in (pruned, False), (dense, True):
        invalid = gpu.array(np.array([-1], np.int32))
        plan.prune_check(matrix, invalid)
        if gpu.executed and (invalid.read()[0] > 0) != is_dense:
            wrongly = "accepts a dense matrix" if is_dense else "does not accept the pruned matrix"
            raise CaseError(Outcome.WRONG_RESULT, f"the prune check {wrongly}", wrong="inaccurate")
    if gpu.executed:
        pruned.check_guards("pruned matrix")
        layout, trans = (gemm.a, gemm.trans[0]) if sparse == "a" else (gemm.b, gemm.trans[1])
        kept = pruned.read()[..., : layout.rows]
        kept = kept if trans == "T" else kept.swapaxes(1, 2)
        along_k = 2 if sparse == "a" else 1
        _check_pruning(*(np.moveaxis(one, along_k, 2) for one in (getattr(inputs, sparse), kept)))
        setattr(inputs, sparse, kept)
    return pruned


def _check_pruning(dense: Array, pruned: Array) -> None:
    """Of each four values along K, the two largest must stay and the others be zero."""
    before, after = (one.astype(np.float32).reshape(-1, 4) for one in (dense, pruned))
    unchanged_or_zero = ((after == before) | (after == 0)).all()
    largest = np.sort(np.abs(before)) * np.array([0, 0, 1, 1], np.float32)
    if not (unchanged_or_zero and np.array_equal(np.sort(np.abs(after)), largest)):
        message = "pruning did not keep exactly the two largest of each four values"
        raise CaseError(Outcome.WRONG_RESULT, message, wrong="inaccurate")
