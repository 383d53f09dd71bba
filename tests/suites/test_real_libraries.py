"""The real libraries of the two Debian stacks. The answers describe those builds, not the GPUs."""

import re
import shlex

import pytest

from gfxmatrix.suites.gemm.problems import gemm_of
from gfxmatrix.suites.gemm.sparse import split_k
from tests.conftest import stack

TRANSPOSES = 'trans = ["NN", "NT", "TN", "TT"]'
TARGETS = "908 90a 942 950 1030 1100 1101 1102 1103 1150 1151 1152 1153 1200 1201"


def gfx_names(numbers):
    return {f"gfx{number}" for number in numbers.split()}


def on_every_target(library, dtypes, version):
    """Each datatype on each target, and each transpose on one target of each instruction set.

    The two stacks share those targets between them.
    """
    grid = f'[[grid.gemm]]\nlibrary = "{library}"\ndtype = "{dtypes}"\n'
    distinct = sorted(gfx_names({"6.4": "908 1030 1100", "7.2": "90a 942 1151 1201"}[version]))
    return f"targets = {sorted(gfx_names(TARGETS))}\n{grid}{grid}target = {distinct}\n{TRANSPOSES}"


@pytest.mark.parametrize(
    ("version", "served"),
    [
        ("6.4", "908 90a 1030 1100 1101 1102"),
        ("7.2", "908 90a 942 1030 1100 1101 1102 1151 1200 1201"),
    ],
)
def test_the_targets_of_rocblas(gfx, version, served):
    matrix = on_every_target("rocblas", "fp16 bf16 fp32 fp64 int8", version)
    ran = gfx("run", matrix=matrix, prefix=stack(version))
    for target in gfx_names(TARGETS):
        right = "pass" if target in gfx_names(served) else "missing_kernels"
        assert ran.outcomes(target=target) == {right}, target
    assert all(one.kernel.startswith("Cijk") for one in ran.where(outcome="pass"))
    assert {result.evidence for result in ran.where(outcome="pass")} == {"emulated"}
    assert all("TensileLibrary" in one.native for one in ran.where(outcome="missing_kernels"))


@pytest.mark.parametrize(("version", "target"), [("6.4", "gfx1100"), ("7.2", "gfx942")])
def test_the_types_of_rocblas(gfx, version, target):
    ran = gfx("run", "--library", "rocblas", "--target", target, prefix=stack(version))
    types = {(r.dtype, r.params["out"], r.params["compute"]): r.outcome for r in ran.results}
    refused = {("bf16", "bf16", "bf16"), ("int8", "int8", "int32"), ("int8", "int32", "fp32")}
    assert {key for key in types if types[key] == "not_implemented"} == refused
    assert (len(types), ran.code) == (11, 0)
    assert {result.evidence for result in ran.where(outcome="pass")} == {"emulated"}


@pytest.mark.parametrize(
    ("version", "served"),
    [
        ("6.4", "908 90a 1100 1101 1102 1103 1150 1151 1200 1201"),
        ("7.2", "908 90a 1100 1101 1102 1151 1200 1201"),
    ],
)
def test_the_targets_of_hipblaslt(gfx, version, served):
    dtypes = "fp16 bf16 fp32 fp64 int8 fp8_e4m3 fp8_e4m3fnuz"
    ran = gfx("run", matrix=on_every_target("hipblaslt", dtypes, version), prefix=stack(version))
    for result in ran.results:
        no_algorithm = {
            "fp64": result.target == "gfx908",
            "fp8_e4m3": result.target not in ("gfx1200", "gfx1201"),
            "fp8_e4m3fnuz": True,
        }
        right = "no_solution" if no_algorithm.get(result.dtype) else "pass"
        assert result.outcome == (
            right if result.target in gfx_names(served) else "missing_kernels"
        )
    assert {result.evidence for result in ran.where(outcome="pass")} == {"emulated"}


def test_hipblaslt_serves_tf32_with_fp32_kernels_where_there_is_none(gfx):
    selectors = ["--library", "hipblaslt", "--dtype", "tf32", "--target", "gfx1100"]
    ran = gfx("run", *selectors, prefix=stack("7.2"))
    assert (ran.outcomes(), ran.code) == ({"fallback"}, 0)


SPY = """
from gfxmatrix.harness.worker.observer import logged_kernels
from gfxmatrix.suites.gemm import dense, sparse
from gfxmatrix.suites.gemm.problems import gemm_of

def test_spy(case, gpu):
    if case.library == "hipsparselt":
        sparse.run_sparse(gpu, gemm_of(case), "b")
    else:
        dense.run_gemm(gpu, case.library, gemm_of(case))
    printed = gpu.printed()
    gpu.note(details={"log": printed, "logged": logged_kernels(printed), "launched": gpu.kernels()})
"""


def spy(gfx, tmp_path, version, target, library, grid, env=None):
    """Runs GEMMs, and keeps what the library logged."""
    (tmp_path / "spy.py").write_text(SPY)
    names = "trans shape batch pad epilogue workspace_mib"
    axes = "\n".join(f"axes.{name} = {{}}" for name in names.split())
    matrix = f"""
targets = "{target}"
[define.suite.spy]
tests = "spy.py"
libraries = ["{library}"]
dtypes = ["fp16", "bf16", "int8"]
{axes}
[grid.spy]
{grid}"""
    ran = gfx("run", matrix=matrix, prefix=stack(version), env=env)
    assert ran.outcomes() == {"pass"}
    for result in ran.results:  # on hardware, the log is all that we have
        launched = [name for name in result.details["launched"] if "_MT" in name]
        assert result.details["logged"][-len(launched) :] == launched
    return ran.results


def options(line):
    found = dict(re.findall(r" (--?[a-zA-Z]\w*)(?: +(-?[\w.]+(?<!-[a-z])))?", line))
    return {k: float(v) if re.fullmatch(r"-?[\d.]+", v) else v for k, v in found.items()}


@pytest.mark.parametrize("version", ["6.4", "7.2"])
@pytest.mark.parametrize("library", ["rocblas", "hipblaslt"])
def test_the_librarys_own_log_agrees_with_the_case(gfx, tmp_path, version, library):
    grid = f'{TRANSPOSES}\nshape = "48x32x96"\nbatch = [1, 3]\npad = 16\nworkspace_mib = 1\n'
    if library == "hipblaslt":
        grid += 'dtype = "fp16 bf16"\nepilogue = ["none", "bias_relu"]'
    env = {"ROCBLAS_LAYER": "2", "HIPBLASLT_LOG_MASK": "32"}
    for result in spy(gfx, tmp_path, version, "gfx1100", library, grid, env):
        log = result.details["log"].replace("i_r32", "i32_r")  # a typo in rocBLAS's logger
        theirs = options(re.findall(f"{library}-bench .*", log)[-1])
        ours = options(result.bench)
        ours.pop("--workspace", None)  # an input to the heuristic, which only 7.2 logs
        assert ours.items() <= theirs.items()
        assert (theirs["-m"], theirs["-n"], theirs["-k"], theirs["--ldd"]) == (48, 32, 96, 64)
        assert shlex.split(result.bench)[0] == f"{library}-bench"


def test_hipsparselt_logs_the_kernels_that_it_launches(gfx, tmp_path):
    grid = 'dtype = "fp16"\ntrans = "TN"\nshape = ["128x128x128", "3072x3072x128"]'
    two, one = spy(gfx, tmp_path, "7.2", "gfx942", "hipsparselt", grid)
    for result, kind in (two, "two_kernels"), (one, "mbsk_unsplit"):
        assert (
            split_k(gemm_of(result), result.details["logged"], result.details["workspace_bytes"])
            == kind
        )


def test_the_kernels_that_hipsparselt_chooses(gfx):
    large = 'suite = "sparse"\ntarget = "gfx950"\ndtype = "fp16 bf16"\nsparse = "b"'
    matrix = f'work_limit = 1\nsuites = "sparse"\n[[include]]\n{large}\nshape = "3072x3072x10240"'
    ran = gfx("run", "--target", "gfx942,gfx950,gfx1201", matrix=matrix, prefix=stack("7.2"))
    assert ran.outcomes(target="gfx1201") == {"missing_kernels"}
    for result in ran.where(target="gfx942") + ran.where(target="gfx950"):
        refused = result.params["out"] == "int32" or (
            result.dtype.startswith("fp8") and result.target == "gfx942"
        )
        assert result.outcome == ("not_implemented" if refused else "pass")
        has_second = any("PostGSU" in name for name in result.details.get("other_kernels", ()))
        assert has_second == (result.details.get("split_k") == "two_kernels")
    for shape in "8x14336x4096", "3072x3072x10240":
        for result in ran.where(target="gfx950", shape=shape):
            assert result.details["split_k"] == "mbsk_unsplit"
            assert "GSUAMBSK" in result.kernel
    small = {"dtype": "fp16", "shape": "128x128x128"}
    assert {one.details["split_k"] for one in ran.where(target="gfx942", **small)} == {
        "two_kernels"
    }
    assert {one.details["split_k"] for one in ran.where(target="gfx950", **small)} == {"none"}


def test_the_numbers_of_hipsparselt(gfx):
    matrix = """
targets = "gfx942 gfx950"
[[grid.sparse]]
dtype = "fp16 bf16"
sparse = ["a", "b"]
trans = ["NN", "TN"]
shape = "48x96x288"
[[grid.sparse]]
dtype = "int8"
out = ["int8", "fp16"]
sparse = ["a", "b"]
shape = "48x96x288"
[[include]]
suite = "sparse"
target = "gfx950"
dtype = "fp8_e4m3"
out = "fp32"
[[include]]
suite = "sparse"
target = "gfx950"
dtype = "fp8_e4m3"
out = "fp32"
sparse = "a"
trans = "TN"
shape = "4096x16x1024"
"""
    ran = gfx("run", "-n", "2", "--suite", "sparse", matrix=matrix, prefix=stack("7.2"))
    assert {(one.outcome, one.evidence) for one in ran.results} == {("pass", "emulated")}
    assert ran.where(shape="4096x16x1024")[0].details["split_k"] == "mbsk"


SPOILER = """
import numpy as np
from gfxmatrix.harness.rocm.libraries.hipsparselt import Plan
from gfxmatrix.suites.gemm import sparse
from gfxmatrix.suites.gemm.problems import gemm_of

def test_spoiled(case, gpu):
    fault, launches = case.params["fault"], []

    class Spoiled(Plan):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            if fault == "small_workspace":
                self.workspace_bytes -= 4096

        def multiply(self, operands, workspace):
            if fault == "stale_synchronizer" and launches:
                workspace.write(np.ones(workspace.nbytes // 4, np.int32).view(np.uint8))
            launches.append(super().multiply(operands, workspace))

    sparse.hipsparselt.Plan = Spoiled
    sparse.run_sparse(gpu, gemm_of(case), "a")
"""


def test_faults_planted_around_the_real_mbsk_kernel_are_caught(gfx, tmp_path):
    (tmp_path / "spoiler.py").write_text(SPOILER)
    matrix = """
targets = "gfx950"
[define.suite.spoiled]
tests = "spoiler.py"
libraries = ["hipsparselt"]
dtypes = ["fp8_e4m3"]
axes = { fault = {}, out = {}, shape = {}, trans = {} }
[grid.spoiled]
fault = ["none", "stale_synchronizer", "small_workspace"]
out = "fp32"
shape = "4096x16x1024"
trans = "TN"
"""
    ran = gfx("run", matrix=matrix, prefix=stack("7.2"))
    results = {one.params["fault"]: one for one in ran.results}
    assert all("GSUAMBSK" in one.kernel for one in ran.results)
    assert (results["none"].outcome, results["none"].evidence) == ("pass", "emulated")
    assert (
        results["stale_synchronizer"].outcome
        == results["small_workspace"].outcome
        == "wrong_result"
    )
    assert "in launch 2 on one workspace" in results["stale_synchronizer"].message
    assert "after the workspace" in results["small_workspace"].message


def test_migraphx_routes(gfx):
    targets = "gfx90a,gfx1030,gfx1100,gfx1151,gfx1201"
    ran = gfx("run", "--suite", "routing", "--target", targets, prefix=stack("6.4"))
    for target, library in (
        ("gfx90a", "rocblas"),
        ("gfx1100", "hipblaslt"),
        ("gfx1201", "hipblaslt"),
    ):
        for result in ran.where(target=target):
            assert (result.outcome, result.details["routed_to"]) == ("pass", library)
            assert (result.kernel[:4], result.evidence) == ("Cijk", "emulated")
            assert result.bench.startswith(f"{library}-bench")
    (refused,) = ran.where(target="gfx1151", dtype="bf16")
    assert refused.outcome == "not_implemented"
    assert refused.message == (
        "MIGraphX sends bf16 on gfx1151 to rocBLAS, which refuses it; hipBLASLt serves it"
    )
    assert ran.outcomes(target="gfx1151", dtype="fp16") == {"missing_kernels"}
    assert ran.outcomes(target="gfx1151", dtype="int8") == {"missing_kernels"}
    assert "--compute_type bf16_r" in refused.bench
    (narrow,) = ran.where(target="gfx1030", dtype="fp16")
    assert (narrow.outcome, narrow.evidence) == ("pass", "emulated")
    assert narrow.message.endswith("to rocBLAS, with sums in fp16")
    assert "--compute_type f16_r" in narrow.bench
    (widened,) = ran.where(outcome="fallback")
    assert (widened.target, widened.dtype, ran.code) == ("gfx1030", "bf16", 1)
    assert widened.message.endswith("widened to fp32")


def test_one_run_compares_two_stacks_with_few_processes(gfx, tmp_path):
    counted = ["sh", "-c", 'echo >>starts; exec "$@"', "sh"]
    matrix = 'targets = "gfx1151"\nlibraries = "rocblas"\n' + "".join(
        f'stacks."{version}".launcher = {[*counted, *stack(version)]}\n'
        for version in ("6.4", "7.2")
    )
    ran = gfx("run", matrix=matrix)
    assert ran.outcomes(stack="6.4") == {"missing_kernels"}
    assert ran.outcomes(stack="7.2") == {"pass", "not_implemented"}
    assert {one.versions["rocblas"][0] + one.stack for one in ran.results} == {"46.4", "57.2"}
    assert all("librocblas.so" in one.library_path for one in ran.results)
    assert (len(ran.results), (tmp_path / "starts").read_text().count("\n")) == (140, 3)
