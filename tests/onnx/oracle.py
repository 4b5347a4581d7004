"""Compares Ingot with onnxruntime on graphs that are written in ONNX's text syntax."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from runtime import Model, to_ports

Run = Mapping[str, Any]


def draw(value: onnx.ValueInfoProto, run: Run, generator: np.random.Generator) -> np.ndarray:
    """`run` gives each named size. For an input it may give the elements, or a `range` to draw them from."""
    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    given = run.get(value.name)
    if given is not None and not isinstance(given, range):
        return np.array(given, dtype)
    shape = [run[size.dim_param] if size.dim_param else size.dim_value for size in tensor.shape.dim]
    if dtype.kind == "f":
        low, high = (given.start, given.stop) if given else (-1, 1)
        return np.array(generator.uniform(low, high, shape), dtype)
    given = given or (range(2) if dtype.kind == "b" else range(np.iinfo(dtype).min, np.iinfo(dtype).max))
    return np.array(generator.integers(given.start, given.stop, shape), dtype)


def parse(graph: str, opset: int = 18, weights: Run | None = None) -> onnx.ModelProto:
    """Inputs whose names start with a capital become weights. Functions may follow the graph."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} main {graph}")
    generator = np.random.default_rng(1)
    for value in [value for value in model.graph.input if value.name[0].isupper()]:
        model.graph.initializer.append(numpy_helper.from_array(draw(value, weights or {}, generator), value.name))
        model.graph.input.remove(value)
    return model


def open_oracle(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def assert_close(found: np.ndarray, expected: np.ndarray, tolerance: float, name: str = "") -> None:
    """The tolerance is a fraction of the largest element."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
    if tolerance == 0 or (expected.dtype.kind != "f"):
        np.testing.assert_array_equal(found, expected, name)
    else:
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * largest, err_msg=name)


def compare(
    device: str,
    model: str | onnx.ModelProto,
    runs: Sequence[Run] = ({},),
    opset: int = 18,
    precision: str = "model",
    tolerance: float = 2e-5,
) -> None:
    """One engine does all the runs. The first also describes the weights."""
    model = parse(model, opset, runs[0]) if isinstance(model, str) else model
    oracle = open_oracle(model)
    weights = {weight.name for weight in model.graph.initializer}
    generator = np.random.default_rng(2)
    with Model(model, device, precision) as ingot:
        for run in runs:
            inputs = {
                value.name: draw(value, run, generator) for value in model.graph.input if value.name not in weights
            }
            answers = zip(oracle.run(None, inputs), model.graph.output, strict=True)
            expected = [(port, value.name) for answer, value in answers for port in to_ports(answer, value.type)]
            for found, (answer, name) in zip(ingot(*inputs.values()), expected, strict=True):
                assert_close(found, answer, tolerance, f"{name} with {run}")
