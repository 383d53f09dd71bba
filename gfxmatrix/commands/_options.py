"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gfxmatrix.harness.common.options import SELECTORS, SETTINGS

if TYPE_CHECKING:
    from gfxmatrix.matrix.file import Matrix

_Command = TypeVar("_Command", bound=Callable[..., Any])

matrix_option = click.option(
    "--matrix", type=click.Path(path_type=Path), metavar="FILE", help=SETTINGS["matrix"]
)
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "hardware", "virtual"]),
    default="auto",
    help=SETTINGS["device"],
)
shard_option = click.option("--shard", metavar="I/N", help=SETTINGS["shard"])


def selector_options(function: _Command) -> _Command:
    """Add one argument for each field of `Selection`."""
    for flag, (field, help_text) in reversed(SELECTORS.items()):
        metavar = "FILE" if flag == "gemms" else "NAME"
        option = click.option(f"--{flag}", field, multiple=True, metavar=metavar, help=help_text)
        function = option(function)
    return function


def load_local_matrix(path: Path | None) -> "Matrix":
    """Load the matrix, which also knows any GPU of this machine that the table lacks."""
    from gfxmatrix.harness.hardware.topology import unlisted_targets
    from gfxmatrix.matrix.file import load_matrix

    return load_matrix(path, unlisted_targets())
