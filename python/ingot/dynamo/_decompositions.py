"""PyTorch's decompositions, and those that it lacks for operators that models commonly use."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.nn import functional

aten = torch.ops.aten


def self_attention(x: torch.Tensor, heads: int, mask: torch.Tensor | None) -> torch.Tensor:
    """`x` holds the queries, keys and values side by side. The mask is true for the keys to leave out."""
    q, k, v = x.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores.masked_fill(mask, -math.inf)
    return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)


def encoder_layer(x: torch.Tensor, width: int, heads: int, *rest: Any) -> torch.Tensor:
    """What `torch.nn.TransformerEncoderLayer` calls when it needs no gradients."""
    qkv, projection, (uses_gelu, normalizes_first, epsilon) = rest[0:2], rest[2:4], rest[4:7]
    first_norm, second_norm, up, down = rest[7:9], rest[9:11], rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]
    if mask is not None:
        is_by_key = mask_type == 1
        mask = mask.bool()[:, None, None] if is_by_key else mask.bool()

    def attend(x: torch.Tensor) -> torch.Tensor:
        return functional.linear(self_attention(functional.linear(x, *qkv), heads, mask), *projection)

    def feed_forward(x: torch.Tensor) -> torch.Tensor:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *up)), *down)

    for block, norm in ((attend, first_norm), (feed_forward, second_norm)):
        if normalizes_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x


OWN = {aten._transformer_encoder_layer_fwd.default: encoder_layer}
#: These decompositions treat NaN, infinities or strides otherwise than eager's kernels do.
UNFAITHFUL = {
    aten.grid_sampler_2d,
    aten.max_unpool2d,
    aten.max_unpool3d,
    aten.multi_margin_loss,
    aten.multilabel_margin_loss_forward,
    aten.upsample_bilinear2d,
    aten.upsample_linear1d,
    aten.upsample_trilinear3d,
}


def checked_one_hot(tensor: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    if num_classes != -1:
        tensor = torch.arange(num_classes, device=tensor.device).index_select(0, tensor.flatten()).view(tensor.shape)
    return functional.one_hot(tensor, num_classes)


def keep_index_checks(module: fx.GraphModule) -> None:
    """PyTorch traces `one_hot` as a comparison, which gives zeros for a class that eager refuses."""
    for node in module.graph.find_nodes(op="call_function", target=functional.one_hot):
        with module.graph.inserting_before(node):
            checked = module.graph.call_function(checked_one_hot, node.args, node.kwargs)
        node.replace_all_uses_with(checked, propagate_meta=True)
        module.graph.erase_node(node)
    module.recompile()


def decomposition_of(operator: OpOverload) -> Callable[..., Any] | None:
    # Random numbers must come from PyTorch's generator, in eager's order.
    if torch.Tag.nondeterministic_seeded in operator.tags or operator.overloadpacket in UNFAITHFUL:
        return None
    composite = operator.decompose if operator._can_decompose() else None
    return OWN.get(operator) or decomposition_table.get(operator) or composite
