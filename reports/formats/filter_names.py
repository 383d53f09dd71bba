"""The names that the page's filter knows, taken from the command line's own tables."""

from typing import Any

from gfxmatrix.matrix import selectors
from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.selectors import name_key
from gfxmatrix.matrix.targets import TargetTable


def filter_names(table: TargetTable) -> dict[str, Any]:
    """Return what each name of a GPU or a datatype stands for, by its `name_key`."""
    targets = {key: [one.name for one in group] for key, group in selectors.groups(table).items()}
    targets |= {name_key(name): [one.name] for one in table for name in (one.name, *one.aliases)}
    return {
        "targets": targets,
        "products": {
            key: product
            for target in table
            for product in target.products
            for key in selectors.product_keys(product)
        },
        "dtypes": {
            name_key(spelling): name
            for name, datatype in DATATYPES.items()
            for spelling in (name, *datatype.spellings.split())
        },
        "separators": selectors.SEPARATORS,
        "brands": selectors.BRANDS,
        "mostWords": selectors.MOST_WORDS_IN_A_NAME,
    }
