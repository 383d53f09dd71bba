"""PyTorch's matrix products. The CPU gives the numbers, and ROCm's library may refuse the call."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import blas, precision
from .gaps import not_modelled, unanswered
from .memory import operator_named
from .precision import NARROW
from .refusals import require

# For each operator, its arguments that are multiplied.
_FACTORS = {
    **dict.fromkeys(("mm", "bmm"), ("self", "mat2")),
    **dict.fromkeys(("addmm", "addmm_", "_addmm_activation"), ("mat1", "mat2")),
    **dict.fromkeys(("baddbmm", "baddbmm_"), ("batch1", "batch2")),
}
_SCALED = ("_scaled_mm", "_scaled_mm_v2")
# Whether a GPU has these is decided inside a ROCm build of PyTorch, or by a call that we lack.
_UNANSWERED = (
    *("_scaled_grouped_mm", "_scaled_grouped_mm_v2", "_cslt_compress", "_cslt_sparse_mm"),
    *("_convert_weight_to_int4pack", "_weight_int4pack_mm"),
)
OPERATORS = {*_FACTORS, *_SCALED, "_int_mm"}
GPU_ONLY = {
    *_UNANSWERED,
    *(
        f"{name}.{overload}"
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for overload in ("dtype", "dtype_out")
    ),
}


def kernel_of(name: str) -> Callable[..., Any] | None:
    """Return the function that computes a product from CPU tensors. None if it is no product."""
    base = name.partition(".")[0]
    if base in _FACTORS:
        return functools.partial(_product, operator_named(name))
    if base in _UNANSWERED:
        return unanswered(f"aten::{base}")
    own: list[Callable[..., Any]] = [_scaled_mm, _scaled_mm_v2, _int_mm]
    return next((function for function in own if function.__name__ == base), None)


def _product(operator: Any, /, **values: Any) -> Any:
    name = operator._opname
    left, right = (values[factor] for factor in _FACTORS[name])
    if "out_dtype" in values:
        result = _with_output_type(name, left.dtype, right.dtype, **values)
    else:
        result = precision.in_fp32(operator, values)
    has_addend = "self" not in _FACTORS[name]
    beta = values.get("beta", 1) if has_addend else 0
    # A linear layer's bias is not a matrix to add to, but hipBLASLt's epilogue.
    is_linear = name in ("addmm", "_addmm_activation") and values["self"].dim() == 1 and beta == 1
    call = blas.Call(left, right, result.dtype, alpha=values.get("alpha", 1), beta=beta)
    if is_linear and values["self"].numel() == right.shape[1]:
        call.beta, call.bias_type = 0, values["self"].dtype
    blas.put_ordinary(call)
    return result


def _with_output_type(
    name: str, left: Any, right: Any, /, out_dtype: Any, out: Any = None, **values: Any
) -> Any:
    """Compute a product whose result may be fp32 though its factors are 16-bit."""
    require(left == right, "input dtypes must be the same")
    require(
        out_dtype == left or (out_dtype == torch.float32 and left in NARROW),
        "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs",
    )
    require(out is None or out.dtype == out_dtype, "out_dtype must be the dtype of out")
    wide = {key: precision.widened(value) for key, value in values.items()}
    return _delivered(operator_named(name)._op(**wide).to(out_dtype), out)


def _int_mm(self: Any, mat2: Any, out: Any = None) -> Any:
    result = torch._int_mm(self, mat2)
    require(self.shape[0] > 16, f"self.size(0) needs to be greater than 16, but got {len(self)}")
    require(
        all(size > 0 and size % 8 == 0 for size in mat2.shape),
        f"mat2's sizes need to be greater than 0 and multiples of 8, but got {tuple(mat2.shape)}",
    )
    blas.put_to_hipblaslt("_int_mm", blas.Call(self, mat2, torch.int32))
    return _delivered(result, out)


def _scaled_mm(
    self: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
    out: Any = None,
) -> Any:
    out_dtype = out_dtype or (self if out is None else out).dtype
    require(self.dim() == mat2.dim() == 2, "mat1 and mat2 must be matrices")
    for matrix in (self, mat2):
        is_narrow = matrix.is_floating_point() and matrix.dtype.itemsize == 1
        require(is_narrow, f"Expected a Float8 or Float4_x2 matrix, got {matrix.dtype}")
    require(
        all(size % 16 == 0 for size in mat2.shape),
        f"mat2 shape {tuple(mat2.shape)} must be divisible by 16",
    )
    scale = _kind_of_scales(self, mat2, scale_a, scale_b)
    if scale == "row":
        require(scale_a.is_contiguous() and scale_b.is_contiguous(), "scales must be contiguous")
        require("e4m3" in str(mat2.dtype), f"Expected mat2 to be e4m3, got {mat2.dtype}")
        require(out_dtype == torch.bfloat16, "scales by the row need a BFloat16 output on ROCm")
    require(
        blas.layout_of(self)[0] == "N" and blas.layout_of(mat2)[0] == "T",
        "Only multiplication of row-major and column-major matrices is supported",
    )
    product = (self.float() @ mat2.float()) * scale_a.reshape(-1, 1) * scale_b.reshape(1, -1)
    call = blas.Call(self, mat2, out_dtype, scale=scale)
    if bias is not None:
        require(bias.numel() == mat2.shape[1], f"Bias must be size {mat2.shape[1]}")
        require(out_dtype != torch.float32, "Bias is not supported when out_dtype is Float32")
        allowed = (out_dtype,) if out_dtype in NARROW else NARROW
        require(bias.dtype in allowed, f"Bias must be {allowed[0]}, but got {bias.dtype}")
        product, call.bias_type = product + bias.reshape(1, -1).float(), bias.dtype
    if out_dtype.itemsize == 1:  # the library saturates where a cast would give NaN
        call.scales_output = scale_result is not None
        most = torch.finfo(out_dtype).max
        product = (product * scale_result if call.scales_output else product).clamp(-most, most)
    blas.put_to_hipblaslt("_scaled_mm", call)
    return _delivered(product.to(out_dtype), out)


def _kind_of_scales(left: Any, right: Any, of_left: Any, of_right: Any) -> str:
    """Return `tensor` or `row`. We have no way to ask the library for scales by the block."""
    is_fp8 = "float8" in str(left.dtype) and "float8" in str(right.dtype)
    if is_fp8 and of_left.dtype == of_right.dtype == torch.float32:
        if of_left.numel() == of_right.numel() == 1:
            return "tensor"
        if (of_left.shape, of_right.shape) == ((left.shape[0], 1), (1, right.shape[1])):
            return "row"
        require(of_left.dim() == of_right.dim() == 2, "Invalid scaling configuration")
    raise not_modelled("aten::_scaled_mm with scales by the block")


def _scaled_mm_v2(
    self: Any, mat2: Any, scale_a: list[Any], scale_b: list[Any], **options: Any
) -> Any:
    if len(scale_a) != 1 or len(scale_b) != 1 or options.get("contraction_dim"):
        raise not_modelled("aten::_scaled_mm_v2 with two levels of scales, or other dimensions")
    same: dict[str, Any] = {name: options.get(name) for name in ("bias", "out_dtype", "out")}
    return _scaled_mm(self, mat2, scale_a[0], scale_b[0], **same)


def _delivered(result: Any, out: Any) -> Any:
    return result if out is None else precision.store(result, out)
