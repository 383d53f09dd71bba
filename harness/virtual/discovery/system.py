"""The files that Linux's amdgpu driver would show for the virtual device.

ROCm's own tools and SMI libraries read these files, as they would a real GPU's.
"""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ...common.cache import cached_build
from ...common.variables import VIRTUAL_SYSTEM
from ..description import Description

VARIABLE = VIRTUAL_SYSTEM
"""The folder that holds the files. It is set only in processes that are on a virtual device."""
STAND_INS = Path(__file__).with_name("stand_ins")

# runtime.h and redirection.c have the same address and ID.
_BUS, _UNIQUE_ID = 3, 1
_ADDRESS = f"0000:{_BUS:02x}:00.0"
_CARD = f"sys/devices/pci0000:{_BUS:02x}/{_ADDRESS}"
_TOPOLOGY = "sys/devices/virtual/kfd/kfd/topology"
_AMD = 0x1002
_RENDER_MINOR = 128
_TOOL_NAMES = (
    *("rocminfo", "rocm_agent_enumerator", "amdgpu-arch", "offload-arch"),
    *("rocm-smi", "amd-smi", "hipconfig"),
)


def build_system(device: Description) -> Path:
    """Return a folder with this device's `sys` and `dev`, and a `bin` of stand-ins for tools."""

    def build(root: Path) -> None:
        for name, text in (_driver_files(device) | _topology_files(device)).items():
            _new(root / name).write_text(f"{text}\n")
        for name, place in _LINKS.items():
            _new(root / name).symlink_to(os.path.relpath(place, os.path.dirname(name)))
        for name in ("dev/kfd", "dev/dri/card0"):
            _new(root / name).symlink_to(os.devnull)  # scripts ask whether it is a character device
        for name in _TOOL_NAMES:
            _new(root / "bin" / name).write_text(_launcher(name))
            (root / "bin" / name).chmod(0o755)
        facts = msgspec.structs.asdict(device) | {"address": _ADDRESS, "unique_id": _UNIQUE_ID}
        (root / "device.json").write_bytes(msgspec.json.encode(facts))

    key = [str(device), _launcher(""), Path(__file__).read_text(encoding="utf-8")]
    return cached_build("system", key, build).resolve()


def _new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _launcher(tool: str) -> str:
    above = str(Path(__file__).parents[1])
    start = f"import sys; sys.path.append({above!a}); from discovery.tools import main; main()"
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-ISc", start, tool])} "$@"\n'


_LINKS = {
    "sys/class/kfd/kfd": "sys/devices/virtual/kfd/kfd",
    "sys/class/drm/card0": f"{_CARD}/drm/card0",
    f"sys/class/drm/renderD{_RENDER_MINOR}": f"{_CARD}/drm/renderD{_RENDER_MINOR}",
    f"{_CARD}/drm/card0/device": _CARD,
    f"{_CARD}/drm/renderD{_RENDER_MINOR}/device": _CARD,
    f"{_CARD}/driver": "sys/bus/pci/drivers/amdgpu",
    f"sys/bus/pci/devices/{_ADDRESS}": _CARD,
    f"sys/bus/pci/drivers/amdgpu/{_ADDRESS}": _CARD,
}


def _driver_files(device: Description) -> dict[str, object]:
    """Return what identifies the card. It has no sensors, clocks or settings."""
    of_card = {
        "vendor": f"{_AMD:#06x}",
        "device": f"{device.pci_device:#06x}",
        "revision": f"{device.pci_revision:#04x}",
        "subsystem_vendor": f"{_AMD:#06x}",
        "subsystem_device": f"{device.pci_device:#06x}",
        "class": "0x038000",
        "numa_node": 0,
        "product_name": device.name,
        "unique_id": f"{_UNIQUE_ID:016x}",
        "mem_info_vram_total": device.memory_bytes,
        "mem_info_vram_used": 0,
        "mem_info_vis_vram_total": device.memory_bytes,
        "mem_info_vis_vram_used": 0,
        "uevent": f"DRIVER=amdgpu\nPCI_ID={_AMD:04X}:{device.pci_device:04X}\n"
        f"PCI_SLOT_NAME={_ADDRESS}",
        "drm/card0/dev": "226:0",
        f"drm/renderD{_RENDER_MINOR}/dev": f"226:{_RENDER_MINOR}",
    }
    return {
        **{f"{_CARD}/{name}": text for name, text in of_card.items()},
        "sys/module/amdgpu/initstate": "live",
        f"dev/dri/renderD{_RENDER_MINOR}": "a virtual render node",  # redirection.c looks for this
    }


def _topology_files(device: Description) -> dict[str, object]:
    """Return the KFD topology: node 0 is the CPU, and node 1 the GPU."""
    is_rdna = device.multiprocessors < device.compute_units
    simds = 2 if is_rdna else 4
    gpu = {
        "cpu_cores_count": 0,
        "simd_count": device.compute_units * simds,
        "mem_banks_count": 1,
        "caches_count": 0,
        "io_links_count": 1,
        "p2p_links_count": 0,
        "max_waves_per_simd": 16 if device.wave_size == 32 else 8,
        "lds_size_in_kb": device.lds_bytes // 1024,
        "wave_front_size": device.wave_size,
        # We do not know how a product groups its compute units, so each XCD is one array.
        "array_count": device.xcds,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": device.compute_units // device.xcds,
        "simd_per_cu": simds,
        "gfx_target_version": device.kfd_version,
        "vendor_id": _AMD,
        "device_id": device.pci_device,
        "location_id": _BUS << 8,
        "domain": 0,
        "drm_render_minor": _RENDER_MINOR,
        "hive_id": 0,
        "unique_id": _UNIQUE_ID,
        "num_xcc": device.xcds,
    }
    cpu = dict.fromkeys(gpu, 0) | {"cpu_cores_count": 1, "io_links_count": 1}
    del cpu["unique_id"], cpu["num_xcc"]
    files = {
        "generation_id": 1,
        "nodes/0/gpu_id": 0,
        "nodes/0/name": "",
        "nodes/0/properties": _properties(cpu),
        "nodes/0/io_links/0/properties": _link(0, 1),
        "nodes/1/gpu_id": 1000,
        "nodes/1/name": "ip discovery",
        "nodes/1/properties": _properties(gpu),
        "nodes/1/io_links/0/properties": _link(1, 0),
        "nodes/1/mem_banks/0/properties": _properties(
            {"heap_type": 1, "size_in_bytes": device.memory_bytes}
        ),
    }
    return {f"{_TOPOLOGY}/{name}": text for name, text in files.items()}


def _link(start: int, end: int) -> str:
    over_pcie = {"type": 2, "node_from": start, "node_to": end, "weight": 20}
    return _properties(over_pcie | {"min_bandwidth": 0, "max_bandwidth": 0, "flags": 1})


def _properties(values: Mapping[str, int]) -> str:
    return "\n".join(f"{name} {value}" for name, value in values.items())
