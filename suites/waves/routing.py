"""Checks for routing.h."""

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.worker.arrays import Array
from gfxmatrix.matrix.outcomes import Outcome

from .trial import ROWS, Trial

_K, _GROUPS, _GROUPS_KEPT = 6, 8, 4
_FEWEST_EXPERTS = 2 * _GROUPS
_CLOSE_CALL = 1e-5  # scores nearer than this may fall in either order in fp32


def _logits(trial: Trial, rows: int = ROWS) -> Array:
    if trial.size < _FEWEST_EXPERTS:
        raise CaseError(Outcome.NOT_RUN, f"routing needs a size of {_FEWEST_EXPERTS} or more")
    return trial.numbers(trial.random.standard_normal((rows, trial.size)))


def _best(scores: Array, count: int) -> tuple[Array, Array]:
    """Each row's best indices, the lower first among equals, and its closest decision."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, : count + 1]
    return order[:, :count], -np.diff(np.take_along_axis(scores, order, axis=1)).max(axis=1)


def _best_in_groups(scores: Array, counted: int) -> tuple[Array, Array]:
    starts = np.arange(_GROUPS + 1) * scores.shape[1] // _GROUPS
    groups = np.split(scores, starts[1:-1], axis=1)
    totals = np.stack([np.sort(group)[:, -counted:].sum(axis=1) for group in groups], axis=1)
    kept, group_margin = _best(totals, _GROUPS_KEPT)
    group_of = np.repeat(np.arange(_GROUPS), np.diff(starts))
    allowed = (group_of[None, :, None] == kept[:, None, :]).any(axis=2)
    chosen, margin = _best(np.where(allowed, scores, -np.inf), _K)
    return chosen, np.minimum(margin, group_margin)


def _shares(weights: Array) -> Array:
    shares: Array = weights / weights.sum(axis=1, keepdims=True)
    return shares


def _check(
    trial: Trial, logits: Array, bias: Array, chosen: Array, weights: Array, tokens_in_wave: int = 1
) -> None:
    gpu, tokens = trial.gpu, len(logits)
    out_weights, out_chosen = (gpu.output((tokens, _K), kind) for kind in (np.float32, np.int32))
    inputs = gpu.array(logits.astype(trial.number_type)), gpu.array(bias.astype(np.float32))
    routing = (out_weights, out_chosen, *inputs, tokens, trial.size, _GROUPS, _GROUPS_KEPT, _K)
    trial.launch_waves(-(-tokens // tokens_in_wave), routing)
    gpu.check(out_chosen, chosen, name="chosen experts")
    gpu.check(out_weights, weights, 2e-5 * weights, name="weights")


def topk_softmax(trial: Trial) -> None:
    logits = _logits(trial)
    chosen, _ = _best(logits, _K)
    _check(
        trial, logits, np.zeros(1), chosen, np.take_along_axis(_shares(np.exp(logits)), chosen, 1)
    )


def grouped_topk(trial: Trial) -> None:
    logits = _logits(trial)
    chosen, _ = _best_in_groups(logits, counted=1)
    _check(
        trial, logits, np.zeros(1), chosen, _shares(np.take_along_axis(np.exp(logits), chosen, 1))
    )


def biased_grouped_topk(trial: Trial, tokens_in_wave: int = 1) -> None:
    logits = _logits(trial, 2 * ROWS)
    bias = trial.random.uniform(-0.1, 0.1, trial.size).astype(np.float32)
    scores = 1 / (1 + np.exp(-logits))
    chosen, margin = _best_in_groups(scores + bias, counted=2)
    clear = np.flatnonzero(margin > _CLOSE_CALL)[:ROWS]
    weights = _shares(np.take_along_axis(scores, chosen, axis=1))
    _check(trial, logits[clear], bias, chosen[clear], weights[clear], tokens_in_wave)


def moe_fused_gate(trial: Trial) -> None:
    biased_grouped_topk(trial, tokens_in_wave=trial.wave // _GROUPS)
