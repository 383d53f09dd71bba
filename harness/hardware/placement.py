"""Chooses hardware or the virtual device for a target, from what the kernel driver lists."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gfxmatrix.matrix.schema import Stack

from ..common.failures import RunnerFaultError
from ..rocm.fetched import FetchedStack, fetched_stacks, find_fetched
from ..rocm.installation import ROOT_VARIABLES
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
    fetched: FetchedStack | None = None
    """The fetched release that provides ROCm, if one does."""

    @property
    def platform(self) -> dict[str, str]:
        """The product, driver and partition mode of the GPUs, for the record's header."""
        return platform_of(self.gpus)


def place(target_id: str, device: str, stack: Stack | None = None) -> Placement:
    """Decide where a target runs, and on which ROCm. This starts no runtime, so it cannot hang.

    `device` is auto, hardware or virtual.
    """
    stack, processor = stack or Stack(), target_id.partition(":")[0]
    try:
        _check_path(stack)
        fetched = _named_release(stack, processor)
    except RunnerFaultError as fault:
        return Placement("a stack that is missing", fault=fault)
    placement = _choose_device(processor, device, stack)
    if placement.virtual and not fetched and (fetched := _added_last(stack, processor)):
        placement = replace(placement, description=f"{placement.description}, with {fetched.name}")
    return replace(placement, fetched=fetched)


def _check_path(stack: Stack) -> None:
    if stack.path and not stack.launcher and not os.path.isdir(stack.path):
        message = f"there is no folder {stack.path}. Mend the stack's path, or install ROCm there."
        raise RunnerFaultError("no_stack", message)


def _named_release(stack: Stack, processor: str) -> FetchedStack | None:
    if not stack.release:
        return None
    fetched = find_fetched(str(stack.release), stack.source)
    if not (fetched and fetched.serves(processor)):
        command = shlex.join(["gfxmatrix", "stack", "add", *stack.add_arguments(processor)])
        message = f"ROCm {stack.release} has not been fetched for {processor}. Run: {command}"
        raise RunnerFaultError("no_stack", message)
    return fetched


def _added_last(stack: Stack, processor: str) -> FetchedStack | None:
    """Return the fetched stack that serves when nobody has named an installation.

    Never one that was fetched without the target's kernels, which would look like a gap in ROCm.
    """
    named = (stack.path, stack.launcher, stack.python, *map(os.getenv, ROOT_VARIABLES))
    serving = (one for one in fetched_stacks() if one.serves(processor))
    return None if any(named) else next(serving, None)


def _choose_device(processor: str, device: str, stack: Stack) -> Placement:
    if stack.emulator and device != "virtual":
        return Placement("the launcher's emulator")
    if device == "virtual":
        return Placement("the virtual device", virtual=True)
    listed = topology.listed_gpus()
    if not any(gpu.processor == processor for gpu in listed):
        if device == "auto" and os.environ.get("RUNNER_ENVIRONMENT") != "self-hosted":
            why = "this machine has no such GPU"
            if withheld := topology.withheld_gpus():
                why = f"this container was started without {withheld} of the host's GPUs"
            return Placement(f"the virtual device ({why})", virtual=True)
        if stack.launcher and not listed:
            return Placement("hardware, through the launcher")
    try:
        gpus = usable_gpus(processor, listed)
    except RunnerFaultError as fault:
        return Placement("no usable hardware", fault=fault)
    count = "1 GPU" if len(gpus) == 1 else f"{len(gpus)} GPUs"
    return Placement(f"hardware ({count})", gpus=tuple(gpus))


def usable_gpus(processor: str, listed: Sequence[Gpu]) -> list[Gpu]:
    kfd = topology.system_path("dev/kfd")
    ours = [gpu for gpu in listed if gpu.processor == processor]
    if not ours and (withheld := topology.withheld_gpus()):
        raise RunnerFaultError(
            "no_devices",
            f"this container was started without {withheld} of the host's GPUs, and has no "
            f"{processor}. Start it with --device /dev/kfd --device /dev/dri.",
        )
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
    if forbidden := next(filter(topology.is_forbidden, listed), None):
        raise RunnerFaultError(
            "no_permission",
            f"no permission: this user cannot open /dev/dri/renderD{forbidden.render_minor}, and "
            "the runtime then starts on no GPU. Add the user to the group that owns that file.",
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
    """Return one line for the devices of many targets."""
    together: dict[str, list[str]] = {}
    for target, description in descriptions.items():
        together.setdefault(description, []).append(target)
    return "; ".join(f"{', '.join(targets)} on {words}" for words, targets in together.items())
