"""`check` with a GoogleTest program, alone and under CTest."""

import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from gfxmatrix.harness.common.cache import cached_build
from gfxmatrix.matrix.outcomes import Outcome
from tests.conftest import needs, run_in
from tests.doubles.host import Host
from tests.harness.check.running import PROGRAMS, check, gfxmatrix, results

SOURCE = PROGRAMS / "googletests.cpp"
QUICK = "--gtest_filter=-Late.*:Again.*"


@pytest.fixture(scope="module")
def program():
    def build(folder):
        made = subprocess.run(
            ["c++", SOURCE, "-lgtest", "-o", folder / "unit"], capture_output=True
        )
        needs(b"gtest" not in made.stderr or not made.returncode, "GoogleTest (libgtest-dev)")
        assert not made.returncode, made.stderr

    needs(shutil.which("c++"), "a C++ compiler")
    return cached_build("googletests", [SOURCE.read_bytes()], build) / "unit"


def said(folder):
    """What the last run says of each test, and of the command if that has a result."""
    found = results(folder)
    names = [one.params.get("test", "command") for one in found]
    assert len(names) == len(set(names))
    return {name: str(one.cause or one.outcome) for name, one in zip(names, found, strict=True)}


def wanted(*left_out):
    """Each test of the program, with the result that its name asks for."""
    tests = re.findall(r"^TEST(?:_F)?\((\w+), (?!DISABLED)(\w+)", SOURCE.read_text(), re.MULTILINE)
    plain = {f"{suite}.{name}": name.partition("__")[0] for suite, name in tests}
    every = plain | {"Few/Sizes.pass/0": "pass", "Few/Sizes.pass/1": "pass"}
    return {name: result for name, result in every.items() if not name.startswith(left_out)}


def test_each_test_gets_its_own_result(tmp_path, program):
    check(tmp_path, program, "--gtest_filter=-Again.*", options=["--timeout=1.5"], exits=1)
    assert said(tmp_path) == wanted("Again")
    found = {one.params["test"]: one for one in results(tmp_path)}
    assert {(one.library, one.params["program"]) for one in found.values()} == {
        ("googletest", "unit")
    }
    for name, result in found.items():
        if result.outcome is Outcome.PASS:
            own = name.partition(".")[2]
            assert (result.evidence, list(result.details["kernels"])) == ("emulated", [own])
    wrong = found["Plain.wrong_result"]
    assert re.fullmatch(r".*googletests.cpp:\d+", wrong.location)
    assert "Plain.skipped" not in wrong.native
    assert "SIGSEGV" in found["Fatal.crash"].message
    again = run_in(tmp_path, *shlex.split(wrong.reproduce)[1:])
    assert [(one.id, one.outcome) for one in again.results] == [(wrong.id, wrong.outcome)]


def test_a_silent_shuffled_program_behind_a_script(tmp_path, program):
    script = f"echo prepared; {program} {QUICK} --gtest_shuffle --gtest_random_seed=7; exit $?"
    printed = check(tmp_path, "sh", "-c", script, exits=1, SILENT="1")
    assert said(tmp_path) == wanted("Late", "Again")
    assert len(re.findall("^prepared$", printed, re.MULTILINE)) == 1


def test_a_programs_own_report_tells_its_failures_from_its_skips(tmp_path, program):
    words = program, "--gtest_filter=OwnWords.*", "--gtest_output=xml:own.xml"
    check(tmp_path, *words, exits=1, SILENT="1")
    assert said(tmp_path) == {name: one for name, one in wanted().items() if "OwnWords" in name}
    assert (tmp_path / "own.xml").read_text().count("<testcase ") == 3


def test_a_slow_tear_down_is_our_limit(tmp_path, program):
    words = program, "--gtest_filter=SlowEnd.*"
    check(tmp_path, *words, options=["--timeout=2"], exits=3, SLOW_END="1")
    assert said(tmp_path) == {"SlowEnd.pass": "pass", "command": "too_slow"}


def test_one_test_is_found_behind_another_runner(tmp_path, program):
    (tmp_path / "test_a.py").write_text("def test_a(): pass")
    words = "sh", "-ec", f"{sys.executable} -m pytest -p no:xdist; {program}"
    check(tmp_path, *words, options=["--test=Plain.wrong_result"], exits=1)
    assert said(tmp_path) == {"Plain.wrong_result": "wrong_result"}


def test_a_name_that_no_test_has_is_no_pass(tmp_path, program):
    check(tmp_path, program, options=["--test=Plain.absent"], exits=3)
    assert said(tmp_path) == {"command": "deselected"}


def test_shards_stay_apart_after_a_crash(tmp_path, program):
    seen = []
    for index in "01":
        (folder := tmp_path / index).mkdir()
        shard = {"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": index}
        check(folder, program, "--gtest_filter=Fatal.*:Few*", exits=1, **shard)
        seen += said(folder)
    assert sorted(seen) == sorted(name for name in wanted() if name.startswith(("Fatal", "Few")))


def test_a_failure_in_any_repeat_counts(tmp_path, program):
    words = "--gtest_repeat=3", "--gtest_filter=Again.*:Fatal.crash:Plain.pass"
    check(tmp_path, program, *words, exits=1)
    assert [(one.params["test"], one.outcome) for one in results(tmp_path)] == [
        ("Plain.pass", "pass"),
        ("Fatal.crash", "crash"),
        ("Again.wrong_result", "pass"),
        ("Again.wrong_result", "wrong_result"),
    ]


@pytest.mark.parametrize("first", ["Plain.wrong_result", "Fatal.crash"])
def test_tests_that_fail_fast_leaves_out_are_missed(tmp_path, program, first):
    check(tmp_path, program, f"--gtest_filter={first}:Late.pass", "--gtest_fail_fast", exits=1)
    assert said(tmp_path) == {first: first.partition(".")[2], "Late.pass": "interrupted"}


def test_more_tests_than_one_argument_can_name_go_on_after_a_crash(tmp_path, program):
    (tmp_path / "flags").write_text("--gtest_filter=Fatal.crash:Few*:Dies.*\n")
    printed = check(tmp_path, program, "--gtest_flagfile=flags", exits=1, MANY="1", SILENT="1")
    assert Counter(said(tmp_path).values()) == {"crash": 1, "pass": 602}
    assert printed.count("starts again") == 1


def test_start_up_may_take_longer_than_a_test(tmp_path, program):
    words = program, "--gtest_filter=Plain.pass"
    check(tmp_path, *words, options=["--timeout=1"], exits=0, SLOW_START="2")


@pytest.mark.parametrize(
    ("script", "command", "exits"),
    [
        ("{} --gtest_filter=Plain.pass", "pass", 0),
        ("{} --gtest_filter=Plain.pass; exit 1", "failed", 1),
        ("{} --gtest_filter=Plain.pass:Plain.wrong_result || true", None, 1),
        ("{} --gtest_filter=Plain.skipped", None, 3),
        ("TWICE=1 {} --gtest_filter=Plain.pass", "failed_at_limit", 3),
        ("{} --gtest_filter=Nothing", "gpu_unused", 3),
    ],
)
def test_the_command_answers_for_what_its_tests_do_not(tmp_path, program, script, command, exits):
    check(tmp_path, "sh", "-c", script.format(program), exits=exits)
    assert said(tmp_path).get("command") == command


def test_on_hardware_each_test_has_its_own_launches(tmp_path, program):
    host = Host(tmp_path / "host", ["gfx950"])
    words = program, "--gtest_filter=Plain.pass:Plain.gpu_unused:Fatal.crash:Fatal.pass"
    gfxmatrix(tmp_path, "check", "--target=gfx950", "--", *words, exits=1, **host.env)
    assert {one.params["test"]: (one.outcome, one.evidence) for one in results(tmp_path)} == {
        "Plain.pass": ("pass", "hardware"),
        "Plain.gpu_unused": ("not_run", "none"),
        "Fatal.crash": ("crash", "hardware"),
        "Fatal.pass": ("pass", "hardware"),
    }


PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(unit NONE)
enable_testing()
include(GoogleTest)
add_executable(unit IMPORTED)
set_target_properties(unit PROPERTIES IMPORTED_LOCATION {0})
gtest_discover_tests(unit DISCOVERY_MODE PRE_TEST
  TEST_FILTER "Plain.*:Late.*:Fatal.crash:Fatal.*abort")
add_test(NAME "a (whole) program.pass" COMMAND {0} --gtest_filter=Few*)
add_test(own.failed__absent /no/such/program)
add_test(own.pass__by_failing {0} --gtest_filter=Plain.wrong_result)
set_tests_properties(own.pass__by_failing PROPERTIES WILL_FAIL ON)
add_test(own.failed__by_its_output {0} --gtest_filter=Plain.pass)
set_tests_properties(own.failed__by_its_output PROPERTIES FAIL_REGULAR_EXPRESSION OK)
add_test(NAME "***Failed in name.pass" COMMAND {0} --gtest_filter=Plain.pass)
file(WRITE inner/CTestTestfile.cmake "add_test(one true)\\nadd_test(two false)")
add_test(own.failed__with_tests_of_its_own ctest --test-dir inner)
add_test(own.timeout sleep 60)
add_test(own.too_slow {0} --gtest_filter=Late.too_slow)
set_tests_properties(own.timeout own.too_slow PROPERTIES TIMEOUT 1)
"""


@pytest.fixture
def build_folder(tmp_path, program):
    needs(shutil.which("ctest"), "CTest")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(program))
    subprocess.run(["cmake", "."], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


def test_ctest_gives_each_test_its_own_result(build_folder):
    check(build_folder, "ctest", "-j8", "--quiet", "-I", "2,", options=["--timeout=2"], exits=1)
    found = said(build_folder)
    assert found.pop("Plain.never") == "skipped"
    assert found == {name: name.partition(".")[2].partition("__")[0] for name in found}
    assert len(found) == 22  # -I leaves out the first
    [whole] = [one for one in results(build_folder) if "whole" in one.id]
    assert (whole.library, list(whole.details["kernels"])) == ("ctest", ["pass/0", "pass/1"])
    again = run_in(build_folder, *shlex.split(whole.reproduce)[1:])
    assert [one.id for one in again.results if "test" in one.params] == [whole.id]


def test_on_hardware_each_ctest_test_has_its_own_launches(build_folder):
    host = Host(build_folder / "host", ["gfx950"])
    words = "--target=gfx950", "--", "ctest", "-j2", "-V", "-R", "Plain.(pass$|gpu_unused)"
    gfxmatrix(build_folder, "check", *words, exits=0, **host.env)
    assert said(build_folder) == {
        "Plain.pass": "pass",
        "Plain.gpu_unused": "gpu_unused",
        "command": "pass",
    }


def test_tests_that_ctest_does_not_reach_are_missed(build_folder):
    check(build_folder, "ctest", "--stop-on-failure", "-R", "its_output|own.timeout", exits=1)
    assert said(build_folder) == {
        "own.failed__by_its_output": "failed",
        "own.timeout": "interrupted",
    }
