"""The figures of each product, such as the MI325X, that its target does not settle.

Compute units and memory are from ROCm's page "AMD GPU specifications". Names and PCI IDs are from
libdrm's amdgpu.ids. An MI250X or MI250 is two GPUs to software, and the figures are for one.
"""

from collections.abc import Iterable
from functools import cache

import msgspec
from msgspec.structs import replace

from .selectors import keys_named, name_key, product_keys
from .targets import Target, TargetTable, read_rows


class Product(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    aliases: tuple[str, ...] = ()
    target: str
    compute_units: int
    xcds: int
    memory_gib: int | None = None
    """None for a GPU that takes its memory from the host's."""
    integrated: bool = False
    pci_device: int = 0
    pci_revision: int = 0


@cache
def _by_target_and_key() -> dict[tuple[str, str], Product]:
    products = msgspec.convert(read_rows("products.csv"), list[Product], strict=False)
    return {
        (product.target, name_key(name)): product
        for product in products
        for name in (product.name, *product.aliases)
    }


def _first_product(target: Target, keys: Iterable[str]) -> Product | None:
    return next(filter(None, (_by_target_and_key().get((target.name, key)) for key in keys)), None)


def flagship_of(target: Target) -> Product | None:
    """Return the product whose figures the target has, if we know more of it than those."""
    return _first_product(target, product_keys(target.flagship))


def as_products(table: TargetTable, selectors: Iterable[str]) -> TargetTable:
    """Return the table with each target as the first of its products that the selectors name."""
    keys = keys_named(selectors, table)
    return table.plus(
        replace(target, flagship=one.name, compute_units=one.compute_units, xcds=one.xcds)
        for target in table
        if (one := _first_product(target, keys))
    )


def name_for(device: Target, named: Iterable[str]) -> str:
    """Return the product that a virtual device is, by one of these names if it is among them."""
    if own := flagship_of(device):
        for name in named:
            if _first_product(device, product_keys(name)) == own:
                return name
    return device.flagship
