"""What a ROCm build of PyTorch has and the stand-in lacks. Its use is noted as our limit."""

import functools
import sys
from pathlib import Path
from typing import Any, NoReturn

import torch

from ...virtual.journal import Kind, note
from ..site.sitecustomize import after_import
from .gaps import not_modelled, note_gap, unanswered
from .refusals import no_kernel

_KEYS = ("CUDA", "SparseCUDA", "SparseCsrCUDA", "QuantizedCUDA", "NestedTensorCUDA")


def install() -> None:
    for key in _KEYS:
        _fallbacks().fallback(key, functools.partial(_without_a_kernel, key), False)
    for name, value in list(vars(torch._C).items()):
        if isinstance(value, type) and _is_placeholder(value):
            for method in ("__new__", "__init__"):
                setattr(value, method, unanswered(f"torch._C.{name}"))
    torch._C.__getattr__ = _missing_binding
    after_import("torch.utils.cpp_extension", _note_missing_toolkit)


@functools.cache
def _fallbacks() -> Any:
    """Return the handle that keeps our fallback kernels registered."""
    return torch._C._dispatch_library("IMPL", "_", "")


def _without_a_kernel(key: str, operator: Any, /, *_: Any, **__: Any) -> NoReturn:
    """Refuse an operator that has no kernel for device tensors.

    One that is defined in Python has the same kernels on a GPU. One from C++ may have more there,
    in a ROCm build of PyTorch or of its own package.
    """
    if operator.name() in torch.library._defs:
        raise no_kernel(operator.name(), key)
    raise not_modelled(f"{operator.name()} for the '{key}' back end")


def _is_placeholder(kind: type) -> bool:
    """Tell whether PyTorch made a class only because its build has no GPU."""
    return getattr(vars(kind).get("__init__"), "__qualname__", "").startswith("_dummy_type.")


def _missing_binding(name: str) -> NoReturn:
    """Raise for an attribute that `torch._C` lacks, and note it if a GPU build has it.

    That is no gap, since programs and PyTorch itself probe for many. Only an error about it counts.
    """
    declarations = f"\ndef {name}(", f"\nclass {name}:", f"\nclass {name}("
    if name.startswith(("_cuda", "_nccl")) or any(one in _stub() for one in declarations):
        note(Kind.ABSENT, name)
    raise AttributeError(f"module 'torch._C' has no attribute {name!r}", name=name)


@functools.cache
def _stub() -> str:
    """Return the type stub of `torch._C`, which has the names of every build."""
    return (Path(torch.__file__).parent / "_C/__init__.pyi").read_text(encoding="utf-8")


def _note_missing_toolkit() -> None:
    module: Any = sys.modules["torch.utils.cpp_extension"]

    def noting(find: Any, *parts: str) -> Any:
        try:
            return find(*parts)
        except OSError:
            note_gap("a C++ extension for the GPU", "it needs ROCm, and a ROCm build of PyTorch")
            raise

    for name in ("_join_cuda_home", "_join_rocm_home"):
        setattr(module, name, functools.partial(noting, getattr(module, name)))
