"""`check` with several targets at once."""

import re
import signal
import subprocess
import time

import pytest

from tests.doubles.host import Host
from tests.harness.check.running import GFXMATRIX, check, gfxmatrix, results
from tests.harness.test_runs import is_alive

NAME = 'name=${GFXMATRIX_DEVICE%%[: ]*}; echo \'{"kind":"executed"}\' >> "$GFXMATRIX_JOURNAL"'
TWO = {"target": "gfx942,gfx1100"}


def test_targets_overlap_and_their_output_does_not(tmp_path, tmp_path_factory):
    meeting = tmp_path_factory.mktemp("outside")
    script = f"""{NAME}; echo $name came; touch {meeting}/$name
        until [ -e {meeting}/gfx942 ] && [ -e {meeting}/gfx1100 ]; do sleep 0.05; done
        echo $name left"""
    printed = check(tmp_path, "sh", "-c", script, **TWO, options=["-j2", "--timeout=60"], exits=0)
    assert (
        "== gfx942\ngfx942 came\ngfx942 left\n\n== gfx1100\ngfx1100 came\ngfx1100 left\n" in printed
    )


@pytest.mark.parametrize(("file", "temporary"), [("built", "."), ("../built", "temporary")])
def test_targets_take_turns_to_write(tmp_path, file, temporary):
    for name in "work", "temporary":
        (tmp_path / name).mkdir()
    # Together they take longer than the limit, which must not count the wait.
    script = f'{NAME}; echo $name > {file}; sleep 1.2; test "$(cat {file})" = $name'
    options = {"options": ["-j2", "--timeout=2.3"], "TMPDIR": str(tmp_path / temporary)}
    check(tmp_path / "work", "sh", "-c", script, **TWO, **options, exits=0)


def test_a_gpu_runs_one_command_at_a_time(tmp_path, tmp_path_factory):
    host, busy = Host(tmp_path / "host", ["gfx950"]), tmp_path_factory.mktemp("outside") / "busy"
    (tmp_path / "gfxmatrix.toml").write_text('stacks.a.launcher = "env"\nstacks.b.launcher = "env"')
    words = "--target=gfx950", "-j2", "--", "sh", "-c", f"mkdir {busy} && sleep 0.5 && rmdir {busy}"
    gfxmatrix(tmp_path, "check", *words, exits=3, **host.env)
    assert [one.cause for one in results(tmp_path)] == ["gpu_unused"] * 2


def test_a_cancelled_run_ends_every_target(tmp_path):
    # It is slow to end, and its child is in a session of its own.
    script = "trap 'sleep 1' TERM; setsid sleep 60 & echo pid $!; sleep 60"
    options = "--device=virtual", "--target=gfx942,gfx950,gfx1100", "-j2"
    command = [*GFXMATRIX, "check", *options, "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        printed = next(line for line in process.stdout if line.startswith("pid"))
        for _ in range(2):  # an impatient user
            process.send_signal(signal.SIGTERM)
            time.sleep(0.2)
        printed += process.stdout.read()
    assert process.returncode == 3
    assert [one.cause for one in results(tmp_path)] == ["interrupted"] * 3
    assert not any(map(is_alive, re.findall(r"^pid (\d+)", printed, re.MULTILINE)))
