"""`torch.distributed` on device tensors. Gloo works on their memory as on the host's."""

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from . import memory


def kernel(name: str) -> Any:
    """Return the `cuda` kernel of an operator of `c10d`."""
    return functools.partial(_on_host, name)


def _on_host(name: str, /, *args: Any, **kwargs: Any) -> Any:
    originals, storages = {}, dict[int, Any]()

    def view(tensor: Any) -> Any:
        host = memory.on_host(tensor, storages) if tensor.is_cuda else tensor
        if tensor.is_cuda:  # the work may outlast the call
            host.untyped_storage()._gfxmatrix_owner = tensor.untyped_storage()
        originals[id(host)] = host, tensor
        return host

    args, kwargs = tree_map_only(torch.Tensor, view, (args, kwargs))
    result = getattr(torch.ops.c10d, name)(*args, **kwargs)
    return tree_map_only(torch.Tensor, lambda host: originals[id(host)][1], result)
