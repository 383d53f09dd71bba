"""Sparse device tensors, which are made of dense ones: their indices and their values."""

from collections.abc import Callable
from typing import Any

import torch

from .memory import kernel_for, operator_named

KEYS = {"SparseCPU": "SparseCUDA", "SparseCsrCPU": "SparseCsrCUDA"}
# These only make, give or rearrange the parts, so the CPU's kernels serve any device.
_OF_THE_PARTS = """
    _coalesced_ _dimI _dimV _indices _nnz _sparse_coo_tensor_with_dims
    _sparse_coo_tensor_with_dims_and_tensors _values ccol_indices col_indices copy_
    copy_sparse_to_sparse_ crow_indices dense_dim empty.memory_format empty_like indices
    is_coalesced resize_ resize_as_sparse_ row_indices sparse_dim sparse_resize_
    sparse_resize_and_clear_ values
"""


def shared_kernel(name: str, cpu_key: str) -> Callable[..., Any] | None:
    """Return the CPU's kernel, if it works on a device tensor as it is."""
    if name not in _OF_THE_PARTS.split():
        return None
    return lambda *args, **kwargs: kernel_for(operator_named(name), cpu_key)(*args, **kwargs)


def is_sparse(tensor: Any) -> bool:
    return bool(tensor.layout != torch.strided)


def with_parts(tensor: Any, move: Callable[[Any], Any]) -> Any:
    """Return a sparse tensor whose parts are those of this one, moved."""
    tensor = tensor.detach()
    if tensor.is_sparse:
        indices, values = move(tensor._indices()), move(tensor._values())
        options = {"is_coalesced": tensor.is_coalesced()}
        return torch.ops.aten._sparse_coo_tensor_unsafe(
            indices, values, tensor.shape, **options, **_like(values, tensor.layout)
        )
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        parts = tensor.crow_indices(), tensor.col_indices(), tensor.values()
    else:
        parts = tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    *indices, values = map(move, parts)
    make = torch.ops.aten._sparse_compressed_tensor_unsafe
    return make(*indices, values, tensor.shape, **_like(values, tensor.layout))


def _like(values: Any, layout: Any) -> dict[str, Any]:
    return {"dtype": values.dtype, "device": values.device, "layout": layout}
