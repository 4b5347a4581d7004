"""Splits a functional ATen graph between Ingot and PyTorch.

The work is done in stages: PyTorch has the even ones, and each odd one is an engine. A node goes into the earliest
stage of its kind that its operands allow, which makes the fewest engines.

A view has no stage. An engine that reads one makes it again from its base, and so does PyTorch. So an engine gives only
tensors that own their memory, and results alias what they do in eager.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch import fx

from ._subgraph import Subgraph
from ._support import choose_device, is_view, literal, refusal, tensors_of
from ._symbols import SYMBOLIC, as_function, symbols_in

aten = torch.ops.aten
SIZE_QUERIES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def name_symbols(graph: fx.Graph) -> dict[sympy.Symbol, fx.Node]:
    """Finds or adds a node for each symbol, and works sizes out from those, so no tensor is stored for its size."""
    nodes: dict[sympy.Symbol, fx.Node] = {}
    for node in list(graph.nodes):
        fake = node.meta.get("val")
        if node.target in SIZE_QUERIES and symbols_in(fake) <= nodes.keys():
            if symbols_in(fake):
                evaluate, symbols = as_function(fake.node.expr)
                with graph.inserting_before(node):
                    size = graph.call_function(evaluate, tuple(nodes[symbol] for symbol in symbols))
                size.meta["val"] = fake
                node.replace_all_uses_with(size)
                graph.erase_node(node)
        elif isinstance(fake, SYMBOLIC) and fake.node.expr.is_Symbol:
            nodes.setdefault(fake.node.expr, node)
        elif isinstance(fake, torch.Tensor):
            for axis, size in enumerate(fake.shape):
                if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.expr not in nodes:
                    with graph.inserting_after(node):
                        nodes[size.node.expr] = graph.call_function(aten.sym_size.int, (node, axis))
                    nodes[size.node.expr].meta["val"] = size
    return nodes


def is_random(node: fx.Node) -> bool:
    """What is no ATen operator, such as a branch or a custom operator, may draw random numbers too."""
    if getattr(node.target, "namespace", None) == "aten":
        return torch.Tag.nondeterministic_seeded in node.target.tags
    return isinstance(node.target, torch._ops.OperatorBase)


class Partition:
    def __init__(self, source: fx.GraphModule, options: Mapping[str, Any]) -> None:
        self._source = source
        self._options = options
        self._device = choose_device(source.graph)
        self._symbols = name_symbols(source.graph)
        self._positions = {node: position for position, node in enumerate(source.graph.nodes)}
        self._views: set[fx.Node] = set()
        self._stages: dict[fx.Node, int] = {}
        #: How many operators Ingot runs, and how many PyTorch does, by name and reason. Views are not counted.
        self.taken = 0
        self.left: Counter[str] = Counter()
        self.subgraphs: list[Subgraph] = []

        self._assign_stages()
        self.module = self._assemble()

    def _operands(self, node: fx.Node, for_engine: bool) -> list[fx.Node]:
        """An engine also needs the symbols in its sizes."""
        operands = list(node.all_input_nodes)
        if for_engine:
            symbols = symbols_in([each.meta.get("val") for each in (node, *operands)])
            operands += [self._symbols[symbol] for symbol in sorted(symbols, key=str)]
        return operands

    def _behind_views(self, node: fx.Node, for_engine: bool) -> tuple[set[fx.Node], set[fx.Node]]:
        """The nodes with a stage that `node` reads, and the views between it and them."""
        bases, views, pending = set(), set(), self._operands(node, for_engine)
        while pending:
            operand = pending.pop()
            if operand not in self._views:
                bases.add(operand)
            elif operand not in views:
                views.add(operand)
                pending += self._operands(operand, for_engine)
        return bases, views

    def _assign_stages(self) -> None:
        known: set[sympy.Symbol] = set()
        symbol_at = {node: symbol for symbol, node in self._symbols.items()}
        last_random = 0
        for node in self._source.graph.nodes:
            if node.op != "call_function":
                self._stages[node] = 0
            elif node.target is operator.getitem and node.args[0] in self._views:
                self._views.add(node)
            elif node.target is operator.getitem:
                self._stages[node] = self._stages[node.args[0]]
            elif (reason := refusal(self._source, node, self._device, known)) or not is_view(node):
                stage = max((self._stages[base] for base in self._behind_views(node, not reason)[0]), default=0)
                stage += stage % 2 if reason else 1 - stage % 2
                if reason and is_random(node):
                    stage = last_random = max(stage, last_random)
                self._stages[node] = stage
                self._count(node, reason)
            else:
                self._views.add(node)
            if node in symbol_at:
                known.add(symbol_at[node])

    def _count(self, node: fx.Node, reason: str) -> None:
        if not reason:
            self.taken += 1
        elif tensors_of(node) and not is_view(node) and literal(self._source, node) is None:
            self.left[f"{node.target} ({reason})"] += 1

    def _assemble(self) -> fx.GraphModule:
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        stages = defaultdict(list)
        for node, stage in self._stages.items():
            stages[stage].append(node)
        output = self._source.graph.output_node()
        stages[0].remove(output)
        stages[0].sort(key=lambda node: node.op != "placeholder")

        def copy_with_views(node: fx.Node) -> None:
            for each in self._in_order({node, *self._behind_views(node, False)[1]}):
                if each not in copies:
                    copies[each] = graph.node_copy(each, copies.__getitem__)

        for stage, nodes in sorted(stages.items()):
            if stage % 2 == 0:
                for node in nodes:
                    copy_with_views(node)
            elif results := [node for node in nodes if self._is_read_later(node, stage)]:
                subgraph, arguments = self._extract(nodes, results)
                name = f"ingot_{len(self.subgraphs)}"
                self.subgraphs.append(subgraph)
                self._source.add_module(name, subgraph)
                call = graph.call_module(name, tuple(copies[argument] for argument in arguments))
                for place, node in enumerate(results):
                    copies[node] = graph.call_function(operator.getitem, (call, place))
        copy_with_views(output)
        return fx.GraphModule(self._source, graph)

    def _in_order(self, nodes: set[fx.Node]) -> list[fx.Node]:
        return sorted(nodes, key=self._positions.__getitem__)

    def _is_read_later(self, node: fx.Node, stage: int) -> bool:
        return any(
            self._is_read_later(user, stage) if user in self._views else self._stages[user] != stage
            for user in node.users
        )

    def _extract(self, nodes: list[fx.Node], results: list[fx.Node]) -> tuple[Subgraph, list[fx.Node]]:
        members, read = set(nodes), set()
        for node in nodes:
            bases, views = self._behind_views(node, True)
            read |= bases
            members |= views
        arguments = self._in_order(read - members)

        graph = fx.Graph()
        copies = {argument: graph.placeholder(argument.name) for argument in arguments}
        for argument, copy in copies.items():
            copy.meta["val"] = argument.meta["val"]
        for node in self._in_order(members):
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in results])

        places = {symbol: arguments.index(node) for symbol, node in self._symbols.items() if node in read}
        literals = {place: literal(self._source, node) for place, node in enumerate(arguments)}
        return Subgraph(fx.GraphModule({}, graph), self._device, places, literals, self._options), arguments
