import os
import sys
from pathlib import Path

import click

from gfxmatrix.commands._writing import writing_to


@click.command("accept")
@click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--matrix",
    "path",
    type=click.Path(path_type=Path),
    default="gfxmatrix.toml",
    show_default=True,
    metavar="FILE",
    help="The file to add to, or to create.",
)
@click.option(
    "--reason", metavar="TEXT", help="Why the failures are expected.  [default: their cause]"
)
@click.option("--link", metavar="URL", help="Where they are tracked.")
@click.option("--dry-run", is_flag=True, help="Print the rules, and change nothing.")
def command(
    inputs: tuple[Path, ...], path: Path, reason: str | None, link: str | None, dry_run: bool
) -> None:
    """Add a run's failures to the matrix file as expectations.

    Each INPUT is a record, or a folder of records.
    """
    from gfxmatrix.matrix.file import load_matrix
    from gfxmatrix.reports.accept import add_rules, as_toml, rules_for, unaccepted
    from gfxmatrix.reports.formats.terminal import print_warnings
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.nights import find_records
    from gfxmatrix.reports.model.text import count

    board = board_of(find_records(inputs))
    print_warnings(board.warnings, sys.stderr)
    results = [entry.result for entry in board.entries()]
    matrix = load_matrix(path if path.exists() else Path(os.devnull))
    if not (failures := unaccepted(results, matrix)):
        click.echo("No failure is left to accept.", err=True)
        return
    given = {
        key: click.format_filename(text)
        for key, text in (("reason", reason), ("link", link))
        if text
    }
    rules = [rule | given for rule in rules_for(failures, results, matrix)]
    click.echo(as_toml(rules), nl=False)
    if not dry_run:
        with writing_to(path):
            add_rules(path, rules)
        click.echo(
            f"\nAdded {count(len(rules), 'rule')} for {count(len(failures), 'case')} to {path}.",
            err=True,
        )
