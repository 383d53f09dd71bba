import sys
from pathlib import Path

import click

from gfxmatrix.matrix.errors import ExitCode


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def command(old: Path, new: Path) -> None:
    """Show regressions, fixes and vanished cases.

    OLD and NEW are each a record, or a folder of records. Exits 1 on a regression.
    """
    from gfxmatrix.reports.formats.terminal import print_changes, print_warnings
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.changes import Kind, changed_versions, compare, pair_up
    from gfxmatrix.reports.model.nights import find_records

    before, after = (board_of(find_records([path])) for path in (old, new))
    print_warnings(before.warnings + after.warnings, sys.stderr)
    gone_before = {entry.result.id for entry in before.entries() if entry.missed}
    pairs = pair_up(
        [entry.result for entry in before.entries()],
        [e.result if e.result.id in gone_before else e.current for e in after.entries()],
    )
    changes = compare(pairs)
    print_changes(changes, changed_versions(pairs), sys.stdout)
    if any(change.kind is Kind.REGRESSION for change in changes):
        sys.exit(ExitCode.UNEXPECTED)
