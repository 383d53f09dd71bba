import gc
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from gfxmatrix.commands._writing import writing_to
from gfxmatrix.matrix.errors import UsageError

_PATH = click.Path(path_type=Path)


@click.command("report")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, required=True, metavar="DIR", help="Where to write.")
@click.option("--history", type=_PATH, multiple=True, metavar="DIR", help="Earlier records.")
@click.option(
    "--plan",
    type=_PATH,
    metavar="FILE",
    help="The output of `gfxmatrix plan`. The inputs are then that one night, and a job that is "
    "not among them is a runner fault.",
)
@click.option(
    "--exit-code", is_flag=True, help="Exit as the latest run would: 1 or 3 if it is red."
)
@click.option("--target", metavar="ID", help="For JUnit: the GPU that the tests ran for.")
@click.option(
    "--evidence",
    type=click.Choice(["hardware", "emulated", "dispatched", "compiled"]),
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
    matrix: Path | None,
    **stated: str,
) -> None:
    """Merge records, and write the page and the exports.

    Each INPUT is a record, a folder of records, or another tool's JUnit file (*.xml).
    """
    from gfxmatrix.matrix.plan import read_plan
    from gfxmatrix.reports.formats.site import locked, write_site
    from gfxmatrix.reports.formats.terminal import print_warnings
    from gfxmatrix.reports.model.board import board_of
    from gfxmatrix.reports.model.nights import find_records
    from gfxmatrix.reports.model.report import Report

    gc.set_threshold(100_000)  # results make no cycles, and a night has millions of objects
    junit = [path for path in inputs if path.suffix.lower() == ".xml"]
    records = [path for path in inputs if path not in junit]
    if junit:
        records += _import_junit(junit, out, matrix, **stated)
    elif given := next((name for name in ("target", "evidence", "dtype") if stated[name]), None):
        raise UsageError(f"--{given} describes JUnit files, and no input is one.")
    elif matrix:
        raise UsageError("--matrix is for JUnit files. A record keeps the expectations of its run.")
    if plan:
        report = Report.of_night(read_plan(plan), records, history)
    else:
        report = Report(board_of(find_records([*history, *records])))
    print_warnings(report.board.warnings, sys.stderr)
    with writing_to(out), locked(out):
        page = write_site(report, out)
    click.echo(f"{report.headline}.\nReport: {page}")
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
) -> list[Path]:
    """Each file becomes a record in OUT/runs, which `diff` and `accept` can then read."""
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
    records = [read_junit(path, stated, Expectations(matrix.expectations)) for path in paths]
    redactor = Redactor(os.environ)
    for record in records:
        record.results = [redactor.result(result) for result in record.results]
    with writing_to(out):
        return [save(record, out) for record in records]
