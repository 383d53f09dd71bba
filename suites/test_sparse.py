"""Does a 2:4 sparse GEMM work on this target, again and again on one workspace?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gfxmatrix.harness.worker.device import Device
    from gfxmatrix.matrix.cases import Case


def test_sparse(case: "Case", gpu: "Device") -> None:
    from .gemm.problems import gemm_of
    from .gemm.sparse import run_sparse

    run_sparse(gpu, gemm_of(case), str(case.params["sparse"]))
