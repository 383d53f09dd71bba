"""Does a library take this GEMM on this target, and give the right numbers?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gfxmatrix.harness.worker.device import Device
    from gfxmatrix.matrix.cases import Case


def test_gemm(case: "Case", gpu: "Device") -> None:
    from .gemm.dense import run_gemm
    from .gemm.problems import gemms_of

    run_gemm(gpu, case.library, *gemms_of(case))
