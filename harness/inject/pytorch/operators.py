"""PyTorch's own operators on device tensors: each runs its CPU kernel in the device's memory.

They are registered for the `CUDA` dispatch key, so that a program can override any of them.
"""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import torch

from . import attention, gemms, generators, graphs, memory, precision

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

    def __init__(self, name: str) -> None:
        self.name = name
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

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = dict(zip(self.arguments, args, strict=False)) | kwargs
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_HOST_AUTOCAST):
            self._wrap_numbers(values)
            if graphs.is_capturing():
                return graphs.capture(self.overload, self.run, values)
            return self.run(values)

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
        except RuntimeError as error:
            if "not resizable" not in str(error) or not self.written:
                raise
            return _Call(self, values, copy_outputs=True).run()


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
            if host.shape != tensor.shape or host.stride() != tensor.stride():
                memory.take_shape(tensor, host)
            if is_copy:
                memory.on_host(tensor, {}).copy_(host)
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
        host = memory.on_host(tensor, self._storages)
        if is_written:
            is_copy = self._copy_outputs or not tensor.numel()
            host = host.clone() if is_copy else host
            self._outputs.append((tensor, host, is_copy))
        return host

    def _require_allowed_on_host(self, name: str, tensor: Any, is_written: bool) -> None:
        base = self._operator.base
        is_scalar = tensor.dim() == 0 and not is_written and base not in gemms.OPERATORS
        is_skipped = base == "cat" and tensor.shape == (0,)
        if not (is_scalar or is_skipped or name in _MAY_BE_ON_HOST.get(base, ())):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and {tensor.device}! (when checking argument {name} of {base})"
            )

    def _to_device(self, result: Any) -> Any:
        if isinstance(result, torch.Tensor):
            for tensor, host, _ in self._outputs:
                if host is result:
                    return tensor
            return memory.to_device(result)
        if isinstance(result, tuple | list):
            items = [self._to_device(one) for one in result]
            return items if isinstance(result, list) else tuple(items)
        return result


def _names_registered_for(key: str) -> set[str]:
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return {name.removeprefix("aten::") for name in names if name.startswith("aten::")}


@cache
def _library() -> Any:
    """Return the handle that keeps our kernels registered.

    With `torch.library.Library`, older releases would refuse a program's own override.
    """
    return torch._C._dispatch_library("IMPL", "aten", "")


def install() -> None:
    # A CUDA build has kernels of its own for the key, and none of them may be left.
    names = _names_registered_for("CPU") | _names_registered_for("CUDA")
    names |= {*_WHOLLY_ON_HOST, *gemms.GPU_ONLY}
    kernels = {name: Operator(name) for name in names} | memory.kernels() | attention.kernels()
    kernels |= dict.fromkeys(_ASKING_FOR_MIOPEN, lambda *_: False)
    with warnings.catch_warnings(action="ignore"):  # about each kernel that is replaced
        for name, kernel in kernels.items():
            _library().impl(name, "CUDA", kernel, False)
        _library().impl(attention.OPERATOR, "AutogradCUDA", kernels[attention.OPERATOR], False)
