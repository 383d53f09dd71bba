"""Calls that PyTorch's CPU kernels take and its GPU kernels refuse.

The datatypes follow PyTorch's own table of its operators (`op_db`, with `dtypesIfROCM`).
"""

import re
from collections.abc import Callable
from typing import Any

import torch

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


def check_of(name: str) -> Check | None:
    """Return the function that raises if a GPU would refuse these arguments of an operator."""
    if _WITHOUT_INTEGERS.fullmatch(name):
        return _refuse_integers
    if name in ("native_layer_norm", "native_group_norm", "native_batch_norm"):
        return _refuse_mixed_types
    return None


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
