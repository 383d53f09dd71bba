"""`gfxmatrix check`."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gfxmatrix.commands._options import device_option, load_local_matrix, matrix_option
from gfxmatrix.harness.common.options import DEFAULT_OUT, REQUIRABLE, SELECTORS, SETTINGS
from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.outcomes import Evidence

if TYPE_CHECKING:
    from gfxmatrix.harness.run.recorder import Recorder
    from gfxmatrix.matrix.cases import Case

_MOST_JOBS = 8  # each may hold a PyTorch of its own


class _Command(click.Command):
    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        """Keep a `--` that follows a source file, since it marks where the sources end."""
        from gfxmatrix.harness.tools.check.request import SOURCE_SUFFIXES

        if "--" in words[1:]:
            at = words.index("--")
            if at and words[at - 1].endswith(SOURCE_SUFFIXES) and not words[at - 1].startswith("-"):
                words = [*words[:at], "--", *words[at:]]
        return super().parse_args(context, words)


@click.command("check", cls=_Command)
@click.option("--target", "selectors", multiple=True, metavar="NAME", help=SELECTORS["target"][1])
@click.option("--stack", "stacks", multiple=True, metavar="NAME", help=SELECTORS["stack"][1])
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
@click.option("--test", metavar="NAME", default="", help="Of the command's tests, run only this.")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many targets run at once. Default: one for each core, up to {_MOST_JOBS}.",
)
@click.option("--require", type=click.Choice(REQUIRABLE), help=SETTINGS["require"])
@click.argument("words", nargs=-1, required=True, metavar="(FILE.hip... | -- COMMAND...)")
def command(
    selectors: tuple[str, ...],
    stacks: tuple[str, ...],
    device: str,
    matrix: Path | None,
    out: Path,
    timeout: float | None,
    flags: tuple[str, ...],
    first_fit: bool,
    test: str,
    jobs: int | None,
    require: str | None,
    words: tuple[str, ...],
) -> None:
    """Run your own program, unmodified, on each target."""
    from gfxmatrix.harness.common import cache
    from gfxmatrix.harness.common.forks import cores
    from gfxmatrix.harness.hardware.placement import describe, place
    from gfxmatrix.harness.run.recorder import Recorder, make_header
    from gfxmatrix.harness.tools.check.request import Check
    from gfxmatrix.harness.tools.check.scheduling import run_on_each
    from gfxmatrix.matrix.expansion import Selection, selected_stacks, selected_targets

    if words[0] == "--" and words[1:]:  # it followed an option's value, and no source file
        words = words[1:]
    loaded, selection = load_local_matrix(matrix), Selection(targets=selectors, stacks=stacks)
    loaded.asked = selectors
    given = [f"--{k}={v}" for k, v in {"matrix": matrix, "timeout": timeout}.items() if v]
    check = Check(words, device, timeout or loaded.timeout, flags, first_fit, test, given)
    cases, placements, has_launcher = [], {}, False
    lanes: dict[str, list[Case]] = {}
    for name in selected_stacks(loaded, selection):
        stack = loaded.vocabulary.stacks.get(name)
        has_launcher |= bool(stack and stack.launcher)
        for target in selected_targets(loaded, selection):
            cases.append(check.case(target, name))
            key = f"{target} in {name}" if name else target
            placements[key] = place(target, device, stack)
            # Cases that may need the same GPU take turns.
            lane = key if placements[key].virtual else target.partition(":")[0] + " hardware"
            lanes.setdefault(lane, []).append(cases[-1])
    _refuse_bad_words(words[0], check.sources, flags, has_launcher)
    cache.trim()
    header = make_header([case.id for case in cases], placements, loaded, selectors)
    least = Evidence(require) if require else None
    recorder = Recorder(out, header, loaded, least)
    click.echo(f"gfxmatrix: {describe(header.devices)}")
    try:
        run_on_each(check, [*lanes.values()], loaded, recorder, jobs or min(cores(), _MOST_JOBS))
    finally:
        code = recorder.finish()
    _print_summary(recorder)
    raise SystemExit(code)


def _print_summary(recorder: "Recorder") -> None:
    from gfxmatrix.harness.tools.check.findings import findings
    from gfxmatrix.matrix.results import silent_targets
    from gfxmatrix.reports.formats.terminal import print_summary
    from gfxmatrix.reports.model.text import for_log

    print_summary(recorder.results, recorder.header, sys.stdout, recorder.code)
    lines = [*findings(recorder.results), ""]
    if silent := silent_targets(recorder.results):
        lines.append(f"Nothing ran on {', '.join(silent)}.")
    click.echo("\n".join(map(for_log, [*lines, *recorder.closing_lines()])))


def _refuse_bad_words(
    first: str, sources: list[str], flags: tuple[str, ...], has_launcher: bool
) -> None:
    if sources:
        if missing := next((one for one in sources if not Path(one).is_file()), None):
            raise UsageError(f"there is no file {missing}.")
        if "-fgpu-rdc" in flags:
            raise UsageError(
                "gfxmatrix cannot link device code across files (-fgpu-rdc). "
                "Build the program with hipcc, and check that."
            )
    elif flags:
        raise UsageError("--flag is for a HIP source file, not for a command.")
    elif not (has_launcher or shutil.which(first)):  # a container has programs of its own
        hint = f" Did you mean: -- python {first}?" if first.endswith(".py") else ""
        raise UsageError(f"{first} is not a program that can be run.{hint}")
