"""`check` with HIP sources, and with programs that hide what went wrong."""

import pytest

from gfxmatrix.harness.judge.observation import End, Observation
from gfxmatrix.harness.judge.rules import judge
from gfxmatrix.harness.tools.check.bench_output import failed_check
from gfxmatrix.harness.virtual.journal import Event, Kind
from tests.conftest import run_in, stack
from tests.harness.check.running import PROGRAMS, check, gfxmatrix, results

# Each file has a kernel of the same name, which must stay its own.
FILL = """
#include <hip/hip_runtime.h>
static __global__ void fill(int* out) {{ *out = {value}; }}
extern "C" int {name}() {{
  int* out;
  (void)hipMallocManaged(&out, sizeof *out);
  fill<<<1, 1>>>(out);
  return hipDeviceSynchronize() ? 0 : *out;
}}
"""
MAIN = """
#include <stdio.h>
int one(void), two(void);
int main(int count, char **words) { printf("%d %d %s\\n", one(), two(), words[count - 1]); }
"""


def test_several_sources_make_one_program(tmp_path):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "one.hip").write_text(FILL.format(name="one", value=1))
    (tmp_path / "two.cpp").write_text(FILL.format(name="two", value=2))
    words = (
        "--target=gfx942",
        "main.c",
        "one.hip",
        "two.cpp",
        f"../{tmp_path.name}/one.hip",
        "--",
        "data.cu",
    )
    assert "\n1 2 data.cu\n" in gfxmatrix(tmp_path, "check", *words, exits=0)
    assert "there is no file three.cu" in check(tmp_path, "main.c", "three.cu", exits=2)
    assert "cannot link" in check(tmp_path, "one.hip", options=["--flag=-fgpu-rdc"], exits=2)


CLEARS_ITS_ENVIRONMENT = """
#include <hip/hip_runtime.h>
__global__ void store(int* out, int index) { out[index] = 1; }
int main() {
  int* out;
  (void)hipMalloc(&out, sizeof *out);
  store<<<1, 1>>>(out, 0);
  unsetenv("GFXMATRIX_JOURNAL");
  store<<<1, 1>>>(out, 1);
}
"""


def test_a_fault_is_heard_after_the_program_has_dropped_our_variable(tmp_path):
    (tmp_path / "a.hip").write_text(CLEARS_ITS_ENVIRONMENT)
    check(tmp_path, "a.hip", exits=1)
    assert [one.wrong for one in results(tmp_path)] == ["out_of_bounds"]


LONG_LAUNCH = """
#include <hip/hip_runtime.h>
__global__ void loop(unsigned* out, int turns) {
  unsigned sum = 0;
  for (int turn = 0; turn != turns; turn += 2) sum = sum * sum + *out;
  if (sum == 12345) out[1] = sum;
}
int main(int, char** words) {
  unsigned* out;
  (void)hipMallocManaged(&out, 8);
  loop<<<1 << 20, 64>>>(out, atoi(words[1]));
  return hipDeviceSynchronize();
}
"""


@pytest.mark.parametrize(("turns", "said", "exits"), [(9000, "too_slow", 3), (1, "timeout", 1)])
def test_a_long_launch_is_told_from_an_endless_one(tmp_path, turns, said, exits):
    (tmp_path / "a.hip").write_text(LONG_LAUNCH)
    (tmp_path / "gfxmatrix.toml").write_text(f"work_limit = {10**15}")
    check(tmp_path, "a.hip", turns, options=["--timeout=3"], exits=exits)
    assert [one.cause or one.outcome for one in results(tmp_path)] == [said]


def test_a_target_that_our_compiler_lacks_is_our_limit(tmp_path):
    (tmp_path / "gfxmatrix.toml").write_text("[define.target.gfx1999]\nwave_sizes = [32]")
    (tmp_path / "a.hip").write_text("int main() {}")
    check(tmp_path, "a.hip", target="gfx1999", exits=3, GFXMATRIX_COMPILER="bundled")
    assert [one.cause for one in results(tmp_path)] == ["no_compiler"]


def test_real_libraries_refusals_are_named_although_the_program_ignores_them(tmp_path):
    flags = "--flag=-lrocblas", "--flag=-lhipblaslt"
    words = "check", "--target=gfx942", *flags, PROGRAMS / "ignores_errors.hip"
    ran = run_in(tmp_path, *words, prefix=stack("7.2"))
    [result] = ran.results
    assert (ran.code, result.outcome) == (1, "not_implemented"), ran.output
    assert result.details["library_errors"] == [
        "hipblasLtMatmulDescDestroy returned HIPBLAS_STATUS_INVALID_VALUE",
        "rocblas_axpy_ex returned rocblas_status_not_implemented",
    ]
    assert "scaled to 6" in ran.output  # so arguments pass through unharmed


LAUNCH = Event(Kind.EXECUTED, "kernel")
REFUSAL = Event(Kind.STATUS, "hipsparseLtMatmulPlanInit", "10")
NO_ALGORITHM = Event(Kind.STATUS, "hipblasLtMatmulAlgoGetHeuristic", "no algorithm")
BAD_CALL = Event(Kind.STATUS, "hipblasLtMatmul", "3")
SIZE_QUERY = Event(Kind.STATUS, "rocblas_strsm", "9")
WRONG = {"end": End.FAILED, "exception": "AssertionError"}
PASSED = {"end": End.SUCCEEDED, "is_whole_program": True}


@pytest.mark.parametrize(
    ("how", "events", "outcome", "named"),
    [
        (WRONG, [LAUNCH, REFUSAL], "not_implemented", "HIPSPARSE_STATUS_NOT_SUPPORTED"),
        (WRONG, [LAUNCH, NO_ALGORITHM, BAD_CALL], "no_solution", "found no algorithm"),
        (WRONG, [LAUNCH, BAD_CALL], "failed", "HIPBLAS_STATUS_INVALID_VALUE"),
        (WRONG, [REFUSAL, LAUNCH], "wrong_result", "earlier, hipsparseLtMatmulPlanInit"),
        (WRONG, [BAD_CALL, LAUNCH, SIZE_QUERY], "wrong_result", ""),
        (PASSED, [LAUNCH, REFUSAL], "not_implemented", "no kernel was launched after it"),
        (PASSED, [REFUSAL, LAUNCH], "pass", ""),
        (PASSED, [LAUNCH, BAD_CALL], "pass", ""),
        (PASSED | {"said": "Cannot read TensileLibrary"}, [BAD_CALL], "missing_kernels", "Cannot"),
        ({"end": End.SUCCEEDED}, [LAUNCH, REFUSAL], "pass", ""),
    ],
)
def test_a_librarys_error_decides_only_if_nothing_else_did_the_work(how, events, outcome, named):
    ending = judge(Observation(**how, events=events))
    assert ending.outcome == outcome
    assert named in ending.message if named else "returned" not in ending.message


@pytest.mark.parametrize(
    ("row", "has_failed"),
    [
        ("f16_r,1,2.2e-06,0", False),
        ("f16_r,1,1,0", True),
        ("f32_c,(1,0),0,-nan", True),
        ("f16_r,1,0.1,0", True),
        ("f8_fnuz_r,1,0.1,0", False),
    ],
)
def test_a_benchmarks_norm_error(row, has_failed):
    assert bool(failed_check(f"a_type,alpha,norm_error_1,norm_error_2\n  {row}\n")) == has_failed


@pytest.mark.parametrize(
    ("kind", "error", "said", "exits"),
    [
        ("executed", 1, "wrong_result", 1),
        ("recorded", 1, "failed_at_limit", 3),
        ("recorded", 0, "pass", 0),
    ],
)
def test_unchecked_or_wrong_numbers_never_read_supported(tmp_path, kind, error, said, exits):
    event = f'{{"kind":"{kind}","reason":"too_large"}}'
    script = f"echo '{event}' >> $GFXMATRIX_JOURNAL; echo M,norm_error_1; echo 128,{error}"
    assert "supported" not in check(tmp_path, "sh", "-c", script, exits=exits)
    assert [one.cause or one.outcome for one in results(tmp_path)] == [said]
