import gc
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gfxmatrix.commands._writing import writing_to
from gfxmatrix.matrix.errors import UsageError

if TYPE_CHECKING:
    from gfxmatrix.matrix.record import Record

_PATH = click.Path(path_type=Path)
_EVIDENCE = click.Choice(["hardware", "emulated", "dispatched", "compiled"])


@click.command("report")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, required=True, metavar="DIR", help="Where to write.")
@click.option("--history", type=_PATH, multiple=True, metavar="DIR", help="Earlier records.")
@click.option(
    "--plan",
    type=_PATH,
    metavar="FILE",
    help="The output of `gfxmatrix plan`. The inputs are then that one night, and a job that is "
    "not among them, or ran less than its plan, is a runner fault.",
)
@click.option(
    "--exit-code", is_flag=True, help="Exit 1 or 3 if the latest night is red, or lost an answer."
)
@click.option(
    "--require",
    type=_EVIDENCE,
    help="Count the night as red unless every case has an answer with this evidence, or stronger.",
)
@click.option("--target", metavar="ID", help="For JUnit: the GPU that the tests ran for.")
@click.option(
    "--evidence",
    type=_EVIDENCE,
    help="For JUnit: how the tests ran.",
)
@click.option(
    "--library",
    default="tests",
    show_default=True,
    metavar="NAME",
    help="For JUnit: the name of its rows.",
)
@click.option("--dtype", metavar="NAME", help="For JUnit.  [default: from each test's name]")
@click.option("--matrix", type=_PATH, metavar="FILE", help="For JUnit: the file of expectations.")
def command(
    inputs: tuple[Path, ...],
    out: Path,
    history: tuple[Path, ...],
    plan: Path | None,
    exit_code: bool,
    require: str | None,
    matrix: Path | None,
    **stated: str,
) -> None:
    """Merge records, and write the page and the exports.

    Each INPUT is a record, a folder of records, or another tool's JUnit file (*.xml).
    """
    from gfxmatrix.matrix.outcomes import Evidence
    from gfxmatrix.reports.formats.files import locked
    from gfxmatrix.reports.formats.site import write_site
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.nights import find_records
    from gfxmatrix.reports.model.report import Report
    from gfxmatrix.reports.model.text import print_warnings

    # A night has millions of objects, and they live until the program ends. Searching them for
    # garbage, then or before, would only take time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    click.get_current_context().call_on_close(gc.freeze)
    junit = [path for path in inputs if path.suffix.lower() == ".xml"]
    records = [path for path in inputs if path not in junit]
    imported = []
    if junit:
        imported = _import_junit(junit, out, matrix, **stated)
        records += [record.path for record in imported]
    elif given := next((name for name in ("target", "evidence", "dtype") if stated[name]), None):
        raise UsageError(f"--{given} describes JUnit files, and no input is one.")
    elif matrix:
        raise UsageError("--matrix is for JUnit files. A record keeps the expectations of its run.")
    if plan:
        from gfxmatrix.matrix.plan import read_plan
        from gfxmatrix.reports.model.planned import planned_night

        board, job_faults = planned_night(read_plan(plan), records, history)
    else:
        board, job_faults = board_of(find_records(records), find_records(history)), []
    for record in imported:  # or one file's pass would hide another's failure of the same test
        board.count_in_last_night(record)
    report = Report(board, job_faults, require=Evidence(require) if require else None)
    print_warnings(report.board.warnings)
    with writing_to(out), locked(out):
        page = write_site(report, out)
    lines = [f"{report.headline}.", report.earlier_text, f"Report: {page}"]
    click.echo("\n".join(filter(None, lines)))
    if exit_code:
        sys.exit(report.exit_code)


def _import_junit(
    paths: Sequence[Path],
    out: Path,
    matrix_path: Path | None,
    target: str,
    evidence: str,
    library: str,
    dtype: str,
) -> list["Record"]:
    """Make each file a record in OUT/runs, which `diff` and `accept` can then read."""
    from gfxmatrix.harness.common.redaction import Redactor
    from gfxmatrix.matrix.dtypes import canonical_dtype
    from gfxmatrix.matrix.expectations import Expectations
    from gfxmatrix.matrix.file import load_matrix
    from gfxmatrix.matrix.outcomes import Evidence
    from gfxmatrix.matrix.selectors import select
    from gfxmatrix.reports.inputs.junit import Stated, read_junit, save

    if not (target and evidence):
        raise UsageError(
            f"{paths[0]} does not say where or how it ran. Give --target and --evidence."
        )
    if not re.fullmatch(r"\w[\w.+-]*", library):
        raise UsageError(f"{library!r} cannot be part of a case id. Use a name like my_library.")
    matrix = load_matrix(matrix_path)
    targets = select(target, matrix.vocabulary.table)
    if len(targets) > 1:
        raise UsageError(f"--target {target} names {len(targets)} targets, and JUnit is for one.")
    stated = Stated(
        str(targets[0]),
        Evidence(evidence),
        library.lower(),
        canonical_dtype(dtype) if dtype else "",
    )
    expectations, hide = Expectations(matrix.expectations), Redactor(os.environ)
    records = [read_junit(path, stated, expectations, hide) for path in paths]
    with writing_to(out):
        for record in records:
            record.path = save(record, out)
    return records
