import json
import sys

import pytest
import triton
import triton.language as tl

from gfxmatrix.harness.tools.sweep.arguments import recorded_arguments
from gfxmatrix.harness.triton import resources as figures_module
from gfxmatrix.harness.triton.launches import UNKNOWN, described
from gfxmatrix.harness.triton.nearest import nearest_fit
from gfxmatrix.harness.triton.resources import Pointer, compiled_figures, figures
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import known_targets
from gfxmatrix.suites.resources.kernels import attention, softmax
from tests.harness.check.programs.kernels import matmul
from tests.harness.check.running import gfxmatrix

pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")
HALF, SINGLE = Pointer(tl.float16), Pointer(tl.float32)
MATMUL = (HALF, HALF, SINGLE, 4096)
GFX942 = known_targets()["gfx942"]


@pytest.fixture(autouse=True)
def cold_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("gfxmatrix.harness.common.cache.cache_root", lambda: tmp_path)


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201", "gfx1250"])
def test_stopping_early_gives_a_full_compiles_figures(target, monkeypatch):
    monkeypatch.setattr(figures_module, "EARLY_STOP_VERSIONS", (triton.__version__,))
    launches = [
        (matmul, MATMUL, {"BM": 32, "BN": 32, "BK": 32, "num_stages": 3}),
        (matmul, (HALF, HALF, SINGLE, 4095), {"BM": 32, "BN": 32, "BK": 32, "num_warps": 2}),
        (attention, (*[HALF] * 4, 128, 0.5), {"HEAD": 32, "BLOCK_M": 32, "BLOCK_N": 32}),
        (softmax, (HALF, SINGLE, 1000), {"BLOCK": 1024, "num_warps": 32}),
    ]
    for kernel, args, options in launches:
        early = figures(kernel, known_targets()[target], *args, **options)
        assert early == compiled_figures(kernel, known_targets()[target], *args, **options)
        assert early.lds > 0


def test_an_unchecked_triton_gets_a_full_compile(monkeypatch):
    early = figures(softmax, GFX942, HALF, SINGLE, 1000, BLOCK=1024)
    monkeypatch.setattr(triton, "__version__", "9.9.9")
    monkeypatch.setattr(figures_module, "cached_build", None)
    assert figures(softmax, GFX942, HALF, SINGLE, 1000, BLOCK=1024) == early


def test_the_cache_misses_when_anything_that_matters_changes(monkeypatch):
    def lds(target="gfx950", args=MATMUL, **changes):
        options = {"BM": 64, "BN": 64, "BK": 32} | changes
        return figures(matmul, known_targets()[target], *args, **options).lds

    usual = lds()
    assert usual not in (
        lds("gfx942"),
        lds(BK=64),
        lds(num_stages=3),
        lds(args=(*[SINGLE] * 3, 64)),
    )
    monkeypatch.setenv("TRITON_HIP_USE_ASYNC_COPY", "0")
    assert lds() != usual


def test_nearest_drops_stages_before_it_shrinks_blocks():
    options = {"BM": 128, "BN": 128, "BK": 64, "num_stages": 4, "num_warps": 32}
    assert nearest_fit(matmul, GFX942, *MATMUL, **options).changes == {
        "num_warps": 16,
        "num_stages": 3,
    }
    options = {"BM": 256, "BN": 256, "BK": 256, "num_stages": 1}
    fit = nearest_fit(matmul, GFX942, *MATMUL, **options)
    assert fit.changes == {"BK": 128}
    assert fit.figures == figures(matmul, GFX942, *MATMUL, **options | fit.changes)


def test_a_triton_too_old_to_search_is_not_taken_to_mean_that_nothing_fits(monkeypatch):
    monkeypatch.delattr(triton.JITFunction, "_pack_args")
    with pytest.raises(UsageError, match="or later"):
        nearest_fit(matmul, GFX942, *MATMUL, BM=32, BN=32, BK=32)


TUNED = """
import triton
from kernels import matmul

wave = triton.runtime.driver.active.get_current_target().warp_size
blocks = {"BM": 128, "BN": 128}
deep = triton.Config(blocks, num_stages=4, num_warps=512 // wave)
configs = [deep, triton.Config(blocks, num_warps=32)]
tuned = triton.autotune(configs, key=[])(triton.heuristics({"BK": lambda a: a["k"] // 64})(matmul))

@triton.constexpr_function
def or_abort(value):
    import os
    return os.abort() if value == 2 else value

@triton.jit
def fragile(out, N: triton.language.constexpr):
    triton.language.store(out + triton.language.arange(0, or_abort(N)), 1)
"""
ARGUMENTS = ["--arg=a,b=*f16", "--arg=o*=*fp32", "--arg=k=4096"]


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "tuned.py").write_text(TUNED)
    return lambda *words, exits: gfxmatrix(tmp_path, "sweep", *words, exits=exits)


def test_an_autotune_list_needs_one_that_fits(sweep):
    printed = sweep("tuned.py:tuned", *ARGUMENTS, "--target=gfx942,gfx950,gfx1151", exits=1)
    assert "gfx942: 0 of 2 fit, so it fails\ngfx950: 1 of 2 fit\ngfx1151: 1 of 2 fit\n" in printed
    assert "✗ 2048 threads" in printed
    assert "num_stages=4 num_warps=16" in printed
    sweep("tuned.py:tuned", *ARGUMENTS, "--target=gfx950", exits=0)


def test_every_entry_of_a_tuning_file_must_fit(sweep, tmp_path):
    small, large = ({"BM": 128, "BN": 128, "BK": k} for k in (32, 256))
    (tmp_path / "a.json").write_text(json.dumps({"1": small, "64": large}))
    (tmp_path / "b.json").write_text(json.dumps({"8": small}))
    words = ["--configs=a.json", "--configs=b.json", "--target=gfx942", "--format=json"]
    rows = json.loads(sweep("kernels:matmul", *ARGUMENTS, *words, exits=1))
    assert [(row["entries"], row["outcome"], row["evidence"]) for row in rows] == [
        (["a.json 1", "b.json 8"], "pass", "compiled"),
        (["a.json 64"], "out_of_resources", "compiled"),
    ]


def test_a_compiler_crash_costs_one_configuration(sweep, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"N": n} for n in (1, 2, 3, 4)]))
    words = ["--arg=out=*i32", "--configs=t.json", "--target=gfx942", "--format=json"]
    rows = json.loads(sweep("tuned.py:fragile", *words, exits=1))
    assert [row["outcome"] for row in rows] == ["pass", "crash", "compile_error", "pass"]


def test_with_no_kernel_it_answers_for_the_resources_suite(sweep, tmp_path):
    grid = 'grid.resources = { kernel = "softmax", dtype = "fp16", warps = [16, 32] }'
    (tmp_path / "gfxmatrix.toml").write_text(grid)
    printed = sweep("--target=gfx950,gfx1151", exits=0)
    assert "gfx950: 1 of 2 fit\ngfx1151: 2 of 2 fit\n" in printed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["kernels:matmul", "--arg=a,b=*fp16"], "needs a value for out, k, BM"),
        (["kernels:matmul", "--arg=outt=1"], "Did you mean 'out'"),
        (["kernels:matmul", "--arg=a=*fp17"], "unknown datatype"),
        (["tuned.py:wave"], "not a @triton.jit kernel"),
    ],
)
def test_bad_usage(sweep, words, cause):
    assert cause in sweep(*words, "--target=gfx942", exits=2)


LAUNCHING = """
import torch, triton
from kernels import matmul

blocks = triton.heuristics({"BK": lambda a: a["BM"], "BN": lambda a: a["out"].shape[1]})(matmul)
if __name__ == "__main__":
    for dtype in torch.float16, torch.float32:
        a, b = torch.ones(2, 16, 64, device="cuda", dtype=dtype)
        blocks[(1,)](a, b, torch.empty(16, 16, device="cuda"), 64, BM=16, num_stages=1)
"""


def test_folders_of_tuning_files_with_the_arguments_of_a_launch(tmp_path, sweep, pytorch):
    (tmp_path / "ops.py").write_text(LAUNCHING)
    gfxmatrix(tmp_path, "check", "--target=gfx942", "--", sys.executable, "ops.py", exits=0)
    (tmp_path / "tuning/deep").mkdir(parents=True)
    small, large = {"BM": 32}, {"BM": 128, "num_stages": 3}
    files = {"tuning/a": [small], "tuning/deep/b": [small, large], "tuning/other": {}, "c": [small]}
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    (tmp_path / "tuning/folder.json").mkdir()
    for stray in "tuning/._a.json", "gfxmatrix-out/training.jsonl":
        (tmp_path / stray).write_text("something else")
    words = ["ops.py:blocks", "--target=gfx942", "--from=gfxmatrix-out", "--configs", "tuning"]
    printed = sweep(*words, "c.json", exits=1)
    # BK follows each configuration, BN needs the real tensor, and the launch's stages are left.
    expected = figures(matmul, GFX942, HALF, HALF, SINGLE, 64, BM=32, BN=16, BK=32)
    assert f"✓ {expected.lds}  " in printed
    assert "BM=32 (at tuning/a.json 1, tuning/deep/b.json 1, c.json 1)" in printed
    assert "launch 1 of 2 on gfx942" in printed
    assert "parameters: tuning/other.json" in printed
    assert printed.endswith("1 of 2 fit, so it fails\n  tuning/deep/b.json: 1 of 2 fit\n")
    rows = json.loads(sweep(*words, "--launch=2", "--format=json", exits=1))
    assert rows[0]["lds"] == 2 * expected.lds
    assert "the record has 2" in sweep(*words, "--launch=3", exits=2)
    assert "launched kernel 'fragile'" in sweep("tuned.py:fragile", *words[1:3], exits=2)


def test_recorded_arguments_come_back_as_they_were():
    values = {"a": (1, -2.5, None), "b": tl.constexpr("1"), "c": float("-inf"), "d": tl.bfloat16}
    values |= {"e": True, "f": softmax, "g": (1, object())}
    texts = json.loads(json.dumps(described(values)))
    assert recorded_arguments(texts, list(values)) == values | {"b": "1", "g": UNKNOWN}
    with pytest.raises(UsageError, match="has g, which the kernel lacks"):
        recorded_arguments(texts, list("abcdef"))
