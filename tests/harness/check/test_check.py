import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import time
import venv

import pytest

from gfxmatrix.harness.native import zig
from gfxmatrix.harness.native.process import run
from gfxmatrix.matrix.outcomes import Outcome
from tests.conftest import run_in
from tests.harness.check.running import GFXMATRIX, PROGRAMS, check, results
from tests.harness.test_runs import is_alive

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest"]
PROJECT = PROGRAMS / "project_tests.py"
TESTS = re.findall(r"^def test_(\w+)", PROJECT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def project(tmp_path_factory, pytorch):
    folder = tmp_path_factory.mktemp("a projéct")
    printed = check(folder, *PYTEST, PROJECT, "-k", "not unexecuted", exits=1)
    limited = tmp_path_factory.mktemp("limited")
    (limited / "gfxmatrix.toml").write_text("work_limit = 1")
    printed += check(limited, *PYTEST, PROJECT, "-k", "unexecuted", exits=1)
    found = results(folder) + results(limited)
    return printed, {one.params["test"].split("::test_")[1]: one for one in found}


@pytest.mark.parametrize("name", TESTS)
def test_each_test_gets_its_outcome(project, name):
    result = project[1][name]
    assert (result.cause or result.outcome) == name.partition("__")[0], (
        result.message + result.native
    )
    if result.outcome is Outcome.PASS:
        assert result.evidence == "emulated"
    if result.outcome in (Outcome.NOT_IMPLEMENTED, Outcome.COMPILE_ERROR):
        assert result.evidence == "compiled"


def test_a_failed_kernel_is_reported_with_what_fits(project):
    printed, by_name = project
    result = by_name["out_of_resources__no_candidate_left"]
    assert (result.resource, result.required, result.limit) == ("threads", 2048, 1024)
    rejected = result.details["rejected_candidates"]
    assert ["project_tests.py:" in one["launched_at"] for one in rejected] == [True, True]
    assert re.search(r"double \(.*kernels.py:6\) on gfx942\n    needs 2048 threads", printed)
    assert re.search(r"launched at .*project_tests.py:\d+ with BLOCK=64, num_warps=32", printed)
    assert "nearest that fits: num_warps=16" in printed
    assert "SystemError" not in printed
    assert "the program went on" not in printed  # a test that catches an error expects it
    assert by_name["wrong_result__overrun_that_the_test_ignores"].wrong == "out_of_bounds"


def test_it_says_what_was_not_checked(project):
    remarks = project[0].partition("\nNot checked\n")[2]
    assert "operators ran on the CPU" in remarks
    assert "not executed: foreign" in remarks
    assert "(in foreign)" in project[0]


def test_tests_side_by_side_keep_their_own_events(tmp_path, pytorch):
    check(tmp_path, *PYTEST, PROJECT, "-n2", "-k", "thread or operators_only or overrun", exits=1)
    assert sorted(one.outcome for one in results(tmp_path)) == ["not_run", "pass", "wrong_result"]


def test_a_script_fails_on_wave64_only(tmp_path, pytorch):
    script = "import project_tests as t, torch; t.doubled(torch.ones(2).cuda(), num_warps=32)"
    check(tmp_path, sys.executable, "-c", script, target="gfx950,gfx1151", exits=1)
    assert {one.target: (one.outcome, one.evidence) for one in results(tmp_path)} == {
        "gfx950": ("out_of_resources", "compiled"),
        "gfx1151": ("pass", "emulated"),
    }


def test_first_fit_compiles_no_later_candidate(tmp_path, pytorch):
    printed = check(tmp_path, *PYTEST, PROJECT, "-k", "not_win", options=["--first-fit"], exits=0)
    assert "candidates were not executed: double" in printed


def test_a_python_without_gfxmatrix_borrows_it(tmp_path, pytorch):
    venv.create(tmp_path / "env", symlinks=True)
    packages = sysconfig.get_path("purelib")  # as a plain folder, it has no editable installs
    script = f"import sys; sys.path.append({packages!r}); import project_tests as t; t.launch()"
    check(tmp_path, tmp_path / "env/bin/python", "-c", script, exits=0)


def test_a_hip_program_runs_with_each_wave_size(tmp_path):
    source = PROGRAMS / "launcher.hip"
    printed = check(
        tmp_path, source, target="gfx950,gfx1151", options=["--flag=-DWAVES=4"], exits=1
    )
    wave32, wave64 = sorted(results(tmp_path), key=lambda one: one.target)
    assert (wave64.outcome, wave64.evidence, wave32.outcome) == ("pass", "emulated", "failed")
    assert "== gfx1151\n3 bad waves" in printed


@pytest.mark.parametrize(
    ("flags", "outcome"), [([], "compile_error"), (["--flag=-DWAVES=32"], "out_of_resources")]
)
def test_a_hip_program_that_cannot_build_or_launch(tmp_path, flags, outcome):
    check(tmp_path, PROGRAMS / "launcher.hip", options=flags, exits=1)
    assert [one.outcome for one in results(tmp_path)] == [outcome]


@pytest.mark.parametrize(
    ("script", "outcome", "exits"),
    [
        ("true", "not_run", 3),
        ("printf 'no \\377'; exit 1", "failed", 1),
        ("kill -SEGV $$", "crash", 1),
        ("sleep 60", "timeout", 1),
    ],
)
def test_commands_that_never_touch_the_device(tmp_path, script, outcome, exits):
    check(tmp_path, "sh", "-c", script, options=["--timeout=1"], exits=exits)
    assert [(one.outcome, one.evidence) for one in results(tmp_path)] == [(outcome, "none")]


FATAL_TESTS = """
import os, time, pytest, pytest_timeout
from gfxmatrix.harness.virtual.journal import Kind, note
def launch(): note(Kind.EXECUTED, "k")
def test_pass(record_property): launch(); record_property("own", launch)
def test_wrong_result(): launch(); assert 0
def test_crash(): os.abort()
def test_timeout(): launch(); time.sleep(60)
def test_too_slow():
    while True: launch(); time.sleep(0.02)
def test_timeout__its_own(): pytest_timeout.timeout_timer()
def test_pass__last(): launch()
"""
# What pytest-timeout's thread calls when the time is up.
PYTEST_TIMEOUT = "import os\ndef timeout_timer(): os._exit(1)"


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_a_fatal_test_costs_that_test_alone(tmp_path, options):
    (tmp_path / "test_a.py").write_text(
        FATAL_TESTS.replace("launch)", "1)" if options else "launch)")
    )
    (tmp_path / "pytest_timeout.py").write_text(PYTEST_TIMEOUT)
    words = *PYTEST, *options, "-p", "pytest_timeout", "--junitxml=own.xml"
    printed = check(tmp_path, *words, options=["--timeout=4"], exits=1)
    said = {one.params["test"]: one.cause or one.outcome for one in results(tmp_path)}
    names = re.findall(r"^def test_(\w+)", FATAL_TESTS, re.MULTILINE)
    assert said == {f"test_a.py::test_{name}": name.partition("__")[0] for name in names}
    assert "5 failed, 2 passed" in printed
    assert (tmp_path / "own.xml").read_text().count("<testcase ") == 7


def test_a_script_that_calls_pytest_goes_on_after_a_crash_too(tmp_path):
    (tmp_path / "test_a.py").write_text(THREE_TESTS.format("import os; os.abort()"))
    script = "import numpy, pytest; print('begun'); print('ended', int(pytest.main(['-q'])))"
    printed = check(tmp_path, sys.executable, "-c", script, exits=1)
    assert re.findall(r"^(?:begun|ended).*", printed, re.MULTILINE) == ["begun", "ended 1"]
    assert [one.cause or one.outcome for one in results(tmp_path)] == [
        "failed",
        "crash",
        "gpu_unused",
    ]


def test_a_clean_run_clears_an_earlier_failure_of_the_whole_command(tmp_path, pytorch):
    command = [*PYTEST, PROJECT, "-k", next(name for name in TESTS if name.startswith("pass"))]
    check(tmp_path, *command, exits=1, PYTEST_ADDOPTS="--no-such-option")
    check(tmp_path, *command, exits=0)
    assert ",supported," in (tmp_path / "gfxmatrix-out/support.csv").read_text()


def test_an_expected_failure_is_green(tmp_path):
    expect = 'suite = "check"\ntarget = "cdna"\noutcome = "failed"\nreason = "known"'
    (tmp_path / "gfxmatrix.toml").write_text(f"[[expect]]\n{expect}")
    check(tmp_path, "false", exits=0)


def test_a_cancelled_run_is_not_green(tmp_path):
    (tmp_path / "test_a.py").write_text("import time\ndef test_a(): print('in'); time.sleep(60)")
    command = [
        *GFXMATRIX,
        "check",
        "--device=virtual",
        "--target=gfx942,gfx950",
        "--jobs=1",
        "--",
        *PYTEST,
        "-s",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert b"in\n" in process.stdout
        process.send_signal(signal.SIGTERM)
        process.stdout.read()
    assert process.returncode == 3
    assert [one.cause for one in results(tmp_path)] == ["interrupted"] * 3


THREE_TESTS = """
import time, pytest
def test_a(): assert 0
def test_b(): {}
def test_c(): pass
"""


def interrupted(folder):
    cut_off = [one for one in results(folder) if one.cause == "interrupted"]
    return [(one.target, one.params.get("test", "::command").split("::")[1]) for one in cut_off]


def test_after_kill_9_the_record_shows_what_did_not_run(tmp_path):
    (tmp_path / "test_a.py").write_text(THREE_TESTS.format("time.sleep(60)"))
    command = [*GFXMATRIX, "check", "--device=virtual", "--target=gfx942,gfx950", "-j1"]
    command += ["--", *PYTEST]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not any("::test_a" in path.read_text() for path in tmp_path.glob("*/runs/*")):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    wanted = [("gfx942", "test_b"), ("gfx942", "test_c"), ("gfx950", "command")]
    assert interrupted(tmp_path) == wanted


@pytest.mark.parametrize(
    ("body", "missing"),
    [("pytest.exit('enough', 0)", ["test_b", "test_c"]), ("pass", [])],
)
def test_a_run_that_stops_early_is_not_green_even_if_that_was_expected(tmp_path, body, missing):
    (tmp_path / "test_a.py").write_text(THREE_TESTS.format(body))
    expect = 'suite = "check"\noutcome = ["failed", "timeout", "crash"]\nreason = "known"'
    (tmp_path / "gfxmatrix.toml").write_text(f"[[expect]]\n{expect}")
    check(tmp_path, *PYTEST, options=["--timeout=8"], exits=3 if missing else 0)
    assert interrupted(tmp_path) == [("gfx942", name) for name in missing]


@pytest.mark.parametrize(
    ("word", "cause"), [("train.py", "Did you mean: -- python"), ("a.hip", "there is no file")]
)
def test_bad_commands(tmp_path, word, cause):
    assert cause in check(tmp_path, word, exits=2)
    assert not list(tmp_path.iterdir())


# It stands in for a kernel, so that these tests need neither Triton nor PyTorch.
LAUNCH = "from gfxmatrix.harness.virtual.journal import Kind, note; note(Kind.EXECUTED, 'k')"
ODD_TESTS = f"""
import pytest
def launch(): {LAUNCH}
@pytest.fixture
def leaky(): yield; assert 0
def test_pass(): launch()
def test_failed(leaky): launch()
@pytest.mark.xfail(reason="known")
def test_wrong_result(): launch(); assert 0
@pytest.mark.xfail(reason="known")
def test_both(leaky): launch(); assert 0
def test_in_part(subtests):
    with subtests.test(): pytest.skip()
    launch()
"""


def test_odd_endings_and_a_command_that_repeats_one(tmp_path):
    (tmp_path / "test_a.py").write_text(ODD_TESTS)
    (tmp_path / "test_b.py").write_text("import absent")
    (tmp_path / "test_c.py").write_text("import pytest; pytest.importorskip('absent')")
    check(tmp_path, *PYTEST, "--continue-on-collection-errors", exits=1)
    found = {one.params["test"]: one for one in results(tmp_path)}
    assert {name: (one.outcome, one.verdict) for name, one in found.items()} == {
        "test_b.py": ("failed", "regression"),
        "test_c.py": ("not_run", "none"),
        "test_a.py::test_pass": ("pass", "as_expected"),
        "test_a.py::test_failed": ("failed", "regression"),
        "test_a.py::test_wrong_result": ("wrong_result", "as_expected"),
        "test_a.py::test_both": ("wrong_result", "as_expected"),
        "test_a.py::test_in_part": ("pass", "as_expected"),
    }
    (tmp_path / "test_b.py").unlink()
    (tmp_path / "test_c.py").unlink()
    failed = found["test_a.py::test_failed"]
    again = run_in(tmp_path, *shlex.split(failed.reproduce)[1:])
    assert [(one.id, one.location) for one in again.results] == [(failed.id, "test_a.py:5")]


SHARED_FIXTURE = f"""
import pytest
from gfxmatrix.harness.virtual.journal import Event, Kind, append
def launch(): {LAUNCH}
@pytest.fixture(scope="module")
def product(): append(Event(Kind.RECORDED, "gemm", reason="too_large"))
def test_a(product): pass
def test_b(product): launch()
def test_c(product): launch(); assert product
def test_d(): launch()
"""


def test_a_shared_fixtures_unexecuted_kernel_counts_in_each_test_that_uses_it(tmp_path):
    (tmp_path / "test_a.py").write_text(SHARED_FIXTURE)
    check(tmp_path, *PYTEST, exits=3)
    said = [one.cause or one.evidence for one in results(tmp_path)]
    assert said == ["dispatched", "dispatched", "failed_at_limit", "emulated"]


def test_each_stack_is_honoured(tmp_path):
    (tmp_path / "rocm").mkdir()
    matrix = 'stacks.far.launcher = "env WHERE=far"\nstacks.near.path = "rocm"\n'
    (tmp_path / "gfxmatrix.toml").write_text(matrix + 'stacks.broken.launcher = "false"')
    script = f"import os; {LAUNCH}; print(os.getenv('WHERE') or os.environ['ROCM_PATH'], 'ran')"
    printed = check(tmp_path, sys.executable, "-c", script, exits=3)
    assert ("far ran" in printed, "/rocm ran" in printed) == (True, True)
    cases = {one.stack: one.cause or one.outcome for one in results(tmp_path)}
    assert cases == {"far": "pass", "near": "pass", "broken": "runner_fault"}
    options = ["--stack=far", "--require=hardware"]
    assert "rocm ran" not in check(tmp_path, sys.executable, "-c", script, options=options, exits=3)


def test_a_checked_process_does_not_take_the_virtual_runtime_for_rocms(tmp_path):
    script = (
        "from gfxmatrix.harness.rocm.installation import *; print(find_installation().find(HIP))"
    )
    assert "/builds/" not in check(tmp_path, sys.executable, "-c", script, exits=3)


def test_no_child_outlives_the_command(tmp_path):
    script = (
        "timeout 99 sleep 99 & echo pid $!; (setsid sleep 99 & echo pid $!); "
        "setsid env -i sleep 99 & echo pid $!; wait"
    )
    printed = check(tmp_path, "sh", "-c", script, options=["--timeout=1"], exits=1)
    pids = re.findall(r"^pid (\d+)", printed, re.MULTILINE)
    assert (len(pids), list(filter(is_alive, pids))) == (3, [])


def test_a_secret_on_the_command_line_is_not_written(tmp_path):
    check(tmp_path, "sh", "-c", 'echo "no ${0#*=}"; exit 1', "--api-key=Q1w2e3R4t5", exits=1)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())
    assert (b"no ***" in written, b"Q1w2" in written) == (True, False)


def test_a_program_is_linked_again_when_its_library_changes(tmp_path):
    (tmp_path / "a.hip").write_text('extern "C" int value(); int main() { return value(); }')
    for value in (4, 5):
        (tmp_path / "v.c").write_text(f"int value() {{ return {value}; }}")
        run([zig.executable(), "clang", "-c", "-fPIC", tmp_path / "v.c", "-o", tmp_path / "v.o"])
        run([zig.executable(), "ar", "rcs", tmp_path / "libv.a", tmp_path / "v.o"])
        printed = check(tmp_path, "a.hip", options=["--flag=-L.", "--flag=-lv"], exits=1)
        assert f"exited with status {value}" in printed


def test_a_kernel_left_unexecuted_by_an_import_counts_in_every_test(tmp_path):
    source = SHARED_FIXTURE.partition("@pytest")[0]
    source += "append(Event(Kind.RECORDED, 'big', reason='too_large'))\ndef test_it(): launch()"
    (tmp_path / "test_a.py").write_text(source)
    check(tmp_path, *PYTEST, exits=0)
    assert {one.evidence for one in results(tmp_path)} == {"dispatched"}


def test_secrets_that_a_launcher_or_the_program_sets_are_hidden(tmp_path):
    launcher = '[stacks.s]\nlauncher = ["env", "A_TOKEN=QQ1234567890"]'
    (tmp_path / "gfxmatrix.toml").write_text(launcher)
    (tmp_path / "a.py").write_text(
        "from os import environ as e\ne['B_KEY'] = 'QQ' * 9\nexit(e['A_TOKEN'] + ' ' + e['B_KEY'])"
    )
    check(tmp_path, sys.executable, "a.py", exits=1)
    assert results(tmp_path)[0].message.endswith("*** ***")
    (record,) = (tmp_path / "gfxmatrix-out/runs").iterdir()
    assert "QQ" not in record.read_text()
