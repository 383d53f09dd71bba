"""Inside a checked process: puts PyTorch on the virtual device."""

import gc

import torch

from ...virtual.journal import Kind, note
from ..protocol import settings
from . import inductor

# The stand-in rests on PyTorch's private interfaces. With another release, it may be what fails.
_TESTED_VERSIONS = ("2.13.", "2.14.")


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
    version = str(torch.__version__)
    is_tested = version.startswith(_TESTED_VERSIONS)
    note(Kind.STAND_IN, "torch", "" if is_tested else version)

    from . import absent, backend, collectives, cuda_module, generators, memory, operators

    backend.install()
    cuda_module.install()
    generators.install()
    memory.support_storages()
    operators.install()
    collectives.install()
    absent.install()
