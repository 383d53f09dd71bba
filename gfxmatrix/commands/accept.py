import os
from pathlib import Path

import click

from gfxmatrix.commands._writing import writing_to
from gfxmatrix.matrix.errors import UsageError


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
@click.option(
    "--unanswered", is_flag=True, help="Also expect the missing answers that make the night red."
)
@click.option(
    "--prune", is_flag=True, help="Instead of adding failures, undo the rules that no longer hold."
)
@click.option("--dry-run", is_flag=True, help="Print the rules, and change nothing.")
def command(
    inputs: tuple[Path, ...],
    path: Path,
    unanswered: bool,
    prune: bool,
    dry_run: bool,
    **given: str | None,
) -> None:
    """Add a run's failures to the matrix file as expectations.

    Each INPUT is a record, or a folder of records.
    """
    from gfxmatrix.matrix.file import load_matrix
    from gfxmatrix.reports.accept.editing import as_toml, edit_rules
    from gfxmatrix.reports.accept.proposals import accepting, pruning
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.nights import find_records
    from gfxmatrix.reports.model.text import count, for_log, print_warnings

    if prune and unanswered:
        raise UsageError("--prune accepts nothing. Use --unanswered in a separate command.")
    board = board_of(find_records(inputs))
    print_warnings(board.warnings)
    matrix = load_matrix(path if path.exists() else Path(os.devnull))
    proposal = pruning(board, matrix, path) if prune else accepting(board, matrix, unanswered)
    if not (proposal.add or proposal.remove):
        said = "Every rule still holds." if prune else "No failure is left to accept."
        click.echo(said, err=True)
        return
    texts = {key: click.format_filename(text) for key, text in given.items() if text}
    rules = [rule | texts for rule in proposal.add]
    for rule in proposal.remove.values():
        click.echo(for_log(f"# No longer holds: {rule.where}: {rule.expected.reason}"))
    click.echo(as_toml(rules), nl=False)
    if dry_run:
        return
    with writing_to(path):
        edit_rules(path, proposal.remove, rules)
    if proposal.remove:
        click.echo(f"Removed {count(len(proposal.remove), 'rule')} from {path}.", err=True)
    if rules:
        cases = count(proposal.cases, "case")
        click.echo(f"\nAdded {count(len(rules), 'rule')} for {cases} to {path}.", err=True)
