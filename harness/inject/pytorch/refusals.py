"""Calls that PyTorch's CPU kernels take and its GPU kernels refuse.

The datatypes follow PyTorch's own table of its operators (`op_db`, with `dtypesIfROCM`).
Which devices an operator has kernels for is read from the installed PyTorch's declarations.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import torch
import torchgen

from .gaps import not_modelled
from .precision import NARROW

Check = Callable[[str, dict[str, Any]], None]

_WITHOUT_INTEGERS = re.compile(
    r"(b?mm|addmm|addbmm|baddbmm|addmv|v?dot|convolution|avg_pool[23]d)_?|_addmm_activation"
    r"|max_pool[23]d_with_indices|_?upsample_bi(linear|cubic)2d(_aa)?"
)


def require(holds: bool, message: str) -> None:
    """Raise as the checks in PyTorch's GPU code do."""
    if not holds:
        raise RuntimeError(message)


def no_kernel(operator: str, key: str) -> NotImplementedError:
    """Return the dispatcher's error for an operator that has no kernel for a dispatch key."""
    return NotImplementedError(
        f"Could not run '{operator}' with arguments from the '{key}' backend."
    )


def check_of(operator: str, key: str) -> Check | None:
    """Return the function that raises if a GPU would refuse these arguments of an operator."""
    name, keys = operator.partition(".")[0], _declared_keys(operator)
    serves_a_gpu = key in keys or any(one.startswith("Composite") for one in keys)
    if key.replace("CUDA", "CPU") in keys and not serves_a_gpu:

        def refuse(*_: object) -> NoReturn:
            raise no_kernel(f"aten::{operator}", key)

        return refuse
    if _WITHOUT_INTEGERS.fullmatch(name):
        return _refuse_integers
    if name in ("native_layer_norm", "native_group_norm", "native_batch_norm"):
        return _refuse_mixed_types
    if name.startswith(("_fft_", "linalg_lu")):
        return _leave_unanswered
    return None


def _declared_keys(operator: str) -> set[str]:
    """Return the dispatch keys that any build has kernels for, and other words of the entry.

    Parsing the whole file as YAML would take longer than most tests.
    """
    if (start := _declarations().find(f"- func: {operator}(")) < 0:
        return set()
    entry = re.sub("#.*", "", _declarations()[start : _declarations().find("\n- func:", start)])
    delegate = re.search(r"structured_delegate: (\S+)", entry)
    own = set(re.findall(r"\w+", entry.partition("dispatch:")[2]))
    return own | _declared_keys(delegate[1]) if delegate else own


@cache
def _declarations() -> str:
    file = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    return file.read_text(encoding="utf-8")


def _leave_unanswered(name: str, values: dict[str, Any]) -> None:
    """Only a GPU has these forms, and the CPU's error would read as the program's mistake."""
    if values.get("pivot") is False:
        raise not_modelled(f"aten::{name} without pivoting")
    if name.startswith("_fft_") and values["self"].dtype in (torch.float16, torch.complex32):
        raise not_modelled(f"aten::{name} in 16 bits")


def _refuse_integers(name: str, values: dict[str, Any]) -> None:
    """Refuse fp8 too. A GPU has other operators for products of both."""
    tensors = [one for key, one in values.items() if isinstance(one, torch.Tensor) and key != "out"]
    first = tensors[0]
    has_kernel = first.is_complex() or (first.is_floating_point() and first.dtype.itemsize > 1)
    if not has_kernel and all(one.numel() and one.layout == torch.strided for one in tensors):
        raise NotImplementedError(f"\"{name}_cuda\" not implemented for '{_type_name(first)}'")


def _refuse_mixed_types(name: str, values: dict[str, Any]) -> None:
    """On a GPU, only batch normalisation takes fp32 weights with a 16-bit input."""
    source = values["input"]
    allowed = [source.dtype]
    if name == "native_batch_norm" and source.dtype in NARROW:
        allowed.append(torch.float32)
    for weights in (values.get("weight"), values.get("bias")):
        if weights is not None and weights.dtype not in allowed:
            expected, found = _type_name(source), _type_name(weights)
            raise RuntimeError(f"expected scalar type {expected} but found {found}")


def _type_name(tensor: Any) -> str:
    """Return a datatype as PyTorch's errors spell it, such as `Half`."""
    return str(tensor.type()).rpartition(".")[2].removesuffix("Tensor")
