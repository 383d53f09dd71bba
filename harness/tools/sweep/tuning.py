"""Tuning JSON files: a list of configurations, or objects of them by shape, nested at will."""

import difflib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gfxmatrix.matrix.errors import UsageError

MAX_BYTES = 16 << 20
MAX_DEPTH = 32

Config = dict[str, Any]


class NoConfigurationsError(UsageError):
    """A JSON file is about something other than this kernel."""


@dataclass
class Tuning:
    """The configurations of some tuning files."""

    entries: list[tuple[Path, str, Config]] = field(default_factory=list)
    """Each configuration, with its file and its place in that file."""
    ignored: set[str] = field(default_factory=set)
    passed_over: list[Path] = field(default_factory=list)
    """Files of a folder that set none of the kernel's parameters."""


def read_tunings(paths: Sequence[Path], known: Collection[str]) -> Tuning:
    """Read tuning files, and the JSON files anywhere in folders."""
    tuning, done = Tuning(), set()
    for path in paths:
        has_any = False
        for file in _json_files(path) if path.is_dir() else [path]:
            try:
                configs, ignored = read_tuning(file, known)
            except NoConfigurationsError:
                if file is path:
                    raise
                tuning.passed_over.append(file)
                continue
            has_any = True
            if file.resolve() not in done:
                done.add(file.resolve())
                tuning.entries += [(file, label, config) for label, config in configs.items()]
                tuning.ignored.update(ignored)
        if not has_any:
            raise UsageError(f"{path} has no JSON file that sets one of the kernel's parameters.")
    return tuning


def _json_files(folder: Path) -> list[Path]:
    """Return the JSON files in or below a folder. Hidden ones belong to editors and archivers."""
    return [
        file
        for file in sorted(folder.rglob("*.[jJ][sS][oO][nN]"))
        if not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]


def read_tuning(path: Path, known: Collection[str]) -> tuple[dict[str, Config], list[str]]:
    """Return the configurations by their place in the file, and the keys that were left out.

    `known` names the kernel's parameters and the compiler's options. Tuning files also hold keys
    for the launcher, which do not reach the compiler.
    """
    configs, ignored = {}, set()
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        tree = json.loads(data, object_pairs_hook=_object, parse_constant=_refuse)
        for place, entry in _entries(tree, (), known):
            label = "/".join(place) or "1"
            while label in configs:  # a key can hold a slash too
                label += "'"
            configs[label] = _config(label, entry, known)
            ignored |= entry.keys() - configs[label].keys()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        message = f"{path} is not JSON, which has no comments or trailing commas: {error}."
        raise UsageError(message) from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from error
    except RecursionError as error:
        raise UsageError(f"{path}: it is nested more than {MAX_DEPTH} deep.") from error
    if not configs:
        message = f"{path} has no object that sets one of the kernel's parameters."
        raise NoConfigurationsError(message)
    return configs, sorted(ignored)


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a value that a kernel can be tuned with")


def _object(pairs: list[tuple[str, Any]]) -> Config:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"an object has the key {key!r} twice")
    return dict(pairs)


def _entries(
    value: Any, place: tuple[str, ...], known: Collection[str]
) -> Iterator[tuple[tuple[str, ...], Config]]:
    if len(place) > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        found = [list(_entries(item, (*place, str(n)), known)) for n, item in enumerate(value, 1)]
        for number, (item, entries) in enumerate(zip(value, found, strict=True), start=1):
            if isinstance(item, dict) and item and not entries and any(found):
                label = "/".join((*place, str(number)))
                raise ValueError(f"entry {label} sets none of the kernel's parameters")
            yield from entries
    elif isinstance(value, dict):
        if isinstance(value.get("kwargs"), dict):  # as triton.Config keeps them
            value = {key: item for key, item in value.items() if item is not None}
            value |= value.pop("kwargs")
        nested = {key: item for key, item in value.items() if isinstance(item, dict | list)}
        shared = {key: item for key, item in value.items() if key not in nested}
        inner = [one for key in nested for one in _entries(nested[key], (*place, key), known)]
        # What is set beside a group of configurations, such as their shape, holds for them all.
        yield from ((where, shared | entry) for where, entry in inner)
        # A key in the wrong case still makes this a configuration, and is then refused by name.
        if not inner and {key.strip().lower() for key in value} & {*map(str.lower, known)}:
            yield place, value


def _config(label: str, entry: Config, known: Collection[str]) -> Config:
    config = {key: _value(value) for key, value in entry.items() if key in known}
    unset = {name.lower(): name for name in known if name not in entry}
    for key in entry.keys() - config.keys():
        if near := difflib.get_close_matches(key.strip().lower(), unset, n=1, cutoff=0.9):
            raise ValueError(f"entry {label} has {key!r}. Did you mean {unset[near[0]]!r}")
    for name in ("num_warps", "num_stages"):
        if type(config.get(name, 0)) is not int:
            raise ValueError(f"entry {label}: {name} must be a whole number, not {entry[name]!r}")
    return config


def _value(value: Any) -> Any:
    """Tables that passed through a spreadsheet or pandas have 64 as "64" or 64.0."""
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return tuple(value) if isinstance(value, list) else value
