"""These give only the normalised tensor. Where the statistics are used too, PyTorch's decomposition takes over."""

from typing import Any

import torch

from ..._network import Value
from .._builder import Builder, Tensor, fixed
from ._table import converts


def gain_and_shift(b: Builder, gain: Tensor | None, shift: Tensor | None, shape: list[Any], dtype: Any) -> list[Value]:
    return [
        b.expand(b.cast(neutral if given is None else given, dtype), shape)
        for given, neutral in ((gain, 1), (shift, 0))
    ]


@converts("native_layer_norm")
def layer_norm(b: Builder, outs: Any, x: Tensor, shape: list[Any], gain: Any, shift: Any, epsilon: float) -> Value:
    parameters = gain_and_shift(b, gain, shift, shape, torch.float32)
    return b.add("LayerNormalization", x, *parameters, axis=-len(shape), epsilon=float(fixed(epsilon)))


@converts("native_group_norm")
def group_norm(b: Builder, outs: Any, x: Tensor, gain: Any, shift: Any, *rest: Any) -> Value:
    *_, groups, epsilon = rest
    parameters = gain_and_shift(b, gain, shift, x.shape[1:2], x.dtype)
    return b.add("GroupNormalization", x, *parameters, num_groups=fixed(groups), epsilon=float(fixed(epsilon)))


@converts("_native_batch_norm_legit_no_training")
def batch_norm(
    b: Builder, outs: Any, x: Tensor, gain: Any, shift: Any, mean: Tensor, variance: Tensor, _: float, epsilon: float
) -> Value:
    parameters = gain_and_shift(b, gain, shift, x.shape[1:2], torch.float32)
    wide = b.cast(x, torch.float32)
    return b.add("BatchNormalization", wide, *parameters, mean, variance, epsilon=float(fixed(epsilon)))
