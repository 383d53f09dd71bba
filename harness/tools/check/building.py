"""Builds the program of a check that names source files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...common.messages import Ending
from ...compiler.program import CompileError, build_program
from ...native import zig
from ...rocm.installation import HIP, Installation
from ...worker.hip_module import explain_compile_error


def build(
    sources: Sequence[str], target: str, flags: Sequence[str], stack: Installation | None
) -> Path | tuple[Ending, str]:
    """Return the program, or else why there is none and what the compiler printed.

    `stack` is an installation that the compiler would not find by itself.
    """
    try:
        first, *others = map(Path, sources)
        return build_program(first, target, [*_with_stack(flags, stack)], others)
    except CompileError as error:
        explained = explain_compile_error(error, target)
        ending = Ending(explained.outcome, explained.message).with_figures(explained.fields)
        return ending, str(error)


def _with_stack(flags: Sequence[str], stack: Installation | None) -> Iterator[str]:
    """Yield the flags, with what it takes to find the stack's headers and libraries."""
    found: dict[Path, None] = {}
    for flag in flags:
        name = flag.removeprefix("-l")
        if (
            stack
            and name != flag
            and name.startswith(("roc", "hip"))
            and (path := stack.find(name))
        ):
            found[path.parent] = None
            yield f"-l:{path.name}"  # a fetched release has no link without a version
        elif not (stack and name == HIP):  # every program is linked with that one
            yield flag
    if found:  # a stack may have a C library of its own, which this machine's loader cannot use
        yield from (f"-L{folder}" for folder in (zig.system_libraries(), *found))
    for folder in stack.folders if stack and found else ():
        yield from (f"-idirafter{up}/include" for up in folder.parents[:2] if _has_headers(up))


def _has_headers(prefix: Path) -> bool:
    return (prefix / "include").is_dir()
