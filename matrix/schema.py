"""The tables of a matrix file, as they are written. docs/matrix-file.md describes each key."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from .errors import UsageError, unknown
from .outcomes import Role

Table = dict[str, Any]
Names = str | list[str]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 24 * 3600)]
RELEASE = r"\d{1,4}(\.\d{1,4}){0,2}"
_Struct = TypeVar("_Struct", bound=msgspec.Struct)


class Axis(msgspec.Struct, frozen=True):
    type: Literal["text", "int", "number", "dtype"] = "text"
    least: int = 1
    """The smallest value of an `int` axis."""
    default: int | str | None = None
    choices: tuple[int | str, ...] = ()
    pattern: str = ""
    example: str = ""
    implied: bool = False
    """Ids leave this axis out at its default."""
    only: dict[str, Any] = {}
    """The axis exists only for cases with these values of `library` or of an earlier axis."""


class SuiteDefinition(msgspec.Struct, frozen=True):
    tests: str
    libraries: Names
    dtypes: Names
    axes: dict[str, Table] = {}


class LibraryDefinition(msgspec.Struct, frozen=True):
    module: str


class Stack(msgspec.Struct, frozen=True):
    """A ROCm installation. With no keys, it is the one that this machine's environment finds."""

    path: str = ""
    launcher: str | tuple[str, ...] = ()
    python: str = ""
    emulator: bool = False
    release: str | int = ""
    """In place of a path: the release that `gfxmatrix stack add` fetches."""
    source: Literal["debian", "amd"] = "debian"
    url: str = ""
    container: str | None = None
    """The image of this stack's hosted jobs, in place of the plan's."""

    def add_arguments(self, target: str) -> list[str]:
        """Return the arguments with which `gfxmatrix stack add` fetches this stack."""
        words = [str(self.release)] if self.release else []
        words += ["--from", self.source, "--target", target]
        return [*words, "--url", self.url] if self.url else words


class PlanSettings(msgspec.Struct, frozen=True):
    container: str | None = None
    release: str | int = ""
    source: Literal["debian", "amd"] = "debian"
    url: str = ""
    hosted_runner: Names = "ubuntu-24.04"
    cases_per_shard: Annotated[int, msgspec.Meta(gt=0)] = 2000
    self_check: bool = False


class Definitions(msgspec.Struct):
    target: dict[str, Table] = {}
    suite: dict[str, Table] = {}
    library: dict[str, Table] = {}


class ExpectationKeys(msgspec.Struct, kw_only=True):
    """The keys of `[[expect]]` that are not conditions."""

    outcome: Names | None = None
    cause: Names | None = None
    reason: Annotated[str, msgspec.Meta(min_length=1)]
    link: str = ""
    role: Role = Role.SUPPORT
    versions: Table = {}
    build: Names | None = None


class ExpectationsFile(msgspec.Struct):
    expect: list[Table] = []


class MatrixFile(msgspec.Struct):
    targets: Names | None = None
    dtypes: Names | None = None
    libraries: Names | None = None
    suites: Names | None = None
    timeout: Seconds | None = None
    probe_timeout: Seconds | None = None
    lease_timeout: Seconds | None = None
    work_limit: Annotated[int, msgspec.Meta(gt=0, le=10**15)] | None = None
    gemms: Names | None = None
    expectations: Names = []
    grid: dict[str, Table | list[Table]] = {}
    include: list[Table] = []
    exclude: list[Table] = []
    expect: list[Table] = []
    stacks: dict[str, Table] = {}
    runners: dict[str, Names] | None = None
    plan: Table | None = None
    define: Table = {}


def convert(table: Table, kind: type[_Struct]) -> _Struct:
    for key in table:
        if key not in kind.__struct_fields__:
            raise unknown("key", key, kind.__struct_fields__)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace("object", "table").partition(" - at `$.")
        problem = problem.replace("Object missing required field", "missing key")
        problem, key = problem.replace(" | null", ""), key.rstrip("`")
        if problem == "Expected `array`, got `table`":
            problem = f"write [[{key}]], with two brackets"
        raise UsageError(f"{key}: {problem}." if key else f"{problem}.") from error


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put a file's or a key's name in front of any mistake found inside it."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from error


def as_list(value: Any) -> list[Any]:
    """Wherever a list is allowed, so is a single value."""
    values = value if isinstance(value, list) else [value]
    if not values:
        raise UsageError("the list is empty.")
    if any(isinstance(one, list | dict) for one in values):
        raise UsageError("expected a value or a flat list of values.")
    return values


def words(value: Any) -> list[str]:
    """Names from a list, a string with separators, or both."""
    found = re.findall(r"[^,;\s]+", ",".join(str(one) for one in as_list(value)))
    if not found:
        raise UsageError("no name is given.")
    return found
