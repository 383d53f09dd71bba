"""`scaled_dot_product_attention`, whose fused kernels exist for only some GPUs.

They are built into a ROCm PyTorch, so there is no library to ask. Every GPU has the math back
end, and that gives the numbers here. A program that rules it out gets no answer.
"""

from functools import cache
from typing import Any

import torch

from .gaps import note_gap, unanswered

OPERATOR = "scaled_dot_product_attention"
_WHY = "only a ROCm build of PyTorch knows whether this GPU has that kernel"
_FUSED = """
    _scaled_dot_product_flash_attention _scaled_dot_product_efficient_attention
    _scaled_dot_product_cudnn_attention _flash_attention_forward _efficient_attention_forward
    _fused_sdp_choice
"""


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            "Expected query, key, and value to have the same dtype, but got "
            f"{query.dtype}, {key.dtype} and {value.dtype} instead."
        )
    if attn_mask is not None and attn_mask.dtype not in (torch.bool, torch.float32, query.dtype):
        raise RuntimeError(
            "Expected attn_mask dtype to be bool or float or to match query dtype, but got "
            f"{attn_mask.dtype} and {query.dtype} instead."
        )
    if not torch.backends.cuda.math_sdp_enabled():
        query = _forced_back_end()(query)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), float("-inf"))
    math = torch.ops.aten._scaled_dot_product_attention_math
    return math(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]


@cache
def _forced_back_end() -> Any:
    """Return an operator that notes the gap. As an operator, it stays in compiled graphs."""

    def note(query: torch.Tensor) -> torch.Tensor:
        note_gap(f"{OPERATOR} without its math back end", _WHY)
        return query.clone()

    operator = torch.library.custom_op("gfxmatrix::forced_attention", note, mutates_args=())
    operator.register_fake(torch.empty_like)
    operator.register_autograd(lambda context, gradient: gradient)
    return operator


KERNELS: dict[str, Any] = {OPERATOR: _attention}
UNANSWERED = {name: unanswered(f"aten::{name}") for name in _FUSED.split()}
