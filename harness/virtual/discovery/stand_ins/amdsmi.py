"""The calls of AMD's `amdsmi` package that identify a GPU, answered for the virtual device.

Any Python may import this, so it uses the standard library only.
"""

from __future__ import annotations

import enum
import json
import os
from typing import Any, NoReturn

with open(os.path.join(os.environ["GFXMATRIX_VIRTUAL_SYSTEM"], "device.json"), "rb") as _file:
    DEVICE: dict[str, Any] = json.load(_file)

_HANDLE = 1
_MIB = 1 << 20


class AmdSmiException(Exception):
    pass


class AmdSmiLibraryException(AmdSmiException):
    pass


class AmdSmiParameterException(AmdSmiException):
    pass


class AmdSmiInitFlags(enum.IntEnum):
    INIT_AMD_GPUS = 2


class AmdSmiMemoryType(enum.IntEnum):
    VRAM = 0
    VIS_VRAM = 1


def not_modelled(what: str) -> NoReturn:
    """Journal a gap, so that whatever asked is not blamed for the error."""
    event = {"kind": "gap", "name": what, "reason": "not_modelled"}
    with open(os.environ["GFXMATRIX_JOURNAL"], "ab", buffering=0) as journal:
        journal.write(json.dumps(event).encode() + b"\n")
    raise AmdSmiLibraryException(f"gfxmatrix's virtual device does not model {what}")


def __getattr__(name: str) -> Any:
    if name.startswith("amdsmi_"):  # importing one is harmless
        return lambda *arguments, **options: not_modelled(name)
    if name.startswith("AmdSmi"):
        not_modelled(f"amdsmi.{name}")
    raise AttributeError(f"module 'amdsmi' has no attribute {name!r}")


def _device(handle: object) -> dict[str, Any]:
    if handle != _HANDLE:
        raise AmdSmiParameterException(f"{handle!r} is not a processor's handle")
    return DEVICE


def amdsmi_init(flags: int = AmdSmiInitFlags.INIT_AMD_GPUS) -> None:
    """Do nothing: the device was read on import."""


def amdsmi_shut_down() -> None:
    """Do nothing: nothing is held open."""


def amdsmi_get_processor_handles() -> list[int]:
    return [_HANDLE]


def amdsmi_get_gpu_asic_info(handle: object) -> dict[str, Any]:
    device = _device(handle)
    return {
        "market_name": device["name"],
        "vendor_id": "0x1002",
        "vendor_name": "Advanced Micro Devices Inc. [AMD/ATI]",
        "subvendor_id": "0x1002",
        "device_id": hex(device["pci_device"]),
        "rev_id": f"{device['pci_revision']:#04x}",
        "asic_serial": f"{device['unique_id']:#018x}",
        "oam_id": "N/A",
        "num_compute_units": device["compute_units"],
        "target_graphics_version": device["target_id"].partition(":")[0],
    }


def amdsmi_get_gpu_board_info(handle: object) -> dict[str, str]:
    unknown = dict.fromkeys(("model_number", "product_serial", "fru_id"), "N/A")
    maker = "Advanced Micro Devices, Inc. [AMD/ATI]"
    return {**unknown, "product_name": _device(handle)["name"], "manufacturer_name": maker}


def amdsmi_get_gpu_device_bdf(handle: object) -> str:
    return str(_device(handle)["address"])


def amdsmi_get_gpu_device_uuid(handle: object) -> str:
    device = _device(handle)
    return f"{device['pci_device']:08x}-0000-1000-8000-{device['unique_id']:012x}"


def amdsmi_get_gpu_enumeration_info(handle: object) -> dict[str, Any]:
    uuid = f"GPU-{_device(handle)['unique_id']:016x}"
    return {"drm_render": 128, "drm_card": 0, "hsa_id": 1, "hip_id": 0, "hip_uuid": uuid}


def amdsmi_get_gpu_memory_total(handle: object, kind: AmdSmiMemoryType) -> int:
    return int(_device(handle)["memory_bytes"])


def amdsmi_get_gpu_vram_info(handle: object) -> dict[str, Any]:
    size = _device(handle)["memory_bytes"] // _MIB
    return {"vram_type": 0, "vram_vendor": "UNKNOWN", "vram_size": size}


def amdsmi_get_gpu_vram_usage(handle: object) -> dict[str, int]:
    """Return the memory in MiB. As in the driver's files, what programs hold is not counted."""
    return {"vram_total": _device(handle)["memory_bytes"] // _MIB, "vram_used": 0}
