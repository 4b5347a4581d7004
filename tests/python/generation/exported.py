"""Compares greedy generation with onnxruntime's, on decoders that exporters have written.

python exported.py DEVICE MODEL.onnx...
"""

import sys
from typing import Any

import ingot
import numpy as np
import onnxruntime

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def teacher_forced_logits(session: Any, tokens: list[int], default_shapes: dict[str, list[int]]) -> Any:
    """The logits after each token, from one run with an empty past."""
    feed = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": np.arange(len(tokens))[None],
    }
    for port in session.get_inputs():
        if port.name.startswith("past"):
            shape = [1, *default_shapes[port.name][1:]]
            if isinstance(port.shape[-2], str):
                shape[-2] = 4096 if "sliding" in port.shape[-2] else 0
            feed[port.name] = np.zeros(shape, TYPES[port.type])
    return session.run(["logits"], {port.name: feed[port.name] for port in session.get_inputs()})[0][0]


def compare(path: str, device: str) -> str:
    """Says how many tokens are onnxruntime's likeliest, and how far the worst is from that, in logits."""
    engine = ingot.build(path, device="none")
    generator = ingot.Generator(engine, device=device, threads=1, step_tokens=32)
    default_shapes = {port.name: engine._handle.default_shape(i) for i, port in enumerate(engine.inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    random = np.random.default_rng(0)
    prompts = [random.integers(3, generator.describe()["vocabulary"], length).tolist() for length in (1, 50, 7)]
    shortfalls = []
    for prompt, tokens in zip(prompts, generator.generate(prompts, 16), strict=True):
        logits = teacher_forced_logits(session, prompt + tokens[:-1], default_shapes)[-len(tokens) :]
        shortfalls += list(logits.max(1) - logits[np.arange(len(tokens)), tokens])
    cache = "paged" if generator.describe()["paged"] else "not paged"
    return f"{cache}, {shortfalls.count(0)} of {len(shortfalls)} tokens agree, worst by {max(shortfalls):.3f}"


if __name__ == "__main__":
    for model in sys.argv[2:]:
        try:
            print(f"{model}: {compare(model, sys.argv[1])}", flush=True)
        except Exception as error:
            print(f"{model}: {type(error).__name__}: {error}", flush=True)
