"""Puts a GEMM's inputs in device memory."""

import math

import numpy as np

from gfxmatrix.harness.common.failures import CaseError, LibraryError
from gfxmatrix.harness.rocm.hip import api, checked
from gfxmatrix.harness.rocm.libraries.gemm import SCALE_BLOCK, Gemm, Layout, Operands
from gfxmatrix.harness.worker.arrays import GUARD_BYTES, NUMPY_TYPES, DeviceArray
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.outcomes import Cause, Outcome

from .blocks import Repeated, bits_of, blocks_of, shape_in_memory, write_block
from .inputs import Inputs


def operand_bytes(gemm: Gemm) -> int:
    """Return the size of A, B, C and D together."""
    return sum(
        math.prod(shape_in_memory(layout, gemm.batch)) * DATATYPES[gemm.types[name]].bits // 8
        for name, layout in gemm.layouts.items()
    )


def upload(gpu: Device, gemm: Gemm, inputs: Inputs) -> Operands:
    operands = allocate(gpu, gemm)
    fill(gemm, inputs, operands)
    return operands


def allocate(gpu: Device, gemm: Gemm, workspace: DeviceArray | None = None) -> Operands:
    """Return operands that hold nothing yet. This costs the same at any size."""

    def matrix(name: str, guard: int = 0) -> DeviceArray:
        *outer, inner = shape_in_memory(gemm.layouts[name], gemm.batch)
        if gemm.types[name] == "mxfp4":  # two to a byte
            return gpu.empty((*outer, inner // 2), np.uint8)
        return gpu.empty((*outer, inner), NUMPY_TYPES[gemm.types[name]], guard)

    def scales(dtype: str, rows: int) -> DeviceArray | None:
        if dtype == "mxfp4":
            return gpu.empty((gemm.batch, rows, gemm.k // SCALE_BLOCK), np.uint8)
        count = rows if gemm.scale == "row" else 1
        return None if gemm.scale == "none" else gpu.empty((count,), np.float32)

    try:
        return Operands(
            *(matrix("a"), matrix("b"), matrix("c"), matrix("d", GUARD_BYTES)),
            bias=gpu.empty((gemm.m,), NUMPY_TYPES[gemm.bias_type]) if gemm.bias_type else None,
            a_scales=scales(gemm.a_type, gemm.m),
            b_scales=scales(gemm.b_type, gemm.n),
            c_scale=gpu.empty((1,), np.float32) if gemm.scale_output else None,
            d_scale=gpu.empty((1,), np.float32) if gemm.scale_output else None,
            workspace=workspace,
        )
    except (LibraryError, OverflowError) as error:
        free_bytes = checked(api.hipMemGetInfo)[0]  # which raises if the GPU itself is at fault
        if operand_bytes(gemm) < free_bytes:
            raise
        message = f"the operands take {operand_bytes(gemm) / 2**30:.1f} GiB, which the device lacks"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.TOO_LARGE) from error


def fill(gemm: Gemm, inputs: Inputs, operands: Operands) -> None:
    """Write the inputs, and fill D with the sentinel."""
    batches, rows, columns = inputs.batches, inputs.rows, inputs.columns
    if gemm.trans[0] == "T":
        a = Repeated(inputs.a, batches, rows, None)
    else:
        a = Repeated(inputs.a.swapaxes(1, 2), batches, None, rows)
    if gemm.trans[1] == "T":
        b = Repeated(inputs.b, batches, None, columns)
    else:
        b = Repeated(inputs.b.swapaxes(1, 2), batches, columns, None)
    _write(operands.a, gemm.a_type, gemm.a, gemm.batch, a)
    _write(operands.b, gemm.b_type, gemm.b, gemm.batch, b)
    if gemm.beta:
        c = Repeated(inputs.c.swapaxes(1, 2), batches, columns, rows)
        _write(operands.c, gemm.out_type, gemm.c, gemm.batch, c)
    else:
        operands.c.poison()
    operands.d.poison()
    for name in ("bias", "a_scales", "b_scales", "c_scale", "d_scale"):
        if (values := getattr(inputs, name)) is not None:
            array, places = getattr(operands, name), columns if name == "b_scales" else rows
            if values.shape != array.shape:
                values = values[places] if values.ndim == 1 else values[batches[:, None], places]
            array.write(values)


def _write(array: DeviceArray, dtype: str, layout: Layout, batch: int, values: Repeated) -> None:
    # The padding is not zero, so that a library that reads it gives a wrong result.
    padding = bits_of(np.ones(1, NUMPY_TYPES[dtype]))
    for block in blocks_of(layout, batch):
        part = values.part(block)
        if part.size == block.size and layout.batch_stride >= layout.rows * layout.columns:
            flat = np.ascontiguousarray(part).reshape(-1)
        else:
            flat = np.full(block.size, padding)
            block.matrices(flat, layout)[...] = part
        if dtype == "mxfp4":
            write_block(array, block.start // 2, flat[::2] | flat[1::2] << 4)
        else:
            write_block(array, block.start, flat)
