"""Tells whether a program failed for want of a part of PyTorch that the stand-in lacks.

Most such limits are noted as gaps where the stand-in meets them, and do not come here.
"""

import re

from ..virtual.journal import Kind
from .observation import Observation

_OWN_CHECKS = ("AssertionError", "Failed")
# No code of ours runs where these arise, so there are only the words to go by.
_FROM_NATIVE_CODE = re.compile(
    # The compiler, the linker and the loader, about the files of a ROCm build.
    r"cannot find -l(c10|torch)_hip|lib(c10|torch)_hip\.so: cannot open|cuda_cmake_macros\.h"
    r"|(c10|ATen)/hip/[\w/]+\.(h|cuh)('? file not found|: No such file)"
    # PyTorch's C++, where it goes past the dispatcher, and NVIDIA's runtime in a CUDA build.
    r"|without ATen_cuda library|PyTorch not compiled with CUDA support"
    r"|DispatchStub: missing kernel|Found no NVIDIA driver on your system"
    r"|CUDA driver version is insufficient|no CUDA-capable device"
)


def lacking_part(seen: Observation) -> str:
    """Return the part that the failure comes from, or nothing."""
    # A test's own check may say anything. If it reports a child's error, that is among the events.
    errors = [(one.name, one.detail) for one in seen.events if one.kind is Kind.UNCAUGHT]
    errors.append((seen.exception, seen.said))
    absent = dict.fromkeys(one.name for one in seen.events if one.kind is Kind.ABSENT)
    for text in (text for exception, text in errors if exception not in _OWN_CHECKS):
        if found := _FROM_NATIVE_CODE.search(text):
            return f"a part of PyTorch that needs a real GPU ({found[0]})"
        if name := next((name for name in absent if f"'{name}'" in text), None):
            return f"torch._C.{name}"
    return ""
