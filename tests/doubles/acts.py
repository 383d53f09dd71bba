"""A suite in which each case does what its `act` axis says."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from gfxmatrix import CaseError, LibraryError, Outcome


def test_acts(case, gpu):
    with open("starts", "a") as log:
        print(os.getpid(), case.params["act"], file=log)
    globals()[case.params["act"]](gpu)


def work(gpu, value=7, count=64, threads=64):
    out = gpu.output((64,), np.int32)
    gpu.hip_module(Path(__file__).with_suffix(".hip")).launch("fill", 1, threads, out, value, count)
    gpu.check(out, np.full(64, 7))


def on_another_stream(gpu, wait_before=True, wait_after=True):
    """As MIGraphX works: on a stream that neither waits for the null stream nor holds it up."""
    out = gpu.output((64,), np.int32)
    if wait_before:
        gpu.synchronize()
    fill_on_another_stream(gpu, out, 7, 64)
    if wait_after:
        gpu.synchronize()
    assert (out.read() == 7).all()


def fill_on_another_stream(gpu, out, value, count):
    stream, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    module = ctypes.c_void_p(int(gpu.hip_module(Path(__file__).with_suffix(".hip"))._handle))
    gpu.runtime.hipStreamCreateWithFlags(ctypes.byref(stream), 1)
    gpu.runtime.hipModuleGetFunction(ctypes.byref(kernel), module, b"fill")
    values = ctypes.c_void_p(out.address), ctypes.c_int(value), ctypes.c_int(count)
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
    gpu.runtime.hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments, None)


def launch_too_soon(gpu):
    on_another_stream(gpu, wait_before=False)


def read_too_soon(gpu):
    on_another_stream(gpu, wait_after=False)


def slow(gpu):
    time.sleep(0.1)
    work(gpu)


def widen(gpu):
    work(gpu)
    gpu.note(outcome=Outcome.FALLBACK, message="widened")


def refuse(gpu):
    raise LibraryError("rocblas_gemm_ex returned rocblas_status_not_implemented")


def offer_nothing(gpu):
    raise CaseError(Outcome.NO_SOLUTION, "no algorithm")


def lack_kernels(gpu):
    os.write(2, b"rocBLAS error: Cannot read /x/TensileLibrary.dat: Illegal seek\n")
    os.abort()


def abort_at_start(gpu):
    with gpu.step("starting", same_for_every_case=True):
        os.abort()


def overflow(gpu):
    work(gpu, threads=2048)


def miscompile(gpu):
    Path("bad.hip").write_text("not a kernel")
    gpu.hip_module("bad.hip")


def miscalculate(gpu):
    work(gpu, value=8)


def stop_short(gpu):
    work(gpu, count=32)


def overrun(gpu):
    work(gpu, count=70, threads=128)


def fail(gpu):
    raise RuntimeError(f"cannot reach https://me:hunter2@host with {os.environ.get('MY_TOKEN')}")


def crash(gpu):
    os.write(2, b"last words \xff\n")
    ctypes.string_at(0)


def be_killed(gpu):
    os.kill(os.getpid(), signal.SIGKILL)


def kill_pytest(gpu):
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(60)


def hang(gpu):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"])
    Path("hanging.part").write_text(f"{os.getpid()} {child.pid}")
    Path("hanging.part").rename("hanging")
    time.sleep(600)


def lose_the_device(gpu):
    raise LibraryError("Hip error: 'no ROCm-capable device is detected'(100)")


def use_a_gap(gpu):
    work(gpu)
    gpu.runtime.hipDeviceSetLimit(0, ctypes.c_size_t(1 << 40))  # a stack that we do not model


def nothing(gpu):
    pass


def fail_once(gpu):
    first = not Path("failed_once").exists()
    Path("failed_once").touch()
    work(gpu, value=8 if first else 7)


def hang_the_gpu(gpu):
    Path(os.environ["HOST"], os.environ["ROCR_VISIBLE_DEVICES"], "hung").touch()
    work(gpu)


def hang_one_gpu(gpu):
    """The first GPU to run this hangs, as if by bad luck."""
    try:
        Path("a_gpu_hung").touch(exist_ok=False)
    except FileExistsError:
        work(gpu)
    else:
        hang_the_gpu(gpu)


def hold_the_gpu(gpu):
    busy = Path(os.environ["HOST"], os.environ["ROCR_VISIBLE_DEVICES"], "busy")
    busy.touch(exist_ok=False)
    slow(gpu)
    busy.unlink()


def assert_first(gpu):
    assert gpu.target.name == "no such GPU"


def fail_after_work(gpu):
    work(gpu)
    fail(gpu)


def fault_late(gpu):
    """The fault shows only to whoever waits for the kernel, and the GPU is healthy afterwards."""
    faulting = Path(os.environ["HOST"], os.environ["ROCR_VISIBLE_DEVICES"], "faulting_once")
    faulting.touch()


def drop_off_the_bus(gpu):
    """The first GPU does."""
    node = Path(os.environ["HOST"], "sys/class/kfd/kfd/topology/nodes/1/properties")
    if node.exists():
        node.unlink()
        os.abort()
    work(gpu)


def find_the_runtime_as_older_tritons_do(gpu):
    path = os.environ["TRITON_LIBHIP_PATH"]
    assert path.endswith("libamdhip64.so")
    assert ctypes.CDLL(path)._handle == gpu.runtime._handle
    work(gpu)


def fail_then_hang_the_gpu(gpu):
    (hang_the_gpu if Path("failed_once").exists() else fail_once)(gpu)


def crash_after_work(gpu):
    work(gpu)
    os.abort()


def crash_after_stray_write(gpu):
    module = gpu.hip_module(Path(__file__).with_suffix(".hip"))
    try:
        module.launch("fill", 1, 64, gpu.array(np.zeros(8, np.int32)), 7, 64)
    finally:
        os.abort()


def note_numpy(gpu):
    gpu.note(required=np.int64(3), details={"row": np.arange(2), "path": os.fsdecode(b"\xff")})
    work(gpu)


def note_evidence(gpu):
    gpu.note(evidence="hardware")
    work(gpu)


def note_nonsense(gpu):
    work(gpu)
    raise CaseError(Outcome.NO_SOLUTION, "none", required="many")


def compare_without_a_kernel(gpu):
    gpu.check(gpu.array(np.ones(4)), np.ones(4))


def overrun_unchecked(gpu):
    out = gpu.output((8,), np.int32)
    gpu.hip_module(Path(__file__).with_suffix(".hip")).launch("fill", 1, 64, out, 7, 64)


def ask_for_triton(gpu):
    gpu.triton()
