from collections.abc import Sequence
from pathlib import Path

import click

from gfxmatrix.commands._options import matrix_option, selector_options


@click.command("plan")
@matrix_option
@selector_options
@click.option("--virtual", is_flag=True, help="Plan no job for a self-hosted runner.")
def command(matrix: Path | None, virtual: bool, **selectors: Sequence[str]) -> None:
    """Print the GitHub Actions job matrix, as one line of JSON."""
    import msgspec

    from gfxmatrix.matrix.expansion import Selection, gemm_notes
    from gfxmatrix.matrix.file import load_matrix
    from gfxmatrix.matrix.plan import make_plan

    loaded, selection = load_matrix(matrix), Selection(**selectors)
    loaded.asked = tuple(selection.targets)
    plan = make_plan(loaded, selection, virtual)
    for note in gemm_notes(loaded, selection):
        click.echo(note, err=True)
    click.echo(msgspec.json.encode(plan))
