"""Where PyTorch's CPU operators take 16-bit tensors less precisely than its GPU ones.

Tests compare kernels with these operators, and their tolerances were set on a GPU.
"""

from typing import Any

import torch

_NARROW = (torch.float16, torch.bfloat16)
# The CPU rounds these to 16 bits as it goes. A GPU sums in fp32.
_SUMMED_IN_FP32 = {"cross_entropy", "log_softmax", "nll_loss"}
# Autocast gives these in fp32 on a GPU (ATen/autocast_mode.h), and leaves them narrow on the CPU.
_AUTOCAST_NAMES = """
    __pow__ __rdiv__ __rpow__ acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1
    group_norm layer_norm linalg_matrix_norm linalg_norm linalg_vector_norm log log10 log1p log2
    log_softmax logsumexp norm normalize pdist pow reciprocal renorm rms_norm rsqrt sinh softmax
    softmin softplus sum tan
"""
_AUTOCAST_TO_FP32 = set(_AUTOCAST_NAMES.split())


def call_as_on_a_gpu(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = getattr(func, "__name__", "")
    is_autocast = torch.is_autocast_enabled("cpu")
    if name not in (_AUTOCAST_TO_FP32 if is_autocast else _SUMMED_IN_FP32):
        return func(*args, **kwargs)
    values = [*args, *kwargs.values()]
    narrow = next((one.dtype for one in values if _is_narrow(one)), None)
    is_chosen = kwargs.get("out") is not None or any(isinstance(v, torch.dtype) for v in values)
    if not narrow or is_chosen:
        return func(*args, **kwargs)
    wide = [one.float() if _is_narrow(one) else one for one in values]
    result = func(*wide[: len(args)], **dict(zip(kwargs, wide[len(args) :], strict=True)))
    return result if is_autocast else result.to(narrow)


def _is_narrow(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in _NARROW
