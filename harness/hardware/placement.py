"""Chooses hardware or the virtual device for a target, from what the kernel driver lists."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from . import topology
from .platform import platform_of
from .topology import Gpu

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@dataclass(frozen=True)
class Placement:
    description: str
    virtual: bool = False
    gpus: tuple[Gpu, ...] = ()
    """The GPUs to choose among. There are none when a launcher provides the device."""
    fault: RunnerFaultError | None = None

    @property
    def platform(self) -> dict[str, str]:
        """The product, driver and partition mode of the GPUs, for the record's header."""
        return platform_of(self.gpus)


def place(target_id: str, device: str, stack: Stack | None = None) -> Placement:
    """`device` is auto, hardware or virtual. This starts no runtime, so it cannot hang."""
    if stack and stack.path and not stack.launcher and not os.path.isdir(stack.path):
        message = f"there is no folder {stack.path}. Mend the stack's path, or install ROCm there."
        return Placement("a stack that is missing", fault=RunnerFaultError("no_stack", message))
    if stack and stack.emulator and device != "virtual":
        return Placement("the launcher's emulator")
    if device == "virtual":
        return Placement("the virtual device", virtual=True)
    processor = target_id.partition(":")[0]
    listed = topology.listed_gpus()
    if not any(gpu.processor == processor for gpu in listed):
        if device == "auto" and os.environ.get("RUNNER_ENVIRONMENT") != "self-hosted":
            return Placement("the virtual device (this machine has no such GPU)", virtual=True)
        if stack and stack.launcher and not listed:
            return Placement("hardware, through the launcher")
    try:
        gpus = usable_gpus(processor, listed)
    except RunnerFaultError as fault:
        return Placement("no usable hardware", fault=fault)
    return Placement(f"hardware ({len(gpus)} GPU{'s' * (len(gpus) > 1)})", gpus=tuple(gpus))


def usable_gpus(processor: str, listed: Sequence[Gpu]) -> list[Gpu]:
    kfd = topology.system_path("dev/kfd")
    if not listed:
        raise RunnerFaultError(
            "no_driver",
            "no AMD GPU: the amdgpu driver lists none. Load it (modprobe amdgpu) and read dmesg. "
            "Without a GPU, use --device virtual.",
        )
    if not kfd.exists():
        raise RunnerFaultError(
            "no_kfd",
            "the driver lists GPUs, but /dev/kfd is missing. Start the container with "
            "--device /dev/kfd --device /dev/dri.",
        )
    ours = [gpu for gpu in listed if gpu.processor == processor]
    if not ours:
        have = ", ".join(
            f"{n} × {name}" for name, n in Counter(g.processor for g in listed).items()
        )
        disguise = f" {overrides()} only disguises it." if overrides() else ""
        raise RunnerFaultError(
            "wrong_gpu",
            f"wrong GPU: {processor} was asked for, and this machine has {have}.{disguise} "
            "Mend the runner's label, or use --device virtual.",
        )
    if not os.access(kfd, os.R_OK | os.W_OK) or not any(gpu.accessible for gpu in ours):
        raise RunnerFaultError(
            "no_permission",
            f"no permission: this user cannot open /dev/kfd or /dev/dri/renderD"
            f"{ours[0].render_minor}. Add the user to the groups render and video, and log in "
            "again. A container also needs --device /dev/dri.",
        )
    visible = [gpu for gpu in topology.visible_gpus(listed, os.environ) if gpu in ours]
    if not visible:
        names = (topology.ROCR_MASK, *topology.HIP_MASKS)
        masks = " ".join(f"{name}={os.environ[name]!r}" for name in names if name in os.environ)
        raise RunnerFaultError(
            "hidden",
            f"every {processor} is hidden by {masks}. Set only one of these variables: "
            "HIP's indices count among the GPUs that ROCR_VISIBLE_DEVICES leaves.",
        )
    return visible


def overrides() -> str:
    return " ".join(f"{k}={v}" for k, v in os.environ.items() if k.startswith(OVERRIDE) and v)


def describe(descriptions: dict[str, str]) -> str:
    """One line for the devices of many targets."""
    together: dict[str, list[str]] = {}
    for target, description in descriptions.items():
        together.setdefault(description, []).append(target)
    return "; ".join(f"{', '.join(targets)} on {words}" for words, targets in together.items())
