"""`gfxmatrix inspect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gfxmatrix.matrix.errors import ExitCode
from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.target_id import TargetId

if TYPE_CHECKING:
    from gfxmatrix.harness.tools.inspect.inventory import Finding, Inventory


@click.command("inspect")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=Path)
@click.option(
    "--target", "selectors", multiple=True, metavar="NAME", help="Name what would fail on these."
)
@click.option("--format", "style", default="text", type=click.Choice(["text", "json"]))
def command(paths: tuple[Path, ...], selectors: tuple[str, ...], style: str) -> None:
    """Which targets a wheel, library or ROCm tree ships code for."""
    from gfxmatrix.harness.tools.inspect.inventory import take_inventory

    targets = select(selectors) if selectors else []
    inventory = take_inventory(paths)
    failures = [finding for target in targets for finding in inventory.failures(target)]
    warnings = [one for target in targets or select("all") for one in inventory.warnings(target)]
    if style == "json":
        click.echo(json.dumps(_as_json(inventory, failures, warnings), indent=2))
    else:
        _print(inventory, targets, failures, warnings)
    if targets and (failures or not inventory.shipments):
        raise SystemExit(ExitCode.UNEXPECTED)


def _as_json(
    inventory: "Inventory", failures: list["Finding"], warnings: list["Finding"]
) -> dict[str, object]:
    return {
        "files": [
            {"path": one.path, "kind": one.kind, "targets": one.targets}
            for one in inventory.shipments
        ],
        "served": [str(target) for target in inventory.served()],
        "failures": [finding._asdict() for finding in failures],
        "warnings": [finding._asdict() for finding in warnings],
        "unread": [file.path for file in inventory.unread],
    }


def _print(
    inventory: "Inventory",
    targets: list[TargetId],
    failures: list["Finding"],
    warnings: list["Finding"],
) -> None:
    shown = click.format_filename
    for one in inventory.shipments:
        click.echo(f"{shown(one.path)} ({one.kind})\n    {' '.join(one.targets) or 'no code'}")
    for file in inventory.unread:
        click.echo(f"warning: {shown(file.path)} has {file.unread}, which is not read")
    for finding in warnings:
        click.echo(f"warning: on {finding.device}, {shown(finding.path)}: {finding.reason}")
    if not inventory.shipments:
        click.echo("No AMD GPU code was found.")
        return
    if not targets:
        served = " ".join(map(str, inventory.served())) or "no target"
        click.echo(f"Everything loads on: {served}")
    for device in (str(target.as_device()) for target in targets):
        failing = [finding for finding in failures if finding.device == device]
        total = len(inventory.shipments)
        summary = f"{len(failing)} of {total} would fail" if failing else "everything loads"
        click.echo(f"{device}: {summary}")
        for finding in failing:
            click.echo(f"    {shown(finding.path)}: {finding.reason}")
