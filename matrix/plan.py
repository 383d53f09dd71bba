"""The jobs of a night, as a GitHub Actions matrix."""

import itertools
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from .cases import Case
from .errors import UsageError
from .expansion import Selection, expand
from .file import Matrix
from .schema import Stack, as_list
from .target_id import file_name_of

MAX_JOBS = 256  # GitHub's limit for one matrix
# GitHub promises 14 GB of disk, and AMD's complete images are larger. This one is Debian's, so its
# apt knows where `gfxmatrix stack add` can fetch Debian's ROCm.
SMALL_IMAGE = "python:3.12-slim-bookworm"
_WITHOUT_ROCM = ("triton", "hip")

Device = Literal["hardware", "virtual"]


class Job(msgspec.Struct):
    name: str
    """Unique, and fit to be part of an artifact's name."""
    target: str
    device: Device
    runner: list[str]
    container: str
    """Empty for a job that uses the runner's own software."""
    install: Literal["run", "virtual"]
    """The extra of gfxmatrix that the job needs."""
    cases: int
    args: str
    """For `gfxmatrix run`, quoted as for a shell."""
    rocm: str = ""
    """Likewise for `gfxmatrix stack add`, if the job is to fetch ROCm first."""


class Plan(msgspec.Struct):
    include: Annotated[list[Job], msgspec.Meta(min_length=1)]


def make_plan(matrix: Matrix, selection: Selection, virtual_only: bool = False) -> Plan:
    """Plan one job for each target and stack, or several where it has many cases."""
    if selection.cases:
        raise UsageError("a plan is made of whole targets. Run one case with `gfxmatrix run`.")
    places: dict[tuple[str, str], list[Case]] = {}
    for case in expand(matrix, selection):
        places.setdefault((case.target, case.stack), []).append(case)
    jobs: list[Job] = []
    for (target, stack), cases in places.items():
        if matrix.includes:  # naming a target, as its job will, can bring in cases of these rules
            own = replace(selection, targets=[target], stacks=[stack] if stack else [])
            cases = expand(matrix, own)
        labels = None if virtual_only else matrix.runners.get(target.partition(":")[0])
        jobs += _jobs(matrix, _common_arguments(matrix, selection), cases, labels)
        if len(jobs) > MAX_JOBS:
            raise UsageError(
                f"the plan has more than the {MAX_JOBS} jobs that GitHub allows in a matrix. "
                "Raise plan.cases_per_shard, or select fewer targets."
            )
    return Plan(jobs)


def _common_arguments(matrix: Matrix, selection: Selection) -> list[str]:
    words = ["--matrix", str(matrix.path)] if matrix.path else []
    for flag, names in (
        ("--suite", selection.suites),
        ("--library", selection.libraries),
        ("--dtype", selection.dtypes),
    ):
        if names:
            words += [flag, ",".join(names)]
    return words + [word for path in selection.gemms for word in ("--gemms", path)]


def _jobs(
    matrix: Matrix, common: list[str], cases: list[Case], labels: list[str] | None
) -> Iterator[Job]:
    """Yield the jobs for the cases of one target and stack. `labels` name its GPU runner."""
    settings, target, stack_name = matrix.plan, cases[0].target, cases[0].stack
    stack = matrix.vocabulary.stacks.get(stack_name, Stack())
    container = settings.container if stack.container is None else stack.container
    if labels:
        container = ""
    fetch = stack.add_arguments(target) if stack.release else []
    # A GPU runner has its own ROCm, and so has an image that the user names, unless told otherwise.
    wants_rocm = container is None or settings.release or settings.url
    needs_rocm = any(case.library not in _WITHOUT_ROCM for case in cases)
    if not labels and stack == Stack() and wants_rocm and needs_rocm:
        usual = Stack(release=settings.release, source=settings.source, url=settings.url)
        fetch = usual.add_arguments(target)
    if fetch and matrix.path:  # which may describe the target
        fetch += ["--matrix", str(matrix.path)]
    shards = -(-len(cases) // settings.cases_per_shard)
    devices: list[Device] = ["hardware"] if labels else ["virtual"]
    if labels and settings.self_check:
        devices.append("virtual")  # on the same runner, so with the same builds
    for device, index in itertools.product(devices, range(1, shards + 1)):
        parts = [file_name_of(target), stack_name, device]
        args = ["--stack", stack_name] if stack_name else []
        if shards > 1:
            parts.append(f"{index}of{shards}")
            args += ["--shard", f"{index}/{shards}"]
        name = "-".join(filter(None, parts))
        # A virtual device is the product that was named, so the job must name it too.
        selector = matrix.selector_of(target) if device == "virtual" else target
        args = [*common, "--target", selector, "--device", device, "--job", name, *args]
        yield Job(
            name,
            target,
            device,
            runner=labels or as_list(settings.hosted_runner),
            container=SMALL_IMAGE if container is None else container,
            install="run" if labels else "virtual",
            cases=index * len(cases) // shards - (index - 1) * len(cases) // shards,
            args=shlex.join([*args, "-n", "auto"]),
            rocm=shlex.join(fetch),
        )


def read_plan(path: Path) -> Plan:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Plan)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not the output of `gfxmatrix plan`: {error}.") from error
