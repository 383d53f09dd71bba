"""The `gfxmatrix` command."""

import gc
import importlib
import io
import itertools
import pkgutil
import sys

import click

from gfxmatrix import commands
from gfxmatrix.matrix.errors import ExitCode, UsageError, is_bad_path, unknown

# A later value overrides an earlier one, as when tox or a workflow supplies a default.
_SETTINGS = {"--device", "--out", "-n", "--timeout", "--format", "--job"}


class _Commands(click.Group):
    """Each module in `commands` is a subcommand, and is imported only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(commands.__path__)
        return [module.name for module in modules if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise click.UsageError(str(unknown("command", cmd_name, self.list_commands(ctx))), ctx)
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command:
            _refuse_dropped_values(command, words)
        return name, command, words

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `gfxmatrix list | head` wants
        except KeyboardInterrupt:
            click.echo("gfxmatrix: interrupted.", err=True)
            ctx.exit(ExitCode.RUNNER_FAULT)
        except (UsageError, OSError) as error:
            click.echo(f"gfxmatrix: {error}", err=True)
            is_the_machines = isinstance(error, OSError) and not is_bad_path(error)
            ctx.exit(ExitCode.RUNNER_FAULT if is_the_machines else ExitCode.USAGE)
        except ModuleNotFoundError as error:
            click.echo(f"gfxmatrix: {error}. Install the [virtual] or [run] extra.", err=True)
            ctx.exit(ExitCode.USAGE)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception:  # a bug of ours. Python's own exit code would mean an unexpected result
            import traceback  # only here, since it slows every start

            traceback.print_exc()
            ctx.exit(ExitCode.RUNNER_FAULT)


def _refuse_dropped_values(command: click.Command, words: list[str]) -> None:
    """Refuse an input that is given twice where only one counts. click would keep the last."""
    words = words[: words.index("--")] if "--" in words else words
    for option in command.params:
        if not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        values = {value for name, value in itertools.pairwise(words) if name in option.opts}
        joined = (word.partition("=") for word in words)
        values |= {value for name, equals, value in joined if equals and name in option.opts}
        if len(values) > 1 and not _SETTINGS.intersection(option.opts):
            raise UsageError(f"{option.opts[0]} takes one value, and was given {len(values)}.")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gfxmatrix")
def main() -> None:
    """On which AMD GPUs does it work, in which datatypes, through which library?

    Exit codes: 0 as expected; 1 an unexpected result; 2 bad usage or input; 3 no trustworthy
    answer, as after a runner fault or where a case that was asked for has none.
    """
    gc.set_threshold(20_000)  # Python's usual 700 spends a twentieth of a short run on imports
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="replace")  # the table's symbols must not cost the exit code
