"""Checks for primitives.h. The inputs are small integers, so every result is exact."""

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.worker.arrays import Array
from gfxmatrix.matrix.outcomes import Outcome

from .trial import ROWS, Trial


def wave_size(trial: Trial) -> None:
    """The host gives the target's default size, whatever size a kernel was compiled for."""
    gpu = trial.gpu
    if (reported := gpu.properties.warpSize) != gpu.target.wave_size:
        message = f"the runtime says {reported} lanes, and our table says {gpu.target.wave_size}"
        raise CaseError(Outcome.WRONG_RESULT, message)
    out = gpu.output((3,), np.int32)
    trial.launch_waves(1, out)
    gpu.check(out, np.array(trial.wave), name="warpSize, ballot count and shuffled count")


def _integers(trial: Trial) -> Array:
    return trial.random.integers(-100, 101, (ROWS, trial.size))


def _check_rows(trial: Trial, values: Array, expected: Array) -> None:
    out = trial.gpu.output(expected.shape, np.float32)
    given = trial.gpu.array(values.astype(trial.number_type))
    trial.launch_waves(ROWS, out, given, ROWS, trial.size)
    trial.gpu.check(out, expected)


def shuffle_reduce(trial: Trial) -> None:
    values = _integers(trial)
    _check_rows(trial, values, np.stack([values.sum(axis=1), values.max(axis=1)], axis=1))


def dpp_reduce(trial: Trial) -> None:
    values = _integers(trial)
    _check_rows(trial, values, values.sum(axis=1))


def scan(trial: Trial) -> None:
    values = _integers(trial)
    _check_rows(trial, values, values.cumsum(axis=1))


def compact(trial: Trial) -> None:
    values = _integers(trial)
    positives_first = np.argsort(values <= 0, axis=1, kind="stable")
    _check_rows(trial, values, np.take_along_axis(values.clip(0), positives_first, axis=1))
