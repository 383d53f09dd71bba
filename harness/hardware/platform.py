"""What the record says of real GPUs. Libraries choose kernels by these facts."""

from collections.abc import Sequence

from .topology import Gpu, system_path


def platform_of(gpus: Sequence[Gpu]) -> dict[str, str]:
    """Return each known fact about these GPUs. Where they differ, the values are listed."""
    values: dict[str, set[str]] = {}
    for gpu in gpus:
        for key, value in _facts(gpu).items():
            if value:
                values.setdefault(key, set()).add(value)
    return {key: ", ".join(sorted(found)) for key, found in values.items()}


def _facts(gpu: Gpu) -> dict[str, str]:
    # A partition's render node is no PCI device, and its address has the partition for a function.
    card = f"sys/bus/pci/devices/{gpu.pci_address.rpartition('.')[0]}.0"
    modes = [_read(f"{card}/current_{kind}_partition") for kind in ("compute", "memory")]
    device_id = _read(f"{card}/device")
    # Only AMD's own packages of the driver have a version. The kernel's goes by the kernel's.
    kernel = _read("proc/sys/kernel/osrelease")
    return {
        "product": _read(f"{card}/product_name") or (device_id and f"PCI device {device_id}"),
        "compute_units": str(gpu.compute_units),
        "driver": _read("sys/module/amdgpu/version") or (kernel and f"Linux {kernel}"),
        "firmware": str(gpu.firmware or ""),
        "partition": "/".join(filter(None, modes)),
    }


def _read(path: str) -> str:
    try:
        return system_path(path).read_text(errors="replace").strip()
    except OSError:  # each of these files exists only for some GPUs
        return ""
