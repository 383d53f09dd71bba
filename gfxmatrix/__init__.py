"""Compatibility test harness and hardware matrix runner for AMD GPUs.

PYTEST_DONT_REWRITE
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gfxmatrix.harness.common.failures import CaseError as CaseError
    from gfxmatrix.harness.common.failures import LibraryError as LibraryError
    from gfxmatrix.harness.worker.arrays import NUMPY_TYPES as NUMPY_TYPES
    from gfxmatrix.harness.worker.device import Device as Device
    from gfxmatrix.matrix.cases import Case as Case
    from gfxmatrix.matrix.outcomes import Outcome as Outcome
    from gfxmatrix.matrix.record import read_record as read_record
    from gfxmatrix.matrix.selectors import select as select
    from gfxmatrix.matrix.target_id import TargetId as TargetId

pytest_plugins = ["gfxmatrix.harness.plugin"]

# Imported on first use, because every command imports this package and most need no NumPy.
_HOMES = {
    "Case": "matrix.cases",
    "CaseError": "harness.common.failures",
    "Device": "harness.worker.device",
    "LibraryError": "harness.common.failures",
    "NUMPY_TYPES": "harness.worker.arrays",
    "Outcome": "matrix.outcomes",
    "TargetId": "matrix.target_id",
    "read_record": "matrix.record",
    "select": "matrix.selectors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
