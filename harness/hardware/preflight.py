"""Judges a probe of the device: healthy, or one runner fault with its remedy."""

from typing import Any

from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.target_id import split_features

from ..common.messages import Ending, Setup
from .topology import Gpu

VRAM_HELD = "vram_held"
# A GPU is busy only when it is below both. The largest real GEMMs need a few GiB.
_LEAST_FREE_SHARE, _LEAST_FREE_BYTES = 0.5, 16 << 30


def find_problem(ending: Ending, setup: Setup, gpu: Gpu | None) -> tuple[str, str] | None:
    """Return the cause and the message of what the probe found wrong, if it found anything."""
    facts = ending.fields.get("details", {})
    if facts.get("is_virtual"):
        return "no_device", (
            "this is gfxmatrix's virtual device, not a GPU. Do not start a run on hardware from "
            "inside `gfxmatrix check`."
        )
    if facts.get("has_runtime") is False:
        return "no_runtime", "there is no libamdhip64.so. Install ROCm, or set ROCM_PATH."
    # An override that names the GPU's real target changes nothing.
    if facts.get("override") and not (gpu and "target_id" in facts):
        return "override", (
            f"{facts['override']} is in force, so results would be native to neither target. "
            "Unset it."
        )
    if "found" in facts and "target_id" not in facts and ending.outcome is Outcome.NOT_RUN:
        return "wrong_gpu", (
            f"wrong GPU: {setup.target.name} was asked for, and the runtime reports "
            f"{', '.join(facts['found']) or 'none'}. Mend the runner's label."
        )
    if "target_id" in facts and (problem := _unlike_request(facts, setup)):
        return problem
    if problem := facts.get("no_compiler"):
        return "no_compiler", (
            f"no compiler here builds a test kernel for {setup.target.name}: {problem}. The GPU "
            "may be healthy. Install ROCm's compiler (hipcc), of a release that knows this GPU."
        )
    if ending.outcome is Outcome.TIMEOUT:
        return "hung", (
            f"the GPU is hung: {ending.message}. Read dmesg, then reset it "
            "(amd-smi reset --gpureset) or reboot."
        )
    if ending.outcome is Outcome.RUNNER_FAULT:
        return "no_device", (
            f"the HIP runtime finds no device: {ending.message}. Check that this ROCm release "
            "supports the GPU and the driver, and that rocminfo lists it."
        )
    if ending.outcome is not Outcome.PASS:
        return "unhealthy", (
            f"a test kernel ended as {ending.outcome}: {ending.message}. "
            "Read dmesg, then reset the GPU or take it out of service."
        )
    return None


def _unlike_request(facts: dict[str, Any], setup: Setup) -> tuple[str, str] | None:
    reported = dict(split_features(facts["target_id"])[1])
    if any(reported.get(name) != on for name, on in split_features(setup.target_id)[1]):
        return "wrong_mode", (
            f"{setup.target_id} was asked for, and the device is {facts['target_id']}. "
            "ECC is set in firmware, and XNACK needs the kernel option amdgpu.noretry=0."
        )
    ours = {name: getattr(setup.target, name) for name in ("wave_size", "lds_bytes", "max_threads")}
    if differ := [f"{n} {facts[n]}, not {value}" for n, value in ours.items() if facts[n] != value]:
        return "unlike_table", (
            f"the device reports {' and '.join(differ)} as our table says. If the device is "
            f"right, correct the table with [define.target.{setup.target.name}] in the matrix file."
        )
    # An integrated GPU shares its memory with everything else that the machine runs.
    needed = min(_LEAST_FREE_SHARE * facts["total_bytes"], _LEAST_FREE_BYTES)
    if not facts["integrated"] and facts["free_bytes"] < needed:
        return VRAM_HELD, (
            f"another job holds its VRAM: {facts['free_bytes'] / 2**30:.1f} of "
            f"{facts['total_bytes'] / 2**30:.1f} GiB are free. Find it with amd-smi process."
        )
    return None
