import shutil
import sys
from pathlib import Path

import click

from gfxmatrix.commands._options import device_option, load_local_matrix, matrix_option
from gfxmatrix.harness.common.options import DEFAULT_OUT, SELECTORS, SETTINGS
from gfxmatrix.matrix.errors import UsageError


@click.command("check")
@click.option("--target", "selectors", multiple=True, metavar="NAME", help=SELECTORS["target"][1])
@device_option
@matrix_option
@click.option("--out", default=DEFAULT_OUT, type=Path, metavar="DIR", help=SETTINGS["out"])
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="For the command, or for each of its tests. Default: the matrix file's.",
)
@click.option("--flag", "flags", multiple=True, help="A compiler flag for FILE.hip: --flag=-Isrc.")
@click.option("--first-fit", is_flag=True, help="Stop autotuning at a candidate that fits.")
@click.argument("words", nargs=-1, required=True, metavar="(FILE.hip | -- COMMAND...)")
def command(
    selectors: tuple[str, ...],
    device: str,
    matrix: Path | None,
    out: Path,
    timeout: float | None,
    flags: tuple[str, ...],
    first_fit: bool,
    words: tuple[str, ...],
) -> None:
    """Run your own program, unmodified, on each target."""
    from gfxmatrix.harness.hardware.placement import describe, place
    from gfxmatrix.harness.run.recorder import Recorder, make_header
    from gfxmatrix.harness.tools.check.findings import findings
    from gfxmatrix.harness.tools.check.runner import Check, run_on_each
    from gfxmatrix.matrix.results import silent_targets
    from gfxmatrix.matrix.selectors import select
    from gfxmatrix.reports.formats.terminal import print_summary
    from gfxmatrix.reports.model.text import for_log

    loaded = load_local_matrix(matrix)
    table = loaded.vocabulary.table
    targets = [str(one) for one in (select(selectors, table) if selectors else loaded.targets)]
    check = Check(words, device, timeout or loaded.timeout, flags, first_fit)
    _refuse_bad_words(words[0], check.is_source, flags)
    devices = {target: place(target, device).description for target in targets}
    planned = [check.case(target).id for target in targets]
    recorder = Recorder(out, make_header(planned, devices, table))
    click.echo(f"gfxmatrix: {describe(devices)}")
    try:
        run_on_each(check, targets, loaded, recorder)
    finally:
        code = recorder.finish()
    print_summary(recorder.results, recorder.header, sys.stdout)
    lines = [*findings(recorder.results), ""]
    if silent := silent_targets(recorder.results):
        lines.append(f"Nothing ran on {', '.join(silent)}.")
    lines += [f"Runner fault: {recorder.trouble}."] * bool(recorder.trouble)
    lines += [f"Record: {recorder.path}", *[f"Report: {recorder.page}"] * bool(recorder.page)]
    click.echo("\n".join(map(for_log, [*lines, f"gfxmatrix: {describe(devices)}"])))
    raise SystemExit(code)


def _refuse_bad_words(first: str, is_source: bool, flags: tuple[str, ...]) -> None:
    if is_source:
        if not Path(first).is_file():
            raise UsageError(f"there is no file {first}.")
    elif flags:
        raise UsageError("--flag is for a HIP source file, not for a command.")
    elif not shutil.which(first):
        hint = f" Did you mean: -- python {first}?" if first.endswith(".py") else ""
        raise UsageError(f"{first} is not a program that can be run.{hint}")
