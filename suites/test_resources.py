"""Does a Triton kernel fit the target's threads and LDS, and then give the right numbers?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gfxmatrix.harness.worker.device import Device
    from gfxmatrix.matrix.cases import Case


def test_resources(case: "Case", gpu: "Device") -> None:
    gpu.triton()
    from . import triton_launch
    from .resources.launches import launch_of

    launch = launch_of(case)
    out = gpu.output(launch.out_shape, launch.out_type)
    arguments = [*map(gpu.array, launch.inputs), out, *launch.scalars]
    triton_launch.launch(gpu, launch.kernel, launch.grid, *arguments, **launch.options)
    gpu.check(out, launch.reference)
