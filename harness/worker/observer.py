"""Inside a worker: what has happened in the current case, and what its result will say."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Outcome

from ..common.failures import CaseError, LibraryError
from ..common.messages import Controller, Ending
from ..virtual.journal import LAUNCHES, Event, Journal


def logged_kernels(printed: str) -> list[str]:
    """What the BLAS libraries print under TENSILE_DB=0x8000."""
    return re.findall(r"^Running kernel: (\w+)", printed, re.MULTILINE)


class Observer:
    def __init__(self, controller: Controller, journal: Journal | None) -> None:
        self._controller, self._journal = controller, journal
        self._missing_kernels: dict[str, str] = {}
        self._begin({})

    def _begin(self, fatal_steps: Mapping[str, Ending]) -> None:
        self.fields: dict[str, Any] = {}
        self._fatal_steps = fatal_steps
        self._forgotten = 0
        if self._journal:
            self._journal.clear()

    def events(self) -> list[Event]:
        """What the virtual device saw in this case. A real one tells nothing."""
        return self._journal.events() if self._journal else []

    @property
    def executed(self) -> bool:
        """Whether every kernel of this case really ran, so that its numbers mean something."""
        return not any(event.kind in ("recorded", "unmodelled") for event in self.events())

    def printed(self) -> str:
        """What this process has printed in this case, native code included."""
        return self._controller.printed()

    def kernels(self) -> list[str]:
        """Those launched since `forget_kernels`. On hardware, those that a library has logged."""
        if self._journal:
            return [one.name for one in self.events() if one.kind in LAUNCHES][self._forgotten :]
        return logged_kernels(self.printed())[self._forgotten :]

    def forget_kernels(self) -> None:
        self._forgotten += len(self.kernels())

    def note(self, **fields: Any) -> None:
        """Set keys of the result. They survive a crash. `details` and `versions` add up."""
        for key in ("details", "versions"):
            if key in fields:
                fields[key] = self.fields.get(key, {}) | fields[key]
        self.fields.update(fields)
        self._controller.note(fields)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work whose notes are not about this case, except for the versions that it finds."""
        before = dict(self.fields)
        try:
            yield
        finally:
            self.fields = before | {"versions": self.fields.get("versions", {})}

    @contextmanager
    def step(self, name: str, same_for_every_case: bool = False) -> Iterator[None]:
        """Work in which a library may abort the process.

        If it does, the case starts again in a new worker, and gets a CaseError here instead.
        So do later cases, if the cause was missing kernels or the step does not depend on the case.
        """
        if death := self._fatal_steps.get(name):
            raise CaseError(death.outcome, death.message, **death.fields)
        self._controller.step(name, same_for_every_case)
        try:
            yield
        finally:
            self._controller.step("", False)

    @contextmanager
    def remembering_missing_kernels(self, library: str) -> Iterator[None]:
        """For a library that names a missing file once, and afterwards says "invalid value"."""
        try:
            yield
        except LibraryError as error:
            printed = self.printed()
            if "TensileLibrary" in classify(printed).message:
                self._missing_kernels[library] = printed
            else:
                error.printed_earlier = self._missing_kernels.get(library, "")
            raise

    def diagnose(self, error: CaseError | LibraryError) -> CaseError:
        if isinstance(error, CaseError):
            return error
        native = error.printed_earlier + self.printed()
        diagnosis = classify(f"{native}\n{error}")
        cause = diagnosis.message
        if diagnosis.outcome is Outcome.FAILED:
            cause = next((line for line in native.splitlines() if "error" in line.lower()), "")[
                :400
            ]
        message = str(error) if cause in str(error) else f"{cause} ({error})"
        return CaseError(diagnosis.outcome, message, native=native, **diagnosis.fields)
