"""Engines that hold the weights as constants, which quantisation needs and `freeze` asks for."""

import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from .._errors import InvalidError
from ._floats import holds_float
from ._partition import Partition
from ._symbols import expression


def contents(weights: Sequence[torch.Tensor]) -> dict[torch.device, torch.Tensor]:
    """Their bytes in one tensor for each device, so that comparing them waits only once."""
    return {
        device: torch.cat([weight.reshape(-1).view(torch.uint8) for weight in weights if weight.device == device])
        for device in {weight.device for weight in weights}
    }


class ConstantWeights:
    """Runs a graph, and builds its engines again when the weights have changed.

    It compares every byte. If it `trusts_versions`, it sees only another tensor, or a change that PyTorch counts.
    """

    def __init__(
        self, partition: Partition, weight_places: Sequence[int], samples: Iterable[Any] | None, trusts_versions: bool
    ) -> None:
        self._partition = partition
        self._weight_places = weight_places
        self._samples = None if samples is None else list(samples)
        self._trusts_versions = trusts_versions
        self._lock = threading.RLock()
        self._state: Any = None
        self._weights: list[torch.Tensor] = []

    def __call__(self, *arguments: Any) -> Any:
        weights = [arguments[place] for place in self._weight_places]
        # Two models of one class share a graph, so one must not replace the engines while the other runs.
        with self._lock:
            state = self._state_of(weights)
            if not self._is_current(state):
                self._state = None
                self._reset(weights, arguments)
                self._state = state
            return self._partition.module(*arguments)

    def _state_of(self, weights: list[torch.Tensor]) -> Any:
        if not self._trusts_versions:
            return contents(weights)
        return [(weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in weights]

    def _is_current(self, state: Any) -> bool:
        if self._state is None or self._trusts_versions:
            return bool(state == self._state)
        return all(torch.equal(state[device], self._state[device]) for device in state)

    def _reset(self, weights: list[torch.Tensor], arguments: Sequence[Any]) -> None:
        # While their memory is held, no other tensor can take its address.
        self._weights = [weight.detach() for weight in weights]
        for subgraph in self._partition.subgraphs:
            subgraph.reset(weights)
        if self._samples is None:
            return
        try:
            samples = [self._arguments_for(sample, arguments) for sample in self._samples]
        except InvalidError as error:
            warnings.warn(f"Ingot cannot use the samples for a graph: {error}", stacklevel=2)
            return
        for subgraph in self._partition.subgraphs:
            subgraph.records = True
        try:
            for sample in samples:
                self._partition.module(*sample)
        finally:
            for subgraph in self._partition.subgraphs:
                subgraph.records = False

    def _arguments_for(self, sample: Any, arguments: Sequence[Any]) -> list[Any]:
        """A sample replaces the tensors that are no weights, and the sizes follow from it."""
        fakes = [node.meta["val"] for node in self._partition.module.graph.find_nodes(op="placeholder")]
        places = [
            place
            for place, fake in enumerate(fakes)
            if isinstance(fake, torch.Tensor) and place not in self._weight_places and not holds_float(fake)
        ]
        arrays = (
            [sample] if hasattr(sample, "shape") else list(sample.values() if isinstance(sample, Mapping) else sample)
        )
        if len(arrays) != len(places):
            raise InvalidError(f"it takes {len(places)} tensors, but a sample has {len(arrays)}")

        replaced, sizes = list(arguments), {}
        for place, array in zip(places, arrays, strict=True):
            fake, tensor = fakes[place], torch.as_tensor(array, device=arguments[place].device)
            found = dict(zip(map(expression, fake.shape), tensor.shape, strict=False))
            sizes.update({size: value for size, value in found.items() if size.is_Symbol})
            if tensor.dtype != fake.dtype or [expression(size).subs(sizes) for size in fake.shape] != [*tensor.shape]:
                raise InvalidError(f"it takes {fake.dtype}{[*fake.shape]}, but found {tensor.dtype}{[*tensor.shape]}")
            replaced[place] = tensor
        for place, fake in enumerate(fakes):
            if isinstance(fake, torch.SymInt):
                replaced[place] = sizes.get(expression(fake), arguments[place])
        return replaced
