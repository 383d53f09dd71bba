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

from ...rocm.fetched import MANIFEST, FetchedStack, fetched_stacks, find_fetched, stacks_folder
from ...rocm.installation import HIP, find_installation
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
        # With no release, only the source knows which is the newest.
        had = find_fetched(release, source) if release else None
        if had and all(map(had.serves, processors)) and _is_whole(had.path):
            (had.folder / MANIFEST).touch()
            return had
        work, root = scratch / "work", scratch / "root"
        work.mkdir()
        if source == "debian":
            stack = fetch_debian(release, url, work, root, say)
        else:
            earlier = [
                one for one in fetched_stacks() if one.source == source and one.is_release(release)
            ]
            wanted = [*processors, *(name for one in earlier for name in one.processors)]
            stack = fetch_wheels(release, url, list(dict.fromkeys(wanted)), work, root, say)
        if not _is_whole(root / stack.path.relative_to(stack.folder)):
            raise FetchError(f"the packages of {stack.name} hold no HIP runtime or no rocBLAS.")
        (root / MANIFEST).write_bytes(msgspec.json.encode(stack))
        if stack.folder.exists():
            stack.folder.rename(scratch / "replaced")
        root.rename(stack.folder)
        return stack


def remove_stack(name: str) -> FetchedStack:
    with _scratch_folder() as scratch:
        stacks = {stack.name: stack for stack in fetched_stacks()}
        if name not in stacks:
            raise unknown("fetched stack", name, stacks)
        stacks[name].folder.rename(scratch / "removed")
        return stacks[name]


def size_of(stack: FetchedStack) -> int:
    return sum(path.lstat().st_size for path in stack.folder.rglob("*"))


def _is_whole(path: Path) -> bool:
    installation = find_installation(str(path))
    return bool(installation.find(HIP) and installation.find("rocblas"))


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
