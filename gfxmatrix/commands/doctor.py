from pathlib import Path

import click

from gfxmatrix.commands._options import load_local_matrix, matrix_option
from gfxmatrix.matrix.errors import ExitCode


@click.command("doctor")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="GPUs that must be here.")
@matrix_option
def command(targets: tuple[str, ...], matrix: Path | None) -> None:
    """What this machine has, whether it is healthy, and what to do if not."""
    from gfxmatrix.harness.tools.doctor import examine

    healthy = True
    for finding in examine(load_local_matrix(matrix), targets):
        mark = {True: "ok", False: "FAULT", None: "-"}[finding.healthy]
        click.echo(f"{mark:<6}{finding.subject:<13} {finding.text}")
        healthy &= finding.healthy is not False
    raise SystemExit(ExitCode.AS_EXPECTED if healthy else ExitCode.RUNNER_FAULT)
