"""Calls a function on many virtual devices, at the cost of a fork each."""

import ctypes
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.matrix.targets import TargetTable

from ..common.forks import Died, cores, in_forks
from ..inject import protocol
from ..inject.site import sitecustomize
from ..rocm.installation import find_installation
from ..virtual.controls import before_first_launch
from ..virtual.discovery.in_process import redirect_this_process
from ..virtual.environment import device_variables, program_variables
from ..virtual.journal import Journal, Kind

Answer = TypeVar("Answer")


def on_each_device(
    function: Callable[[TargetId], Answer],
    targets: Sequence[TargetId],
    table: TargetTable,
    seconds: float = 0,
    launches_seldom: bool = False,
) -> list[Answer | Died]:
    """Call the function on each target's virtual device, and return the answers in order.

    Each call has a process to itself, so what a module works out as it loads is never stale.
    With `launches_seldom` the emulator, which is slow to build, waits for the first launch.
    """
    installation = find_installation()

    def call(target: TargetId) -> tuple[Answer, list[str]]:
        facts = table[str(target)]
        with closing(Journal()) as journal:
            device = facts, str(target), installation, journal.path
            os.environ.update(program_variables(*device, executes=not launches_seldom))
            redirect_this_process()
            ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"], ctypes.RTLD_GLOBAL)
            if launches_seldom:
                before_first_launch(lambda: os.environ.update(device_variables(*device)))
            protocol.watch_this_process(facts, journal.path)
            answer = function(target)
            if gap := next((event for event in journal.events() if event.kind is Kind.GAP), None):
                raise UsageError(f"the virtual device does not model {gap.name} {gap.detail}")
        return answer, [hook for hook in sitecustomize.HOOKS.values() if hook in sys.modules]

    def answer_of(reply: Any) -> Any:
        return reply if isinstance(reply, Died) else reply[0]

    # The first calls show which of PyTorch and Triton the code needs. The rest inherit them.
    first = in_forks(call, targets[: cores()], cores(), seconds)
    if rest := targets[cores() :]:
        for hook in () if isinstance(first[0], Died) else first[0][1]:
            importlib.import_module(hook)
    return [*map(answer_of, first), *map(answer_of, in_forks(call, rest, cores(), seconds))]
