"""Checks for sampling.h."""

import numpy as np

from gfxmatrix.harness.worker.arrays import Array

from .trial import Trial

_ROWS, _THREADS = 24, 1024
_CLOSE_CALL = 1e-4  # scores nearer than this may fall in either order in fp32


def _check(trial: Trial, scores: Array, logits: Array, *more: Array) -> None:
    gpu = trial.gpu
    out = gpu.output((len(logits),), np.int32)
    inputs = (logits.astype(trial.number_type), *(each.astype(np.float32) for each in more))
    trial.launch(len(logits), _THREADS, out, *map(gpu.array, inputs), trial.size)
    gpu.check(out, scores.argmax(axis=1), name="sampled tokens")


def greedy_sample(trial: Trial) -> None:
    """Quarters make ties, which go to the lower index."""
    logits = (4 * trial.random.standard_normal((_ROWS, trial.size))).round() / 4
    _check(trial, logits, logits)


def temperature_sample(trial: Trial) -> None:
    """A row at temperature 0 is greedy."""
    logits = trial.numbers(trial.random.standard_normal((_ROWS, trial.size)))
    temperatures = np.resize([0.5, 1.0, 0.0, 1.5], (_ROWS, 1))
    noise = trial.random.exponential(size=logits.shape).astype(np.float32)
    drawn = logits / np.where(temperatures > 0, temperatures, 1) - np.log(noise)
    scores = np.where(temperatures > 0, drawn, logits)
    clear = (scores > scores.max(axis=1, keepdims=True) - _CLOSE_CALL).sum(axis=1) == 1
    _check(trial, scores[clear], logits[clear], temperatures[clear], noise[clear])
