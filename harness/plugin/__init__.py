"""The pytest plugin. A project asks for it with `pytest_plugins = ["gfxmatrix"]`.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator
from typing import Any

import pytest

from gfxmatrix.matrix.cases import Case

from ..common.messages import WORKER_PLUGIN
from ..common.options import DEFAULT_OUT, FRESH, REQUIRABLE, SELECTORS, SETTINGS
from .collection import MARKER, Collection
from .recording import Recording
from .request import Request, option_prefix, usage_errors
from .running import Running


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    def add(flag: str, field: str, **settings: Any) -> None:
        option = option_prefix(pluginmanager) + flag
        parser.getgroup("gfxmatrix").addoption(option, dest=f"gfx_{field}", **settings)

    for flag, (field, text) in SELECTORS.items():
        add(flag, field, metavar="NAME", action="append", default=[], help=text)
    add("fresh", "fresh", action="store_true", help=FRESH)
    extras: dict[str, dict[str, Any]] = {
        "device": {"choices": ("auto", "hardware", "virtual")},
        "require": {"choices": REQUIRABLE},
        "out": {"default": DEFAULT_OUT},
    }
    for flag, text in SETTINGS.items():
        add(flag, flag, metavar=flag.upper(), help=text, **extras.get(flag, {}))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(targets=None, dtypes=None, library='triton'): run this test in a worker "
        "process, once for each AMD GPU target and datatype.",
    )
    if config.pluginmanager.has_plugin(WORKER_PLUGIN):
        return
    request = Request(config)
    config.pluginmanager.register(Collection(request), "gfxmatrix-collection")
    config.pluginmanager.register(Running(request), "gfxmatrix-running")
    if not hasattr(config, "workerinput"):  # under xdist, only the controller writes
        config.pluginmanager.register(Recording(request), "gfxmatrix-recording")


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    """`-n auto` is one worker a GPU on hardware, and xdist's own choice otherwise."""
    cores = yield
    with usage_errors():
        gpus = max((len(one.gpus) for one in Request(config).placements.values()), default=0)
    return gpus or cores


@pytest.fixture
def gpu() -> None:
    """The `gfxmatrix.Device`. It exists only in a worker, whose own fixture replaces this one."""


@pytest.fixture
def target(case: Case) -> str:
    """The case's target ID."""
    return case.target


@pytest.fixture
def dtype(case: Case) -> str:
    """The name of the case's datatype."""
    return case.dtype
