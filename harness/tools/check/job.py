"""Runs a command, or builds and runs a HIP program, inside a stack, and reports what it sees.

Behind a launcher, this module is the program that the controller starts.
"""

import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ...common.messages import Controller, Ending, Setup
from ...common.process import changed_environment
from ...inject import protocol
from ...inject.supervisor.build import supervisor_variables
from ...judge.observation import End, Observation
from ...rocm import launch_log
from ...rocm.installation import find_installation, rocm_of_pytorch
from ...virtual.environment import program_variables
from .journals import Journals
from .sightings import CommandSeen, Output, Sighting
from .watching import Watch


@dataclass(frozen=True)
class Job:
    """One command on one device."""

    setup: Setup
    settings: protocol.Settings
    words: Sequence[str]
    timeout: float
    is_source: bool
    flags: Sequence[str]


def run_job(job: Job, report: Callable[[Sighting], None]) -> None:
    """Run it here. The last thing reported is a CommandSeen."""
    setup = job.setup
    installation = find_installation(setup.stack_path, setup.target.name)
    changes = dict(setup.environment)
    if setup.stack_path not in ("", rocm_of_pytorch()):  # PyTorch finds its own
        folders = [*map(str, installation.folders), os.environ.get("LD_LIBRARY_PATH")]
        changes |= {
            "ROCM_PATH": setup.stack_path,
            "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
        }

    def with_versions(sighting: Sighting) -> None:
        if (seen := getattr(sighting, "seen", None)) and installation.versions:
            seen.notes["versions"] = dict(installation.versions)
        report(sighting)

    with changed_environment(changes), tempfile.TemporaryDirectory(prefix="gfxmatrix-") as name:
        if not (command := _build(job, with_versions) if job.is_source else job.words):
            return
        journals = Journals(Path(name, "journals"))
        variables = protocol.variables(job.settings, journals.main)
        log = None
        if setup.virtual:
            variables |= program_variables(
                setup.target, setup.target_id, installation, journals.main
            )
        elif switches := launch_log.variables():
            variables |= switches | {launch_log.FILE_VARIABLE: str(Path(name, "log"))}
            log = launch_log.LogFiles(Path(name), "*_*")
        inherited = {key: value for key, value in (os.environ | variables).items() if value}
        variables |= supervisor_variables(inherited)
        Watch(journals, log, job.timeout, with_versions).run(command, variables)


def _build(job: Job, report: Callable[[Sighting], None]) -> Sequence[str] | None:
    """Return the built program's command, or report why there is none."""
    from ...compiler.program import CompileError, build_program

    source, *arguments = job.words
    try:
        program = build_program(Path(source), job.setup.target_id, job.flags)
    except CompileError as error:
        report(Output(f"{error}\n".encode(errors="replace")))
        outcome, message, fields = error.explained()
        declared = Ending(outcome, message).with_figures(fields)
        report(CommandSeen(Observation(End.FAILED, declared=declared), None, only_compiled=True))
        return None
    return [str(program), *arguments]


def main() -> None:
    controller = Controller()
    job: Job = controller.receive()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the command is ended
    controller.send("ready")
    try:
        run_job(job, lambda sighting: controller.send("sighting", sighting))
    except UsageError as error:
        controller.send("refused", str(error))


if __name__ == "__main__":
    main()
