"""Makes a grid of the `gemm` suite from each GEMM of a log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..gemm_layouts import GEMM
from ..grids import Grid, read_grid
from ..schema import located
from ..vocabulary import Vocabulary
from .files import Log

_AS_FNUZ = {"fp8_e4m3": "fp8_e4m3fnuz", "fp8_e5m2": "fp8_e5m2fnuz"}


def logged_grids(
    logs: Sequence[Log], targets: Sequence[str], vocabulary: Vocabulary
) -> Iterator[tuple[Grid, list[str]]]:
    """Yield each grid, for every library that has a module, with the targets that it is for."""
    fnuz = [target for target in targets if vocabulary.table[target].fp8 == "fnuz"]
    others = [target for target in targets if target not in fnuz]
    for log in logs:
        for gemm, line in log.gemms.items():
            variants = [(dict(gemm.axes), list(targets))]
            if gemm.has_native_fp8:
                as_fnuz = {name: _AS_FNUZ.get(str(value), value) for name, value in gemm.axes}
                variants = [(dict(gemm.axes), others), (as_fnuz, fnuz)]
            for table, its_targets in variants:
                with located(f"{log.path}: line {line}"):
                    grid = read_grid(table, vocabulary.suites[GEMM], vocabulary)
                yield replace(grid, libraries=list(vocabulary.library_modules)), its_targets


def notes(logs: Sequence[Log]) -> list[str]:
    """Say what was found in each log, what was passed over, and what was assumed."""
    said = [log.summary() for log in logs]
    gemms = [gemm for log in logs for gemm in log.gemms]
    if any(gemm.has_native_fp8 for gemm in gemms):
        said.append("hipBLASLt does not log which kind of fp8 it ran, so each GPU gets its own.")
    extras = ("epilogue", "scale", "scale_output")
    if any(name in extras and value != "none" for gemm in gemms for name, value in gemm.axes):
        said.append("Only hipBLASLt takes a bias, an activation or scales. Others get the product.")
    return said
