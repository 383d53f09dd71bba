"""Calls ROCm's C libraries through ctypes.

AMD's Python bindings are no use here. They lack rocBLAS and MIGraphX, and hipBLASLt and hipSPARSELt
look for their kernels beside a loaded file that has their name, which a binding's module does.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...common.failures import LibraryError


class StatusError(LibraryError):
    """A function returned a status other than success."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Binding:
    """A library whose functions share a prefix, and return a status that is 0 for success."""

    library: ctypes.CDLL
    prefix: str
    status_name: Callable[[int], str] = str

    def call(self, function: str, *arguments: Any) -> None:
        """Call a function. A Python int is passed as a C int, so wrap anything wider."""
        self.check(function, self.library[self.prefix + function](*arguments))

    def make(self, function: str, *arguments: Any) -> ctypes.c_void_p:
        """Call a function whose first argument receives a pointer, and return that pointer."""
        made = ctypes.c_void_p()
        self.call(function, ctypes.byref(made), *arguments)
        return made

    def check(self, function: str, status: int) -> None:
        if status:
            message = f"{self.prefix}{function} returned {self.status_name(status)}"
            raise StatusError(message, status)


def dotted_version(number: int) -> str:
    """Unpack a version as hipBLASLt and hipSPARSELt pack theirs."""
    return f"{number // 100000}.{number // 100 % 1000}.{number % 100}"
