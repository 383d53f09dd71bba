"""Turns a matrix and the command line's selectors into cases."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .cases import Case, case_from_id, make_case, on_targets
from .errors import UsageError
from .file import Matrix
from .gemm_layouts import GEMM
from .gemm_logs.files import Log, read_log
from .gemm_logs.grids import logged_grids, notes
from .grids import MAX_CASES, Grid, read_grid
from .matching import MatchIndex, compatible_ids
from .schema import located
from .selectors import select


@dataclass(frozen=True)
class Selection:
    """Each selector that is given replaces the matrix file's own list."""

    targets: Sequence[str] = ()
    suites: Sequence[str] = ()
    libraries: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    stacks: Sequence[str] = ()
    cases: Sequence[str] = ()
    """Whole ids. With any of these, the other selectors do not apply."""
    gemms: Sequence[str] = ()
    """The paths of logs whose GEMMs replace the grids."""


@dataclass(frozen=True)
class _Block:
    """A grid, narrowed to what was chosen."""

    grid: Grid
    stacks: list[str]
    targets: list[str]
    libraries: list[str]
    dtypes: list[str]
    excludable: bool

    @property
    def most_cases(self) -> int:
        cells = len(self.stacks) * len(self.targets) * len(self.libraries) * len(self.dtypes)
        return cells * self.grid.most_points

    def cases(self) -> Iterator[Case]:
        if not (self.stacks and self.targets):
            return
        suite, first = self.grid.suite.name, self.targets[0]
        for library, dtype in itertools.product(self.libraries, self.dtypes):
            for params, implied in self.grid.points(library, dtype):
                for stack in self.stacks:
                    case = make_case(suite, first, library, dtype, params, stack, implied)
                    yield from on_targets(case, self.targets)


def selected_targets(matrix: Matrix, selection: Selection) -> list[str]:
    named = [_case_of(one).target for one in selection.cases] or selection.targets
    chosen = select(named, matrix.vocabulary.table) if named else matrix.targets
    return [str(target) for target in chosen]


def selected_stacks(matrix: Matrix, selection: Selection) -> list[str]:
    """Return the stacks' names. The empty one is the installation that the environment finds."""
    named = [stack for one in selection.cases if (stack := _case_of(one).stack)] or selection.stacks
    return chosen_names(matrix, "stack", named) or [*matrix.vocabulary.stacks] or [""]


def chosen_names(matrix: Matrix, kind: str, given: Sequence[str]) -> list[str] | None:
    return matrix.vocabulary.names(kind, list(given)) if given else None


def expand(matrix: Matrix, selection: Selection | None = None) -> list[Case]:
    """Return the cases, with those that share a worker process next to each other."""
    cases = every_case(matrix, selection)
    if not cases:
        raise UsageError(
            "the selection is empty: no case has these targets, suites, libraries and datatypes "
            "together. `gfxmatrix list` with fewer selectors shows what there is."
        )
    order = {name: position for position, name in enumerate(matrix.vocabulary.table.targets)}
    return sorted(
        cases,
        key=lambda case: (case.stack, order[case.target.split(":")[0]], case.target, case.library),
    )


def every_case(matrix: Matrix, selection: Selection | None = None) -> list[Case]:
    selection = selection or Selection()
    blocks = [_one_case(matrix, one) for one in selection.cases] or list(_blocks(matrix, selection))
    if (count := sum(block.most_cases for block in blocks)) > MAX_CASES:
        raise UsageError(
            f"{matrix.path or 'the matrix'} would expand to {count:,} cases. "
            f"The limit is {MAX_CASES:,}: narrow it, or split it into several files."
        )
    excludes = MatchIndex(matrix.excludes)
    cases: dict[str, Case] = {}
    for block in blocks:
        for case in block.cases():
            if not (block.excludable and matrix.excludes and excludes.find(case)):
                cases.setdefault(case.id, case)
    return list(cases.values())


def gemm_notes(matrix: Matrix, selection: Selection) -> list[str]:
    """Say what was passed over in the logs of GEMMs that the selection reads."""
    return notes(selected_logs(matrix, selection))


def selected_logs(matrix: Matrix, selection: Selection) -> list[Log]:
    """Read the logs whose GEMMs are selected."""
    return [matrix.readings.get(path) or read_log(path) for path in _log_paths(matrix, selection)]


def shard(cases: Sequence[Case], text: str) -> Sequence[Case]:
    """Return the part that `2/4` names: a run of neighbours, so that it starts few workers."""
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    index, count = map(int, found.groups()) if found else (0, 0)
    if not 1 <= index <= count:
        raise UsageError(f"a shard is written like 2/4, not {text!r}.")
    if count > len(cases):
        raise UsageError(f"{len(cases)} cases cannot make {count} shards.")
    return cases[(index - 1) * len(cases) // count : index * len(cases) // count]


def _case_of(case_id: str) -> Case:
    if case_id.count("/") < 3:
        raise UsageError(f"{case_id!r} is not a case id. `gfxmatrix list` prints them.")
    return case_from_id(case_id.strip())


def _one_case(matrix: Matrix, case_id: str) -> _Block:
    case, vocabulary = _case_of(case_id), matrix.vocabulary
    table = {"target": case.target, "library": case.library, "dtype": case.dtype, **case.params}
    with located(case_id):
        suite = vocabulary.suites[vocabulary.names("suite", case.suite)[0]]
        grid = read_grid(table | ({"stack": case.stack} if case.stack else {}), suite, vocabulary)
    targets = [str(target) for target in grid.targets or ()]
    return _Block(grid, grid.stacks or [""], targets, grid.libraries, grid.dtypes, excludable=False)


def _blocks(matrix: Matrix, selection: Selection) -> Iterator[_Block]:
    targets = selected_targets(matrix, selection)
    suites = chosen_names(matrix, "suite", selection.suites)
    libraries = chosen_names(matrix, "library", selection.libraries)
    dtypes = chosen_names(matrix, "dtype", selection.dtypes)
    stacks = selected_stacks(matrix, selection)

    def block(grid: Grid, is_include: bool) -> _Block:
        allowed = None if grid.targets is None else compatible_ids(grid.targets)
        own_targets = [target for target in targets if allowed is None or target in allowed]
        if is_include and grid.targets and not selection.targets:
            own_targets = [str(target) for target in grid.targets]
        # An include rule adds to the file's lists. Only the command line narrows it.
        return _Block(
            grid,
            _among(stacks, grid.stacks),
            own_targets,
            _among(grid.libraries, libraries or (None if is_include else matrix.libraries)),
            _among(grid.dtypes, dtypes or (None if is_include else matrix.dtypes)),
            excludable=not is_include,
        )

    if selection.gemms:
        suites = suites or [GEMM]
        if GEMM not in suites:
            raise UsageError(f"--gemms makes cases of the suite {GEMM}, which --suite leaves out.")
    for name in _among(list(matrix.grids), suites or matrix.suites):
        if not (selection.gemms and name == GEMM):
            yield from (block(grid, is_include=False) for grid in matrix.grids[name])
    logs = selected_logs(matrix, selection)
    for grid, its_targets in logged_grids(logs, targets, matrix.vocabulary):
        yield replace(block(grid, is_include=False), targets=its_targets)
    for grid in matrix.includes:
        if selection.gemms and grid.suite.name == GEMM:
            continue
        if suites is None or grid.suite.name in suites:
            yield block(grid, is_include=True)


def _log_paths(matrix: Matrix, selection: Selection) -> list[Path]:
    if selection.cases:
        return []
    if selection.gemms:
        return list(dict.fromkeys(map(Path, selection.gemms)))
    suites = chosen_names(matrix, "suite", selection.suites) or matrix.suites
    return matrix.gemms if suites is None or GEMM in suites else []


def _among(names: list[str], allowed: list[str] | None) -> list[str]:
    return [name for name in names if allowed is None or name in allowed]
