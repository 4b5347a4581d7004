#!/usr/bin/env python3
"""Times single operators on one thread of the CPU beside onnxruntime, to find those that have no good kernel.

Times are the least milliseconds of processor time for a call from Python, which includes making the output. The exit
status is 1 if a result differs from onnxruntime's.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import ingot
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]
LINE = "{:<18} {:<30} {:>8} {:>11} {:>6}  {}"


@dataclass
class Case:
    operator: str
    inputs: list[Array]
    #: These follow the inputs. None leaves an optional one out.
    constants: list[Array | None] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def feed(self) -> dict[str, Array]:
        return {f"x{place}": x for place, x in enumerate(self.inputs)}

    def model(self) -> onnx.ModelProto:
        names = ["" if constant is None else f"c{place}" for place, constant in enumerate(self.constants)]
        outputs = [f"y{place}" for place in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(self.operator, [*self.feed(), *names], outputs, **self.attributes)],
            self.operator,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for name, x in self.feed().items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(x, name) for name, x in zip(names, self.constants, strict=True) if x is not None],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        return onnx.shape_inference.infer_shapes(model)


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)

    def normal(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32)

    def floats(*numbers: float) -> Array:
        return np.array(numbers, np.float32)

    tokens, image, logits = normal(8, 128, 768), normal(1, 64, 128, 128), normal(32, 32000)
    for operator in "Log", "Cos", "Elu", "Softplus", "Mish", "Atan":
        yield Case(operator, [np.abs(tokens) if operator == "Log" else tokens])
    yield Case("Where", [tokens > 0, tokens, -tokens])
    yield Case("Cast", [tokens], attributes={"to": onnx.TensorProto.INT32})
    yield Case("ArgMax", [logits], attributes={"axis": 1})
    yield Case("TopK", [logits], [np.array([50])], outputs=2)
    yield Case("TopK", [normal(16, 8192)], [np.array([8192])], outputs=2)
    yield Case("CumSum", [tokens], [np.array(1)])
    yield Case("GatherElements", [tokens, np.asarray(random.integers(0, 768, tokens.shape))], attributes={"axis": 2})
    yield Case("Softmax", [image], attributes={"axis": 1})
    yield Case("ReduceSum", [image], [np.array([1])])
    for mode in "nearest", "linear", "cubic":
        yield Case("Resize", [image], [None, floats(1, 1, 2, 2)], {"mode": mode})
    yield Case("Pad", [image], [np.array([0, 0, 2, 2] * 2)], {"mode": "reflect"})
    yield Case("GridSample", [image, np.tanh(normal(1, 128, 128, 2))])
    yield Case("MaxPool", [normal(1, 1, 512, 512)], attributes={"kernel_shape": [9, 9], "pads": [4] * 4})
    corners = random.random((1, 8400, 2), np.float32) * 600
    boxes = np.concatenate([corners, corners + random.random(corners.shape, np.float32) * 60], axis=2)
    scores = random.random((1, 80, 8400), np.float32) ** 20
    yield Case("NonMaxSuppression", [boxes, scores], [np.array([100]), floats(0.5), floats(0.25)])


def least_milliseconds(run: Callable[[], object], seconds: float) -> float:
    times = []
    end = time.thread_time() + seconds
    while (start := time.thread_time()) < end:
        run()
        times.append(time.thread_time() - start)
    return 1000 * min(times)


def compare(case: Case, seconds: float) -> bool:
    model, feed = case.model(), case.feed()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    engine = ingot.build(model, device="cpu", threads=1)
    pairs = zip(engine.run(feed).values(), session.run(None, feed), strict=True)
    agrees = all(np.allclose(found, expected, rtol=1e-4, atol=1e-4) for found, expected in pairs)
    ours = least_milliseconds(lambda: engine.run(feed), seconds)
    theirs = least_milliseconds(lambda: session.run(None, feed), seconds)
    work = " ".join(["x".join(map(str, case.inputs[0].shape)), case.attributes.get("mode", "")])
    cells = f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", "" if agrees else "differs"
    print(LINE.format(case.operator, work, *cells), flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help="default: all")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each runtime in each row")
    options = parser.parse_args()
    chosen = [case for case in cases() if not options.operators or case.operator in options.operators]
    if unknown := set(options.operators) - {case.operator for case in chosen}:
        parser.error(f"there is no case for {', '.join(sorted(unknown))}")
    print(LINE.format("operator", "input", "Ingot", "onnxruntime", "ratio", ""))
    agreements = [compare(case, options.seconds) for case in chosen]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
