"""`torch.distributed` on device tensors. Gloo works on their memory as on the host's.

Gloo also serves an `nccl` group of one rank, whose collectives have nobody to talk to. That lets a
program with DDP or FSDP run its kernels, and proves nothing about RCCL, which is ROCm's NCCL.
"""

import functools
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import memory
from .gaps import not_modelled, note_gap

_ON_THE_DEVICE = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
# PyTorch asks for it to log any error of a collective. This is 2.22, as in ROCm 6.4.
_RCCL_VERSION = 2 << 32 | 22 << 16
_RCCLS_TYPES = (
    *(torch.bool, torch.int8, torch.uint8, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
)
# RCCL counts only the elements of these operators' tensors, where Gloo compares their shapes.
_OF_ANY_SHAPE = (
    *("_allgather_base_", "allgather_into_tensor_coalesced_"),
    *("_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_"),
)


def kernel(name: str) -> Any:
    """Return our `cuda` kernel of an operator of `c10d`. Call this before that is registered."""
    # PyTorch's own only hands its arguments to the group's back end for `cuda`.
    return functools.partial(_on_host, name, torch.library.get_kernel(f"c10d::{name}", "CUDA"))


def _on_host(name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    originals, storages = dict[int, Any](), dict[int, Any]()

    def view(tensor: Any) -> Any:
        host = memory.on_host(tensor, storages) if tensor.is_cuda else tensor
        if tensor.is_cuda:  # the work may outlast the call
            host.untyped_storage()._gfxmatrix_owner = tensor.untyped_storage()
        if is_for_rccl and name in _OF_ANY_SHAPE and host.is_contiguous():
            host = host.view(-1)
        originals[id(host)] = host, tensor
        return host

    values = tree_leaves((args, kwargs))
    groups = map(torch.distributed.ProcessGroup.unbox, _boxed(values, "ProcessGroup"))
    is_for_rccl = any(group.name() == "nccl" for group in groups)
    if is_for_rccl and _rccl_may_refuse(values):
        note_gap(f"c10d::{name} over RCCL", "it may refuse this layout, datatype or reduction")
    args, kwargs = tree_map_only(torch.Tensor, view, (args, kwargs))
    try:
        result = original.call_boxed(_ON_THE_DEVICE, *args, **kwargs)
    except RuntimeError as error:
        if is_for_rccl:
            note_gap(f"c10d::{name} over RCCL", f"Gloo, which stands in for it, said: {error}")
        raise
    return tree_map_only(torch.Tensor, lambda host: originals[id(host)][1], result)


def _boxed(values: list[Any], kind: str) -> list[Any]:
    """Return the objects of one of `c10d`'s classes among an operator's arguments."""
    boxes = [one for one in values if isinstance(one, torch.ScriptObject)]
    return [one for one in boxes if one._type().name() == kind]


def _rccl_may_refuse(values: list[Any]) -> bool:
    """Tell whether a call has something on which Gloo and some NCCL builds differ."""
    tensors = [one for one in values if isinstance(one, torch.Tensor)]
    kinds = torch.distributed.ReduceOp
    shared = [int(one) for one in (kinds.SUM, kinds.AVG, kinds.PRODUCT, kinds.MIN, kinds.MAX)]
    if any(reduction.op() not in shared for reduction in _boxed(values, "ReduceOp")):
        return True
    return not all(
        one.is_cuda and one.dtype in _RCCLS_TYPES and not one.is_sparse and one.is_contiguous()
        for one in tensors
    )


def install() -> None:
    if torch.distributed.is_available() and torch.distributed.is_gloo_available():
        _return_device_tensors()
        _support_nccl()


def _return_device_tensors() -> None:
    """Make a collective's handle give the device's tensors, and not Gloo's views of them."""
    work: Any = torch.distributed.Work
    get_future, result = work.get_future, work.result

    def on_device(host: Any) -> Any:
        is_dense = host.layout == torch.strided
        if not (is_dense and hasattr(storage := host.untyped_storage(), "_gfxmatrix_owner")):
            return host
        tensor = torch.empty(0, dtype=host.dtype, device=memory.CUDA)
        layout = host.storage_offset(), host.shape, host.stride()
        return tensor.set_(storage._gfxmatrix_owner, *layout)

    convert = functools.partial(tree_map_only, torch.Tensor, on_device)
    work.get_future = lambda self: get_future(self).then(lambda done: convert(done.value()))
    work.result = lambda self: convert(result(self))


def _support_nccl() -> None:
    """Give `torch.distributed` an `nccl` back end, for groups of one rank."""
    gloo: Any = torch.distributed.ProcessGroupGloo

    class ProcessGroupNCCL(gloo):  # type: ignore[misc]
        class Options(SimpleNamespace):
            def __init__(self, is_high_priority_stream: bool = False) -> None:
                self.is_high_priority_stream = is_high_priority_stream
                self._timeout, self.config = module.default_pg_nccl_timeout, SimpleNamespace()

        def __init__(self, store: Any, rank: int, size: int, options: Any = None) -> None:
            if size > 1:
                raise not_modelled("collectives between several GPUs, over RCCL")
            own = gloo._Options()
            own._devices = [gloo.create_device(hostname="127.0.0.1")]
            super().__init__(store, rank, size, own)

    groups: Any = torch.distributed.ProcessGroup
    start_coalescing = groups._start_coalescing

    def start_unless_for_rccl(group: Any, device: Any) -> None:
        if group.name() == "nccl":
            raise not_modelled("coalesced collectives, over RCCL")
        start_coalescing(group, device)

    groups._start_coalescing = start_unless_for_rccl
    module: Any = torch.distributed.distributed_c10d
    torch._C._nccl_version, torch._C._nccl_version_suffix = lambda: _RCCL_VERSION, lambda: b""
    module._NCCL_AVAILABLE, module.default_pg_nccl_timeout = True, timedelta(minutes=10)
    module.ProcessGroupNCCL = torch.distributed.ProcessGroupNCCL = ProcessGroupNCCL
