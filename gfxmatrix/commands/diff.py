import sys
from pathlib import Path

import click


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def command(old: Path, new: Path) -> None:
    """Show what got worse, what got better, and what else changed.

    OLD and NEW are each a record, or a folder of records. Exits 1 if a case got worse, and 3 if
    one has lost its answer.
    """
    from gfxmatrix.reports.formats.terminal import print_diff
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.diff import Diff
    from gfxmatrix.reports.model.nights import find_records
    from gfxmatrix.reports.model.text import print_warnings

    before, after = (board_of(find_records([path])) for path in (old, new))
    print_warnings(before.warnings + after.warnings)
    diff = Diff(before, after)
    print_diff(diff, sys.stdout)
    sys.exit(diff.exit_code)
