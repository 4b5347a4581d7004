"""A refitted engine gives what onnxruntime does for the model with those weights."""

import json
import os
import struct
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

# Each has weights that a plain build would fold, merge, drop or recognise by their values.
MODELS = {
    "residual": (
        """g (float[1, 16, 4, 4] x) => (float[] y) {
            c = Conv <pads = [1, 1, 1, 1]> (x, w)
            n = BatchNormalization(c, gamma, beta, mean, variance)
            r = Relu(n)
            main = Conv(r, last, last_bias)
            shortcut = Conv(x, side, side_bias)
            y = Add(main, shortcut)
        }""",
        {"w": (16, 16, 3, 3), "last": (16, 16, 1, 1), "side": (16, 16, 1, 1)}
        | dict.fromkeys(["gamma", "beta", "mean", "variance", "last_bias", "side_bias"], (16,)),
    ),
    "attention": (
        """g (float[1, 4, 16] x) => (float[] y) <float scale = {0.25}> {
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            kt = Transpose <perm = [0, 2, 1]> (k)
            products = MatMul(q, kt)
            scaled = Mul(products, scale)
            scores = Add(scaled, mask)
            shares = Softmax(scores)
            y = MatMul(shares, v)
        }""",
        {"wq": (16, 16), "wk": (16, 16), "wv": (16, 16), "mask": (4, 4)},
    ),
    "branches": (
        """g (float[1, 1, 2, 2] x) => (float[] y) <float[4] scales = {1, 1, 2, 2}> {
            large = Resize(x, , scales)
            sum = ReduceSum <keepdims = 0> (x)
            zero = Constant <value = float {0}> ()
            is_positive = Greater(sum, zero)
            y = If (is_positive) <then_branch = a () => (float[] t) { t = MatMul(large, w) },
                                  else_branch = b () => (float[] e) { e = Add(large, w) }>
        }""",
        {"w": (4, 4)},
    ),
}
PRODUCT = "g (float[1, 16] x) => (float[] y) { p = MatMul(x, w) y = Add(p, b) }", {"w": (16, 16), "b": (16,)}


def draw(shapes, seed):
    random = np.random.default_rng(seed)
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    return {name: abs(array) + 0.5 if name == "variance" else array for name, array in weights.items()}


def plain_weights(shapes):
    """Zeros, a batch norm that changes nothing, and a causal mask."""
    weights = {name: np.full(shape, name in ("gamma", "variance"), np.float32) for name, shape in shapes.items()}
    return weights | ({"mask": np.triu(np.full((4, 4), -np.inf, np.float32), 1)} if "mask" in shapes else {})


def model_of(graph, weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]> {graph}')
    model.graph.output[0].type.tensor_type.ClearField("shape")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def input_of(engine):
    return {"x": abs(draw({"x": engine.inputs[0].shape}, 9)["x"]) * 3}


def error_of(engine, graph, weights):
    options = onnxruntime.SessionOptions()
    # Its optimiser would round the input of a quantised product.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model_of(graph, weights).SerializeToString(), options)
    (wanted,) = session.run(None, input_of(engine))
    difference = engine.run(input_of(engine))["y"] - wanted
    return np.linalg.norm(difference) / np.linalg.norm(wanted) if difference.any() else 0


def assert_runs_as(engine, graph, weights, tolerance=1e-4):
    assert error_of(engine, graph, weights) <= tolerance


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 5e-3)])
@pytest.mark.parametrize("start", ["plain", "random"])
def test_each_weight_can_be_replaced_alone(start, precision, tolerance, name, ingot, either_device):
    graph, shapes = MODELS[name]
    weights = plain_weights(shapes) if start == "plain" else draw(shapes, 0)
    engine = ingot.build(model_of(graph, weights), precision=precision, device=either_device, refittable=True)
    assert {weight.name: weight.shape for weight in engine.weights} == shapes
    for weight, array in draw(shapes, 1).items():
        engine.refit({weight: array})
        weights[weight] = array.copy()
        array[...] = np.nan
        assert_runs_as(engine, graph, weights, tolerance)


@pytest.mark.parametrize("name", ["residual", "attention"])
def test_a_refittable_engine_has_the_kernels_of_a_plain_one(name, ingot, either_device):
    graph, shapes = MODELS[name]

    def operations(refittable):
        model = model_of(graph, draw(shapes, 0))
        engine = ingot.build(model, precision="fp16", device=either_device, refittable=refittable)
        return [kernel["operation"] for kernel in engine.describe()["plans"][0]["kernels"]]

    assert operations(True) == operations(False)


def test_int8_weights_are_quantised_again(ingot, either_device):
    graph, shapes = PRODUCT

    def build(weights):
        model = model_of(graph, weights)
        return ingot.build(model, precision="int8", ranges={"x": 3}, device=either_device, refittable=True)

    engine, weights = build(draw(shapes, 0)), {name: 50 * array for name, array in draw(shapes, 1).items()}
    engine.refit(weights)
    assert 1e-3 < error_of(engine, graph, weights) < 0.03
    np.testing.assert_array_equal(engine.run(input_of(engine))["y"], build(weights).run(input_of(engine))["y"])


@pytest.mark.parametrize(
    ("nodes", "shape", "dtype"),
    [
        ("real = DequantizeLinear(w, scales) y = MatMul(x, real)", (32, 16), np.int8),
        (
            "y = com.microsoft.MatMulNBits <K = 32, N = 16, bits = 4, block_size = 32> (x, w, scales)",
            (16, 1, 16),
            np.uint8,
        ),
    ],
)
def test_a_quantised_model_takes_other_codes_and_scales(nodes, shape, dtype, ingot, either_device):
    graph = f"g (float[1, 32] x) => (float[] y) {{ {nodes} }}"
    weights = {"w": np.zeros(shape, dtype), "scales": np.ones(16, np.float32)}
    engine = ingot.build(model_of(graph, weights), device=either_device, refittable=True)
    codes = np.random.default_rng(0).integers(256, size=shape).astype(dtype)
    for changed in ({"w": codes}, draw({"scales": 16}, 0)):
        engine.refit(changed)
        assert_runs_as(engine, graph, weights := weights | changed)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"c": np.zeros(16, np.float32)}, 'no weight "c": it has "b", "w"'),
        ({"w": np.zeros((16, 8), np.float32)}, r'"w" must be f32\[16, ?16\], but was given f32\[16, ?8\]'),
        ({"w": np.zeros((16, 16), np.int32)}, "was given i32"),
        ({"w": np.full((16, 16), 1e6, np.float32)}, "too large for FP16"),
    ],
)
def test_a_failure_changes_nothing(wrong, message, ingot, either_device):
    graph, shapes = PRODUCT
    weights = draw(shapes, 0)
    engine = ingot.build(model_of(graph, weights), precision="fp16", device=either_device, refittable=True)
    with pytest.raises(ingot.InvalidError, match=message):
        engine.refit({"b": np.ones(16, np.float32)} | wrong)
    assert_runs_as(engine, graph, weights, 5e-3)
    np.testing.assert_array_equal(engine.weight("b"), weights["b"])


def test_weights_outlast_an_overflow(ingot, either_device):
    graph, shapes = "g (float[1, 16] x) => (float[] y) { p = MatMul(x, w) y = MatMul(p, v) }", PRODUCT[1]
    weights = draw({"w": shapes["w"], "v": shapes["w"]}, 0)
    engine = ingot.build(model_of(graph, weights), precision="fp16", device=either_device, refittable=True)
    for changed in ({"w": np.full((16, 16), 30000, np.float32)}, {"v": -weights["v"]}):
        engine.refit(changed)
        assert_runs_as(engine, graph, weights := weights | changed, 5e-3)


def test_a_run_has_the_old_weights_or_the_new(ingot, either_device):
    network = ingot.Network()
    y = network.add_input("x", "float32", [1, 16])
    names = [f"w{layer}" for layer in range(4)]
    for name in names:
        y = network.add("MatMul", y, network.add_weight(name, np.eye(16, dtype=np.float32)))
    network.add_output("y", y)
    engine = ingot.build(network, device=either_device)
    seen, is_done = set(), threading.Event()

    def run():
        while not is_done.is_set():
            seen.update(engine.run([np.ones((1, 16), np.float32)])["y"].ravel().tolist())

    threads = [threading.Thread(target=run) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for factor in [2, 1] * 20:
            engine.refit(dict.fromkeys(names, factor * np.eye(16)))
            assert engine.run([np.ones((1, 16), np.float32)])["y"][0, 0] == factor**4
    finally:
        is_done.set()
    for thread in threads:
        thread.join()
    assert seen and seen <= {1, 16}


def test_an_engine_without_weights_takes_them_from_files(ingot, either_device, tmp_path):
    graph, shapes = MODELS["residual"]
    old, new = draw(shapes, 0), draw(shapes, 1)
    engine = ingot.build(model_of(graph, old), device=either_device, refittable=True)
    engine.save(tmp_path / "whole")
    engine.save(tmp_path / "bare", weights=False)
    assert (tmp_path / "whole").stat().st_size - (tmp_path / "bare").stat().st_size > old["w"].nbytes

    engine = ingot.load(tmp_path / "bare", device=either_device)
    halves = {name: array.astype(np.float16) for name, array in new.items()}
    safetensors.numpy.save_file({"w": halves.pop("w"), "steps": np.array(7)}, tmp_path / "1", {"format": "pt"})
    safetensors.numpy.save_file(halves, tmp_path / "2")
    engine.refit(tmp_path / "1")
    assert engine.weight("beta") is None
    with pytest.raises(ingot.InvalidError, match='lacks weights, such as "beta"'):
        engine.run(input_of(engine))
    engine.refit(tmp_path / "2")
    assert_runs_as(engine, graph, new, 2e-3)
    engine.save(tmp_path / "new")
    assert_runs_as(ingot.load(tmp_path / "new", device="reference"), graph, new, 2e-3)

    onnx.save(model_of(graph, old), tmp_path / "old.onnx", save_as_external_data=True, location="old.data")
    engine.refit(tmp_path / "old.onnx")
    assert_runs_as(engine, graph, old)


def test_what_is_not_refittable_must_not_change(ingot):
    graph, shapes = MODELS["attention"]
    weights, other = draw(shapes, 0), graph.replace("0.25", "0.5")
    with pytest.raises(ingot.InvalidError, match='"scale" has changed, but is not refittable'):
        ingot.build(model_of(graph, weights), device="cpu", refittable=True).refit(model_of(other, weights))
    engine = ingot.build(model_of(graph, weights), device="cpu", refittable=["sc*", "wq"])
    assert [weight.name for weight in engine.weights] == ["scale", "wq"]
    engine.refit(model_of(other, weights))
    assert_runs_as(engine, other, weights)
    with pytest.raises(ingot.InvalidError, match="matches the name of no initializer"):
        ingot.build(model_of(graph, weights), device="cpu", refittable=["wz"])
    with pytest.raises(ingot.InvalidError, match="build it as refittable"):
        ingot.build(model_of(graph, weights), device="cpu").refit(weights)


def sum_of(nodes, initializers="float[1] a = {1}"):
    graph = f"g (float[1] x) => (float[1] y) <{initializers}, bool yes = {{1}}> {{ {nodes} y = Sum(x, a, b) }}"
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {graph}')


@pytest.mark.parametrize(
    "node",
    [
        "b = Constant <value = float[1] {%d}> ()",
        "b = Constant <value_float = %d.0> ()",
        """b = If (yes) <then_branch = t () => (float[1] u) <float[1] w = {1}> { u = Neg(w) },
                         else_branch = e () => (float[1] v) <float[1] w = {%d}> { v = Neg(w) }>""",
    ],
    ids=["tensor", "scalar", "branch"],
)
def test_the_floats_in_a_files_nodes_must_not_change(node, ingot):
    engine = ingot.build(sum_of(node % 2), device="cpu", refittable=True)
    engine.refit(sum_of(node % 2, "float[1] a = {5}"))
    with pytest.raises(ingot.InvalidError, match="has changed, but is not refittable"):
        engine.refit(sum_of(node % 3))


def test_a_file_may_store_equal_weights_once(ingot):
    engine = ingot.build(sum_of("", "float[1] a = {1}, float[1] b = {2}"), device="cpu", refittable=True)
    engine.refit(sum_of("b = Identity(a)", "float[1] a = {5}"))
    assert engine.run([np.zeros(1, np.float32)])["y"] == 10


@pytest.mark.parametrize(
    ("entry", "size", "message"),
    [
        ({"dtype": "F32", "shape": [16], "data_offsets": [0, 64]}, 60, "past the end"),
        ({"dtype": "F32", "shape": [16], "data_offsets": [0, 60]}, 60, "has 60 bytes"),
        ({"dtype": "F32", "shape": [-1], "data_offsets": [0, 4]}, 4, "negative size"),
        ({"dtype": "C64", "shape": [16], "data_offsets": [0, 128]}, 128, 'type "C64"'),
        ({"dtype": "F32"}, 0, "needs a dtype, a shape and two data_offsets"),
    ],
)
def test_damaged_safetensors_are_refused(entry, size, message, ingot):
    engine = ingot.build(model_of(PRODUCT[0], draw(PRODUCT[1], 0)), device="cpu", refittable=True)
    header = json.dumps({"b": entry}).encode()
    with pytest.raises(ingot.Error, match=message):
        engine.refit(struct.pack("<Q", len(header)) + header + bytes(size))


def test_the_example_merges_an_adapter_and_takes_it_out(root, site):
    command = [sys.executable, root / "examples/lora/merge.py"]
    lines = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(site)}, text=True).splitlines()
    before, merged, after = (line.split(":")[1].split() for line in lines)
    assert merged == [{"3": "8", "8": "3"}.get(label, label) for label in before] != before == after
