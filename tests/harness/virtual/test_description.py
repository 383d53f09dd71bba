"""The virtual runtime, read through AMD's own bindings."""

from tests.conftest import ROOT

SUITE = """
from gfxmatrix.harness.compiler.device_code import compile_device
from gfxmatrix.harness.rocm.hip import api, checked
from tests import doubles

def test_it(case, gpu):
    properties = gpu.properties
    def attribute(name):
        number = api.hipDeviceAttribute_t[f"hipDeviceAttribute{name}"]
        return checked(api.hipDeviceGetAttribute, number, 0)
    def name_of(code):
        return str(api.hipGetErrorName(code)[1])
    def loads(target):
        code = compile_device(doubles.HERE / "acts.hip", target).read_bytes()
        return api.hipModuleLoadData(code)[0].name
    fields = ("warpSize", "sharedMemPerBlock", "multiProcessorCount")
    names = ("WarpSize", "MaxSharedMemoryPerBlock", "MultiprocessorCount")
    codes = (1, 9, 13, 98, 101, 200, 209, 301, 400, 500, 700, 719, 801)
    small = gpu.output((4,), "uint8")
    gpu.note(details={
        "id": properties.gcnArchName,
        "sizes": [getattr(properties, name) for name in fields],
        "attributes": [*map(attribute, names)],
        "loads": [*map(loads, ("gfx950", "gfx950:xnack+", "gfx9-4-generic", "gfx1100"))],
        "overrun": api.hipMemset(small.address, 0, 1 << 20)[0].name,
        "names": all(name_of(code) == code.name for code in map(api.hipError_t, codes)),
    })
"""
OK, NO = "hipSuccess", "hipErrorNoBinaryForGpu"


DESCRIPTIONS = {
    "gfx950": ("gfx950:sramecc+:xnack-", [64, 163840, 256], [OK, NO, OK, NO]),
    "gfx950:xnack+": ("gfx950:sramecc+:xnack+", [64, 163840, 256], [OK, OK, OK, NO]),
    "gfx1100": ("gfx1100", [32, 65536, 48], [NO, NO, NO, OK]),
}


def test_it_describes_the_target_and_loads_only_its_code(gfx, tmp_path):
    (tmp_path / "probe_suite.py").write_text(SUITE)
    matrix = 'suites = "s"\n[define.suite.s]\ntests = "probe_suite.py"\n'
    matrix += 'libraries = ["hip"]\ndtypes = ["any"]'
    targets = ",".join(DESCRIPTIONS)
    ran = gfx("run", "--target", targets, matrix=matrix, env={"PYTHONPATH": str(ROOT)})
    for target, (full_id, sizes, loads) in DESCRIPTIONS.items():
        [result] = ran.where(target=target)
        assert result.details == {
            "id": full_id,
            "sizes": sizes,
            "attributes": sizes,
            "loads": loads,
            "overrun": "hipErrorInvalidValue",
            "names": True,
        }, ran.output


LAUNCHES_AS_IT_LOADS = """
import ctypes, os, numpy, triton, triton.language as tl

@triton.jit
def fill(x):
    tl.store(x, 7)

class Array(numpy.ndarray):
    dtype = tl.int32
    def data_ptr(self):
        return self.ctypes.data

x = numpy.zeros(1, "i4").view(Array)
ctypes.CDLL(None).hipHostRegister(ctypes.c_void_p(x.data_ptr()), ctypes.c_size_t(4), 0)
assert "GFXMATRIX_MACHINE" not in os.environ
fill[(1,)](x)
assert x.tobytes()[0] == 7
"""


def test_a_sweep_turns_to_the_emulator_only_when_its_file_launches(gfx, tmp_path):
    (tmp_path / "kernels.py").write_text(LAUNCHES_AS_IT_LOADS)
    ran = gfx("sweep", "kernels.py:fill", "--target", "gfx942", "--arg", "x=*i32")
    assert ran.code == 0, ran.output
