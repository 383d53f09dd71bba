"""What the virtual device says it is, to every program that asks."""

import msgspec

from gfxmatrix.matrix.products import flagship_of
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import Target, known_targets

from ..rocm.installation import Installation

_HIP_WITHOUT_ROCM = "7.1.0"  # the version of the HIP headers that Triton ships
# For a target with no product whose figure is known.
_USUAL_COMPUTE_UNITS = 16
_USUAL_MEMORY_GIB = 64


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """One virtual GPU. device.c reads the fields in this order."""

    target_id: str
    wave_size: int
    max_threads: int
    lds_bytes: int
    compute_units: int
    multiprocessors: int
    xcds: int
    kfd_version: int
    hip_version: int
    elf_mach: int
    generic_mach: int
    memory_bytes: int
    is_integrated: int
    pci_device: int
    pci_revision: int
    name: str

    def __str__(self) -> str:
        return " ".join(map(str, msgspec.structs.astuple(self)))


def describe(target: Target, target_id: str, installation: Installation) -> Description:
    table = known_targets().plus([target])
    units = target.compute_units or _USUAL_COMPUTE_UNITS
    generic = table.generics.get(target.generic)
    numbers = (installation.hip_version or _HIP_WITHOUT_ROCM).split(".")
    major, minor, patch = map(int, [*numbers, "0", "0"][:3])
    product = flagship_of(target)
    return Description(
        target_id=str(TargetId.parse(target_id, table).as_device()),
        wave_size=target.wave_size,
        max_threads=target.max_threads,
        lds_bytes=target.lds_bytes,
        compute_units=units,
        multiprocessors=max(1, units // target.cus_per_multiprocessor),
        xcds=target.xcds,
        kfd_version=target.kfd_version or 0,
        hip_version=major * 10_000_000 + minor * 100_000 + patch,
        elf_mach=target.elf_mach or 0,
        generic_mach=(generic and generic.elf_mach) or 0,
        memory_bytes=((product and product.memory_gib) or _USUAL_MEMORY_GIB) << 30,
        is_integrated=int(bool(product and product.integrated)),
        pci_device=product.pci_device if product else 0,
        pci_revision=product.pci_revision if product else 0,
        name=f"AMD {product.name if product else target.flagship or target.name}",
    )
