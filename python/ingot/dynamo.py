"""The back end behind `torch.compile(model, backend="ingot")`, for inference."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._engine import Engine, build

Graph = Callable[..., Sequence[Any]]
MOST_ENGINES = 16


def is_input(argument: Any) -> bool:
    """Dynamo passes weights and sizes as arguments too. Those become constants, so that the build can fold them."""
    if not isinstance(argument, torch.Tensor):
        return False
    is_weight = isinstance(argument, torch.nn.Parameter) or hasattr(argument, "_dynamo_static_input_type")
    # Nothing counts the changes to a tensor that was made in inference mode.
    return not is_weight or argument.is_inference()


def signature(argument: Any) -> Any:
    """What an engine depends on."""
    if is_input(argument):
        return argument.shape, argument.dtype, argument.device
    return (argument.data_ptr(), argument._version) if isinstance(argument, torch.Tensor) else argument


def export(graph: Graph, arguments: Sequence[Any]) -> bytes:
    with torch.inference_mode(False), torch.no_grad():
        copies = [item.detach().clone() if isinstance(item, torch.Tensor) else item for item in arguments]
        tensors = [item for item in copies if isinstance(item, torch.Tensor)]
        versions = [tensor._version for tensor in tensors]
        if not all(isinstance(result, torch.Tensor) for result in graph(*copies)):
            raise ValueError("it gives something other than tensors")
        if versions != [tensor._version for tensor in tensors]:
            raise ValueError("it changes an input or a weight in place")
        places = [place for place, argument in enumerate(arguments) if is_input(argument)]

        class WithConstants(torch.nn.Module):
            def forward(self, *inputs: torch.Tensor) -> Sequence[Any]:
                given = dict(zip(places, inputs, strict=True))
                return graph(*(given.get(place, copy) for place, copy in enumerate(copies)))

        file = io.BytesIO()
        names = [f"argument{place}" for place in places]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            inputs = tuple(copies[place] for place in places)
            torch.onnx.export(WithConstants().eval(), inputs, file, input_names=names, opset_version=18, dynamo=False)
    return file.getvalue()


class CompiledGraph:
    """Builds an engine for each set of input shapes, and again when a weight has changed."""

    def __init__(self, graph: Graph, options: dict[str, Any]) -> None:
        self._graph = graph
        self._options = options
        self._engines: dict[tuple[Any, ...], Engine | None] = {}

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        key = tuple(map(signature, arguments))
        if key not in self._engines:
            if len(self._engines) == MOST_ENGINES:
                del self._engines[next(iter(self._engines))]
            self._engines[key] = self._build(arguments)
        engine = self._engines[key]
        if engine is None:
            return self._graph(*arguments)
        # The export drops inputs that are not used, so each is found by the number in its name.
        inputs = [arguments[int(port.name.removeprefix("argument"))] for port in engine.inputs]
        return tuple(engine.run(inputs).values())

    def _build(self, arguments: Sequence[Any]) -> Engine | None:
        inputs = [argument for argument in arguments if is_input(argument)]
        try:
            if torch.is_grad_enabled() and any(getattr(argument, "requires_grad", False) for argument in arguments):
                raise ValueError("it needs gradients; call it under torch.no_grad()")
            if len({tensor.device for tensor in inputs}) != 1:
                raise ValueError("its inputs are not on one device")
            engine = build(export(self._graph, arguments), device=str(inputs[0].device), **self._options)
            if not engine.inputs:
                raise ValueError("it uses none of its inputs")
        except Exception as error:
            warnings.warn(f"Ingot leaves a graph to PyTorch: {error}", stacklevel=2)
            return None
        return engine


def compile_graph(graph: Graph, _: Sequence[Any], options: dict[str, Any] | None = None) -> Graph:
    """`options` are those of `ingot.build`, such as {"precision": "fp16"}."""
    return CompiledGraph(graph, options or {})
