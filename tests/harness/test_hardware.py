"""The hardware path, on made-up hosts. None of this has run on an AMD GPU."""

import json
import os
import shlex
import subprocess
import sys

import msgspec
import pytest

from gfxmatrix.harness.hardware import topology
from gfxmatrix.harness.hardware.placement import place
from gfxmatrix.matrix.targets import known_targets
from tests.conftest import GFXMATRIX, run_in, stack
from tests.doubles import misbehaving
from tests.doubles.host import Host

MI355X = known_targets()["gfx950"]


@pytest.fixture
def host(tmp_path):
    return lambda *processors, **options: Host(tmp_path / "host", processors, **options)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    """Timeouts that leave no time to compile, so one run has filled the cache first."""
    folder = tmp_path_factory.mktemp("warm")
    env = Host(folder / "host", ["gfx950"]).env
    assert run_in(folder, "run", matrix=misbehaving(["work"]), env=env).code == 0
    return "timeout = 3\nprobe_timeout = 3"


def only_fault(ran):
    assert ran.code == 3, ran.output
    (fault,) = ran.where(outcome="runner_fault")
    assert ran.outcomes() == {"runner_fault", "not_run"}
    assert fault.message in " ".join(ran.output.split())
    return fault


@pytest.mark.parametrize(
    ("arguments", "env"),
    [(["--device", "hardware"], {}), ([], {"RUNNER_ENVIRONMENT": "self-hosted"})],
)
def test_no_gpu_is_one_fault_and_no_cell(gfx, arguments, env):
    ran = gfx("run", "--suite", "resources", *arguments, env=env)
    assert only_fault(ran).params["cause"] == "no_driver"
    assert "unsupported" not in (ran.out / "support.csv").read_text()


def test_the_real_runtime_with_no_device(gfx, host):
    env = {"GFXMATRIX_SYSROOT": str(host("gfx950", runtime=False).root)}
    fault = only_fault(gfx("run", matrix=misbehaving(["work"]), prefix=stack("7.2"), env=env))
    assert fault.params["cause"] == "no_device"
    assert "hipErrorNoDevice" in fault.message


def break_it(machine, how):
    match how:
        case "hung" | "full" | "lying" | "faulting":
            machine.make(0, how)
        case "no_kfd":
            (machine.root / "dev/kfd").unlink()
        case "no_render_node":
            (machine.root / "dev/dri/renderD128").unlink()
        case "stacked_masks":
            machine.env |= {"ROCR_VISIBLE_DEVICES": "0", "HIP_VISIBLE_DEVICES": "1"}
        case "override":
            machine.env["HSA_OVERRIDE_GFX_VERSION"] = "9.4.2"
            machine.pose(0, known_targets()["gfx942"])
        case "runtime_disagrees":
            machine.pose(0, known_targets()["gfx942"])
        case "other_lds":
            machine.pose(0, msgspec.structs.replace(MI355X, lds_bytes=65536))
        case "no_runtime":
            (machine.root / "lib/libamdhip64.so").unlink()


@pytest.mark.parametrize(
    ("how", "cause", "remedy"),
    [
        ("hung", "hung", "reset"),
        ("full", "vram_held", "3.0 of 288.0 GiB"),
        ("lying", "unhealthy", "wrong_result"),
        ("faulting", "unhealthy", "Memory access fault"),
        ("no_kfd", "no_kfd", "--device /dev/kfd"),
        ("no_render_node", "no_permission", "render and video"),
        ("stacked_masks", "hidden", "HIP_VISIBLE_DEVICES='1'"),
        ("override", "override", "Unset it"),
        ("runtime_disagrees", "wrong_gpu", "gfx942"),
        ("other_lds", "unlike_table", "lds_bytes 65536, not 163840"),
        ("no_runtime", "no_runtime", "ROCM_PATH"),
    ],
)
def test_a_listed_gpu_that_cannot_be_used_never_goes_virtual(
    gfx, host, impatient, how, cause, remedy
):
    machine = host("gfx950")
    break_it(machine, how)
    matrix = misbehaving(["work"], count=5, more=impatient if how == "hung" else "")
    fault = only_fault(gfx("run", matrix=matrix, env=machine.env))
    assert fault.params["cause"] == cause
    assert remedy in fault.message
    if how != "hung":
        doctor = gfx("doctor", env=machine.env)
        assert doctor.code == 3
        assert remedy in doctor.output


def test_workers_get_their_own_gpus_of_the_target_within_the_inherited_mask(gfx, host):
    machine = host("gfx1036", "gfx950", "gfx950", "gfx950", "gfx950")
    env = machine.env | {"ROCR_VISIBLE_DEVICES": "0,1,2,4", "HIP_VISIBLE_DEVICES": "0,2,3"}
    ran = gfx("run", "-n", "auto", matrix=misbehaving(["hold_the_gpu"], count=20), env=env)
    assert (ran.code, ran.outcomes()) == (0, {"pass"})
    assert {result.device for result in ran.results} == {machine.identity(2), machine.identity(4)}
    assert {result.evidence for result in ran.results} == {"hardware"}
    assert gfx("doctor", "--target", "gfx950", env=env).output.count("ran a test kernel") == 2


def test_two_runs_never_share_a_gpu(tmp_path, host):
    env = {**os.environ, **host("gfx950").env}
    (tmp_path / "gfxmatrix.toml").write_text(misbehaving(["hold_the_gpu"], count=15))
    runs = [subprocess.Popen([*GFXMATRIX, "run"], cwd=tmp_path, env=env) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]


def test_with_a_healthy_gpu_the_case_is_to_blame(gfx, host):
    ran = gfx("run", matrix=misbehaving(["crash", "fail_once", "work"]), env=host("gfx950").env)
    said = [(result.outcome, result.flaky) for result in ran.results]
    assert said == [("crash", False), ("wrong_result", True), ("pass", False)]
    assert ran.code == 1


def test_a_case_that_leaves_the_gpu_alone_is_not_a_pass(gfx, host):
    ran = gfx("run", matrix=misbehaving(["nothing"]), env=host("gfx950").env)
    assert (ran.code, ran.outcomes()) == (3, {"not_run"})


def test_a_failure_stands_when_the_gpu_is_lost_in_its_second_try(gfx, host, impatient):
    matrix = misbehaving(["fail_then_hang_the_gpu"], more=impatient)
    ran = gfx("run", matrix=matrix, env=host("gfx950").env)
    assert (ran.outcomes(suite="acts"), ran.code) == ({"wrong_result"}, 3)


def test_a_case_that_hangs_every_gpu_gets_only_two(gfx, host, impatient):
    machine = host(*["gfx950"] * 4)
    matrix = misbehaving(["hang_the_gpu", "work"], more=impatient)
    ran = gfx("run", matrix=matrix, env=machine.env)
    assert [fault.device for fault in ran.where(suite="runner")] == [*map(machine.identity, (0, 1))]
    assert (ran.outcomes(act="hang_the_gpu"), ran.outcomes(act="work")) == ({"not_run"}, {"pass"})


def test_a_gpu_that_the_table_lacks_runs_on_hardware(gfx, host):
    # The table has every GPU that the made-up host can execute, so this run forgets one.
    forgetful = """
import sys
from gfxmatrix.cli import main
from gfxmatrix.matrix import targets

rows = targets.read_rows
targets.read_rows = lambda file: [row for row in rows(file) if row["name"] != "gfx90c"]
main(sys.argv[4:])
"""
    env, prefix = host("gfx950", "gfx90c").env, [sys.executable, "-c", forgetful]
    ran = gfx("run", matrix=misbehaving(["work"], "gfx90c"), env=env, prefix=prefix)
    assert [(result.outcome, result.evidence) for result in ran.results] == [("pass", "hardware")]
    assert [(one.name, one.family) for one in ran.record.header.targets] == [("gfx90c", "Other")]


def test_an_emulators_results_are_never_hardware(gfx, host):
    machine = host("gfx950")
    words = ["env", f"HOST={machine.root}", f"ROCR_VISIBLE_DEVICES={machine.folder(0).name}"]
    stacks = f'[stacks.jitsu]\nlauncher = {words}\npath = "{machine.root}"\nemulator = true'
    ran = gfx("run", matrix=misbehaving(["work"]) + stacks)
    assert [(result.outcome, result.evidence) for result in ran.results] == [("pass", "emulated")]


@pytest.mark.parametrize(
    ("masks", "visible"),
    [
        ({}, [0, 1, 2]),
        ({"ROCR_VISIBLE_DEVICES": "2, gpu-00000000000000A0"}, [2, 0]),
        ({"ROCR_VISIBLE_DEVICES": "1,1,2"}, [1]),
        ({"HIP_VISIBLE_DEVICES": "1,1,2"}, [1, 2]),
        ({"HIP_VISIBLE_DEVICES": "0, 1"}, [0]),
        ({"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "2"}, [1]),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "CUDA_VISIBLE_DEVICES": "1"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000"}, []),
        ({"ROCR_VISIBLE_DEVICES": ""}, []),
        ({"HIP_VISIBLE_DEVICES": "-1"}, []),
    ],
)
def test_visibility_masks(host, monkeypatch, masks, visible):
    monkeypatch.setenv("GFXMATRIX_SYSROOT", str(host(*["gfx950"] * 3, runtime=False).root))
    gpus = topology.listed_gpus()
    assert [gpus.index(gpu) for gpu in topology.visible_gpus(gpus, masks)] == visible
    assert place("gfx1151", "auto").virtual
    assert place("gfx1151", "hardware").fault.cause == "wrong_gpu"


def test_a_whole_night_from_the_plan(tmp_path):
    hosts = {
        "gfx950": ["gfx950"] * 3,
        "gfx942": ["gfx942"] * 2,  # one of them hangs
        "gfx90a": ["gfx908"],  # the wrong GPU
        "gfx908": None,  # the job vanishes
    }
    timeouts = "timeout = 8\nprobe_timeout = 8"
    matrix = misbehaving(["slow"], " ".join([*hosts, "gfx1151"]), count=12, more=timeouts)
    matrix += '[[include]]\nsuite = "acts"\ntarget = "gfx942"\nact = "hang_one_gpu"\n'
    matrix += "[runners]\n" + "".join(f'{name} = "{name}-pool"\n' for name in hosts)
    plan = run_in(tmp_path, "plan", matrix=matrix).output
    (tmp_path / "plan.json").write_text(plan)
    codes = {}
    for job in json.loads(plan)["include"]:
        env = {}
        if job["device"] == "hardware":
            if hosts[job["target"]] is None:
                continue
            env = Host(tmp_path / job["name"], hosts[job["target"]]).env
            env["RUNNER_ENVIRONMENT"] = "self-hosted"
        ran = run_in(tmp_path, "run", *shlex.split(job["args"]), env=env)
        codes[job["target"]] = ran.code
        if job["target"] == "gfx950":
            assert len({result.device for result in ran.results}) == 3
    assert codes == {"gfx950": 0, "gfx942": 3, "gfx90a": 3, "gfx1151": 0}

    merge = ["report", "gfxmatrix-out/runs", "--plan", "plan.json", "--out", "site", "--exit-code"]
    assert run_in(tmp_path, *merge).code == 3
    cells = json.loads((tmp_path / "site/support.json").read_text())["cells"]
    states = {cell["target"]: (cell["state"], cell["evidence"]) for cell in cells}
    assert states.pop("gfx950") == states.pop("gfx942") == ("supported", "hardware")
    assert states.pop("gfx1151") == ("supported", "emulated")
    assert set(states.values()) == {("unknown", "none")}
    summary = (tmp_path / "site/summary.md").read_text()
    assert all(words in summary for words in ("is hung", "wrong GPU", "gfx908"))


def test_a_test_that_does_not_wait_for_its_kernel_still_gets_its_fault(gfx, host):
    ran = gfx("run", matrix=misbehaving(["fault_late", "work"]), env=host("gfx950").env)
    assert [result.outcome for result in ran.results] == ["crash", "pass"]


def test_a_gpu_that_drops_off_the_bus_is_retired(gfx, host):
    machine = host("gfx950", "gfx950")
    ran = gfx("run", matrix=misbehaving(["drop_off_the_bus"]), env=machine.env)
    fault, case = ran.results
    assert (ran.code, fault.device) == (3, machine.identity(0))
    assert "no longer lists it" in fault.message
    assert (case.outcome, case.device) == ("pass", machine.identity(1))


@pytest.mark.parametrize("has_link", [True, False])
def test_triton_runs_on_a_runtime_whose_file_has_a_version(gfx, host, has_link):
    machine = host("gfx950")
    link = machine.root / "lib/libamdhip64.so"
    real = link.rename(f"{link}.7.2.70200")
    if has_link:
        link.symlink_to(real)
    matrix = misbehaving(["find_the_runtime_as_older_tritons_do"])
    matrix += '[[grid.gemm]]\nlibrary = "triton"\ndtype = "fp16"\nshape = "32x32x64"'
    ran = gfx("run", matrix=matrix, env=machine.env)
    assert [(one.outcome, one.evidence) for one in ran.results] == [("pass", "hardware")] * 2
