"""Compares every element of a GEMM's output with the reference, one block at a time."""

from dataclasses import dataclass

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm, Operands
from gfxmatrix.harness.worker.arrays import Array, DeviceArray, sentinel_byte
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import Outcome

from .blocks import Block, Repeated, bits_of, blocks_of, read_block
from .inputs import Inputs, largest_value
from .reference import reference


def check_output(gpu: Device, gemm: Gemm, inputs: Inputs, operands: Operands) -> None:
    """Check D, its padding and its guards, unless a kernel was only recorded."""
    gpu.synchronize()
    if not gpu.executed:
        return
    operands.d.check_guards("output")
    comparison = _Comparison(gemm, inputs, operands.d)
    gpu.compared = True
    for block in blocks_of(gemm.d, gemm.batch):
        comparison.add(block)
    comparison.raise_if_wrong()


@dataclass
class _Tally:
    wrong: int = 0
    unwritten: int = 0
    overwritten_padding: int = 0
    first: str = ""


class _Comparison:
    def __init__(self, gemm: Gemm, inputs: Inputs, output: DeviceArray) -> None:
        self._gemm, self._inputs, self._output = gemm, inputs, output
        self._exact, self._allowed = reference(gemm, inputs)
        self._least, self._span = (
            Repeated(one.swapaxes(1, 2), inputs.batches, inputs.columns, inputs.rows)
            for one in _surely_right_bits(self._exact, self._allowed, output.numpy_type)
        )
        kind = output.numpy_type
        self._sentinel = bits_of(np.full(kind.itemsize, sentinel_byte(kind), np.uint8).view(kind))
        self._tally = _Tally()

    def add(self, block: Block) -> None:
        flat = read_block(self._output, block)
        bits = block.matrices(flat, self._gemm.d)
        # Unsigned subtraction wraps, so one comparison tests both ends of the range.
        doubtful = bits - self._least.part(block) > self._span.part(block)
        if doubtful.any():
            places = np.unravel_index(np.flatnonzero(doubtful), doubtful.shape)
            batch, column, row = places
            self._compare(bits[places], batch + block.batches[0], row, column + block.columns[0])
        if bits.size < flat.size:
            bits[...] = self._sentinel
            self._tally.overwritten_padding += int(np.count_nonzero(flat != self._sentinel))

    def _compare(self, bits: Array, batch: Array, row: Array, column: Array) -> None:
        inputs, tally = self._inputs, self._tally
        distinct = inputs.batches[batch], inputs.rows[row], inputs.columns[column]
        wanted = self._exact[distinct]
        with np.errstate(invalid="ignore"):
            got = bits.view(self._output.numpy_type).astype(np.float64)
            wrong = ~(np.abs(got - wanted) <= self._allowed[distinct])  # a NaN is never close
        tally.wrong += int(np.count_nonzero(wrong))
        tally.unwritten += int(np.count_nonzero(wrong & (bits == self._sentinel)))
        if wrong.any() and not tally.first:
            at = wrong.argmax()
            place = f"row {row[at]}, column {column[at]}"
            if self._gemm.batch > 1:
                place += f" of batch {batch[at]}"
            tally.first = f"at {place}, {got[at]:.9g} should be {wanted[at]:.9g}"

    def raise_if_wrong(self) -> None:
        gemm, tally = self._gemm, self._tally
        of_all = f"of {gemm.batch * gemm.m * gemm.n} elements of the output"
        if tally.unwritten:
            message = f"{tally.unwritten} {of_all} were never written: {tally.first}"
            raise CaseError(Outcome.WRONG_RESULT, message, wrong="unwritten")
        if tally.wrong:
            message = f"{tally.wrong} {of_all} are wrong: {tally.first}"
            raise CaseError(Outcome.WRONG_RESULT, message, wrong="inaccurate")
        if count := tally.overwritten_padding:
            message = f"{count} elements of the output's padding were overwritten"
            raise CaseError(Outcome.WRONG_RESULT, message, wrong="out_of_bounds")


def _surely_right_bits(exact: Array, allowed: Array, dtype: np.dtype[np.generic]) -> list[Array]:
    """Return for each element the start and the length of a range of bit patterns that are right.

    Floats of one sign are ordered as their bits are, and comparing bits is many times faster than
    converting them. The range has half the tolerance, which leaves room for rounding its ends.
    """
    if dtype.kind == "i":
        least = bits_of(np.rint(exact).astype(dtype))
        return [least, np.zeros_like(least)]
    ends = (
        np.clip(np.abs(exact) + side * allowed / 2, 0, largest_value(dtype)) for side in (-1, 1)
    )
    least, most = (bits_of(np.copysign(end, exact).astype(dtype)) for end in ends)
    # A FNUZ type has no negative zero, so there the ends can have different signs.
    sign = 1 << 8 * dtype.itemsize - 1
    least = np.where((least ^ most) >= sign, most, least)
    return [least, most - least]
