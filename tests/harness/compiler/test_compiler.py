"""HIP compilation. Inside a ROCm stack these use its compiler, and elsewhere the bundled one."""

import os
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from gfxmatrix.harness.compiler.device_code import compile_device
from gfxmatrix.harness.compiler.program import CompileError, build_program
from gfxmatrix.harness.compiler.toolchain import find_toolchain
from gfxmatrix.harness.rocm.installation import find_installation
from gfxmatrix.harness.virtual.environment import program_variables
from gfxmatrix.harness.virtual.journal import Journal
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.targets import known_targets
from tests.harness.emulator.direct import compiled, run

HERE = Path(__file__).parent
KERNEL = 'extern "C" __attribute__((global)) void k(int *out) {{ *out = {}; }}\n'


def output_of(source, target):
    program, journal = build_program(source, target), Journal()
    on_device = program_variables(
        known_targets()[target], target, find_installation(), journal.path
    )
    environment = os.environ | on_device
    done = subprocess.run([program], env=environment, capture_output=True, text=True)
    assert [event.kind for event in journal.events()] == ["executed"], journal.events()
    assert done.returncode == 0, done.stderr
    return done.stdout


def value_of(source, *flags):
    out = np.zeros(1, np.int32)
    run(compiled(source, "gfx90a", *flags), "k", 1, 1, out)
    return out[0]


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_a_whole_program_computes_on_the_device_what_it_does_on_the_host(target):
    assert output_of(HERE / "language.hip", target) == "total 1700, largest 99.5\n"


def test_the_installed_compiler_is_preferred(monkeypatch):
    assert bool(find_toolchain().installed) == bool(shutil.which("hipconfig"))
    monkeypatch.setenv("GFXMATRIX_COMPILER", "bundled")
    assert find_toolchain().installed is None
    monkeypatch.setenv("GFXMATRIX_COMPILER", "gcc")
    with pytest.raises(UsageError, match="auto or bundled"):
        find_toolchain()


def test_what_only_the_back_end_rejects_is_a_compile_error(tmp_path):
    source = tmp_path / "broadcast.hip"
    source.write_text(
        KERNEL.format(
            "__builtin_amdgcn_mov_dpp(out[__builtin_amdgcn_workitem_id_x()], 0x142, 15, 15, 0)"
        )
    )
    assert compile_device(source, "gfx90a").read_bytes().startswith(b"\x7fELF")
    with pytest.raises(CompileError, match=r"(?i)dpp|broadcast"):
        compile_device(source, "gfx1100")


def test_errors_carry_the_compilers_words(tmp_path):
    source = tmp_path / "broken.hip"
    with pytest.raises(UsageError, match="not a file"):
        build_program(source, "gfx90a")
    source.write_text(KERNEL.format("no_such_name"))
    with pytest.raises(CompileError, match=r"broken.hip:1:.*no_such_name"):
        build_program(source, "gfx90a")


def test_too_much_static_lds_is_out_of_resources(tmp_path):
    source = tmp_path / "large.hip"
    body = "0; __attribute__((shared)) volatile int tile[20000]; tile[out[1]] = 1"
    source.write_text(KERNEL.format(body))
    compile_device(source, "gfx950")
    with pytest.raises(CompileError) as error:
        compile_device(source, "gfx942")
    outcome, _, fields = error.value.explained()
    assert (outcome, fields["required"], fields["limit"]) == ("out_of_resources", 80000, 65536)


def test_the_cache_follows_flags_and_every_header(tmp_path):
    folder = tmp_path / "odd $name #1"
    folder.mkdir()
    source, outer, inner = (folder / name for name in ("k.hip", "outer one.h", "inner.h"))
    source.write_text('#include "outer one.h"\n' + KERNEL.format("VALUE + EXTRA"))
    outer.write_text("#define VALUE 1")
    assert (value_of(source, "-DEXTRA=0"), value_of(source, "-DEXTRA=10")) == (1, 11)
    outer.write_text('#include "inner.h"')
    for value in (2, 3, 2):
        inner.write_text(f"#define VALUE {value}")
        assert value_of(source, "-DEXTRA=0") == value
    made = compile_device(source, "gfx90a", ["-DEXTRA=0"]).stat().st_mtime_ns
    assert compile_device(source, "gfx90a", ["-DEXTRA=0"]).stat().st_mtime_ns == made
    inner.unlink()
    with pytest.raises(CompileError, match=r"inner\.h"):
        value_of(source, "-DEXTRA=0")


@pytest.fixture
def headers(monkeypatch):
    monkeypatch.setenv("GFXMATRIX_COMPILER", "bundled")
    return compiled(HERE / "headers.hip", "gfx1151")


def test_our_fp8_header_rounds_and_saturates(headers):
    random = np.random.default_rng(0)
    values = np.float32(random.integers(-64, 65, 1024) * 2.0 ** random.integers(-24, 14, 1024))
    out = np.zeros((1024, 4), np.float32)
    run(headers, "to_fp8", 1, 1024, out, values)
    for column, name in enumerate(("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")):
        kind = getattr(ml_dtypes, f"float8_{name}")
        largest = float(ml_dtypes.finfo(kind).max)
        expected = values.clip(-largest, largest).astype(kind).astype(np.float32)
        np.testing.assert_array_equal(out[:, column], expected)


@pytest.mark.parametrize("kind", [np.dtype(np.half), np.dtype(ml_dtypes.bfloat16)], ids=str)
def test_our_16_bit_headers(headers, kind):
    values = np.random.default_rng(0).standard_normal((16, 2, 2)).astype(kind)
    exact = values.astype(float)
    expected = (exact * exact[:, ::-1] + exact[..., ::-1]).astype(kind) - values
    run(headers, "half_pairs" if kind == np.half else "bfloat16_pairs", 1, 32, values)
    np.testing.assert_array_equal(values.astype(float), expected.astype(float))


def test_our_cooperative_groups_header(headers):
    out = np.zeros(4, np.int32)
    run(headers, "tile_sums", 1, (8, 8), out)
    assert list(out) == list(100 * np.arange(64).reshape(4, 16).sum(axis=1) + [16, 4, 16, 4])
    run(headers, "second_active", 1, 20, out)
    assert list(out) == [407] * 4
    out = np.zeros((5, 3), np.int32)
    run(headers, "parts_of_the_active", 1, 15, out)  # the groups are lanes 0, 6, 12 and 3, 9
    assert out.tolist() == [[6, 6, 2], [9, 2, 2], [12, 6, 2], [9, 2, 2], [12, 6, 11]]
