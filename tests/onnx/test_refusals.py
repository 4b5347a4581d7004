"""Models that are wrong, or past a limit, get an error that names the place."""

import time

import numpy as np
import pytest
from onnx import helper
from oracle import parse
from runtime import IngotError, Model

INPUTS = "float[2,3] x, float[4] v, float[1,2,4,4] image, int64[1] axis, uint8 zero, seq(float[2]) items"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Frobnicate(x)", "this operator is not supported"),
        ("Relu(missing)", '"missing" is not an input, an initializer or the output of an earlier node'),
        ("Relu(x, x)", "expected at most 1 inputs"),
        ("Relu <alpha = 1.0> (x)", 'it has no attribute "alpha"'),
        ("Relu(items)", "must be a tensor"),
        ("Add(x, v)", "cannot broadcast"),
        ("Add(x, zero)", "element types"),
        ("Softmax <axis = 2> (x)", "has no axis 2"),
        ('Softmax <axis = "last"> (x)', "must be an integer"),
        ("Unsqueeze(x, axis)", 'the input "axis" decides the axes'),
        ("Resize(image)", "either scales or sizes"),
        ('Resize <mode = "area"> (image, "", v)', "must be one of"),
        ('QuantizeLinear(x, "", zero)', "input number 1 is missing"),
        ('DequantizeLinear(zero, "")', "input number 1 is missing"),
        ("SequenceLength(x)", "expected a sequence"),
        ("If(x) <then_branch = a () => () {}, else_branch = b () => () {}>", "a condition must be a boolean"),
    ],
)
def test_a_bad_node_is_named(node, message):
    with pytest.raises(IngotError, match=rf'node "y" \(\w+\): .*{message}'):
        Model(parse(f"({INPUTS}) => (float[] y) {{ y = {node} }}"), "cpu")


@pytest.mark.parametrize(
    ("domain", "advice"), [("ai.onnx.ml", "classical models"), ("com.microsoft.nchwc", "ORT_ENABLE_EXTENDED")]
)
def test_a_domain_that_is_left_out_says_why(domain, advice):
    with pytest.raises(IngotError, match=advice):
        Model(parse(f"(float[2] x) => (float[] y) {{ y = {domain}.Anything(x) }}"), "cpu")


def test_a_search_inside_a_model_points_to_the_generator():
    with pytest.raises(IngotError, match="export the decoder alone"):
        Model(parse("(float[2] x) => (float[] y) { y = com.microsoft.BeamSearch(x) }"), "cpu")


def with_functions(bodies):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "".join(f"{header} f{i} (a) => (c) {{ {body} }}" for i, body in enumerate(bodies))
    return parse(f"(float[1] x) => (float[] y) {{ y = local.f0(x) }} {functions}")


def test_a_function_may_not_call_itself():
    with pytest.raises(IngotError, match="nested more than 64 deep"):
        Model(with_functions(["c = local.f0(a)"]), "cpu")


def test_functions_that_double_at_each_level_are_refused():
    doubling = [f"b = local.f{i}(a)  c = local.f{i}(b)" for i in range(1, 50)]
    with pytest.raises(IngotError, match="expand to more than 2000000 nodes"):
        Model(with_functions([*doubling, "c = Identity(a)"]), "cpu")


def test_a_deep_graph_takes_time_in_proportion():
    def seconds_for(count):
        model = parse("(float[n,4] v0, float[4] W) => (float[] y) { y = Identity(last) }")
        steps = [
            helper.make_node(("Add", "Tanh")[i % 2], [f"v{i}", "W"][: 2 - i % 2], [f"v{i + 1}"]) for i in range(count)
        ]
        model.graph.node[0].CopyFrom(steps[0])
        model.graph.node.extend([*steps[1:], helper.make_node("Identity", [f"v{count}"], ["y"])])
        start = time.process_time()
        with Model(model, "cpu") as ingot:
            assert np.abs(ingot(np.ones((1, 4), np.float32))[0]).max() < 1
        return time.process_time() - start

    assert seconds_for(30_000) < 30 * seconds_for(3_000)
