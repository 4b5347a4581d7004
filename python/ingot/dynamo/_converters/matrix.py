from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._network import Value
from .._builder import Builder, Tensor, fixed, require
from ._table import converts


@converts("mm.default bmm.default mv dot")
def product(b: Builder, out: torch.Tensor, x: Tensor, y: Tensor) -> Value:
    require(out.dtype.is_floating_point, "it multiplies matrices of integers")
    return b.add("MatMul", x, y)


@converts("addmm.default baddbmm.default addmv")
def add_product(b: Builder, out: torch.Tensor, addend: Tensor, x: Tensor, y: Tensor, beta: Any, alpha: Any) -> Value:
    result = product(b, out, x, y)
    if fixed(alpha) != 1:
        result = b.cast(b.add("Mul", b.cast(result, torch.float32), alpha), out.dtype)
    if fixed(beta) == 0:  # A NaN in the addend is then not passed on.
        return result
    scaled = addend if beta == 1 else b.cast(b.add("Mul", b.cast(addend, torch.float32), beta), out.dtype)
    return b.add("Add", result, scaled)


def attend(b: Builder, q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout: float, causal: bool, scale: Any) -> Value:
    require(fixed(dropout) == 0, "it has dropout")
    require(q.ndim == 4 and fixed(scale) != 0, "Ingot has no such attention")
    settings = {} if scale is None else {"scale": float(scale)}
    if mask is not None:
        # ONNX pads a mask that is too short, where PyTorch broadcasts it.
        mask = b.expand(mask, [k.shape[2]])
    return b.add("Attention", q, k, v, mask, is_causal=int(fixed(causal)), **settings)


@converts("_scaled_dot_product_flash_attention_for_cpu")
def cpu_attention(b: Builder, outs: Any, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Value:
    dropout, causal, mask, scale = rest
    return attend(b, q, k, v, mask, dropout, causal, scale)


@converts("_scaled_dot_product_flash_attention.default")
def flash_attention(b: Builder, outs: Any, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Value:
    dropout, causal, _, scale = rest
    require(not causal or statically_known_true(q.shape[2] == k.shape[2]), "its causal mask ends at the last key")
    return attend(b, q, k, v, None, dropout, causal, scale)


@converts("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention")
def masked_attention(b: Builder, outs: Any, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Value:
    mask, _, dropout, causal, *_, scale = rest
    return attend(b, q, k, v, mask, dropout, causal, scale)
