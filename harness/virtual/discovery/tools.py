"""Stands in for ROCm's tools where they are not installed. Each prints what identifies the GPU.

system.py writes a script for each, which runs `main` with the standard library only.
"""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .stand_ins import amdsmi

_DEVICE = amdsmi.DEVICE
[_HANDLE] = amdsmi.amdsmi_get_processor_handles()
_PROCESSOR = _DEVICE["target_id"].partition(":")[0]


def main() -> None:
    _, tool, *words = sys.argv
    if (text := _TOOLS[tool](words)) is not None:
        print(text)
        return
    try:
        amdsmi.not_modelled(" ".join([tool, *words]))
    except amdsmi.AmdSmiException as error:
        sys.exit(f"{error}. Install ROCm's {tool} for that.")


def _outline(values: Mapping[str, Any], step: int, width: int = 0, depth: int = 1) -> list[str]:
    """Return a line for each key, indented by its depth. `width` aligns the values."""
    lines = []
    for key, value in values.items():
        indent = " " * step * depth
        if isinstance(value, dict):
            lines += [f"{indent}{key}", *_outline(value, step, width, depth + 1)]
        else:
            lines.append(f"{indent}{key + ':':<{width}} {value}")
    return lines


def _rocminfo(words: list[str]) -> str:
    def number(key: str, unit: int = 1) -> str:
        return f"{_DEVICE[key] // unit}({_DEVICE[key] // unit:#x})"

    pools = {
        "Pool 1": {
            "Segment": "GLOBAL; FLAGS: COARSE GRAINED",
            "Size": f"{number('memory_bytes', 1024)} KB",
        },
        "Pool 2": {"Segment": "GROUP", "Size": f"{number('lds_bytes', 1024)} KB"},
    }
    cpu = {"Name": "CPU", "Marketing Name": "CPU", "Vendor Name": "CPU", "Device Type": "CPU"}
    gpu = {
        "Name": _PROCESSOR,
        "Uuid": amdsmi.amdsmi_get_gpu_enumeration_info(_HANDLE)["hip_uuid"],
        "Marketing Name": _DEVICE["name"],
        "Vendor Name": "AMD",
        "Node": 1,
        "Device Type": "GPU",
        "Chip ID": number("pci_device"),
        "Compute Unit": _DEVICE["compute_units"],
        "Wavefront Size": number("wave_size"),
        "Workgroup Max Size": number("max_threads"),
        "Pool Info:": pools,
        "ISA Info:": {"ISA 1": {"Name": f"amdgcn-amd-amdhsa--{_DEVICE['target_id']}"}},
    }
    lines = ["ROCk module is loaded", "==========", "HSA Agents", "=========="]
    for index, agent in enumerate((cpu, gpu), 1):
        lines += ["*******", f"Agent {index}", "*******", *_outline(agent, 2, width=24)]
    return "\n".join([*lines, "*** Done ***"])


def _enumerator(words: list[str]) -> str:
    return str(_DEVICE["target_id"] if words == ["-name"] else _PROCESSOR)


def _hipconfig(words: list[str]) -> str | None:
    number = _DEVICE["hip_version"]
    version = f"{number // 10**7}.{number // 10**5 % 100}.{number % 10**5}-0"
    answers = {"--version": version, "-v": version, "--platform": "amd", "-P": "amd"}
    answers["--hipclangpath"] = ""  # there is none
    return answers.get(" ".join(words))


def _rocm_smi(words: list[str]) -> str | None:
    device_id = hex(_DEVICE["pci_device"])
    ids = {"Device Name": _DEVICE["name"], "Device ID": device_id}
    product = {"Card Series": _DEVICE["name"], "Card Model": device_id, "GFX Version": _PROCESSOR}
    memory = {"VRAM Total Memory (B)": _DEVICE["memory_bytes"], "VRAM Total Used Memory (B)": 0}
    answers: dict[str, Mapping[str, Any]] = {
        "-i": ids,
        "--showid": ids,
        "--showproductname": product,
        "--showmeminfo": {},
        "vram": memory,
        "--showbus": {"PCI Bus": _DEVICE["address"]},
        "--showuniqueid": {"Unique ID": hex(_DEVICE["unique_id"])},
    }
    asked = [word for word in words if word != "--json"] or ["--showproductname"]
    if not answers.keys() >= set(asked):
        return None
    values = {key: str(value) for word in asked for key, value in answers[word].items()}
    if "--json" in words:
        return json.dumps({"card0": values})
    return "\n".join(f"GPU[0]\t\t: {key}: \t\t{value}" for key, value in values.items())


def _amd_smi(words: list[str]) -> str | None:
    command, *options = [word for word in words if word != "--json"] or ["static"]
    size = amdsmi.amdsmi_get_gpu_vram_info(_HANDLE)["vram_size"]
    sections = {
        "asic": amdsmi.amdsmi_get_gpu_asic_info(_HANDLE),
        "board": amdsmi.amdsmi_get_gpu_board_info(_HANDLE),
        "vram": {"size": {"value": size, "unit": "MB"} if "--json" in words else f"{size} MB"},
    }
    names = [{"-a": "asic", "-B": "board", "-v": "vram"}.get(one, one[2:]) for one in options]
    values: dict[str, Any]
    if command == "list" and not options:
        values = {"bdf": _DEVICE["address"], "uuid": amdsmi.amdsmi_get_gpu_device_uuid(_HANDLE)}
    elif command == "static" and sections.keys() >= set(names):
        values = {name: sections[name] for name in names or sections}
    else:
        return None
    if "--json" in words:
        listed = [{"gpu": 0, **values}]
        return json.dumps(listed if command == "list" else {"gpu_data": listed}, indent=4)
    return "\n".join(["GPU: 0", *_outline(_in_capitals(values), 4)])


def _in_capitals(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"{key.upper()}:" if isinstance(value, dict) else key.upper(): (
            _in_capitals(value) if isinstance(value, dict) else value
        )
        for key, value in values.items()
    }


_TOOLS: dict[str, Callable[[list[str]], str | None]] = {
    "rocminfo": _rocminfo,
    "rocm_agent_enumerator": _enumerator,
    "amdgpu-arch": lambda words: _PROCESSOR,
    "offload-arch": lambda words: _PROCESSOR,
    "rocm-smi": _rocm_smi,
    "amd-smi": _amd_smi,
    "hipconfig": _hipconfig,
}
