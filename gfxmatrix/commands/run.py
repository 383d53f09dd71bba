"""`gfxmatrix run`, which runs the suites under pytest."""

import gc
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from gfxmatrix.commands._options import (
    device_option,
    load_local_matrix,
    matrix_option,
    selector_options,
    shard_option,
)
from gfxmatrix.commands._writing import writing_to
from gfxmatrix.harness.common.options import DEFAULT_OUT, FRESH, REQUIRABLE, SELECTORS, SETTINGS
from gfxmatrix.matrix.errors import ExitCode, UsageError

_FROM_PYTEST = {0: ExitCode.AS_EXPECTED, 1: ExitCode.UNEXPECTED, 3: ExitCode.RUNNER_FAULT}
_NO_TESTS_COLLECTED = 5
_ONLY_LISTING = {"--collect-only", "--co", "--help", "-h"}
_PYTEST_FLAGS = {"fresh": "--fresh", "exitfirst": "-x", "last_failed": "--lf", "verbose": "-v"}


@click.command("run")
@matrix_option
@selector_options
@device_option
@click.option("--out", default=DEFAULT_OUT, metavar="DIR", help=SETTINGS["out"])
@click.option("-n", "workers", metavar="N", help="Workers. auto is one for each GPU, or each core.")
@shard_option
@click.option("--fresh", is_flag=True, help=FRESH)
@click.option("--resume", metavar="RECORD", help=SETTINGS["resume"])
@click.option("--require", type=click.Choice(REQUIRABLE), help=SETTINGS["require"])
@click.option("--job", metavar="NAME", help=SETTINGS["job"])
@click.option("-k", "keywords", metavar="EXPRESSION", help="Only the cases whose ids match.")
@click.option("-x", "exitfirst", is_flag=True, help="Stop at the first unexpected result.")
@click.option("--lf", "last_failed", is_flag=True, help="Only what was unexpected last time.")
@click.option("-v", "verbose", is_flag=True, help="Print a line for each case.")
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST_ARGS]")
def command(pytest_args: Sequence[str], **options: Any) -> None:
    """Run the matrix, and write the record and the reports."""
    import pytest

    from gfxmatrix.harness.plugin.progress import Progress

    if pytest_args and not pytest_args[0].startswith("-"):
        raise UsageError(f"{pytest_args[0]!r} needs an option, such as --target, before it.")
    arguments = [*_pytest_arguments(options), *pytest_args]
    if not any(re.fullmatch("-v+|--verbose", word) for word in arguments):
        arguments.insert(0, "-q")
    watcher = _Watcher()
    code = pytest.main([*_checked_tests(options), *arguments], plugins=[watcher, Progress()])
    if watcher.was_interrupted and code == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if code == _NO_TESTS_COLLECTED:
        raise UsageError("the pytest arguments leave no case to run.")
    if code == 0 and not watcher.ran_a_case and not _ONLY_LISTING.intersection(pytest_args):
        raise UsageError("pytest ran no case. Look at its options, and at PYTEST_ADDOPTS.")
    raise SystemExit(_FROM_PYTEST.get(code, ExitCode.USAGE))


class _Watcher:
    """A pytest plugin that sees whether any case was reached, and whether Ctrl-C was pressed."""

    ran_a_case = was_interrupted = False

    def pytest_collection_finish(self) -> None:
        gc.freeze()  # the tests live until the end, so the collector need not keep visiting them

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        # pytest also stops itself this way, with classes of its own.
        self.was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.ran_a_case |= report.when == "call" or report.skipped


def _pytest_arguments(options: dict[str, Any]) -> list[str]:
    # The same run wherever it starts, whatever pytest settings that folder has.
    package, cache = Path(__file__).parents[1], Path(options["out"]).absolute() / ".pytest_cache"
    arguments = ["-p", "gfxmatrix", "--noconftest", f"--config-file={package / 'run.ini'}"]
    arguments += [f"--rootdir={package}", "-o", f"cache_dir={cache}"]
    # With this, --lf would skip the files of users' suites, which lie outside the root folder.
    arguments += ["-p", "no:lfplugin-collwrapper"]
    arguments += [f"--{flag}={options[flag]}" for flag in SETTINGS if options[flag]]
    for flag, (field, _) in SELECTORS.items():
        arguments += [f"--{flag}={value}" for value in options[field]]
    arguments += [flag for name, flag in _PYTEST_FLAGS.items() if options[name]]
    if options["keywords"]:
        arguments += ["-k", options["keywords"]]
    if workers := options["workers"]:
        if not re.fullmatch("[0-9]{1,4}|auto|logical", workers):
            raise UsageError(f"-n takes a number or auto, not {workers!r}.")
        # Work stealing keeps neighbours together, so each process starts few workers.
        arguments += ["-n", workers, "--dist=worksteal"]
    return arguments


def _checked_tests(options: dict[str, Any]) -> list[str]:
    """Return the suites' files. A mistake found here gets a plainer message than pytest's."""
    from gfxmatrix.harness.common.user_code import module_file
    from gfxmatrix.matrix.expansion import Selection, expand, shard
    from gfxmatrix.matrix.record import read_header

    if options["matrix"] and options["matrix"].is_fifo():
        raise UsageError("a run reads its matrix more than once, so it needs a file, not a pipe.")
    matrix = load_local_matrix(options["matrix"])
    cases = expand(matrix, Selection(**{field: options[field] for field, _ in SELECTORS.values()}))
    files = []
    for name in dict.fromkeys(case.suite for case in shard(cases, options["shard"] or "1/1")):
        module = matrix.vocabulary.suites[name].tests
        if not (file := module_file(module)):
            raise UsageError(f"{matrix.path}: define.suite.{name}: there is no module {module}.")
        files.append(str(file))
    if options["resume"]:
        read_header(Path(options["resume"]))
    with writing_to(out := Path(options["out"] or DEFAULT_OUT)):
        out.mkdir(parents=True, exist_ok=True)
    return list(dict.fromkeys(files))
