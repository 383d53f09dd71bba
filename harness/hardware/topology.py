"""The GPUs that the kernel driver lists, and which of them the environment leaves visible."""

import ctypes
import errno
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.matrix.targets import Target, known_targets, name_of_kfd_version

from ..common.failures import RunnerFaultError
from ..common.variables import VIRTUAL_SYSTEM

ROCR_MASK = "ROCR_VISIBLE_DEVICES"
HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
# HIP aborts if this one disagrees with its own mask.
_ORDINAL_MASK = "GPU_DEVICE_ORDINAL"


@dataclass(frozen=True)
class Gpu:
    node: int
    processor: str
    unique_id: int
    pci_address: str
    render_minor: int
    wave_size: int
    lds_bytes: int
    accessible: bool
    """Whether this process may open the GPU's render node. The runtime skips the others."""
    compute_units: int = 0
    firmware: int = 0

    @property
    def uuid(self) -> str:
        return f"GPU-{self.unique_id:016x}" if self.unique_id else ""

    @property
    def identity(self) -> str:
        """The same in every container on a host. Partitions of one card differ by render node."""
        return f"{self.uuid or 'pci-' + self.pci_address}-renderD{self.render_minor}"


def system_path(path: str) -> Path:
    """Return a path of the host, such as /sys or /dev. GFXMATRIX_SYSROOT moves them all."""
    return Path(os.environ.get("GFXMATRIX_SYSROOT", "/"), path)


def is_on_a_virtual_device() -> bool:
    """Tell whether `check` started this process, so that its driver and runtime are our own."""
    return VIRTUAL_SYSTEM in os.environ


def listed_gpus() -> list[Gpu]:
    nodes = _nodes().items()
    return [_gpu(node, facts) for node, facts in nodes if facts and facts.get("simd_count")]


def withheld_gpus() -> int:
    """Count the GPUs that the driver will not describe, since this container was not given them."""
    return sum(facts is None for facts in _nodes().values())


def is_forbidden(gpu: Gpu) -> bool:
    """Tell whether the GPU's render node is there, and its owner and mode shut this user out.

    The runtime passes over a node that is missing or that a container withholds. But one of these
    makes it fail to start, on every GPU.
    """
    path = os.fsencode(system_path(f"dev/dri/renderD{gpu.render_minor}"))
    failed = ctypes.CDLL(None, use_errno=True).access(path, os.R_OK | os.W_OK)
    return bool(failed) and ctypes.get_errno() == errno.EACCES  # os.access does not say why


def _nodes() -> dict[int, dict[str, int] | None]:
    """Return the properties of each CPU and GPU, or None where we may not read them."""
    if is_on_a_virtual_device():
        return {}
    paths = system_path("sys/class/kfd/kfd/topology/nodes").glob("[0-9]*/properties")
    nodes: dict[int, dict[str, int] | None] = {}
    for number, path in sorted((int(path.parent.name), path) for path in paths):
        try:
            lines = path.read_text().splitlines()
            nodes[number] = {name: int(value) for name, value in map(str.split, lines)}
        except PermissionError:
            nodes[number] = None
    return nodes


def _gpu(node: int, facts: Mapping[str, int]) -> Gpu:
    location, minor = facts.get("location_id", 0), facts.get("drm_render_minor", 0)
    slot = f"{location >> 8:02x}:{location >> 3 & 31:02x}.{location & 7}"
    return Gpu(
        node=node,
        processor=name_of_kfd_version(facts.get("gfx_target_version", 0)),
        unique_id=facts.get("unique_id", 0),
        pci_address=f"{facts.get('domain', 0):04x}:{slot}",
        render_minor=minor,
        wave_size=facts.get("wave_front_size", 0),
        lds_bytes=facts.get("lds_size_in_kb", 0) * 1024,
        accessible=os.access(system_path(f"dev/dri/renderD{minor}"), os.R_OK | os.W_OK),
        compute_units=facts["simd_count"] // facts.get("simd_per_cu", 4),
        firmware=facts.get("fw_version", 0),
    )


def unlisted_targets() -> list[Target]:
    """Return this machine's GPUs that our table lacks, as the driver describes them."""
    return [
        Target(
            name=gpu.processor,
            wave_sizes=(32 if gpu.wave_size == 32 else 64,),
            lds_bytes=gpu.lds_bytes,
        )
        for gpu in listed_gpus()
        if gpu.processor not in known_targets()
    ]


def visible_gpus(gpus: Sequence[Gpu], environment: Mapping[str, str]) -> list[Gpu]:
    """Apply the masks. They stack: HIP's counts among the GPUs that ROCr's left."""
    visible = [gpu for gpu in gpus if gpu.accessible]
    if ROCR_MASK in environment:
        tokens = [token.strip().upper() for token in environment[ROCR_MASK].split(",")]
        visible = _masked(visible, tokens, repeat_ends_list=True)
    if mask := next((name for name in HIP_MASKS if name in environment), None):
        visible = _masked(visible, environment[mask].split(","), repeat_ends_list=False)
    return visible


def _masked(gpus: Sequence[Gpu], tokens: Sequence[str], repeat_ends_list: bool) -> list[Gpu]:
    kept: list[Gpu] = []
    for token in tokens:
        if token.isdecimal():
            named = list(gpus[int(token) : int(token) + 1])
        else:
            named = [g for g in gpus if len(token) > 4 and g.uuid.upper().startswith(token.upper())]
        if len(named) != 1 or (repeat_ends_list and named[0] in kept):
            break
        if named[0] not in kept:
            kept.append(named[0])
    return kept


def only(gpu: Gpu, gpus: Sequence[Gpu]) -> dict[str, str | None]:
    """Return the changes to an environment that leave one GPU visible. None removes a variable."""
    usable = [one for one in gpus if one.accessible]
    if gpu not in usable:
        message = f"{gpu.identity}: the driver no longer lists it. Read dmesg, then reboot."
        raise RunnerFaultError("vanished", message, gpu.identity)
    # An index can shift when a GPU drops off the bus. A UUID cannot, but partitions share one.
    is_unique = gpu.uuid and sum(one.uuid == gpu.uuid for one in usable) == 1
    token = gpu.uuid if is_unique else str(usable.index(gpu))
    return {ROCR_MASK: token, **dict.fromkeys((*HIP_MASKS, _ORDINAL_MASK))}
