import os
from pathlib import Path

import click

from gfxmatrix.commands._writing import writing_to


@click.command("fetch")
@click.argument("repository", metavar="OWNER/REPO")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="history",
    show_default=True,
    metavar="DIR",
    help="Where to put the records.",
)
@click.option(
    "--nights",
    type=click.IntRange(min=1),
    default=90,
    show_default=True,
    metavar="N",
    help="How many artifacts to take.",
)
@click.option(
    "--artifact",
    default="gfxmatrix-records",
    show_default=True,
    metavar="NAME",
    help="The artifact that holds a night's records.",
)
@click.option("--branch", metavar="NAME", help="Whose runs to take.  [default: the default branch]")
@click.option(
    "--api-url",
    envvar="GITHUB_API_URL",
    default="https://api.github.com",
    show_default=True,
    metavar="URL",
    help="For GitHub Enterprise. Also read from GITHUB_API_URL.",
)
def command(
    repository: str, out: Path, nights: int, artifact: str, branch: str | None, api_url: str
) -> None:
    """Download earlier nightly records.

    The token comes from GITHUB_TOKEN or GH_TOKEN.
    """
    from gfxmatrix.reports.inputs.fetch import fetch
    from gfxmatrix.reports.inputs.github import GitHub

    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")
    github = GitHub(api_url, token, lambda text: click.echo(text, err=True))
    with writing_to(out):
        for line in fetch(github, repository, artifact, branch, nights, out):
            click.echo(line)
