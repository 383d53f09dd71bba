"""Logs of GEMM calls become cases. The lines follow the libraries' and PyTorch's own loggers."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.harness.rocm.libraries import hipblaslt, rocblas
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.expansion import Selection, expand, gemm_notes
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.gemm_logs.files import read_log
from gfxmatrix.matrix.plan import make_plan
from gfxmatrix.suites.gemm.problems import gemms_of
from tests.conftest import stack

ROCBLAS = (
    "./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 40 -n 3 -k 72 --alpha 1 --a_type "
    "bf16_r --lda 72 --b_type bf16_r --ldb 80 --beta 0 --c_type bf16_r --ldc 40 --d_type bf16_r "
    "--ldd 40 --compute_type f32_r --algo 0 --solution_index 0 --flags 0 "
)
ROCBLAS_PROFILE = (
    '- { rocblas_function: "rocblas_gemm_ex", atomics_mode: atomics_allowed, a_type: "bf16_r", '
    'b_type: "bf16_r", c_type: "bf16_r", d_type: "bf16_r", compute_type: "f32_r", transA: \'T\', '
    "transB: 'N', M: 40, N: 3, K: 72, alpha: 1.0, lda: 72, ldb: 80, beta: 0.0, ldc: 40, ldd: 40, "
    "algo: 0, solution_index: 0, flags: none, call_count: 9 }"
)
HIPBLASLT = (
    "hipblaslt-bench --api_method c -m 40 -n 3 -k 72 --lda 72 --ldb 80 --ldc 40 --ldd 40  "
    "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 "
    "--transA T --transB N --batch_count 1 --scaleA 0 --scaleB 0  --a_type bf16_r --b_type bf16_r "
    "--c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r   --compute_type f32_r "
    "--algo_method index --solution_index 7 --activation_type none --any_stride --iters 0 "
)
HIPBLASLT_PROFILE = (
    "- { function: matmul, M: 40, N: 3, K: 72, lda: 72, ldb: 80, ldc: 40, ldd: 40, stride_a: 0, "
    "stride_b: 0, stride_c: 0, stride_d: 0, alpha: 1.000000, beta: 0.000000, transA: T, transB: N, "
    "batch_count: 1, scaleA: 0, scaleB: 0, scaleC: 0, swizzleA: false, gradient: false, use_e: "
    "false, bias_vector: false, bias_source: d, a_type: bf16_r, b_type: bf16_r, c_type: bf16_r, "
    "d_type: bf16_r, bias_type: f32_r, compute_type: c_f32_r, algo_method: 2, solution_index: 7, "
    "activation_type: none, call_count: 1 }"
)
UNTUNED = "GemmTunableOp_BFloat16_TN,tn_40_3_72_ld_72_80_40"
FORMATS = [
    ROCBLAS,
    ROCBLAS_PROFILE,
    HIPBLASLT,
    HIPBLASLT_PROFILE,
    UNTUNED,
    f"{UNTUNED},Default,0.1",
]
THE_CASE = "bf16/alpha:1/beta:0/compute:fp32/ldb:80/out:bf16/shape:40x3x72/trans:TN"
MATRIX = load_matrix()


@pytest.fixture
def listed(tmp_path):
    def listed(text, library="hipblaslt", target="gfx950"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        cases = expand(MATRIX, Selection([target], libraries=[library], gemms=[str(path)]))
        return [case.id.split("/", 3)[3] for case in cases]

    return listed


@pytest.mark.parametrize("line", FORMATS)
@pytest.mark.parametrize(
    "dressed",
    [
        lambda line: line,
        lambda line: f"\ufeff{line}\r\n{line}\r\n",
        lambda line: (
            f"INFO starting\n\x1b[36m(Worker pid=71)\x1b[0m {line}\x1b[0m\n[rank3]: {line}\n"
        ),
        lambda line: json.dumps({"log": f"{line}\n", "stream": "stderr", "time": "01:02:03"}),
        lambda line: f"     12 {line} [repeated 7x across cluster]\nrun rocblas-bench to see\n",
        lambda line: f" 40%|##  | 4/10\r{line}\rcaf".encode() + b"\xe9\0\n",
    ],
)
def test_every_format_gives_the_same_case_as_people_have_it(listed, line, dressed):
    assert listed(dressed(line)) == [THE_CASE]


def test_two_calls_in_one_line_are_both_read(listed):
    assert len(listed(HIPBLASLT + HIPBLASLT.replace("-n 3", "-n 4"))) == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "GemmStridedBatchedTunableOp_Half_NT,nt_8_9_10_B_4_ld_8_9_8",
            "fp16/alpha:1/batch:4/beta:0/compute:fp32/out:fp16/shape:8x9x10/trans:NT",
        ),
        ("GemmTunableOp_tf32_NN,nn_8_9_10,Default,1", "tf32/alpha:1/beta:0/compute:tf32/out:fp32/"),
        ("GemmAndBiasTunableOp_float_NN,nn_8_9_10_ld_8_10_8", "/epilogue:bias/"),
        (
            "GemmAndBiasTunableOp_float_NN,nn_8_9_10_ld_8_10_8,- { function: matmul, M: 8, "
            "alpha: 0.5, activation: GELU }",
            "alpha:0.5/beta:0/compute:fp32/epilogue:bias_gelu/",
        ),
        (
            "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_Half_TN,"
            "tn_16_16_32_ld_32_32_16_rw_0_bias_BFloat16",
            "fnuz/alpha:1/b:fp8_e5m2fnuz/beta:0/bias:bf16/compute:fp32/epilogue:bias/out:fp16/scale:t",
        ),
        (
            "rocblas-bench -f gemm -r f16_r --transposeA C --transposeB N -m 8 -n 8 -k 8 "
            "--alpha -1.5 --lda 8 --ldb 8 --beta 1 --ldc 8",
            "fp16/alpha:-1.5/beta:1/compute:fp16/out:fp16/shape:8x8x8/trans:TN",
        ),
        (ROCBLAS.replace("bf16_r", "f32_r") + "--math_mode 1", "tf32/"),
        (
            "rocblas-bench -f gemm -r d --transposeA N --transposeB N -m 8 -n 8 -k 8 "
            "--alpha 1 --lda 8 --ldb 8 --beta 0 --ldc 8",
            "fp64/",
        ),
        (
            "GemmTunableOp_float_NN,nn_8_1_10_ld_8_1_8",
            "fp32/alpha:1/beta:0/compute:fp32/out:fp32/shape:8x1x10/trans:NN",
        ),
        (
            "hipblaslt-bench --api_method c -m 64 -n 32 -k 256 --lda 256 --ldb 256 --ldc 64 "
            "--ldd 64 --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0 --alpha 1 --beta 0 "
            "--transA T --transB N --batch_count 1 --scaleA 3 --scaleB 3 --a_type f4_r --b_type "
            "f4_r --c_type bf16_r --d_type bf16_r --compute_type f32_r --algo_method index "
            "--solution_index -2000000001  --rotating 0 --cold_iters 0 --iters 0",
            "mxfp4/alpha:1/beta:0/compute:fp32/out:bf16/shape:64x32x256/trans:TN",
        ),
    ],
)
def test_what_a_call_says(listed, line, words):
    (case,) = listed(line)
    assert words in case


def test_hipblaslts_fp8_is_each_targets_own(listed):
    line = HIPBLASLT.replace("a_type bf16", "a_type f8").replace("b_type bf16", "b_type f8")
    kinds = [listed(line, target=target)[0].split("/")[0] for target in ("gfx942", "gfx1201")]
    assert kinds == ["fp8_e4m3fnuz", "fp8_e4m3"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (ROCBLAS[:150], "cut off"),
        (HIPBLASLT.partition("--activation")[0], "no activation_type"),
        (ROCBLAS_PROFILE[:-20], "no closing brace"),
        (UNTUNED[:-4], "no TunableOp signature"),
        (HIPBLASLT[:90] + HIPBLASLT, "cut off"),
        (HIPBLASLT + "-m 5", "m is given 2 times"),
        (HIPBLASLT.replace("--transA", "INFO ready --transA"), "'INFO' is in the middle"),
        (HIPBLASLT + "--gradient", "gradient = true"),
        (HIPBLASLT + "--from_the_future 3", "from_the_future = 3"),
        (HIPBLASLT.replace("type none", "type clamp"), "clamp"),
        (HIPBLASLT.replace("--scaleA 0", "--scaleA 2"), "scales A and B alike"),
        (HIPBLASLT.replace("--d_type bf16_r", "--d_type f32_r"), "one type for C and D"),
        (HIPBLASLT.replace("--lda 72", "--lda 7"), "lda is less"),
        (HIPBLASLT.replace("1.000000", "nan"), "alpha: 'nan'"),
        (HIPBLASLT_PROFILE.replace("swizzleA: false", "swizzleA: true"), "swizzlea = true"),
        (ROCBLAS.replace("bf16_r", "f32_c"), "a_type = f32_c"),
        (ROCBLAS.replace("gemm_ex", "gemm_ex3"), "gemm_ex3"),
        ("GemmTunableOp_c10::complex<float>_NN,nn_8_8_8", "complex"),
        ("Grouped" + UNTUNED, "no TunableOp signature"),
    ],
)
def test_a_gemm_that_we_would_misread_is_refused(listed, line, cause):
    with pytest.raises(UsageError, match=r"\.log: line 2: ") as raised:
        listed(f"{ROCBLAS}\n{line}\n")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hello\n", "ROCBLAS_LAYER=2"),
        (ROCBLAS.encode("utf-16"), "UTF-16"),
        (f"hello\n{ROCBLAS[20:]}", "start is lost or garbled, .* from line 2"),
    ],
)
def test_a_file_without_a_gemm_is_refused(listed, text, cause):
    with pytest.raises(UsageError, match=cause):
        listed(text)


@settings(max_examples=300)
@given(st.sampled_from(FORMATS), st.integers(0, 400), st.integers(0, 30), st.text(max_size=4))
def test_damage_is_read_or_refused(tmp_path_factory, line, at, length, inserted):
    path = tmp_path_factory.getbasetemp() / "fuzzed.log"
    path.write_text(f"{UNTUNED}\n{line[:at]}{inserted}{line[at + length :]}\n")
    try:
        assert expand(MATRIX, Selection(["gfx950"], gemms=[str(path)]))
    except UsageError as error:
        assert "line " in str(error)  # noqa: PT017


def test_what_was_passed_over_is_said(tmp_path):
    axpy = "./rocblas-bench -f axpy -r f32_r -n 5 --alpha 1 --incx 1 --incy 1"
    lines = [ROCBLAS, "ready", axpy, axpy, ROCBLAS.replace("-n 3", "-n 0"), HIPBLASLT, ""]
    (path := tmp_path / "a.log").write_text("\n".join(lines))
    assert gemm_notes(MATRIX, Selection(gemms=[str(path)])) == [
        f"{path}: GEMM calls: 2, of which distinct: 1. Passed over: calls of axpy (2), "
        "other lines (1), GEMMs with a size of 0 (1)."
    ]


def test_a_matrix_files_logs_replace_the_built_in_grids_and_reach_the_plan(tmp_path):
    (tmp_path / "a.log").write_text(ROCBLAS)
    (tmp_path / "b log").write_text(UNTUNED.replace("_3_", "_4_"))
    (tmp_path / "m.toml").write_text('targets = "gfx950 gfx1151"\ngemms = ["a.log", "b log"]')
    matrix = load_matrix(tmp_path / "m.toml")
    assert len(expand(matrix)) == 2 * 2 * 3
    for job in make_plan(matrix, Selection(gemms=[str(tmp_path / "b log")])).include:
        assert job.cases == 3
        assert str(tmp_path / "b log") in shlex.split(job.args)
    with pytest.raises(UsageError, match="--suite leaves out"):
        expand(matrix, Selection(suites=["waves"], gemms=["a.log"]))


def test_parallel_workers_get_one_reading_of_a_log(gfx, tmp_path):
    (tmp_path / "a.log").write_text(ROCBLAS)
    piped = ["bash", "-c", 'exec "$@" --gemms <(cat a.log)', "bash"]
    ran = gfx("run", "-n2", "--target=gfx90a,gfx942", "--library=rocblas", prefix=piped)
    assert [result.id.split("/", 3)[3] for result in ran.results] == [THE_CASE] * 2
    assert "interrupted" not in {result.cause for result in ran.results}


OURS = """
[[grid.gemm]]
library = "rocblas"
dtype = "fp32 int8"
trans = ["NT", "TN"]
shape = "64x32x48"
batch = [1, 3]
batched = ["strided", "pointers"]
pad = [0, 5]
[[grid.gemm]]
library = ["rocblas", "hipblaslt"]
dtype = "fp16"
shape = "64x32x48"
alpha = 0.125
beta = 0
batch = 4
lda = 200
stride_a = 48
stride_b = 0
[[grid.gemm]]
library = "hipblaslt"
dtype = "fp16"
shape = "64x32x128+128x16x64"
ldb = "128+72"
[[grid.gemm]]
library = "hipblaslt"
dtype = "bf16"
epilogue = ["bias", "bias_swish"]
bias = "fp32"
"""
MORE = """
[[grid.gemm]]
library = "hipblaslt"
dtype = "fp8*"
scale = ["tensor", "row"]
scale_output = ["none", "tensor"]
workspace_mib = 76
"""


@pytest.mark.parametrize("text", ["", OURS + MORE], ids=["default", "real calls"])
def test_our_bench_lines_read_back_to_the_same_case(tmp_path, listed, text):
    (tmp_path / "m.toml").write_text(text)
    matrix = load_matrix(tmp_path / "m.toml")
    for name, module in ("rocblas", rocblas), ("hipblaslt", hipblaslt):
        cases = expand(matrix, Selection(["gfx942"], ["gemm"], [name]))
        groups = list(map(gemms_of, cases))
        lines = [
            module.bench_line(*group) if len(group) == 1 else module.group_bench_line(group)
            for group in groups
        ]
        ids = [case.id.split("/", 3)[3] for case in cases]
        assert listed("\n".join(lines), name, "gfx942") == ids


def test_the_real_libraries_logs_of_our_run_give_back_its_cases(gfx, tmp_path):
    env = {"ROCBLAS_LAYER": "2", "ROCBLAS_LOG_BENCH_PATH": str(tmp_path / "rocblas.log")}
    env |= {"HIPBLASLT_LOG_MASK": "32", "HIPBLASLT_LOG_FILE": str(tmp_path / "hipblaslt.log")}
    matrix = f'targets = "gfx90a"\nwork_limit = 1\n{OURS}'
    ran = gfx("run", matrix=matrix, prefix=stack("7.2"), env=env)
    assert ran.outcomes() == {"pass"}
    for library in ("rocblas", "hipblaslt"):
        log = tmp_path / f"{library}.log"
        again = expand(MATRIX, Selection(["gfx90a"], libraries=[library], gemms=[str(log)]))
        assert {case.id for case in again} == {one.id for one in ran.where(library=library)}
        assert read_log(log).calls >= len(again)
