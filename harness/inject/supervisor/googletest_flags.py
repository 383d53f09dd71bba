"""GoogleTest's flags: reading those of a program, listing its tests and choosing among them."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from .child import Program

_FLAG = re.compile(r"(?:--|-|/)gtest_(\w+)(?:=(.*))?", re.DOTALL)
_NO_SHARDS = {"GTEST_TOTAL_SHARDS": "1", "GTEST_SHARD_INDEX": "0"}


class _Test(msgspec.Struct):
    name: str


class _Suite(msgspec.Struct):
    name: str
    testsuite: list[_Test] = []


class _Listing(msgspec.Struct):
    testsuites: list[_Suite]


def flags_of(program: Program) -> dict[str, str]:
    """Return the flags that its variables, arguments and flag files set, such as `repeat`."""
    flags = {
        name.removeprefix("GTEST_").lower(): value
        for name, value in program.environment.items()
        if name.startswith("GTEST_")
    }
    for word in program.words:
        lines = [word]
        if word.startswith("--gtest_flagfile="):
            with contextlib.suppress(OSError):  # the program will say what is wrong
                path = Path(word.partition("=")[2])
                lines = path.read_text(errors="replace").split("\n") if path.is_file() else []
        flags |= {found[1]: found[2] or "1" for found in map(_FLAG.fullmatch, lines) if found}
    return flags


def is_on(flags: dict[str, str], name: str) -> bool:
    return not flags.get(name, "0").startswith(("0", "f", "F"))


def with_report(program: Program, path: Path) -> tuple[Program, Path | None]:
    """Return the program, and the XML report that it will write: its own, or else `path`."""
    own = flags_of(program).get("output")
    if own is None and "XML_OUTPUT_FILE" not in program.environment:  # Bazel's way to ask
        return program.changed(GTEST_OUTPUT=f"xml:{path}"), path
    kind, _, file = (own or "").partition(":")
    return program, Path(file) if kind == "xml" and file else None


def list_tests(program: Program, folder: Path) -> list[str] | None:
    """Return the names of the tests that the program would run, or None if it does not say."""
    # Unlike the printed list, the file leaves out other shards, and the program's own lines.
    path = folder / "tests.json"
    program.changed(["--gtest_list_tests", f"--gtest_output=json:{path}"]).output()
    try:
        listing = msgspec.json.decode(path.read_text(errors="replace"), type=_Listing)
    except (OSError, msgspec.DecodeError):
        return None
    names = (
        f"{suite.name}.{test.name}" for suite in listing.testsuites for test in suite.testsuite
    )
    with_disabled = is_on(flags_of(program), "also_run_disabled_tests")
    return [name for name in names if with_disabled or not re.search(r"(^|[./])DISABLED_", name)]


def narrowed(program: Program, names: Iterable[str], folder: Path) -> Program:
    """Return the program with a filter that has it run these tests, whatever it was told before."""
    patterns = (re.sub(r"[-:*\n]", "?", name) for name in names)  # a filter has no escapes
    # rocblas-test heeds only a filter that is in its arguments, and not one in a flag file. An
    # argument may be only 128 KiB long, so relay.c puts this file's text in the last one's place.
    path = folder / "filter"
    path.write_text(f"--gtest_filter={':'.join(patterns)}")
    has_flags = "total_shards" in flags_of(replace(program, environment={}))
    no_shards = ["--gtest_total_shards=1", "--gtest_shard_index=0"] if has_flags else []
    words = [*no_shards, "--gtest_filter="]
    return program.changed(words, GFXMATRIX_LAST_ARGUMENT=str(path), **_NO_SHARDS)
