"""Lets `tox -e` take any target name, and keeps a GPU runner's own Triton and PyTorch."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from tox.config.loader.memory import MemoryLoader
from tox.config.types import EnvList
from tox.plugin import impl

_ASK = """
import importlib.util, json, site, sys
has = [name for name in ("triton", "torch") if importlib.util.find_spec(name)]
folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
print(json.dumps({"has": has, "folders": folders, "usable": sys.version_info >= (3, 11)}))
"""


@cache
def _runners_python() -> dict[str, Any] | None:
    """Find the interpreter with Triton or PyTorch. With pipx, tox's own is not the user's."""
    for python in filter(None, (sys.executable, shutil.which("python3"))):
        answer = json.loads(subprocess.check_output([python, "-c", _ASK]))
        if answer["has"] and not answer["usable"]:
            sys.exit(f"{python} has {answer['has'][0]}, but gfxmatrix needs Python 3.11 or later.")
        if answer["has"]:
            return dict(answer, python=python)
    return None


@impl(tryfirst=True)
def tox_add_core_config(core_conf: Any, state: Any) -> None:
    """Take any name. gfxmatrix judges it, since it knows families, products and unlisted GPUs."""
    # Not through tox_extend_envs: an older tox would die of it before fetching a newer one.
    if names := _names_asked_for():
        core_conf.loaders.insert(0, MemoryLoader(env_list=EnvList(names)))


def _names_asked_for() -> list[str]:
    lists = re.findall(r"(?:^|\n)-e[=\n]?(.+)", "\n".join(sys.argv[1:]))
    names = re.findall(r"[^,]+", ",".join(lists) or os.environ.get("TOXENV", ""))
    return [name for name in names if name != "ALL"]


@impl
def tox_add_env_config(env_conf: Any, state: Any) -> None:
    if env_conf.name == ".tox":  # where tox installs a newer tox
        return
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"gfxmatrix needs Python 3.11 or later, and tox runs on {sys.executable}.")
    import tomllib

    runner = _runners_python()
    extra = "run" if runner and "triton" in runner["has"] else "virtual"
    project = tomllib.loads(Path(__file__).with_name("pyproject.toml").read_text())["project"]
    # Listed, so that tox notices a change to them without reinstalling on every run.
    needed = [*project["dependencies"], *project["optional-dependencies"]["run"]]
    settings: dict[str, Any] = {"deps": "\n".join([f"-e .[{extra}]", *needed])}
    # The headline and junit.xml cover one run, so each of several gets its own folder.
    if len(_names_asked_for()) > 1:
        settings["set_env"] = {"GFXMATRIX_TOX_OUT": f"gfxmatrix-out/{env_conf.name}"}
    if runner:
        settings["base_python"] = [runner["python"]]
    env_conf.loaders.append(MemoryLoader(**settings))


@impl
def tox_on_install(tox_env: Any, arguments: Any, section: str, of_type: str) -> None:
    """Show pip the runner's packages before it runs, so that it replaces none."""
    if tox_env.name == ".tox":
        return
    runner = _runners_python()
    lines = (
        [f"import site; site.addsitedir({one!a})\n" for one in runner["folders"]] if runner else []
    )
    (tox_env.env_site_package_dir() / "zz_runner.pth").write_text("".join(lines))
