"""`gfxmatrix sweep`."""

import dataclasses
import importlib.util
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gfxmatrix.commands._options import load_local_matrix, matrix_option
from gfxmatrix.harness.common.options import SELECTORS
from gfxmatrix.matrix.errors import ExitCode, UsageError
from gfxmatrix.matrix.outcomes import Evidence, Outcome

if TYPE_CHECKING:
    from gfxmatrix.harness.tools.sweep.results import Answer, Sweep
    from gfxmatrix.harness.tools.sweep.sweeping import Request
    from gfxmatrix.matrix.file import Matrix

_WIDEST_PLACES = 100  # characters, in a row of the table. --format json has them all


@click.command("sweep")
@click.argument("reference", required=False, metavar="[FILE.py:KERNEL]")
@click.argument("more_configs", nargs=-1, type=Path, metavar="[TUNING]...")
@click.option("--target", "selectors", multiple=True, metavar="NAME", help=SELECTORS["target"][1])
@click.option(
    "--arg", "arguments", multiple=True, metavar="NAME=VALUE", help="Such as 'a,b=*fp16' or K=4096."
)
@click.option(
    "--configs", type=Path, multiple=True, metavar="PATH", help="Tuning JSON files, or folders."
)
@click.option(
    "--from",
    "record",
    type=Path,
    metavar="RECORD",
    help="Take the arguments from a launch in this record of `check`, or in its --out folder.",
)
@click.option(
    "--launch", type=click.IntRange(1), metavar="N", help="With --from: which launch. Default: 1."
)
@click.option("--format", "style", default="text", type=click.Choice(["text", "json"]))
@matrix_option
def command(
    reference: str | None,
    more_configs: tuple[Path, ...],
    selectors: tuple[str, ...],
    arguments: tuple[str, ...],
    configs: tuple[Path, ...],
    record: Path | None,
    launch: int | None,
    style: str,
    matrix: Path | None,
) -> None:
    """Which configurations of a Triton kernel fit which targets.

    With no kernel, it answers for the cases of the resources suite.
    """
    if not importlib.util.find_spec("triton"):
        raise UsageError("sweeps need Triton. Install gfxmatrix's [virtual] extra.")
    loaded = load_local_matrix(matrix)
    if launch and not record:
        raise UsageError("--launch chooses among the launches of a record. Give one with --from.")
    if reference:
        from gfxmatrix.harness.common.user_code import split_reference
        from gfxmatrix.harness.tools.sweep.launches import read_launches
        from gfxmatrix.harness.tools.sweep.sweeping import Request

        split_reference(reference)
        records = read_launches(record) if record else []
        request = Request(reference, arguments, configs + more_configs, records, launch or 1)
        sweeps = _sweep_kernel(request, selectors, loaded)
    elif arguments or configs or record:
        raise UsageError("--arg, --configs and --from need a kernel: FILE.py:KERNEL.")
    else:
        from gfxmatrix.suites.resources.sweep import sweep_suite

        sweeps = sweep_suite(loaded, selectors)
    if style == "json":
        rows = [
            {"target": target, "evidence": Evidence.COMPILED, **dataclasses.asdict(answer)}
            for target, sweep in sweeps.items()
            for answer in sweep.answers
        ]
        click.echo(json.dumps(rows, indent=2))
    else:
        click.echo("\n".join([*_table(sweeps), "", *_conclusions(sweeps)]))
    works = all(sweep.works for sweep in sweeps.values())
    raise SystemExit(ExitCode.AS_EXPECTED if works else ExitCode.UNEXPECTED)


def _sweep_kernel(
    request: "Request", selectors: tuple[str, ...], matrix: "Matrix"
) -> dict[str, "Sweep"]:
    from gfxmatrix.harness.common.forks import Died, cores
    from gfxmatrix.harness.tools.each_device import on_each_device
    from gfxmatrix.harness.tools.sweep.sweeping import sweep_kernel
    from gfxmatrix.matrix.selectors import select

    matrix.asked = selectors
    table = matrix.virtual_devices
    targets = select(selectors, table) if selectors else matrix.targets
    processes = -(-cores() // len(targets))
    replies = on_each_device(
        lambda target: sweep_kernel(request, table[str(target)], processes, matrix.timeout),
        targets,
        table,
        launches_seldom=True,
    )
    sweeps = {}
    for target, reply in zip(targets, replies, strict=True):
        if isinstance(reply, Died):
            last = reply.printed[-2000:]
            raise UsageError(f"on {target}, {request.reference} {reply.how}.\n{last}")
        sweeps[str(target)] = reply
    return sweeps


def _table(sweeps: dict[str, "Sweep"]) -> Iterator[str]:
    cells: dict[str, dict[str, str]] = {"configuration": {target: target for target in sweeps}}
    for target, sweep in sweeps.items():
        for answer in sweep.answers:
            cells.setdefault(_name(answer), {})[target] = _cell(answer)
    widths = {target: max(len(row.get(target, "")) for row in cells.values()) for target in sweeps}
    for name, row in cells.items():
        yield "".join(row.get(target, "").ljust(widths[target] + 2) for target in sweeps) + name


def _name(answer: "Answer") -> str:
    values = " ".join(f"{key}={value}" for key, value in sorted(answer.config.items()))
    places = answer.entries
    if len(places) > 1 and len(", ".join(places)) > _WIDEST_PLACES:
        places = [places[0], f"and {len(places) - 1} more"]
    entries = f" (at {', '.join(places)})" if places else ""
    return (values.replace(" num_ctas=1 ", " ") or "as given") + entries


def _cell(answer: "Answer") -> str:
    if answer.outcome is Outcome.PASS:
        return f"✓ {answer.lds}"
    if answer.lds is None:
        return f"✗ {answer.outcome}"
    return f"✗ {answer.threads} threads" if answer.resource == "threads" else f"✗ {answer.lds}"


def _conclusions(sweeps: dict[str, "Sweep"]) -> Iterator[str]:
    yield "Figures are bytes of LDS. Evidence: compiled (the compiler's figures; nothing ran)."
    if ignored := sorted({key for sweep in sweeps.values() for key in sweep.ignored}):
        yield f"Left out, as neither parameters nor compiler options: {', '.join(ignored)}."
    yield from dict.fromkeys(remark for sweep in sweeps.values() for remark in sweep.remarks)
    for target, sweep in sweeps.items():
        verdict = "" if sweep.works else ", so it fails"
        yield f"{target}: {sweep.fitting} of {len(sweep.answers)} fit{verdict}"
        errors = (answer.message for answer in sweep.answers if answer.lds is None)
        yield from (f"  {message}" for message in dict.fromkeys(errors))
        yield from _files_that_fail(sweep)


def _files_that_fail(sweep: "Sweep") -> Iterator[str]:
    """Name the tuning files to mend, if there are several to choose from."""
    every = Counter(file for answer in sweep.answers for file in answer.files)
    failing = [answer for answer in sweep.answers if answer.outcome is not Outcome.PASS]
    if len(every) > 1:
        for file, count in sorted(Counter(file for one in failing for file in one.files).items()):
            yield f"  {file}: {every[file] - count} of {every[file]} fit"
