"""PyTorch's own operators on device tensors: each runs its CPU kernel in the device's memory.

They are registered for the `CUDA` dispatch key, so that a program can override any of them.
"""

import time
import warnings
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import torch

from ...virtual.journal import Kind, note
from . import (
    attention,
    collectives,
    gemms,
    generators,
    graphs,
    memory,
    precision,
    recurrent,
    refusals,
    sparse,
)
from .gaps import note_gap

_Key = torch._C.DispatchKey
_HOST_AUTOCAST = torch._C.DispatchKeySet(_Key.AutocastCPU)
# These have one kernel for every device, which would look for code that only a GPU build has.
_WHOLLY_ON_HOST = ("copy_", "convolution", "convolution_backward")
# Beside scalars, these are the arguments that a GPU's kernels take from the host.
_MAY_BE_ON_HOST = {
    "copy_": {"self", "src"},
    "index": {"indices"},
    "_index_put_impl_": {"indices"},
    "bernoulli_": {"p"},
    "_ctc_loss": {"targets", "input_lengths", "target_lengths"},
    "_ctc_loss_backward": {"targets", "input_lengths", "target_lengths"},
}
_ASKING_FOR_MIOPEN = [
    f"_use_{library}_ctc_loss{overload}"
    for library in ("cudnn", "miopen")
    for overload in ("", ".Tensor")
]
_NUMBERS = (bool, int, float, complex)


class Operator:
    """The `cuda` kernel of one operator."""

    def __init__(self, name: str, key: str = "CUDA") -> None:
        self.name, self.key = name, key
        self.base = name.partition(".")[0]

    # A program uses few of the operators, so nothing is looked up before the first call.

    @cached_property
    def overload(self) -> Any:
        return memory.operator_named(self.name)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {argument.name: argument for argument in self.overload._schema.arguments}

    @cached_property
    def written(self) -> set[str]:
        aliases = {name: argument.alias_info for name, argument in self.arguments.items()}
        return {name for name, alias in aliases.items() if alias and alias.is_write}

    @cached_property
    def refusing_numbers(self) -> list[str]:
        """The tensor arguments for which Python's binding does not take a plain number."""
        if torch._C._should_allow_numbers_as_tensors(self.base):
            return []
        return [name for name, one in self.arguments.items() if str(one.type) == "Tensor"]

    @cached_property
    def on_host(self) -> Callable[..., Any]:
        """The function that computes it from CPU tensors."""
        function = gemms.kernel_of(self.name) or precision.as_on_a_gpu(self.overload)
        is_random = torch.Tag.nondeterministic_seeded in self.overload.tags
        return generators.drawing(function) if is_random else function

    @cached_property
    def check(self) -> refusals.Check | None:
        return refusals.check_of(self.name, self.key)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = dict(zip(self.arguments, args, strict=False)) | kwargs
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_HOST_AUTOCAST):
            self._wrap_numbers(values)
            if self.check:
                self.check(self.base, values)
            if graphs.is_capturing():
                return graphs.capture(self.overload, self.run, values)
            result = self.run(values)
        _note_progress(int(time.monotonic()))
        return result

    def _wrap_numbers(self, values: dict[str, Any]) -> None:
        """PyTorch makes a tensor of the 2 in `x % 2`, and hands it to Python as a number again."""
        for name in self.refusing_numbers:
            if isinstance(number := values.get(name), _NUMBERS):
                like = next(one for one in values.values() if isinstance(one, torch.Tensor))
                wide = torch.scalar_tensor(number, dtype=_widest(number), device=memory.CPU)
                values[name] = wide.to(torch.result_type(like, number))

    def run(self, values: dict[str, Any]) -> Any:
        try:
            return _Call(self, values).run()
        except NotImplementedError as error:  # by the CPU's kernel. A GPU's may have it
            note_gap(f"aten::{self.name} as a GPU has it", str(error).partition("\n")[0])
            raise
        except RuntimeError as error:
            if "not resizable" not in str(error) or not self.written:
                raise
            return _Call(self, values, copy_outputs=True).run()


@lru_cache(maxsize=1)
def _note_progress(second: int) -> None:
    """Say once a second that work goes on, so that a slow reference is not taken for a hang."""
    note(Kind.PROGRESS)


def _widest(number: complex) -> Any:
    types = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
    return types[type(number)]


class _Call:
    """One call of an operator: to the host, through its CPU kernel, and back."""

    def __init__(self, operator: Operator, values: dict[str, Any], copy_outputs: bool = False):
        """With `copy_outputs` the kernel writes to copies, which it is free to enlarge."""
        self._operator, self._values, self._copy_outputs = operator, values, copy_outputs
        self._storages: dict[int, Any] = {}
        self._outputs: list[tuple[Any, Any, bool]] = []
        """Each tensor that is written, its stand-in on the host, and whether that is a copy."""

    def run(self) -> Any:
        values = {name: self._to_host(name, value) for name, value in self._values.items()}
        result = self._operator.on_host(**values)
        for tensor, host, is_copy in self._outputs:
            if host is not tensor:
                _write_back(tensor, host, is_copy)
        return self._to_device(result)

    def _to_host(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor_to_host(name, value)
        if type(value) is list:
            return [self._to_host(name, one) for one in value]
        return memory.CPU if isinstance(value, torch.device) else value

    def _tensor_to_host(self, name: str, tensor: Any) -> Any:
        is_written = name in self._operator.written
        if not tensor.is_cuda:
            self._require_allowed_on_host(name, tensor, is_written)
            if is_written:
                self._outputs.append((tensor, tensor, False))
            return tensor
        view = partial(memory.on_host, storages=self._storages)
        host = sparse.with_parts(tensor, view) if sparse.is_sparse(tensor) else view(tensor)
        if is_written:
            is_copy = self._copy_outputs or not tensor.numel() or sparse.is_sparse(tensor)
            host = host.clone() if is_copy else host
            self._outputs.append((tensor, host, is_copy))
        return host

    def _require_allowed_on_host(self, name: str, tensor: Any, is_written: bool) -> None:
        base = self._operator.base
        takes_scalars = base not in gemms.OPERATORS and name != "index"
        is_scalar = takes_scalars and tensor.dim() == 0 and not is_written
        is_unchecked = base.startswith("_foreach") or (base == "cat" and tensor.shape == (0,))
        if not (is_scalar or is_unchecked or name in _MAY_BE_ON_HOST.get(base, ())):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and {tensor.device}! (when checking argument {name} of {base})"
            )

    def _to_device(self, result: Any) -> Any:
        if isinstance(result, torch.Tensor):
            for tensor, host, _ in self._outputs:
                if host is result:
                    return tensor
            return _on_device(result)
        if isinstance(result, tuple | list):
            items = [self._to_device(one) for one in result]
            return items if isinstance(result, list) else tuple(items)
        return result


def _on_device(host: Any) -> Any:
    move = memory.to_device
    return sparse.with_parts(host, move) if sparse.is_sparse(host) else move(host)


def _write_back(tensor: Any, host: Any, is_copy: bool) -> None:
    """Make an output on the device what the CPU's kernel has made its stand-in."""
    if sparse.is_sparse(tensor):
        new = _on_device(host)
        (tensor if tensor.is_sparse else tensor.resize_as_sparse_(new)).copy_(new)
        return
    if host.shape != tensor.shape or (not is_copy and host.stride() != tensor.stride()):
        memory.take_shape(tensor, host)
    if is_copy:
        memory.on_host(tensor, {}).copy_(host)


def _registered(namespace: str, *keys: str) -> set[str]:
    """Return the names of the operators that have a kernel for any of these dispatch keys."""
    prefix, find = f"{namespace}::", torch._C._dispatch_get_registrations_for_dispatch_key
    return {name[len(prefix) :] for key in keys for name in find(key) if name.startswith(prefix)}


@cache
def _library(namespace: str) -> Any:
    """Return the handle that keeps our kernels registered.

    With `torch.library.Library`, older releases would refuse a program's own override.
    """
    return torch._C._dispatch_library("IMPL", namespace, "")


def _register(namespace: str, key: str, kernels: dict[str, Any]) -> None:
    with warnings.catch_warnings(action="ignore"):  # about each kernel that is replaced
        for name, kernel in kernels.items():
            _library(namespace).impl(name, key, kernel, False)


def install() -> None:
    # A CUDA build has kernels of its own for the key, and none of them may be left.
    names = _registered("aten", "CPU", "CUDA") | {*_WHOLLY_ON_HOST, *gemms.GPU_ONLY}
    dense = {name: Operator(name) for name in names} | memory.kernels() | attention.UNANSWERED
    # Autograd sees through these, to the operators of which they are made.
    composite = attention.KERNELS | recurrent.KERNELS | {"_fused_rms_norm": _plain_rms_norm}
    _register("aten", "CUDA", dense | composite | dict.fromkeys(_ASKING_FOR_MIOPEN, _no))
    above_autograd = {
        name: partial(_unless_overridden, name, composite[name]) for name in composite
    }
    _register("aten", "AutogradCUDA", above_autograd)
    for host_key, key in sparse.KEYS.items():
        names = _registered("aten", host_key, key)
        kernels = {
            name: sparse.shared_kernel(name, host_key) or Operator(name, key) for name in names
        }
        _register("aten", key, kernels)
    names = _registered("c10d", "CUDA")
    _register("c10d", "CUDA", {name: collectives.kernel(name) for name in names})


def _unless_overridden(name: str, kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call our kernel from above autograd, where it must not hide the program's own for `cuda`."""
    if f"aten/{name}/CUDA" in torch.library._impls:
        kernel = memory.kernel_for(memory.operator_named(name), "CUDA")
    return kernel(*args, **kwargs)


def _plain_rms_norm(*args: Any) -> Any:
    """A CUDA build would pair its fused kernel with a backward one that the CPU lacks."""
    return torch.ops.aten._fused_rms_norm.default._op_dk(_Key.CompositeImplicitAutograd, *args)


def _no(*_: Any) -> bool:
    return False
