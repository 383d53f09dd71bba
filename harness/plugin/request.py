"""What a pytest command line asks of gfxmatrix. Nothing is read until it is needed."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pytest

from gfxmatrix.matrix import expansion
from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.errors import ExitCode, UsageError, is_bad_path
from gfxmatrix.matrix.file import Matrix, expect_the_default_builds_gaps, load_matrix
from gfxmatrix.matrix.gemm_logs.files import Log
from gfxmatrix.matrix.outcomes import Evidence

from ..common.options import SELECTORS
from ..hardware.placement import Placement, place
from ..hardware.topology import unlisted_targets


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        pytest.exit(f"gfxmatrix: {error}", ExitCode.USAGE)
    except OSError as error:
        pytest.exit(
            f"gfxmatrix: {error}", ExitCode.USAGE if is_bad_path(error) else ExitCode.RUNNER_FAULT
        )


def option_prefix(plugins: pytest.PytestPluginManager) -> str:
    return "--gfx-" if plugins.has_plugin("gfxmatrix.prefixed") else "--"


class _SharedLogs:
    """A pytest plugin that gives xdist's workers the GEMMs that the controller read.

    They must all collect the same cases, even from a pipe or from a log that is still growing.
    """

    NAME = "gfxmatrix-logs"

    def __init__(self, config: pytest.Config) -> None:
        given = getattr(config, "workerinput", {}).get(self.NAME)
        self.readings: dict[Path, Log] = pickle.loads(given) if given else {}

    @classmethod
    def of(cls, config: pytest.Config) -> "_SharedLogs":
        if not config.pluginmanager.has_plugin(cls.NAME):
            config.pluginmanager.register(cls(config), cls.NAME)
        return cast(_SharedLogs, config.pluginmanager.get_plugin(cls.NAME))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[self.NAME] = pickle.dumps(self.readings)


class Request:
    """The options of one pytest session, and the matrix and cases that follow from them."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.options = config.option
        self.device: str = self.options.gfx_device or "auto"
        self.selection = expansion.Selection(
            **{field: getattr(self.options, f"gfx_{field}") for field, _ in SELECTORS.values()}
        )

        required = self.options.gfx_require
        self.require = Evidence(required) if required else None
        # Whoever names one case wants to see it run.
        self.fresh = bool(self.options.gfx_fresh or self.selection.cases)

    @property
    def is_explicit(self) -> bool:
        """Whether the command line names any part of a matrix."""
        settings = (self.options.gfx_matrix, self.options.gfx_device)
        return any((*settings, *vars(self.selection).values()))

    @property
    def target_was_typed(self) -> bool:
        """Whether `--target` was typed. One in `addopts` also applies to runs of ordinary tests."""
        option = option_prefix(self.config.pluginmanager) + "target"
        return any(word.partition("=")[0] == option for word in self.config.invocation_params.args)

    def path(self, given: str) -> Path:
        return self.config.invocation_params.dir / given

    @cached_property
    def matrix(self) -> Matrix:
        given = self.options.gfx_matrix
        matrix = load_matrix(Path(given) if given else None, unlisted_targets())
        matrix.asked = tuple(self.selection.targets)
        if self.options.gfx_job and self.device == "virtual":
            expect_the_default_builds_gaps(matrix)
        matrix.readings = _SharedLogs.of(self.config).readings
        logs = expansion.selected_logs(matrix, self.selection)
        matrix.readings.update({log.path: log for log in logs})
        return matrix

    @cached_property
    def targets(self) -> list[str]:
        return expansion.selected_targets(self.matrix, self.selection)

    @cached_property
    def named_libraries(self) -> set[str]:
        """The libraries that someone asked for by name, and that must therefore be installed."""
        words = [word for word in self.selection.libraries if word.strip() != "*"]
        named = expansion.chosen_names(self.matrix, "library", words) or []
        of_cases = [case.library for case in self.unsharded] if self.selection.cases else []
        return {*self.matrix.named_libraries, *named, *of_cases}

    @cached_property
    def stacks(self) -> list[str]:
        return expansion.selected_stacks(self.matrix, self.selection)

    @cached_property
    def unsharded(self) -> list[Case]:
        return expansion.expand(self.matrix, self.selection)

    @cached_property
    def cases(self) -> Sequence[Case]:
        return expansion.shard(self.unsharded, self.options.gfx_shard or "1/1")

    @cached_property
    def placements(self) -> dict[str, Placement]:
        """By target, with the stack's name where the matrix has stacks."""
        return {
            f"{target} in {stack}" if stack else target: self.placement(target, stack)
            for stack in self.stacks
            for target in self.targets
        }

    def placement(self, target: str, stack: str) -> Placement:
        return place(target, self.device, self.matrix.vocabulary.stacks.get(stack))
