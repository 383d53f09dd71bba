"""Inside a worker: what has happened in the current case, and what its result will say."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import msgspec

from gfxmatrix.matrix.classify import classify
from gfxmatrix.matrix.outcomes import Cause, Outcome

from ..common.failures import CaseError, LibraryError
from ..common.messages import Controller, Ending, Fields, Notes, Step
from ..virtual.journal import LAUNCHES, UNEXECUTED, Event, Journal

_MOST_CAUSE = 400


def logged_kernels(printed: str) -> list[str]:
    """Return the kernels that the BLAS libraries name under TENSILE_DB=0x8000."""
    return re.findall(r"^Running kernel: (\w+)", printed, re.MULTILINE)


def checked_notes(given: Mapping[str, Any]) -> Fields:
    """Return the keys of a result as plain data. Raise if a test may not set them so."""
    for key in given.keys() - Notes.__annotations__.keys():
        allowed = ", ".join(["outcome", "message", *Notes.__annotations__])
        raise TypeError(f"a test cannot set `{key}` in its result. It can set: {allowed}")
    plain = msgspec.to_builtins(given, str_keys=True, enc_hook=_plain)
    return cast(Fields, msgspec.convert(plain, Notes))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def ending_of(error: CaseError) -> Ending:
    """Return the ending that a test declared by raising this."""
    given = dict(error.fields)
    cause, outcome = given.pop("cause", None), Outcome(error.outcome)
    ending = Ending(outcome, str(error.message), checked_notes(given))
    has_cause = cause and outcome is Outcome.NOT_RUN
    return ending.with_fields({"cause": Cause(cause)}) if has_cause else ending


class Observer:
    """The part of the `gpu` fixture that watches a case and takes its notes."""

    def __init__(self, controller: Controller, journal: Journal | None) -> None:
        self._controller, self._journal = controller, journal
        self._missing_kernels: dict[str, str] = {}
        self._begin({})

    def _begin(self, fatal_steps: Mapping[str, Ending]) -> None:
        self.fields = Fields()
        self.on_success: Ending | None = None
        """What the test has said that it ends as if it returns."""
        self._step = Step()
        self._fatal_steps = fatal_steps
        self._forgotten = 0
        if self._journal:
            self._journal.clear()

    def events(self) -> list[Event]:
        """Return what the virtual device saw in this case. A real one tells nothing."""
        return self._journal.events() if self._journal else []

    @property
    def executed(self) -> bool:
        """Whether every kernel of this case really ran, so that its numbers mean something."""
        return not any(event.kind in UNEXECUTED for event in self.events())

    def printed(self) -> str:
        """Return what this process has printed in this case, native code included."""
        return self._controller.printed()

    def kernels(self) -> list[str]:
        """Return those launched since `forget_kernels`. On hardware: those that a library logs."""
        if self._journal:
            return [one.name for one in self.events() if one.kind in LAUNCHES][self._forgotten :]
        return logged_kernels(self.printed())[self._forgotten :]

    def forget_kernels(self) -> None:
        self._forgotten += len(self.kernels())

    def note(self, outcome: Outcome | None = None, message: str = "", **given: Any) -> None:
        """Set keys of the result. They survive a crash. `details` and `versions` add up.

        `outcome` and `message` apply only if the test then returns.
        """
        fields = checked_notes(given)
        if "details" in fields:
            fields["details"] = self.fields.get("details", {}) | fields["details"]
        if "versions" in fields:
            fields["versions"] = self.fields.get("versions", {}) | fields["versions"]
        if outcome or message:
            so_far = self.on_success or Ending(Outcome.PASS, "")
            outcome, message = Outcome(outcome or so_far.outcome), str(message or so_far.message)
            self.on_success = Ending(outcome, message)
        self.fields.update(fields)
        self._controller.send("notes", self.fields)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Discard the notes of the work inside, except for the versions that it finds."""
        before, on_success = self.fields.copy(), self.on_success
        try:
            yield
        finally:
            self.fields = before | Fields(versions=self.fields.get("versions", {}))
            self.on_success = on_success
            self._controller.send("notes", self.fields)

    @contextmanager
    def step(
        self, name: str, same_for_every_case: bool = False, loading: str = ""
    ) -> Iterator[None]:
        """Mark work in which a library may abort the process.

        If it does, the case starts again in a new worker, and gets a CaseError here instead.
        So do later cases, if the cause was missing kernels or the step does not depend on the case.
        """
        if death := self._fatal_steps.get(name):
            raise CaseError(death.outcome, death.message, **death.fields)
        outer, self._step = self._step, Step(name, same_for_every_case, loading)
        self._controller.send("step", self._step)
        try:
            yield
        finally:
            self._step = outer
            self._controller.send("step", outer)

    @contextmanager
    def remembering_missing_kernels(self, library: str) -> Iterator[None]:
        """Keep the output of a library that names a missing file once, for its later errors."""
        try:
            yield
        except LibraryError as error:
            printed = self.printed()
            if classify(printed).outcome is Outcome.MISSING_KERNELS:
                self._missing_kernels[library] = printed
            else:
                error.printed_earlier = self._missing_kernels.get(library, "")
            raise

    def diagnose(self, error: CaseError | LibraryError) -> CaseError:
        """Return a library's error as an outcome, by its status and what the library printed."""
        if isinstance(error, CaseError):
            return error
        native = error.printed_earlier + self.printed()
        diagnosis = classify(f"{native}\n{error}")
        cause = diagnosis.message
        if diagnosis.outcome is Outcome.FAILED:
            lines = native.splitlines()
            cause = next((line for line in lines if "error" in line.lower()), "")[:_MOST_CAUSE]
        message = str(error) if cause in str(error) else f"{cause} ({error})"
        return CaseError(diagnosis.outcome, message, native=native, **diagnosis.fields)
