"""Adds and removes fetched stacks, so that a stack in the cache is whole or absent."""

import fcntl
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from gfxmatrix.matrix.errors import UsageError, unknown
from gfxmatrix.matrix.schema import RELEASE

from ...rocm.fetched import (
    MANIFEST,
    FetchedStack,
    fetched_stacks,
    find_fetched,
    has_libraries,
    is_in_cache,
    stacks_folder,
)
from .debian import fetch_debian
from .programs import FetchError
from .wheels import fetch_wheels


def add_stack(
    release: str, source: str, url: str, processors: Sequence[str], say: Callable[[str], None]
) -> FetchedStack:
    """Fetch a release unless the cache has it, and make it the one that runs use."""
    if release and not re.fullmatch(RELEASE, release):
        raise UsageError(f"{release!r} is not a release, such as 7.2 or 7.2.4.")
    with _scratch_folder() as scratch:
        work, root = scratch / "work", scratch / "root"
        work.mkdir()
        # With no release, only the source knows which is the newest.
        had = find_fetched(release, source) if release else None
        if had and all(map(had.serves, processors)) and is_in_cache(had):
            stack = had
        elif source == "debian":
            stack = fetch_debian(release, url, work, root, say)
        else:
            stack = fetch_wheels(release, url, _with_earlier(processors, release), work, root, say)
        if root.exists():
            _move_in(stack, root)
        (stack.folder / MANIFEST).touch()
        return stack


def _with_earlier(processors: Sequence[str], release: str) -> list[str]:
    """Add the processors that were fetched before, since the new stack replaces the old."""
    earlier = [
        name for one in fetched_stacks() if one.is_release(release) for name in one.processors
    ]
    return list(dict.fromkeys([*processors, *earlier]))


def _move_in(stack: FetchedStack, root: Path) -> None:
    if not has_libraries(root / stack.path.relative_to(stack.folder)):
        raise FetchError(f"the packages of {stack.name} hold no HIP runtime or no rocBLAS.")
    (root / MANIFEST).write_bytes(msgspec.json.encode(stack))
    if stack.folder.exists():
        stack.folder.rename(root.with_name("replaced"))
    root.rename(stack.folder)


def remove_stack(name: str) -> FetchedStack:
    with _scratch_folder() as scratch:
        stacks = {stack.name: stack for stack in fetched_stacks()}
        if name not in stacks:
            raise unknown("fetched stack", name, stacks)
        stacks[name].folder.rename(scratch / "removed")
        return stacks[name]


def size_of(stack: FetchedStack) -> int:
    return sum(path.lstat().st_size for path in stack.folder.rglob("*"))


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Hold the lock on the stacks, and a folder on their disk that is removed afterwards."""
    stacks_folder().mkdir(exist_ok=True)
    scratch = stacks_folder() / ".partial"
    with (stacks_folder() / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(scratch, ignore_errors=True)  # from a fetch that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
