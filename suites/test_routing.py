"""Does the library that MIGraphX picks for a product serve it on this target?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gfxmatrix.harness.worker.device import Device
    from gfxmatrix.matrix.cases import Case


def test_routing(case: "Case", gpu: "Device") -> None:
    from .gemm.problems import gemm_of
    from .gemm.routing import run_routing

    run_routing(gpu, gemm_of(case))
