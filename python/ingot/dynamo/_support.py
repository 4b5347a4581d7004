"""Decides which nodes of an ATen graph Ingot takes, by trying to lower each."""

import operator
from collections.abc import Collection
from typing import Any

import sympy
import torch
from torch import fx
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from .._errors import Error
from ._builder import Builder, require
from ._subgraph import lower_argument, lower_node
from ._symbols import examples, memory_order, symbols_in

aten = torch.ops.aten
#: Their results share memory with the operand, though their schemas do not say so.
HIDDEN_VIEWS = (aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes)


def tensors_of(node: fx.Node) -> list[torch.Tensor]:
    return [item for item in tree_leaves(node.meta.get("val")) if isinstance(item, torch.Tensor)]


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return isinstance(node.target, OpOverload) and (node.target.is_view or node.target.overloadpacket in HIDDEN_VIEWS)


def literal(module: fx.GraphModule, node: fx.Node) -> torch.Tensor | None:
    """The elements of a `torch.tensor(...)` in the traced code, which nothing can change."""
    if node.target is aten.lift_fresh_copy.default:
        return literal(module, node.args[0])
    if node.op == "get_attr" and all(user.target is aten.lift_fresh_copy.default for user in node.users):
        return getattr(module, node.target)
    return None


def choose_device(graph: fx.Graph) -> torch.device:
    """The first GPU that the graph uses, or else the CPU."""
    devices = (tensor.device for node in graph.nodes for tensor in tensors_of(node))
    return next((device for device in devices if device.type == "cuda"), torch.device("cpu"))


def refusal(module: fx.GraphModule, node: fx.Node, device: torch.device, symbols: Collection[sympy.Symbol]) -> str:
    """Why the node stays with PyTorch, or nothing if Ingot takes it."""
    try:
        require(isinstance(node.target, OpOverload), "it is no ATen operator")
        require(tensors_of(node), "it gives no tensor")
        require(not node.kwargs.get("pin_memory"), "it pins memory")
        parts = [user for user in node.users if user.target is operator.getitem and user.users]
        for result in (tensor for part in parts or [node] for tensor in tensors_of(part)):
            require(result.device == device, f"its result is on {result.device}")
            require(result.layout == torch.strided, f"its result is {result.layout}")
            is_dense = memory_order(result) is not None and examples([result.storage_offset()]) == [0]
            require(is_dense or is_view(node), "its result has gaps in memory")

        fakes: dict[fx.Node, Any] = {source: source.meta.get("val") for source in node.all_input_nodes}
        require(all(fake is not None for fake in fakes.values()), "PyTorch does not describe its operands")
        require(symbols_in([*fakes.values(), node.meta["val"]]) <= set(symbols), "its size depends on data")
        builder = Builder(device, dict.fromkeys(symbols, 0), tensors_of(node)[0].fake_mode.shape_env)
        values = {source: lower_argument(builder, 0, fake, literal(module, source)) for source, fake in fakes.items()}
        lower_node(builder, node, values)
    except Error as error:
        return str(error)
    return ""
