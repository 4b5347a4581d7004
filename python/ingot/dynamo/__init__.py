"""The back end behind `torch.compile(model, backend="ingot")`, for inference.

AOTAutograd turns each graph into ATen operators that change nothing in place, and applies the changes to inputs itself.
`_partition` splits that graph between Ingot and PyTorch, and `_converters` spell its operators in the Network API.
"""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._pytree import tree_leaves

from .._engine import build
from .._errors import InvalidError, UnsupportedError
from .._log import logger
from .._options import make_options
from ._constants import ConstantWeights
from ._decompositions import keep_index_checks
from ._floats import drop_constant_floats, symbolic_floats
from ._partition import Partition
from ._subgraph import warn_of_fallback
from ._symbols import symbols_in

__all__ = ["compile_graph"]

#: The graph and its tensors settle the others.
OPTIONS = {*inspect.signature(build).parameters, "freeze"} - {"model", "device", "shapes", "targets"}


def compile_graph(graph: fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None) -> Any:
    """`options` are "freeze" and those of `ingot.build`, such as {"precision": "fp16"}."""
    if torch.__version__ < (2, 9):
        raise UnsupportedError(f"Ingot's back end needs PyTorch 2.9 or later, but this is {torch.__version__}")
    options = {"threads": torch.get_num_threads(), **(options or {})}
    if unknown := options.keys() - OPTIONS:
        raise InvalidError(f"Ingot has no options {sorted(unknown)} for torch.compile; it has {sorted(OPTIONS)}")
    make_options("auto", options["threads"], 0, None).precision(options.get("precision", "model"))

    if needs_gradients(graph):
        warn_of_fallback("it needs gradients; call it under torch.no_grad()")
        return graph
    keep_index_checks(graph)
    with symbolic_floats():
        return aot_autograd(fw_compiler=partial(compile_aten, options=options))(graph, examples)


def needs_gradients(graph: fx.GraphModule) -> bool:
    results = tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes if node.op != "placeholder"])
    return any(isinstance(result, torch.Tensor) and result.grad_fn is not None for result in results)


def compile_aten(graph: fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any]) -> Any:
    drop_constant_floats()
    build_options = dict(options)
    freezes, samples = build_options.pop("freeze", False), build_options.pop("samples", None)
    partition = Partition(graph, build_options)
    logger.info(
        "Ingot runs %d of %d operators, in %d engines%s",
        partition.taken,
        partition.taken + partition.left.total(),
        len(partition.subgraphs),
        "".join(f"\n  PyTorch runs {count} of {what}" for what, count in partition.left.items()),
    )
    precisions = {options.get("precision"), *(options.get("pins") or {}).values()}
    if freezes or samples is not None or precisions & {"int8", "fp8"}:
        return make_boxed_func(ConstantWeights(partition, weight_places(examples), samples, freezes))
    return make_boxed_func(partition.module.forward)


def weight_places(examples: Sequence[Any]) -> list[int]:
    """Of the parameters and buffers that the graph does not change."""
    metadata = torch._guards.TracingContext.get().fw_metadata
    places = set(metadata.static_input_indices) - set(metadata.mutated_inp_runtime_indices)
    return [place for place in sorted(places) if not symbols_in(examples[place])]
