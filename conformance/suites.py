"""The test suites: which tests each has on a target, and how to run some of them."""

import csv
import subprocess
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxmatrix.harness.common.cache import cached_build, file_identity

_HERE = Path(__file__).parent
_ROCM_STACK = _HERE.parent / "scripts/rocm-stack"
_MOST_FILTER_BYTES = 130_000  # Linux allows an argument 128 KiB
_VARIABLES = (
    "ROCBLAS_TEST_DATA_DIR=/usr/share/librocblas5-tests/data",
    "OMP_NUM_THREADS=1",  # for the suites' own references, which gain little from more
)


@dataclass(frozen=True)
class Suite(ABC):
    """A test program of a Debian package, in one of the stacks that scripts/rocm-stack builds."""

    stack: str
    program: str
    targets: tuple[str, ...]

    @property
    def name(self) -> str:
        return Path(self.program).name

    @abstractmethod
    def listing_arguments(self) -> list[str]:
        """Return the arguments with which the program lists its tests."""

    @abstractmethod
    def read_listing(self, lines: Iterable[str]) -> Iterator[str]:
        """Return the names in that list."""

    @abstractmethod
    def commands(self, tests: Sequence[str], folder: Path) -> Iterator[list[str]]:
        """Return commands that together run these tests. They may keep files in the folder."""

    def check(self, target: str, command: Sequence[str], out: Path) -> None:
        """Run a command under `gfxmatrix check`. Its record and its log go to `out`."""
        in_stack = [_ROCM_STACK, "run", self.stack, "env", *_VARIABLES]
        check = [sys.executable, "-m", "gfxmatrix", "check", "--device", "virtual"]
        options = ["--target", target, "--matrix", _HERE / "matrix.toml", "--out", out]
        with (out / "log").open("a") as log:
            subprocess.run([*in_stack, *check, *options, "--", *command], stdout=log, stderr=log)

    def tests(self, target: str) -> list[str]:
        """Return every test that the program has for a target. That can take it a minute."""
        root = subprocess.check_output([_ROCM_STACK, "path", self.stack], text=True).strip()
        program = Path(root + self.program)
        if not program.exists():
            sys.exit(f"{self.name} is missing. As root, run: {_ROCM_STACK} build {self.stack}")
        key = [file_identity(program), target, *self.listing_arguments()]
        folder = cached_build("test-names", key, lambda made: self._list(target, made))
        return (folder / "names").read_text().splitlines()

    def _list(self, target: str, folder: Path) -> None:
        listing = folder / "listing"
        into_file = ["sh", "-c", 'exec "$@" >"$0"', str(listing)]
        self.check(target, [*into_file, self.program, *self.listing_arguments()], folder)
        names = []
        if listing.exists():
            with listing.open(errors="replace") as lines:
                names = list(dict.fromkeys(self.read_listing(lines)))
            listing.unlink()
        if not names:
            sys.exit(f"{self.name} lists no test for {target}:\n{(folder / 'log').read_text()}")
        (folder / "names").write_text("\n".join(names))


@dataclass(frozen=True)
class GoogleTestSuite(Suite):
    """One of AMD's suites, whose tests have their category in their names."""

    category: str

    def listing_arguments(self) -> list[str]:
        return ["--gtest_list_tests", f"--gtest_filter=*/{self.category}_*"]

    def read_listing(self, lines: Iterable[str]) -> Iterator[str]:
        group = ""
        for line in lines:
            name = line.partition("#")[0].strip()
            if not line.startswith("  "):
                group = name
            elif group.endswith("."):
                yield group + name

    def commands(self, tests: Sequence[str], folder: Path) -> Iterator[list[str]]:
        # A flag file would hold any number of names, but rocblas-test ignores a filter in one.
        for names in textwrap.wrap(" ".join(tests), _MOST_FILTER_BYTES, break_on_hyphens=False):
            yield [self.program, f"--gtest_filter={names.replace(' ', ':')}"]


class BackendOps(Suite):
    """llama.cpp's comparison of each operator with its own CPU back end."""

    def listing_arguments(self) -> list[str]:
        return ["support", "-b", "ROCm0", "--output", "csv"]

    def read_listing(self, lines: Iterable[str]) -> Iterator[str]:
        for row in csv.DictReader(lines):
            if row["supported"] == "1":
                yield f"{row['op_name']}({row['op_params']})"

    def commands(self, tests: Sequence[str], folder: Path) -> Iterator[list[str]]:
        (folder / "operators").write_text("\n".join(tests))
        variables = [f"PROGRAM={self.program}", f"OPERATORS={folder / 'operators'}"]
        pytest = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider"]
        yield ["env", *variables, *pytest, str(_HERE / "backend_ops.py")]


SUITES = (
    GoogleTestSuite("7.2", "/usr/bin/hipsparselt-test", ("gfx942", "gfx950"), "smoke"),
    GoogleTestSuite(
        "7.2",
        "/usr/libexec/rocm/libhipblaslt1-tests/hipblaslt-test",
        ("gfx90a", "gfx1201"),
        "smoke",
    ),
    GoogleTestSuite(
        "7.2", "/usr/libexec/rocm/librocblas5-tests/rocblas-test", ("gfx942", "gfx1100"), "quick"
    ),
    BackendOps(
        "6.4",
        "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops",
        ("gfx90a", "gfx1030", "gfx1100"),
    ),
)
