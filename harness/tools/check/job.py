"""Runs a command, or builds and runs a HIP program, inside a stack, and reports what it sees.

Behind a launcher, or beside other targets, this module is the program that the controller starts.
"""

import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ...common.messages import Controller, Setup
from ...common.process import changed_environment
from ...inject import protocol
from ...inject.preloads import statuses, supervision
from ...inject.preloads.build import built
from ...judge.observation import End, Observation
from ...rocm import launch_log
from ...rocm.installation import Installation, find_installation, rocm_of_pytorch
from ...virtual.environment import program_variables
from .journals import Journals
from .sightings import CommandSeen, Output, Sighting
from .turns import Turn
from .watching import Watch


@dataclass(frozen=True)
class Job:
    """One command on one device."""

    setup: Setup
    settings: protocol.Settings
    sources: Sequence[str]
    words: Sequence[str]
    """The command, or the arguments of the program that is built from `sources`."""
    flags: Sequence[str]
    timeout: float
    loader: Sequence[str] = ()
    """The dynamic loader that the stack's libraries need, and its options."""
    lock: str = ""
    """The file that is locked to change shared files, if other jobs run at the same time."""


def run_job(job: Job, report: Callable[[Sighting], None]) -> None:
    """Run it here. The last thing reported is a CommandSeen."""
    setup = job.setup
    installation = find_installation(setup.stack_path, setup.target.name)
    is_named = setup.stack_path not in ("", rocm_of_pytorch())  # PyTorch finds its own
    changes = dict(setup.environment)
    if is_named:
        changes["ROCM_PATH"] = setup.stack_path
    if is_named and not job.loader:
        folders = [*map(str, installation.folders), os.environ.get("LD_LIBRARY_PATH")]
        changes["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))

    def with_versions(sighting: Sighting) -> None:
        if (seen := getattr(sighting, "seen", None)) and installation.versions:
            seen.notes["versions"] = dict(installation.versions)
        report(sighting)

    with changed_environment(changes), tempfile.TemporaryDirectory(prefix="gfxmatrix-") as name:
        if command := _command(job, installation if is_named else None, with_versions):
            _run(job, command, installation, Path(name), with_versions)


def _command(job: Job, stack: Installation | None, report: Callable[[Sighting], None]) -> list[str]:
    """Return the command, built if need be, or report why there is none."""
    if not job.sources:
        return list(job.words)
    from .building import build

    if isinstance(program := build(job.sources, job.setup.target_id, job.flags, stack), Path):
        return [str(program), *job.words]
    declared, printed = program
    report(Output(f"{printed}\n".encode(errors="replace")))
    report(CommandSeen(Observation(End.FAILED, declared=declared), None, only_compiled=True))
    return []


def _run(
    job: Job,
    command: Sequence[str],
    installation: Installation,
    folder: Path,
    report: Callable[[Sighting], None],
) -> None:
    setup, journals, log = job.setup, Journals(folder / "journals"), None
    changes = protocol.variables(job.settings, journals.main)
    if setup.virtual:
        changes |= program_variables(setup.target, setup.target_id, installation, journals.main)
    elif switches := launch_log.variables():
        changes |= switches | {launch_log.FILE_VARIABLE: str(folder / "log")}
        log = launch_log.LogFiles(folder, "*_*")

    def so_far() -> dict[str, str]:
        return {name: value for name, value in (os.environ | changes).items() if value}

    changes |= supervision.variables(so_far())
    changes |= statuses.variables(installation, so_far())
    if job.loader:
        loader, _, folders = job.loader
        changes |= {"GFXMATRIX_LOADER": loader, "GFXMATRIX_LOADER_PATH": folders}
        changes["LD_AUDIT"] = ":".join(filter(None, [str(built("loader")), os.getenv("LD_AUDIT")]))
    with ExitStack() as stack:
        turn = None
        if os.path.exists(job.lock):  # a launcher may have put us on another machine
            turn = stack.enter_context(closing(Turn(job.lock, folder)))
            changes |= turn.variables(so_far())
        Watch(journals, log, job.timeout, report, turn).run(command, changes)


def main() -> None:
    controller = Controller()
    job: Job = controller.receive()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the command is ended
    controller.send("ready")
    try:
        run_job(job, lambda sighting: controller.send("sighting", sighting))
    except UsageError as error:
        controller.send("refused", str(error))
    except KeyboardInterrupt:
        pass  # the controller has asked for this


if __name__ == "__main__":
    main()
