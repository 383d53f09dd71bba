"""What stood behind an answer (versions, build, machine and commit), and what changed in it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from gfxmatrix.matrix.record import Header
from gfxmatrix.matrix.results import Result

from .states import OWN_SUITES, on_hardware
from .text import listed

_BUILDS = {
    "amd": "AMD's packages",
    "therock": "TheRock",
    "pytorch": "a PyTorch wheel",
    "debian": "Debian",
    "conda": "conda",
}
# Triton, and users' own libraries, do not come with ROCm.
_ROCM_LIBRARY = re.compile(r"(roc|hip)\w+|migraphx|miopen|rccl")
# These differ from one CI job to the next, and change no answer.
_INCIDENTAL = re.compile(r"(GITHUB|RUNNER)_\w+|\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL")


class Answer(NamedTuple):
    """A result, with what is known of the run that gave it."""

    result: Result
    header: Header
    files: Mapping[str, str]
    """A digest of each of the user's files that the run read."""


def build_name(result: Result) -> str:
    """Return where the ROCm library that answered came from, such as "Debian", or else ""."""
    if not _ROCM_LIBRARY.fullmatch(result.library) or result.suite in OWN_SUITES:
        return ""
    # Older records do not name the build, but only Debian's lives in the multiarch folder.
    is_debian = result.library_path.startswith("/usr/lib/x86_64-linux-gnu/")
    return _BUILDS.get(result.versions.get("build", "debian" if is_debian else ""), "")


def versions_text(versions: Mapping[str, str]) -> str:
    return _versions_text(tuple(versions.items()))


@lru_cache(maxsize=256)
def _versions_text(pairs: tuple[tuple[str, str], ...]) -> str:
    readable = _readable(dict(pairs))
    return ", ".join(f"{name} {version}" for name, version in sorted(readable.items()))


def platform_of(answer: Answer) -> dict[str, str]:
    """Return the product, driver, firmware and partition mode of the GPU that answered."""
    result, platforms = answer.result, answer.header.platforms
    if not on_hardware(result):
        return {}
    return platforms.get(f"{result.target} in {result.stack}") or platforms.get(result.target, {})


def version_changes(before: Result, after: Result) -> list[str]:
    """List the versions that differ. A worker that dies early reports fewer, which is no change."""
    return _differences(before.versions, after.versions)


def same_builds(one: Result, other: Result) -> bool:
    return bool(one.versions.keys() & other.versions.keys()) and not version_changes(one, other)


def setting_changes(before: Answer, after: Answer) -> list[str]:
    """List what differs in the software, the machine and the variables, but for the commit."""
    old, new = (_variables(answer.header) for answer in (before, after))
    unset = dict.fromkeys(old | new, "unset")
    return [
        *_differences(_software(before), _software(after)),
        *_differences(unset | old, unset | new),
        *_edits(before, after),
    ]


def commit_changes(before: Answer, after: Answer) -> list[str]:
    old, new = ({"commit": answer.header.commit[:10]} for answer in (before, after))
    return _differences(old, new)


def is_same_code(before: Answer, after: Answer) -> bool:
    """Return whether the commit is the same. Without one, a user's code may have changed unseen."""
    is_known = after.header.commit or after.files or after.result.suite not in OWN_SUITES
    return bool(is_known) and not commit_changes(before, after)


def everything_changed(before: Answer, after: Answer) -> list[str]:
    """List every recorded difference between the settings of two answers."""
    old, new = (
        {"device": "hardware" if on_hardware(answer.result) else "virtual"}
        for answer in (before, after)
    )
    return setting_changes(before, after) + commit_changes(before, after) + _differences(old, new)


def changes_at_break(before: Answer, after: Answer) -> list[str]:
    """List what changed as a case stopped working, with what is too common to list each night."""
    old, new = before.result, after.result
    changes = everything_changed(before, after)
    if not version_changes(old, new):
        changes += _differences({"library": old.library_path}, {"library": new.library_path})
    if on_hardware(old) and on_hardware(new):
        changes += _differences({"GPU": old.device}, {"GPU": new.device})
    elif old.evidence.is_weaker_than(new.evidence) and not on_hardware(new):
        changes.append(f"evidence {old.evidence} → {new.evidence}")  # it may never have worked
    return changes


def _edits(before: Answer, after: Answer) -> list[str]:
    """Say how the user's code differs, where no commit tells of it."""
    if commit_changes(before, after):
        return []
    edited = [
        name for name, digest in after.files.items() if before.files.get(name, digest) != digest
    ]
    if edited:
        return [f"edits to {listed((PurePath(name).name for name in edited), 3)}"]
    return ["uncommitted edits"] if before.header.edits != after.header.edits else []


def _software(answer: Answer) -> dict[str, str]:
    # The result's versions come last: they are of what the worker really loaded.
    return answer.header.versions | platform_of(answer) | _readable(answer.result.versions)


def _readable(versions: Mapping[str, str]) -> dict[str, str]:
    """Spell out the kind of build, which the record keeps among the versions."""
    return {
        ("ROCm from" if name == "build" else name): _BUILDS.get(version, version)
        for name, version in versions.items()
    }


def _variables(header: Header) -> dict[str, str]:
    return {
        name: value or '""'
        for name, value in header.environment.items()
        if not _INCIDENTAL.fullmatch(name)
    }


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Compare the names that have a value on both sides."""
    if before == after:
        return []
    return [
        f"{name} {before[name]} → {value}"
        for name, value in sorted(after.items())
        if value and before.get(name) and before[name] != value
    ]
