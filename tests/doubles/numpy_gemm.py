"""A GEMM library in NumPy that indexes raw memory as BLAS does, and a suite that plants faults."""

import ctypes
import math

import numpy as np

from gfxmatrix.harness.virtual import journal
from gfxmatrix.suites.gemm.dense import run_gemm
from gfxmatrix.suites.gemm.problems import gemms_of

TILE = np.s_[-1, 32:48, 16:32]
FAULT = ""


def test_planted(case, gpu):
    gpu.library_module("mine").FAULT = case.params.get("fault", "")
    run_gemm(gpu, "mine", *gemms_of(case))


def view(array, gemm, layout, trans="N"):
    """The matrices in device memory, which on the virtual device is this process's."""
    memory = (ctypes.c_char * array.nbytes).from_address(array.address)
    steps = np.array([layout.batch_stride, 1, layout.leading]) * array.numpy_type.itemsize
    shape = (gemm.batch, layout.rows, layout.columns)
    matrices = np.ndarray(shape, array.numpy_type, memory, strides=steps)
    return matrices.swapaxes(1, 2) if trans == "T" else matrices


def factor(array, fault):
    return np.ones(1) if array is None or fault == FAULT else array.read().astype(np.float32)


def multiply(gpu, gemm, operands):
    fault = FAULT
    if hasattr(journal, "note"):
        journal.note(journal.Kind.EXECUTED, "gemm")
    a = view(operands.a, gemm, gemm.a, gemm.trans[0]).astype(np.float32)
    b = view(operands.b, gemm, gemm.b, gemm.trans[1]).astype(np.float32)
    with np.errstate(all="ignore"):
        sums = a @ b
        if fault == "term_lost_in_a_tile":
            sums[TILE] -= (a[:, :, -1:] * b[:, -1:])[TILE]
        d = gemm.alpha * sums * factor(operands.a_scales, "no_a_scale")[:, None]
        d *= factor(operands.b_scales, "no_b_scale")
        if gemm.beta or fault == "reads_c":
            c = view(operands.c, gemm, gemm.c).astype(np.float32)
            d += gemm.beta * factor(operands.c_scale, "no_c_scale") * c
        if operands.bias and fault != "no_bias":
            d += operands.bias.read().astype(np.float32)[:, None]
        d = activated(d, gemm.activation) * factor(operands.d_scale, "no_d_scale")
        store(view(operands.d, gemm, gemm.d), d, fault)
    if operands.workspace:
        use_workspace(operands, gemm, fault)


def activated(x, name):
    if name == "gelu":
        return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    return {"none": x, "relu": np.maximum(x, 0), "swish": x / (1 + np.exp(-x))}[name]


def store(out, d, fault):
    before = out[TILE].copy()
    out[...] = d
    if fault == "unwritten_tile":
        out[TILE] = before
    if fault == "misplaced_tile":
        out[TILE] = out[-1, 32 + 64 : 48 + 64, 16:32]
    if fault == "one_sign":
        out[-1, -1, -1] = 1 - 3 * d[-1, -1, -1]


def use_workspace(operands, gemm, fault):
    counter = ctypes.c_uint32.from_address(operands.workspace.address)
    if fault == "stale_counter":
        if counter.value == 0x600D:
            view(operands.d, gemm, gemm.d)[TILE] *= 2
        counter.value = 0x600D
    if fault == "small_workspace":
        ctypes.memset(operands.workspace.address + gemm.workspace_bytes + 70_000, 0, 4)
