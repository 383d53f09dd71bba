"""The jobs of a night, as a GitHub Actions matrix."""

import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from .errors import UsageError
from .expansion import Selection, expand
from .file import Matrix
from .schema import as_list
from .target_id import file_name_of

MAX_JOBS = 256  # GitHub's limit for one matrix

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


class Plan(msgspec.Struct):
    include: list[Job]


def make_plan(matrix: Matrix, selection: Selection, virtual_only: bool = False) -> Plan:
    """One job for each target and stack, or several where it has many cases."""
    if selection.cases:
        raise UsageError("a plan is made of whole targets. Run one case with `gfxmatrix run`.")
    sizes = Counter((case.target, case.stack) for case in expand(matrix, selection))
    settings = matrix.plan
    common = ["--matrix", str(matrix.path)] if matrix.path else []
    for flag, names in (
        ("--suite", selection.suites),
        ("--library", selection.libraries),
        ("--dtype", selection.dtypes),
    ):
        common += [flag, ",".join(names)] if names else []

    common += [word for path in selection.gemms for word in ("--gemms", path)]

    jobs = []
    for target, stack in sizes:
        # What the job will select: naming a target can bring in cases of an include rule.
        own = replace(selection, targets=[target], stacks=[stack] if stack else [])
        size = len(expand(matrix, own)) if matrix.includes else sizes[target, stack]
        shards = -(-size // settings.cases_per_shard)
        labels = None if virtual_only else matrix.runners.get(target.partition(":")[0])
        devices: list[Device] = ["hardware"] if labels else ["virtual"]
        if labels and settings.self_check:
            devices.append("virtual")  # on the same runner, so with the same builds
        for device in devices:
            for index in range(1, shards + 1):
                parts = (file_name_of(target), stack, device, f"{index}of{shards}" * (shards > 1))
                name = "-".join(filter(None, parts))
                args = [*common, "--target", target, "--device", device, "--job", name]
                args += ["--stack", stack] if stack else []
                args += ["--shard", f"{index}/{shards}"] if shards > 1 else []
                jobs.append(
                    Job(
                        name,
                        target,
                        device,
                        runner=labels or as_list(settings.hosted_runner),
                        container="" if labels else settings.container,
                        install="run" if labels else "virtual",
                        cases=index * size // shards - (index - 1) * size // shards,
                        args=shlex.join([*args, "-n", "auto"]),
                    )
                )
        if len(jobs) > MAX_JOBS:
            raise UsageError(
                f"the plan has more than the {MAX_JOBS} jobs that GitHub allows in a matrix. "
                "Raise plan.cases_per_shard, or select fewer targets."
            )
    return Plan(jobs)


def read_plan(path: Path) -> Plan:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Plan)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not the output of `gfxmatrix plan`: {error}.") from error
