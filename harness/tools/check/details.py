"""What a check's result says about kernels, beside its outcome."""

from collections import Counter
from typing import Any

import msgspec

from ...judge.account import kernel_failures
from ...judge.observation import Observation, Where
from ...judge.statuses import library_statuses
from ...judge.symbols import demangled
from ...virtual.journal import LAUNCHES, Kind

_MOST_ERROR = 2000
_MOST_STATUSES = 10
_NOT_CHECKED = {
    Kind.RECORDED: "These kernels were launched but not executed",
    Kind.CANDIDATE: "Autotuning kept the numbers of one candidate, and a GPU may choose another",
    Kind.UNDECIDED: "Autotune candidates were not seen to agree, and only one's numbers count",
    Kind.UNTRIED: "Some autotune candidates were not executed",
}
_STAND_IN = "PyTorch's own operators ran on the CPU"


def details_of(seen: Observation) -> dict[str, Any]:
    """Return the `details` of a result. docs/check.md describes them."""
    launches = [event for event in seen.events if event.kind in LAUNCHES]
    # On hardware, Triton's hook counts its launches, and the runtime's log names them again.
    counted = Counter(one.name for one in launches if one.detail != "logged")
    details = {
        "kernels": dict(counted | Counter({one.name: 1 for one in launches})),
        "failed_kernels": _failures(seen, Kind.KERNEL_FAILED),
        "rejected_candidates": _failures(seen, Kind.REJECTED),
        "launches": [
            {"kernel": one.name, "arguments": msgspec.json.decode(one.detail)}
            for one in dict.fromkeys(one for one in seen.events if one.kind is Kind.ARGUMENTS)
        ],
        "gemms": list(dict.fromkeys(one.detail for one in seen.events if one.kind is Kind.GEMM)),
        "library_errors": [one.text for one in library_statuses(seen.events)[:_MOST_STATUSES]],
        "not_checked": _not_checked(seen) if seen.where is Where.VIRTUAL else {},
    }
    return {key: value for key, value in details.items() if value}


def _failures(seen: Observation, kind: Kind) -> list[dict[str, str]]:
    return [
        msgspec.to_builtins(failure) | {"text": failure.text[-_MOST_ERROR:]}
        for failure in kernel_failures(seen, kind)
    ]


def _not_checked(seen: Observation) -> dict[str, list[str]]:
    """Return each remark that applies, with the kernels that it is about."""
    remarks: dict[str, list[str]] = {}
    for kind, remark in _NOT_CHECKED.items():
        if names := dict.fromkeys(event.name for event in seen.events if event.kind is kind):
            remarks[remark] = [demangled(name) for name in names]
    for event in seen.events:
        if event.kind is Kind.STAND_IN:
            remarks[_STAND_IN] = []
            if event.detail:
                remarks[f"gfxmatrix has not been tested with PyTorch {event.detail}"] = []
    return remarks
