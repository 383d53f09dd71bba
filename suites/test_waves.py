"""Do HIP kernels that work across lanes give the right answer at the target's wave size?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gfxmatrix.harness.worker.device import Device
    from gfxmatrix.matrix.cases import Case


def test_waves(case: "Case", gpu: "Device") -> None:
    from .waves.checks import run_case

    run_case(case, gpu)
