from pathlib import Path

from gfxmatrix.matrix.record import read_record
from tests.conftest import GFXMATRIX as GFXMATRIX
from tests.conftest import run_in

PROGRAMS = Path(__file__).with_name("programs")


def gfxmatrix(folder, *words, exits, **variables):
    ran = run_in(folder, *words, env={"PYTHONPATH": str(PROGRAMS)} | variables)
    assert ran.code == exits, ran.output
    return ran.output


def check(folder, *words, exits, target="gfx942", options=(), **variables):
    options = ["--device=virtual", f"--target={target}", *options]
    return gfxmatrix(folder, "check", *options, "--", *words, exits=exits, **variables)


def results(folder):
    [path] = (folder / "gfxmatrix-out" / "runs").iterdir()
    return read_record(path).results
