"""What `ingot inspect` lists of a model that breaks its opset's rules, held against onnx.checker."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from oracle import parse
from runtime import Model, problems_of

INPUTS = "float[2,3] x, int32[2,3] i, int64[1] axes, bool flag"
BRANCH = "g () => (float[2,3] z) {{ {} }}"


def model_of(nodes, opset=18):
    return parse(f"({INPUTS}) => (float[a,b] y) {{ {nodes} }}", opset)


def assert_only_problem(model, message):
    with pytest.raises((onnx.checker.ValidationError, onnx.shape_inference.InferenceError)):
        onnx.checker.check_model(model, full_check=True)
    (problem,) = problems_of(model)
    assert message in problem


@pytest.mark.parametrize(
    ("opset", "nodes", "message"),
    [
        (17, "y = Gelu(x)", 'node "y" (Gelu): the operator was added in opset 20, but the model has opset 17'),
        (11, "y = Scatter(x, i, x)", "deprecated from opset 11"),
        (18, "y = ReduceMax <axes = [0]> (x)", 'in opset 18, it has no attribute "axes"'),
        (13, "one = Constant <value_ints = [1]> ()  y = ReduceMax(x, one)", "at most 1 inputs"),
        (9, "t = Transpose(x)  y = Gemm(x, t)", "needs 3 inputs"),
        (18, "y = LeakyRelu <alpha = 1> (x)", "must be a float, but is an integer"),
        (18, "y = LeakyRelu <alpha = 1.0, alpha = 2.0> (x)", "given twice"),
        (13, "r = Relu(i)  y = Cast <to = 1> (r)", "must be one of f32, f16, f64, bf16, but is i32"),
        (18, "one = Constant <value_ints = [1]> ()  y = TopK(x, one)", "needs 2 outputs"),
        (18, "y = Concat(x, x)", "attribute axis is missing"),
        (
            17,
            f"y = If(flag) <then_branch = {BRANCH.format('z = Mish(x)')}, else_branch = {BRANCH.format('z = Neg(x)')}>",
            'node "z" (Mish)',
        ),
        (
            18,
            f"""y = If(flag) <then_branch = {BRANCH.format("i = Neg(x)  z = Abs(i)")},
                              else_branch = {BRANCH.format("z = Neg(x)")}>""",
            'the name "i" is given to two values',
        ),
    ],
)
def test_a_node_that_the_checker_refuses_is_listed(opset, nodes, message):
    assert_only_problem(model_of(nodes, opset), message)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.ClearField("ir_version"), "no ir_version"),
        (lambda model: model.graph.ClearField("name"), "no name"),
        (lambda model: model.opset_import.pop(1), 'no opset of the domain "com.microsoft"'),
        (lambda model: model.graph.initializer.extend([numpy_helper.from_array(np.ones(1), "w")] * 2), "given twice"),
    ],
)
def test_a_model_that_the_checker_refuses_is_listed(spoil, message):
    model = model_of("y = com.microsoft.Gelu(x)")
    assert problems_of(model) == []
    spoil(model)
    assert_only_problem(model, message)


def test_a_functions_nodes_are_held_to_its_own_opset():
    function = '<domain: "local", opset_import: ["": 17]> f (a) => (b) { b = Mish(a) }'
    assert_only_problem(parse(f"(float[1] x) => (float[1] y) {{ y = local.f(x) }} {function}"), "added in opset 18")


def test_every_such_node_is_listed_and_the_model_still_runs():
    model = parse("(float[2] x) => (float[2] y) { a = Gelu(x)  b = Mish(a)  y = HardSwish(b) }", 13)
    model.graph.node.append(helper.make_node("Relu", ["x"], ["unused"], __note="tools may add these"))
    assert len(problems_of(model)) == 3
    with Model(model, "cpu") as ingot:
        assert ingot(np.zeros(2, np.float32))[0].tolist() == [0, 0]
