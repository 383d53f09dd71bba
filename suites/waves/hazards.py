"""The check for hazards.h, whose canaries have a race and a missing wait."""

from dataclasses import replace

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.virtual.journal import Kind
from gfxmatrix.matrix.outcomes import Outcome

from .trial import ROWS, WAVES_IN_BLOCK, Trial


def block_reduce(trial: Trial) -> None:
    _check(replace(trial, omits="nothing"))
    if trial.omits == "nothing":
        return
    if not any(event.kind is Kind.EXECUTED for event in trial.gpu.events()):
        reason = f"a missing {trial.omits} shows only by chance, except in gfxmatrix's emulator"
        raise CaseError(Outcome.NOT_RUN, reason)
    _check(trial)


def _check(trial: Trial) -> None:
    values = trial.numbers(trial.random.integers(-100, 101, (ROWS, trial.size)))
    out, given = trial.gpu.output((ROWS,), np.float32), trial.gpu.array(values.astype(np.float32))
    variant = f"omitting_{trial.omits}"
    trial.launch(ROWS, WAVES_IN_BLOCK * trial.wave, out, given, trial.size, variant=variant)
    trial.gpu.check(out, values.sum(axis=1))
