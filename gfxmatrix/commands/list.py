from collections.abc import Sequence
from pathlib import Path

import click

from gfxmatrix.commands._options import (
    load_local_matrix,
    matrix_option,
    selector_options,
    shard_option,
)


@click.command("list")
@matrix_option
@selector_options
@shard_option
def command(matrix: Path | None, shard: str | None, **selectors: Sequence[str]) -> None:
    """Print the case ids, one a line."""
    from gfxmatrix.matrix import expansion

    loaded, selection = load_local_matrix(matrix), expansion.Selection(**selectors)
    cases = expansion.expand(loaded, selection)
    for note in expansion.gemm_notes(loaded, selection):
        click.echo(note, err=True)
    click.echo("\n".join(case.id for case in expansion.shard(cases, shard or "1/1")))
