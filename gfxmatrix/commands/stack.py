from collections.abc import Sequence
from pathlib import Path

import click

from gfxmatrix.commands._options import load_local_matrix, matrix_option
from gfxmatrix.matrix.errors import ExitCode, UsageError


@click.group("stack")
def command() -> None:
    """Fetch ROCm's libraries into the cache. This needs no GPU and no root."""


@command.command("add")
@click.argument("release", default="")
@click.option(
    "--from",
    "source",
    type=click.Choice(["debian", "amd"]),
    default="debian",
    help="Debian's packages (the default), or AMD's own wheels.",
)
@click.option("--url", default="", help="The Debian mirror, or the index of AMD's wheels.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Default: the matrix's.")
@matrix_option
def add(release: str, source: str, url: str, targets: Sequence[str], matrix: Path | None) -> None:
    """Fetch RELEASE, such as 7.2, or else the newest. Runs on the virtual device then use it."""
    from gfxmatrix.harness.tools.stack.programs import FetchError
    from gfxmatrix.harness.tools.stack.store import add_stack, size_of
    from gfxmatrix.matrix.selectors import select

    loaded = load_local_matrix(matrix)
    chosen = select(targets, loaded.vocabulary.table) if targets else loaded.targets
    processors = list(dict.fromkeys(target.processor.name for target in chosen))
    try:
        stack = add_stack(release, source, url, processors, lambda text: click.echo(text, err=True))
    except FetchError as error:
        click.echo(f"gfxmatrix: {error}", err=True)
        raise SystemExit(ExitCode.RUNNER_FAULT) from error
    click.echo(f"{stack.name} is in {stack.folder} ({size_of(stack) / 1e9:.1f} GB).")
    click.echo("Runs on the virtual device now use it, unless ROCM_PATH or ROCM_HOME is set.")
    if missing := ", ".join(name for name in processors if not stack.serves(name)):
        message = f"pip found no wheel of {stack.name} for {missing}."
        if targets:
            raise UsageError(message)
        click.echo(message, err=True)


@command.command("list")
def list_stacks() -> None:
    """Print the fetched stacks. Runs use the first."""
    from gfxmatrix.harness.rocm.fetched import fetched_stacks
    from gfxmatrix.harness.tools.stack.store import size_of

    for stack in fetched_stacks():
        targets = ", ".join(stack.processors) or "every target of the build"
        click.echo(f"{stack.name}  {size_of(stack) / 1e9:.1f} GB  {targets}")


@command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Delete the fetched stack NAME, as `list` prints it."""
    from gfxmatrix.harness.tools.stack.store import remove_stack

    click.echo(f"Removed {remove_stack(name).folder}.")
