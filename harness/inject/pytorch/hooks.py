"""Inside a checked process: puts PyTorch on the virtual device."""

import gc

import torch

from ...virtual.journal import Kind, note
from ..protocol import settings
from . import inductor


def install() -> None:
    note(Kind.IMPORTED, "torch", str(torch.__version__))
    if not settings().virtual:
        return
    # A ROCm build is a HIP program like any other, and its own kernels run on the device.
    needs_stand_in = not torch.version.hip
    if needs_stand_in:
        _install_stand_in()
    inductor.install(needs_stand_in)
    # PyTorch's own objects last as long as the process, and the program has no tensors yet.
    # Scanning them at each collection takes a fifth of a short run's time.
    gc.freeze()


def _install_stand_in() -> None:
    from . import backend, cuda_module, generators, memory, operators

    note(Kind.STAND_IN, "torch")
    backend.install()
    cuda_module.install()
    generators.install()
    memory.support_storages()
    operators.install()
