"""A Triton program, and its tests, for the made-up host. They see no virtual device's journal."""

import ctypes
import os
from pathlib import Path

import numpy as np
from kernels import double

from gfxmatrix.harness.rocm import hip
from gfxmatrix.harness.triton import driver as triton_driver
from gfxmatrix.harness.worker.arrays import DeviceArray

HOST = Path(os.environ["HOST"])
os.environ["TRITON_LIBHIP_PATH"] = str(HOST / "lib/libamdhip64.so")
hip.bind("amdhip64", HOST / "lib/libamdhip64.so")
triton_driver.activate()  # Triton's own driver would need a ROCm build of PyTorch


def launch(gpu_fails=False, **options):
    ctypes.CDLL(None).setenv(b"GFXMATRIX_JOURNAL", b"/dev/null", 1)  # for the runtime, not Python
    values = DeviceArray((4096,), np.dtype(np.float32))
    values.write(np.ones(4096))
    double[(1,)](values, values, 4096, BLOCK=4096, **options)
    if gpu_fails:
        (HOST / os.environ["ROCR_VISIBLE_DEVICES"] / "lying").touch()
    assert (values.read() == 2).all()


def test_works():
    launch()


def test_too_wide():
    launch(num_warps=32)


def test_launches_nothing():
    pass


def test_meets_a_failing_gpu():
    launch(gpu_fails=True)
