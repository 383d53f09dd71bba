"""Inside a worker: runs one test function, and says what it saw. The controller judges that."""

import inspect
import os
import traceback
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gfxmatrix.matrix.outcomes import UNANSWERED, WORKING, Evidence

from ..common.failures import CaseError, LibraryError
from ..common.inputs import Inputs
from ..common.messages import Call, Controller
from ..common.redaction import secret_variables
from ..inject.site.sitecustomize import own_line
from ..judge.observation import End, Observation
from .device import Device
from .observer import ending_of

if TYPE_CHECKING:
    from .session import Session

_TRITONS_COMPILE = ("triton.compiler.compiler", "compile")
_SKIPS = ("builtins.Skipped", "_pytest.outcomes.XFailed", "unittest.case.SkipTest")


class Caller:
    """Runs the tests of one worker."""

    def __init__(self, device: Device, controller: Controller) -> None:
        self._device, self._controller = device, controller
        self._session: Session | None = None
        self._inputs: Inputs | None = None
        self._environment: dict[bytes, bytes] = {}
        self._seen: Observation | None = None

    def run(self, call: Call) -> Observation:
        """Run a test. The controller adds the device's events to what is returned."""
        device, self._seen = self._device, None
        if call.runs_users_code and not self._inputs:
            self._inputs = Inputs()
        with device.running(call):
            try:
                if call.only_teardown and self._session:
                    self._session.tear_down()
                    self._end_phase("call", None)
                elif call.node:
                    self._run_with_fixtures(call)
                else:
                    self._run_alone(call)
            except BaseException as error:  # pytest's skip and fail are not Exceptions
                self._end_phase("call", error)
            seen = self._seen or Observation(End.BROKEN, "pytest did not call the test")
            seen.notes = device.fields
            return seen

    def _run_alone(self, call: Call) -> None:
        function, takes_gpu = _function(self._device.load_tests(call.module), call.function)
        self._end_phase("setup", None)
        self._run_body(function, call.arguments | ({"gpu": self._device} if takes_gpu else {}))
        self._end_phase("call", None)

    def _run_with_fixtures(self, call: Call) -> None:
        assert call.node
        with self._device.importing_users_code():
            if not self._session:
                from .session import Session  # only now, since pytest is slow to import

                self._session = Session(call.node, self._device, self._run_body)
            self._session.collect(call.node)
        if mark := self._session.run(call, self._end_phase):
            self._controller.send("xfail", mark)

    def _run_body(self, function: Callable[..., object], arguments: Mapping[str, Any]) -> None:
        returned = function(**arguments)
        if (
            inspect.isawaitable(returned)
            or inspect.isasyncgen(returned)
            or inspect.isgenerator(returned)
        ):
            raise TypeError("gfxmatrix cannot run a test that is `async` or that yields")
        if isinstance(returned, bool | np.bool_) and not returned:
            raise AssertionError("the test returned False. Use `assert`, as pytest advises")
        self._check_device()

    def _check_device(self) -> None:
        if not self._device.is_virtual:
            self._device.synchronize()  # a kernel may still be running, and yet fault
        self._device.check_every_guard()

    def _end_phase(self, phase: str, error: BaseException | None) -> None:
        """Take in how a setup, a call or a teardown ended. A call with subtests ends many times."""
        self._tell_controller()
        before = self._seen
        if error is None:
            if phase == "call" and not before:
                self._seen = Observation(End.SUCCEEDED, declared=self._device.on_success)
            return
        seen = self._observed(error)
        has_failed = before is not None and before.end not in (End.SUCCEEDED, End.SKIPPED)
        if phase != "call" and seen.end is End.FAILED and not seen.declared:
            seen.end, seen.summary = End.BROKEN, f"{seen.summary} (in its {phase})"
            if before and has_failed:  # which an expectation may allow, unlike this error
                said = before.declared.message if before.declared else before.summary
                seen.summary += f", after: {said}"
        elif has_failed:
            return
        self._seen = seen

    def _observed(self, error: BaseException) -> Observation:
        try:
            seen = _of_exception(error, self._device)
            is_mild = seen.declared and seen.declared.outcome in WORKING | UNANSWERED
            if seen.end is End.SKIPPED or is_mild:  # leaving early excuses no stray write
                self._device.check_every_guard()
        except Exception as second:
            return _of_exception(second, self._device)
        return seen

    def _tell_controller(self) -> None:
        """Send the files that a user's code has read, and the secrets that it has set."""
        if not self._inputs:
            return
        if inputs := self._inputs.new():
            self._controller.send("inputs", inputs)
        # Decoding os.environ for each case would cost more than the rest of the case.
        if (now := vars(os.environ)["_data"]) != self._environment:
            self._environment = dict(now)
            self._controller.send("secrets", secret_variables(os.environ))


@cache
def _function(module: ModuleType, name: str) -> tuple[Callable[..., object], bool]:
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part)
        found = found() if inspect.isclass(found) else found
    return found, "gpu" in inspect.signature(found).parameters


def _of_exception(error: BaseException, device: Device) -> Observation:
    trace = error.__traceback__
    if isinstance(error, CaseError | LibraryError):
        seen = Observation(End.FAILED, location=own_line(trace), origin=Evidence.DISPATCHED)
        seen.declared = ending_of(device.diagnose(error))
        return seen
    kind = f"{type(error).__module__}.{type(error).__name__}"
    if kind in _SKIPS:
        return Observation(End.SKIPPED, str(error))
    if kind == "_pytest.fixtures.FixtureLookupError":
        return Observation(End.FAILED, f"there is no fixture {vars(error)['argname']!r}")
    printed = device.printed()
    return Observation(
        End.FAILED,
        summary=str(error).strip() or traceback.extract_tb(trace)[-1].line or "",
        exception="AssertionError" if isinstance(error, AssertionError) else type(error).__name__,
        location=own_line(trace),
        said=printed + _messages(error),
        native=printed + "".join(traceback.format_exception(error)),
        origin=Evidence.COMPILED if _is_from_triton_compiler(error) else Evidence.NONE,
    )


def _is_from_triton_compiler(error: BaseException) -> bool:
    """Go by where it was raised, since a pass that fails raises a plain RuntimeError."""
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == _TRITONS_COMPILE
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _messages(error: BaseException | None) -> str:
    if error is None:
        return ""
    return f"{_messages(error.__cause__)}\n{type(error).__name__}: {error}"
