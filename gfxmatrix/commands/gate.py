"""`gfxmatrix gate`."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import click

from gfxmatrix.commands._options import load_local_matrix, matrix_option
from gfxmatrix.matrix.errors import ExitCode, UsageError
from gfxmatrix.matrix.gate import (
    Answer,
    GateFindings,
    accepts,
    device_ids,
    generics_named,
    judge,
    parse_list,
    shipped,
)
from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.target_id import TargetId


@click.command("gate")
@click.argument("reference", required=False, metavar="[FILE.py:FUNCTION]")
@click.option("--list", "listed", metavar="IDS", help="Check a list in place of a function.")
@click.option("--expect", multiple=True, metavar="SELECTOR", help="The targets it should accept.")
@click.option(
    "--expect-library",
    metavar="NAME|PATH",
    help="It should accept those that this has kernels for.",
)
@click.option("--target", "selectors", multiple=True, metavar="NAME", help="Try only these.")
@click.option("--bare", is_flag=True, help="The function's callers remove the feature suffix.")
@click.option("--format", "style", default="text", type=click.Choice(["text", "json"]))
@matrix_option
def command(
    reference: str | None,
    listed: str | None,
    expect: tuple[str, ...],
    expect_library: str | None,
    selectors: tuple[str, ...],
    bare: bool,
    style: str,
    matrix: Path | None,
) -> None:
    """Find the targets that an architecture check forgets or wrongly accepts."""
    if (reference is None) == (listed is None):
        raise UsageError("give either FILE.py:FUNCTION or --list.")
    if bool(expect) == bool(expect_library):
        raise UsageError("give either --expect or --expect-library.")
    loaded = load_local_matrix(matrix)
    table, loaded.asked = loaded.vocabulary.table, selectors
    targets = shipped(select(selectors or "all", table), [*selectors, *expect])
    devices = device_ids(targets)
    if expect_library:
        from gfxmatrix.harness.tools.gate import targets_with_kernels

        expected = targets_with_kernels(expect_library, devices)
    else:
        expected = select(expect, table)
    answers: dict[TargetId, Answer]
    if reference:
        from gfxmatrix.harness.tools.gate import ask

        for warning in loaded.products_left_out(map(str, devices)):
            click.echo(f"Warning: {warning}", err=True)
        answers = ask(
            reference,
            targets,
            generics_named(selectors, table),
            loaded.virtual_devices,
            bare,
            loaded.timeout,
        )
    else:
        ids = parse_list(listed or "", table)
        answers = {device: accepts(ids, device) for device in devices}
    findings = judge(answers, expected, table)
    if style == "json":
        click.echo(json.dumps(dataclasses.asdict(findings), indent=2))
    else:
        tried = len({device.processor for device in answers})
        verdict = "is not as expected" if findings else "is as expected"
        click.echo(f"{reference or 'The list'} {verdict} (targets tried: {tried}).")
        for line in _lines(findings):
            click.echo(f"  {line}")
    raise SystemExit(ExitCode.UNEXPECTED if findings else ExitCode.AS_EXPECTED)


def _lines(findings: GateFindings) -> Iterator[str]:
    if findings.forgotten:
        yield f"forgotten: {', '.join(findings.forgotten)}"
    if findings.wrongly_accepted:
        yield f"wrongly accepted: {', '.join(findings.wrongly_accepted)}"
    for answers in findings.changes_with_suffix.values():
        yes, no = ([one for one in answers if answers[one] is kind] for kind in (True, False))
        yield f"changes with the suffix: yes for {', '.join(yes)}; no for {', '.join(no)}"
    by_error: dict[str, list[str]] = {}
    for name, error in findings.errors.items():
        by_error.setdefault(" ".join(error.split()), []).append(name)
    for error, names in by_error.items():
        yield f"failed on {', '.join(names)}: {error}"
