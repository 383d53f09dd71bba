import compileall
import contextlib
import importlib.util
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from gfxmatrix.cli import main
from gfxmatrix.matrix.record import read_record
from tests.forking import can_fork, run_forked

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
GFXMATRIX = [sys.executable, "-m", "gfxmatrix"]
ONLY_READING = ("accept", "diff", "list", "plan", "report", "targets")


@pytest.fixture(scope="session", autouse=True)
def own_cache(pytestconfig, tmp_path_factory):
    """The tests share a cache of builds, apart from the developer's. --cache-clear empties it."""
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("gfxmatrix") if cache else tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GFXMATRIX_CACHE", str(folder))
        patch.setenv("TRITON_HOME", str(folder))
        patch.delenv("TRITON_CACHE_DIR", raising=False)
        # The tests already fill the cores, and idle threads of these libraries spin.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Compile gfxmatrix and pytest's plugins once, and not in each of a thousand processes.

    Python does that by itself, except under PYTHONDONTWRITEBYTECODE, which containers often set.
    """
    if sys.dont_write_bytecode:
        for folder in "gfxmatrix", "harness", "matrix", "reports", "suites":
            compileall.compile_dir(ROOT / folder, quiet=2)
        writing = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        start_pytest = [sys.executable, "-m", "pytest", "--noconftest", "--help"]
        subprocess.run(start_pytest, env=writing, capture_output=True)


@pytest.fixture(autouse=True)
def no_real_gpu(monkeypatch):
    """The tests give the same answers on a GPU runner, and leave its GPUs alone."""
    monkeypatch.setenv("GFXMATRIX_SYSROOT", os.devnull)
    # A variable that the libraries might read, so that no test is given another's answers.
    monkeypatch.setenv("HIP_TEST", os.urandom(8).hex())
    monkeypatch.delenv("RUNNER_ENVIRONMENT", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


@dataclass
class Ran:
    code: int
    output: str
    out: Path

    @property
    def record(self):
        return read_record(max((self.out / "runs").iterdir(), key=lambda p: p.stat().st_mtime_ns))

    @property
    def results(self):
        return self.record.results

    def where(self, **wanted):
        """The results with these keys or axis values. There must be some."""
        found = [
            result
            for result in self.results
            if all(result.params.get(k, getattr(result, k, None)) == v for k, v in wanted.items())
        ]
        assert found, f"no result has {wanted}:\n{self.output}"
        return found

    def outcomes(self, **wanted):
        return {str(result.outcome) for result in self.where(**wanted)}


def run_in(folder, *arguments, matrix=None, prefix=(), env=None):
    """`gfxmatrix ARGUMENTS`, with `matrix` as the folder's matrix file.

    Starting Python is most of a short test, so only what needs a new interpreter gets one.
    """
    if matrix is not None:
        (folder / "gfxmatrix.toml").write_text(matrix)
    out, words = folder / "gfxmatrix-out", list(map(str, arguments))
    command = words[0] if words and not prefix else ""
    environment = {**os.environ, **(env or {})}
    if command in ONLY_READING and env is None:
        with contextlib.chdir(folder):
            ended = CliRunner().invoke(main, words, catch_exceptions=False)
        return Ran(ended.exit_code, ended.output, out)
    if command in ("run", "doctor") and can_fork(environment):
        return Ran(*run_forked(folder, words, environment), out)
    done = subprocess.run(
        [*map(str, prefix), *GFXMATRIX, *words],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    return Ran(done.returncode, done.stdout, out)


@pytest.fixture
def gfx(tmp_path):
    return lambda *arguments, **options: run_in(tmp_path, *arguments, **options)


def needs(available, what):
    """CI has everything, so there a missing tool is a failure."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def pytorch():
    """It is not in the test extra, because its builds for CUDA ask for an older Triton."""
    needs(importlib.util.find_spec("torch"), "PyTorch")


def stack(version):
    """The words that run a command inside one of the Debian ROCm stacks."""
    prefix = [str(ROOT / "scripts/rocm-stack"), "run", version]
    works = subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    needs(works, f"the ROCm {version} stack: scripts/rocm-stack build {version}")
    return prefix
