"""`python -m conformance`."""

import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from conformance.suites import SUITES, Suite
from conformance.tally import Tally, tally
from gfxmatrix.harness.common.forks import cores
from gfxmatrix.matrix.record import read_record

_COLUMNS = (
    "Suite",
    "Target",
    "Tests",
    "Drawn",
    "No kernel",
    "Passed",
    "Our limit",
    "Failed",
    "Share",
)


@click.command()
@click.option("--tests", default=500, type=click.IntRange(1), show_default=True,
              help="How many to draw for each suite and target.")  # fmt: skip
@click.option("--seed", default="0", show_default=True, help="Any text. It decides the sample.")
@click.option("--target", "targets", multiple=True, help="Only this target. Repeat it for more.")
@click.option(
    "--out",
    default="gfxmatrix-out/conformance",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
)
@click.argument("names", nargs=-1, type=click.Choice([suite.name for suite in SUITES]))
def main(
    tests: int, seed: str, targets: tuple[str, ...], out: Path, names: tuple[str, ...]
) -> None:
    """Run random samples of AMD's and llama.cpp's test suites on the virtual device."""
    chosen = [
        (suite, target)
        for suite in SUITES
        for target in suite.targets
        if suite.name in (names or [suite.name]) and target in (targets or [target])
    ]
    if not chosen:
        raise click.UsageError("None of these suites is run on these targets.")
    click.echo(f"| {' | '.join(_COLUMNS)} |\n{'| --- ' * len(_COLUMNS)}|")
    tallies = []
    with ThreadPoolExecutor(cores()) as pool:
        samples = pool.map(lambda pair: _run_sample(*pair, tests, seed, out), chosen)
        for (suite, target), (total, counts) in zip(chosen, samples, strict=True):
            click.echo(_row(suite, target, total, counts))
            tallies.append(counts)
    for result in (one for counts in tallies for one in (*counts.at_our_limit, *counts.failed)):
        name = result.params.get("test", "the command")
        click.echo(f"\n{result.target} {name}: {result.outcome}\n  {result.message}")
    sys.exit(not all(counts.is_good for counts in tallies))


def _run_sample(suite: Suite, target: str, size: int, seed: str, out: Path) -> tuple[int, Tally]:
    """Return how many tests there are, and how a sample of them ended."""
    every_test = suite.tests(target)
    sample = random.Random(f"{seed} {target}").sample(every_test, min(size, len(every_test)))
    folder = out.absolute() / f"{suite.name}-{target}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for command in suite.commands(sample, folder):
        suite.check(target, command, folder)
    results = [one for path in folder.glob("runs/*.jsonl") for one in read_record(path).results]
    if not results:
        sys.exit(f"{suite.name} did not run on {target}:\n{(folder / 'log').read_text()}")
    return len(every_test), tally(results, len(sample))


def _row(suite: Suite, target: str, total: int, counts: Tally) -> str:
    numbers = total, counts.drawn, counts.without_kernels, counts.executed
    numbers += len(counts.at_our_limit), len(counts.failed)
    cells = [f"`{suite.name}`", target, *(f"{number:,}" for number in numbers)]
    return f"| {' | '.join(cells)} | {counts.share:.1%} |"


if __name__ == "__main__":
    main()
