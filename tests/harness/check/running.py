import os
from pathlib import Path

from gfxmatrix.matrix.record import read_record
from tests.conftest import GFXMATRIX as GFXMATRIX
from tests.conftest import run_in
from tests.forking import can_fork, run_forked

PROGRAMS = Path(__file__).with_name("programs")


def gfxmatrix(folder, *words, exits, **variables):
    changes = {"PYTHONPATH": str(PROGRAMS)} | variables
    # `check` needs this PYTHONPATH only to pass it on to its command, so a fork will do.
    if words[0] == "check" and can_fork(os.environ | variables):
        code, output = run_forked(folder, list(map(str, words)), os.environ | changes)
    else:
        ran = run_in(folder, *words, env=changes)
        code, output = ran.code, ran.output
    assert code == exits, output
    return output


def check(folder, *words, exits, target="gfx942", options=(), **variables):
    options = ["--device=virtual", f"--target={target}", *options]
    return gfxmatrix(folder, "check", *options, "--", *words, exits=exits, **variables)


def results(folder):
    [path] = (folder / "gfxmatrix-out" / "runs").iterdir()
    return read_record(path).results
