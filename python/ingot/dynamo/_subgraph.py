"""A stretch of an ATen graph that one engine runs."""

import operator
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from .._engine import Engine, build
from .._errors import Error, InvalidError
from ._builder import Builder, Feed, Tensor
from ._lowering import lower
from ._symbols import inverse, memory_order

#: Fake tensors are not safe to share between threads.
BUILDING = threading.RLock()


def warn_of_fallback(reason: object) -> None:
    warnings.warn(f"Ingot leaves a graph to PyTorch: {reason}", stacklevel=2)


def lower_node(builder: Builder, node: fx.Node, values: Mapping[fx.Node, Any]) -> Any:
    args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
    if node.target is operator.getitem:
        return args[0][args[1]]
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    builder.name = "/".join(["", *(modules[-1].split(".")[1:] if modules else []), node.name])
    used = [user.args[1] for user in node.users if user.target is operator.getitem and user.users]
    return lower(builder, node.target, args, kwargs, node.meta["val"], used)


def lower_argument(builder: Builder, place: int, fake: Any, known: torch.Tensor | None) -> Any:
    if known is not None:
        return Tensor(builder.constant(known), fake)
    return builder.input(place, fake) if isinstance(fake, torch.Tensor) else fake


class Subgraph(torch.nn.Module):
    """The engine is built at the first call, and tuned for its sizes. Weights are inputs like any other."""

    def __init__(
        self,
        eager: fx.GraphModule,
        device: torch.device,
        places: Mapping[sympy.Symbol, int],
        literals: Mapping[int, torch.Tensor],
        options: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.eager = eager
        self.device = device
        self.options = options
        self.engine: Engine | None = None
        self._places = places
        self._literals = literals
        self._waits = False
        self._feeds: list[Feed] = []
        self._axes: dict[int, list[int]] = {}
        self.reset()

    def reset(self, frozen: Iterable[torch.Tensor] = ()) -> None:
        """The next engine holds these tensors as constants."""
        self._is_built = False
        self._frozen = {id(tensor): tensor for tensor in frozen}
        #: While this is set, calls run in PyTorch, and their arguments are kept for calibration.
        self.records = False
        self._samples: list[Sequence[Any]] = []

    def forward(self, *arguments: Any) -> Sequence[torch.Tensor]:
        if self.records:
            self._samples.append(arguments)
            return self._run_in_pytorch(arguments)
        if not self._is_built:
            with BUILDING:
                self._build(arguments)
        if self.engine is None:
            return self._run_in_pytorch(arguments)
        if self._waits and torch.cuda.is_current_stream_capturing():
            warn_of_fallback("it checks indices or FP16's range, and a CUDA graph could not report a failure")
            return self._run_in_pytorch(arguments)
        try:
            return self._run_engine(self.engine, arguments)
        except InvalidError as error:
            # Callers expect PyTorch's own error, such as IndexError. On a GPU that is an assertion, which is fatal.
            if self.device.type != "cpu":
                raise
            results = self._run_in_pytorch(arguments)
            warn_of_fallback(error)
            return results

    def _run_engine(self, engine: Engine, arguments: Sequence[Any]) -> list[torch.Tensor]:
        results = list(engine.run([feed(arguments) for feed in self._feeds], wait=self._waits).values())
        for place, axes in self._axes.items():
            result = results[place]
            result.as_strided_([result.size(axis) for axis in axes], [result.stride(axis) for axis in axes])
        return results

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        return list(self.eager(*arguments))

    def _build(self, arguments: Sequence[Any]) -> None:
        if self._is_built:
            return
        try:
            builder = self._lower(arguments)
            self._feeds = list(builder.feeds.values())
            options = {**self.options, "shapes": {name: feed(arguments).shape for name, feed in builder.feeds.items()}}
            if self._samples:
                options["samples"] = ([feed(sample) for feed in self._feeds] for sample in self._samples)
            self.engine = build(builder.network, device=str(self.device), **options)
            # PyTorch's own waits do not ask Ingot, so nobody would hear of a failure that came after the call.
            self._waits = self.device.type == "cuda" and self.engine.describe()["can_fail"]
        except Error as error:
            self.engine = None
            warn_of_fallback(error)
        self._samples = []
        self._is_built = True

    def _lower(self, arguments: Sequence[Any]) -> Builder:
        graph = self.eager.graph
        results = [result.meta["val"] for result in graph.output_node().args[0]]
        builder = Builder(self.device, self._places, results[0].fake_mode.shape_env)
        values: dict[fx.Node, Any] = {}
        for place, node in enumerate(graph.find_nodes(op="placeholder")):
            known = arguments[place] if id(arguments[place]) in self._frozen else self._literals.get(place)
            values[node] = lower_argument(builder, place, node.meta["val"], known)
        for node in graph.nodes:
            if node.op == "call_function":
                values[node] = lower_node(builder, node, values)
        for place, node in enumerate(graph.output_node().args[0]):
            # Ingot's outputs are contiguous, so each is made in the order in which eager lays it in memory.
            order = memory_order(node.meta["val"]) or []
            builder.network.add_output(f"output{place}", builder.transpose(values[node], order))
            if order != sorted(order):
                self._axes[place] = inverse(order)
        builder.anchor()
        return builder
