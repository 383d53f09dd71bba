"""What each kernel's check is given: the device, the case's settings, and a way to launch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.compiler.device_code import WAVE64
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.harness.worker.hip_module import Argument
from gfxmatrix.matrix.outcomes import Outcome

ROWS = 70  # several blocks at either wave size, and the last of them partly idle
_SOURCE = Path(__file__).with_name("kernels.hip")
WAVES_IN_BLOCK = 4
_NO_WAVE64 = "HIP is not supported on the specified GPU ARCH with wavefront size 64"  # ROCm 6


def other_size(wave: int) -> int:
    return 32 if wave == 64 else 64


@dataclass
class Trial:
    gpu: Device
    kernel: str
    dtype: str
    wave: int
    size: int
    cache: str
    assumed: int
    """The wave size that a canary has written in, or 0."""
    omits: str = "nothing"
    """What a canary of `block_reduce` leaves out: the `barrier` or the `wait`."""
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def number_type(self) -> np.dtype[Any]:
        return NUMPY_TYPES["fp32" if self.assumed else self.dtype]

    def numbers(self, values: Array) -> Array:
        """Rounded to the case's datatype, and held exactly."""
        return values.astype(self.number_type).astype(np.float64)

    def launch(self, blocks: int, threads: int, *arguments: Argument, variant: str = "") -> None:
        target = self.gpu.target
        flags = [WAVE64] if self.wave != target.wave_size else []
        flags += ["-DNATIVE_FP8"] if target.fp8 in ("ocp", "fnuz") else []
        # The usual canaries assume the other size, so they share a build with the real kernels.
        flags.append(f"-DASSUMED={self.assumed or other_size(self.wave)}")
        variant = variant or ("assuming" if self.assumed else self.dtype)
        try:
            module = self.gpu.hip_module(_SOURCE, flags)
        except CaseError as error:
            if WAVE64 in flags and _NO_WAVE64 in error.message:
                reason = "this ROCm's headers refuse waves of 64 on a target whose default is 32"
                raise CaseError(Outcome.NOT_RUN, reason) from error
            raise
        module.launch(f"{self.kernel}_{variant}", blocks, threads, *arguments)

    def launch_waves(self, waves: int, *arguments: Argument) -> None:
        self.launch(-(-waves // WAVES_IN_BLOCK), WAVES_IN_BLOCK * self.wave, *arguments)
