"""Runs gfxmatrix in a fork of a process that has imported it, which halves a short run's cost."""

import multiprocessing
import os
import sys
import tempfile

# A process reads these as it starts, so a fork would not heed them.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "gfxmatrix.cli",
        "gfxmatrix.harness.plugin.progress",
        "gfxmatrix.reports.formats.site",
        "gfxmatrix.reports.formats.terminal",
    ]
)


def _start_up_settings(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


_USUAL = _start_up_settings(os.environ)


def can_fork(environment):
    return _start_up_settings(environment) == _USUAL


def run_forked(folder, arguments, environment):
    """Return the exit code and the output, as `python -m gfxmatrix ARGUMENTS` would give them."""
    with tempfile.NamedTemporaryFile("r", errors="replace") as output:
        process = _CONTEXT.Process(target=_main, args=(folder, arguments, environment, output.name))
        process.start()
        process.join()
        return process.exitcode, output.read()


def _main(folder, arguments, environment, output):
    from gfxmatrix.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["gfxmatrix", *arguments]
    sys.path.insert(0, str(folder))
    with open(output, "ab") as file:
        for descriptor in 1, 2:
            os.dup2(file.fileno(), descriptor)
    main(prog_name="gfxmatrix")
