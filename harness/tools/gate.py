"""Asks a user's architecture predicate about every device."""

import inspect
import os
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.gate import Answer, device_ids
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import TargetTable

from ..common.forks import Died
from ..common.user_code import load, split_reference
from ..rocm.fetched import find_fetched
from ..rocm.installation import ROOT_VARIABLES, Installation, find_installation
from .each_device import on_each_device
from .inspect.inventory import Inventory, take_inventory


def ask(
    reference: str,
    targets: Sequence[TargetId],
    generics: Sequence[TargetId],
    table: TargetTable,
    bare: bool,
    seconds: float,
) -> dict[TargetId, Answer]:
    """Return a predicate's answer for each device.

    A predicate that takes the ID is asked about `generics` too. With `bare`, it is given each ID
    without the feature suffix.
    """
    split_reference(reference)
    devices = device_ids(targets)
    names = [TargetId(device.processor) for device in devices]

    def ask_by_id(_: TargetId) -> dict[TargetId, Answer] | None:
        if not (predicate := _taking_an_id(_load_predicate(reference), reference)):
            return None
        return {
            one: _answer(predicate, one.processor.name if bare else str(one))
            for one in dict.fromkeys([*devices, *names, *generics])
        }

    def ask_on_device(_: TargetId) -> Answer:
        return _answer(lambda: load(reference)())

    # Even an import may need a GPU. The newest one of those tried is the likeliest to satisfy it.
    known = [device for device in devices if table[str(device)].flagship] or devices
    [answers] = on_each_device(ask_by_id, known[-1:], table, seconds)
    if isinstance(answers, Died):
        raise UsageError(f"{reference} {answers.how}.\n{answers.printed[-2000:]}".strip())
    if answers is not None:
        return answers
    found = on_each_device(ask_on_device, devices, table, seconds)
    return {
        device: f"it {answer.how}" if isinstance(answer, Died) else answer
        for device, answer in zip(devices, found, strict=True)
    }


def _load_predicate(reference: str) -> Any:
    try:
        predicate = load(reference)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot import {reference}: {_describe(error)}") from None
    if not callable(predicate):
        raise UsageError(f"{reference} is not a function. To check a list, use --list.")
    return predicate


def _taking_an_id(predicate: Callable[..., object], reference: str) -> Callable[..., object] | None:
    """Return the predicate as a function of a target ID, or None if it wants none.

    An optional parameter is more often a device's index than its ID, so it is left alone.
    """
    parameters = inspect.signature(predicate).parameters.values()
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [p for p in parameters if p.default is p.empty and p.kind not in variable]
    if len(required) > 1:
        raise UsageError(f"{reference} needs {len(required)} arguments. It must take one or none.")
    if required and required[0].kind is inspect.Parameter.KEYWORD_ONLY:
        return lambda name: predicate(**{required[0].name: name})
    return predicate if required else None


def _answer(predicate: Callable[..., object], *arguments: str) -> Answer:
    try:
        return bool(predicate(*arguments))
    except (Exception, SystemExit) as error:  # a gate may end the program on a GPU that it lacks
        return _describe(error)


def _describe(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:300]


def targets_with_kernels(library: str, devices: Sequence[TargetId]) -> list[TargetId]:
    """Return the devices for which a library has kernels.

    `library` is a path, or the name of an installed library such as hipblaslt.
    """
    name = library.removeprefix("lib").lower()
    if "/" in library or Path(library).is_file():
        shipments = take_inventory([Path(library)]).shipments
    elif path := _installation().find(name):
        # A library may keep its kernels in a folder of its own name, beside it.
        shipments = take_inventory([path, *path.parent.glob(name)]).shipments
    else:
        raise UsageError(
            f"{library} is not installed. Run `gfxmatrix stack add`, set ROCM_PATH, "
            "or give the library's path."
        )
    # Helper kernels do not decide what a BLAS library serves.
    shipments = [one for one in shipments if one.kind == "Tensile folder"] or shipments
    if not shipments:
        raise UsageError(f"{library} has no AMD GPU code that gfxmatrix can read.")
    return [device for device in devices if not Inventory(shipments, []).failures(device)]


def _installation() -> Installation:
    """Return the one that a variable names, or else a fetched one, or else the machine's."""
    fetched = None if any(map(os.getenv, ROOT_VARIABLES)) else find_fetched()
    return find_installation(str(fetched.path) if fetched else "")
