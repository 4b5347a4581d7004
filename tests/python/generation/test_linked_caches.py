"""A context that links a decoder's caches updates them in place. Only the C API links states."""

import ctypes
import itertools
import pathlib
import sys

import numpy as np
import onnx
import pytest
from decoders import (
    Oracle,
    grouped_decoder,
    input_fed_by,
    plain_decoder,
    prompts_of,
    scattering_decoder,
    standard_decoder,
)

sys.path.append(str(pathlib.Path(__file__).parents[2] / "onnx"))
from runtime import IngotError, Model, call

#: Each has a model, and the length that its caches start with.
DECODERS = {
    "grouped": (grouped_decoder, 0),
    "grouped-with-room": (grouped_decoder, 40),
    "standard": (standard_decoder, 0),
    "plain": (plain_decoder, 0),
    "scattering": (scattering_decoder, 0),
}


class LinkedDecoder(Model):
    def __init__(self, model: onnx.ModelProto, device: str, precision: str) -> None:
        super().__init__(model, device, precision)
        self.names = [port.name for port in model.graph.input]
        self.states = {}
        for output, port in enumerate(model.graph.output):
            if port.name != "logits":
                self.states[port.name] = self.names.index(input_fed_by(port.name))
                self.link_state(output, self.states[port.name])

    def logits(self, feed: dict[str, np.ndarray]) -> np.ndarray:
        return self(*(feed.get(name) for name in self.names))[0]

    def count_kernels(self, op: str) -> int:
        kernels = self.json("context_describe", self.context)["kernels"]
        return sum(op in kernel["operation"].split() for kernel in kernels)

    def set_state(self, name: str, value: np.ndarray) -> None:
        call("context_set_state", self.context, ctypes.c_size_t(self.names.index(name)), self.tensor(value))

    def state(self, output: str) -> np.ndarray:
        return self.array(self.make("tensor", "context_get_state", self.context, ctypes.c_size_t(self.states[output])))


@pytest.mark.parametrize("precision", ["model", "fp16"])
@pytest.mark.parametrize("name", DECODERS)
def test_linked_caches_give_the_results_of_onnxruntime(either_device, name, precision):
    make, room = DECODERS[name]
    model, (tokens,) = make(), prompts_of(20)
    oracle, tolerance = Oracle(model, room), 1e-4 if precision == "model" else 0.05
    state = oracle.start
    with LinkedDecoder(model, either_device, precision) as linked:
        for port, value in state.items() if room else ():
            linked.set_state(port, value)
        for earlier, total in itertools.pairwise([0, 7, 8, 9, 19, 20]):
            feed = oracle.feed(tokens[:total], earlier, {})
            if earlier == 8:
                with pytest.raises(IngotError, match="index 999 is out of range"):
                    linked.logits(feed | {"input_ids": np.array([[999]])})
                assert linked.count_kernels("write") == len(linked.states)
                assert linked.count_kernels("pad") == 0
            expected = oracle.run(feed | state)
            np.testing.assert_allclose(linked.logits(feed), expected.pop("logits"), atol=tolerance)
            state = {input_fed_by(output): cache for output, cache in expected.items()}
        for output, cache in expected.items():
            np.testing.assert_allclose(linked.state(output), cache, atol=tolerance)
