"""Makes PyTorch's CPU kernels take 16-bit tensors as its GPU kernels do.

A GPU sums in fp32 and rounds once, where many CPU kernels round as they go. Tests compare their
own kernels with these operators, and their tolerances were set on a GPU.
"""

import re
from collections.abc import Callable
from typing import Any

import torch

NARROW = (torch.float16, torch.bfloat16)
_ROUNDED_ONCE = re.compile(
    r"(nan)?sum|mean|prod|(var|std)(_mean)?|norm|linalg_vector_norm|renorm|trace|v?dot|addr"
    r"|addmv_?|addbmm_?|convolution(_backward)?"
    r"|_(log_)?softmax(_backward_data)?|_logcumsumexp|.*_loss(2d)?(_forward|_backward)?"
    r"|binary_cross_entropy.*|native_(layer|group|batch)_norm(_backward)?|_native_batch_norm_legit"
    r"|_weight_norm_interface(_backward)?|embedding_dense_backward|_embedding_bag.*"
    r"|.*avg_pool.*|_?upsample_.*|grid_sampler_.*|max_pool.*_backward|col2im|glu_backward"
    r"|_batch_norm_with_update|rsqrt_?|xlogy_?|special_xlog1py|special_entr|logit_?|polygamma"
)
_ADDING = ("add", "add_", "sub", "sub_", "rsub")
_FP32 = torch.float32
# The results that are not 16-bit whenever the input is: their type, or the argument that has it.
_RESULT_TYPES: dict[str, dict[int, Any]] = {
    "native_layer_norm": {1: _FP32, 2: _FP32},
    "native_batch_norm": {1: _FP32, 2: _FP32},
    "_native_batch_norm_legit": {1: _FP32, 2: _FP32},
    "_batch_norm_with_update": {1: _FP32, 2: _FP32},
    "_weight_norm_interface": {1: _FP32},
    "native_layer_norm_backward": {1: "weight", 2: "weight"},
    "native_batch_norm_backward": {1: "weight", 2: "weight"},
    "_softmax_backward_data": {0: "input_dtype"},
    "_log_softmax_backward_data": {0: "input_dtype"},
}


def as_on_a_gpu(operator: Any) -> Callable[..., Any]:
    """Return a function that computes an operator from CPU tensors, given by name."""
    name = operator._opname
    always_wide = bool(_ROUNDED_ONCE.fullmatch(name))

    def compute(**values: Any) -> Any:
        if always_wide or values.get("accumulate") or (name in _ADDING and _has_number(values)):
            return in_fp32(operator, values)
        if name == "histc" and not values["self"].is_floating_point():
            return _histc_of_integers(values)
        try:
            return operator._op(**values)
        except RuntimeError as error:
            # A GPU has 16-bit kernels for nearly everything but linear algebra.
            if "linalg" in name or not re.search("implemented for '(Half|BFloat16)'", str(error)):
                raise
        return in_fp32(operator, values)

    return compute


def _has_number(values: dict[str, Any]) -> bool:
    """Tell whether a sum has a plain number in it, which the CPU would first round to 16 bits."""
    return not all(isinstance(value, torch.Tensor) for value in values.values())


def in_fp32(operator: Any, values: dict[str, Any]) -> Any:
    """Call an operator with its 16-bit tensors widened, and round its results once."""
    name = operator._opname
    tensors = {key: one for key, one in values.items() if isinstance(one, torch.Tensor)}
    types = {one.dtype for one in tensors.values() if one.is_floating_point()}
    narrow = next((one.dtype for one in tensors.values() if one.dtype in NARROW), None)
    if values.get("input_dtype") in NARROW:
        narrow = values["input_dtype"]
    # With any other mix of types, the CPU's kernel promotes or objects as the GPU's would.
    is_mixed = len(types) > 1 and "_norm" not in name
    if not narrow or is_mixed or values.get("dtype") not in (None, narrow):
        return operator._op(**values)
    wide = {key: widened(value) for key, value in values.items()}
    wide |= _widened_together(operator, tensors)
    if wide.get("half_to_float"):
        narrow, wide["half_to_float"] = _FP32, False
    result = operator._op(**wide)
    written = {}
    for argument in operator._schema.arguments:
        is_written = argument.alias_info or argument.name.startswith("running_")
        if is_written and (tensor := tensors.get(argument.name)) is not None:
            if (new := wide[argument.name]) is not tensor:
                store(new, tensor)
            written[id(new)] = tensor

    def rounded(index: int, one: Any) -> Any:
        if id(one) in written or one is None or one.dtype != _FP32:
            return written.get(id(one), one)
        wanted = _RESULT_TYPES.get(name, {}).get(index, narrow)
        wanted = values.get(wanted) if isinstance(wanted, str) else wanted
        return one.to(wanted.dtype if isinstance(wanted, torch.Tensor) else wanted or narrow)

    if isinstance(result, tuple):
        return tuple(rounded(index, one) for index, one in enumerate(result))
    return rounded(0, result)


def _widened_together(operator: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    """Widen the operands that share an output's memory as one, so that they still overlap.

    The operator then refuses the overlaps that it would refuse on any device.
    """
    wide = {}
    for argument in operator._schema.arguments:
        out = tensors.get(argument.name) if argument.alias_info else None
        if out is None or out.dtype not in NARROW or not out.numel():
            continue
        sharing = {
            name: one
            for name, one in tensors.items()
            if one.dtype == out.dtype and torch._C._is_alias_of(one, out)
        }
        if len(sharing) > 1:
            whole = out.new_empty(0).set_(out.untyped_storage()).float()
            for name, one in sharing.items():
                wide[name] = whole.as_strided(one.shape, one.stride(), one.storage_offset())
    return wide


def store(result: Any, out: Any) -> Any:
    """Put a result in an operator's `out` argument, and return that."""
    if out.shape != result.shape:
        out.resize_(result.shape)
    return out.copy_(result)


def widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.float() if value.dtype in NARROW else value
    return _FP32 if isinstance(value, torch.dtype) and value in NARROW else value


def _histc_of_integers(values: dict[str, Any]) -> Any:
    """Only the GPU's `histc` takes integers. Mixtures of experts count their tokens with it."""
    source, out = values.pop("self"), values.pop("out", None)
    counts = torch.histc(source.double(), **values).to(source.dtype)
    return counts if out is None else store(counts, out)
