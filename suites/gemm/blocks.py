"""Walks a batch of matrices in device memory in blocks, so that the host never holds it whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gfxmatrix.harness.rocm.hip import api, checked
from gfxmatrix.harness.rocm.libraries.gemm import Layout
from gfxmatrix.harness.worker.arrays import Array, DeviceArray

_BLOCK_ELEMENTS = 1 << 19  # a few arrays of this size stay in the CPU's cache


class Block(NamedTuple):
    """A range of elements in memory, which holds some whole columns and the padding after them."""

    start: int
    size: int
    batches: range
    columns: range

    def matrices(self, flat: Array, layout: Layout) -> Array:
        """Return a view of the block's memory as batches × columns × rows, without padding."""
        shape = (len(self.batches), len(self.columns), layout.rows)
        steps = (layout.batch_stride, layout.leading, 1)
        return as_strided(flat, shape, [step * flat.itemsize for step in steps])


def shape_in_memory(layout: Layout, batch: int) -> tuple[int, ...]:
    """Return batches × columns × leading dimension, or one length if the strides are unusual."""
    size = layout.leading * layout.columns
    if layout.batch_stride in (0, size):
        return (batch if layout.batch_stride else 1, layout.columns, layout.leading)
    return (layout.batch_stride * (batch - 1) + size,)


def blocks_of(layout: Layout, batch: int) -> Iterator[Block]:
    """Yield blocks that together cover the whole allocation, in order."""
    total = int(np.prod(shape_in_memory(layout, batch)))
    stride, batch = layout.batch_stride, batch if layout.batch_stride else 1
    columns_at_once = max(1, _BLOCK_ELEMENTS // layout.leading)
    if stride < layout.leading * (layout.columns - 1):  # each column holds all the batches
        batches_at_once = batch
    elif columns_at_once < layout.columns:
        batches_at_once = 1
    else:
        batches_at_once = max(1, _BLOCK_ELEMENTS // max(stride, 1))
    parts = [
        (range(batch)[b : b + batches_at_once], range(layout.columns)[c : c + columns_at_once])
        for b in range(0, batch, batches_at_once)
        for c in range(0, layout.columns, columns_at_once)
    ]
    starts = [batches[0] * stride + columns[0] * layout.leading for batches, columns in parts]
    for start, end, part in zip(starts, [*starts[1:], total], parts, strict=True):
        yield Block(start, end - start, *part)


class Repeated:
    """Matrices, as batches × columns × rows, that are made of a few distinct columns and rows."""

    def __init__(
        self, distinct: Array, batches: Array, columns: Array | None, rows: Array | None
    ) -> None:
        """Each further argument gives the index in `distinct` of each place. None is in order."""
        self._values, self._columns, self._rows = bits_of(distinct), columns, rows
        self._batches = batches % len(distinct)  # with a stride of 0, there is only one
        if rows is not None and len(rows) == distinct.shape[2]:
            self._rows = None
        elif rows is not None and columns is not None:  # once, since whole columns copy faster
            self._values, self._rows = self._values.take(rows, axis=2), None

    def part(self, block: Block) -> Array:
        """Return the bits of the block's elements."""
        batches = self._batches[block.batches.start : block.batches.stop]
        columns = np.s_[block.columns.start : block.columns.stop]
        if self._columns is None:
            part = self._values[batches, columns]
        else:
            part = self._values[batches[:, None], self._columns[columns]]
        return part if self._rows is None else part.take(self._rows, axis=2)


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def write_block(array: DeviceArray, start: int, flat: Array) -> None:
    to, kind = array.address + start * flat.itemsize, api.hipMemcpyKind.hipMemcpyHostToDevice
    checked(api.hipMemcpy, to, flat.ctypes.data, flat.nbytes, kind)


def read_block(array: DeviceArray, block: Block) -> Array:
    """Return the bits of the block's memory."""
    flat = bits_of(np.empty(block.size, array.numpy_type))
    source = array.address + block.start * flat.itemsize
    kind = api.hipMemcpyKind.hipMemcpyDeviceToHost
    checked(api.hipMemcpy, flat.ctypes.data, source, flat.nbytes, kind)
    return flat
