"""Which check belongs to which value of the `kernel` axis."""

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.outcomes import Outcome

from . import cache, hazards, primitives, routing, sampling
from .trial import Trial, other_size

CHECKS = {
    check.__name__: check
    for check in (
        *(primitives.wave_size, primitives.shuffle_reduce, primitives.dpp_reduce),
        *(primitives.scan, primitives.compact, routing.topk_softmax, routing.grouped_topk),
        *(routing.biased_grouped_topk, routing.moe_fused_gate, cache.reshape_and_cache),
        *(sampling.greedy_sample, sampling.temperature_sample, hazards.block_reduce),
    )
}
_LARGEST_SIZE = 1 << 18


def run_case(case: Case, gpu: Device) -> None:
    params = case.params
    wave = gpu.target.wave_size if params["wave"] == "default" else int(params["wave"])
    size = int(params.get("size", 1))
    if wave not in gpu.target.wave_sizes:
        raise CaseError(Outcome.NOT_RUN, f"{gpu.target.name} has no waves of {wave} lanes")
    if not 1 <= size <= _LARGEST_SIZE:
        raise CaseError(Outcome.NOT_RUN, f"the size must be from 1 to {_LARGEST_SIZE}")
    assumed = {"no": 0, "own": wave, "other": other_size(wave)}[str(params["hard_coded"])]
    kernel = str(params["kernel"])
    if kernel == "block_reduce" and assumed:
        raise CaseError(Outcome.NOT_RUN, "block_reduce has no variant with a wave size written in")
    cache_type, omits = str(params.get("cache")), str(params.get("omits", "nothing"))
    CHECKS[kernel](Trial(gpu, kernel, case.dtype, wave, size, cache_type, assumed, omits))
