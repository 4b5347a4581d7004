"""An FP32 model that is built in FP16, with no samples, gives FP32's answer however large its values get."""

import numpy as np
import pytest
from onnx import numpy_helper
from oracle import assert_close, compare, open_oracle, parse
from runtime import Model

GAINS = "<float huge = {30000}, float three = {3}>"
WEIGHTS = "float[32,32] A, float[32,32] B, float[32,32] C"
SMALL, LARGE = {"n": 5}, {"n": 5, "x": range(-30000, 30000)}
# What follows `a = MatMul(x, A)`, which overflows on large inputs. Most hide the infinity.
TAILS = {
    "product": "r = Relu(a)  y = MatMul(r, B)",
    "chain": "b = MatMul(a, B)  c = MatMul(b, C)  d = MatMul(c, A)  e = MatMul(d, B)  y = MatMul(e, C)",
    "division": "b = MatMul(a, B)  c = Abs(a)  d = Add(c, huge)  e = Div(b, d)  y = MatMul(e, C)",
    "softmax": "s = Div(a, huge)  p = Softmax(s)  y = MatMul(p, B)",
    "comparison": """m = ReduceMax(a)  half = Div(m, three)  above = Greater(a, half)  f = Cast <to = 1> (above)
        y = MatMul(f, B)""",
    "norm": "b = MatMul(a, B)  s = Add(a, b)  z = LayerNormalization(s, G)  y = MatMul(z, C)",
    "tanh": "b = MatMul(a, B)  s = Div(b, huge)  t = Tanh(s)  y = MatMul(t, C)",
    "branch": """m = ReduceMax <keepdims = 0> (a)  big = Greater(m, three)  y = If(big) <
        then_branch = t () => (float[] p) { q = MatMul(a, B)  p = MatMul(q, C) },
        else_branch = e () => (float[] r) { r = MatMul(a, C) }>""",
}


@pytest.mark.parametrize("tail", TAILS)
def test_an_overflow_is_mended_even_if_a_later_operator_hides_it(any_device, tail):
    graph = f"({WEIGHTS}, float[32] G, float[n,32] x) => (float[] y) {GAINS} {{ a = MatMul(x, A)  {TAILS[tail]} }}"
    first = [LARGE] if tail == "comparison" else [SMALL, LARGE, SMALL]
    compare(any_device, graph, [*first, LARGE], precision="fp16", tolerance=5e-3)


@pytest.mark.parametrize("largest", [30000, 10**6, 10**20])
def test_convolutions_and_their_inputs_are_mended(any_device, largest):
    graph = """(float[16,3,3,3] A, float[32,16,1,1] B, float[32,1,3,3] C, float[8,32,3,3] D, float[1,3,12,12] x)
        => (float[] y) {
            a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, A)  r = Relu(a)
            p = MaxPool <kernel_shape = [2, 2]> (r)
            b = Conv(p, B)  c = Conv <group = 32, pads = [1, 1, 1, 1]> (b, C)  y = Conv(c, D) }"""
    compare(any_device, graph, [{}, {"x": range(-largest, largest)}], precision="fp16", tolerance=5e-3)


@pytest.mark.parametrize("steps", ["p = Add(a, more)  q = Identity(a)", "p = Add(a, more)  q = Sub(a, more)"])
def test_each_result_of_a_shared_kernel_is_mended(any_device, steps):
    graph = f"""({WEIGHTS}, float[n,32] x, float[n,32] more) => (float[] y, float[] z) {{
        a = MatMul(x, A)  {steps}  y = MatMul(p, B)  z = MatMul(q, C) }}"""
    runs = [SMALL, {"n": 5, "more": range(10**5, 10**6)}, LARGE]
    for order in (runs, runs[::-1]):
        compare(any_device, graph, order, precision="fp16", tolerance=5e-3)


def test_a_stem_with_its_pool_is_mended(any_device):
    graph = """(float[64,3,7,7] A, float[1,3,20,20] x) => (float[] y) {
        a = Conv <strides = [2, 2], pads = [3, 3, 3, 3]> (x, A)  r = Relu(a)
        y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (r) }"""
    compare(any_device, graph, [{}, {"x": range(-30000, 30000)}], precision="fp16", tolerance=5e-3)


def test_attention_is_mended(any_device):
    graph = f"""({WEIGHTS}, float[1,n,32] x) => (float[] y) <float small = {{1e-10}}> {{
        q = MatMul(x, A)  k = MatMul(x, B)  v = MatMul(x, C)  t = Transpose <perm = [0, 2, 1]> (k)
        s = MatMul(q, t)  m = Mul(s, small)  p = Softmax(m)  o = MatMul(p, v)  y = MatMul(o, A) }}"""
    compare(any_device, graph, [SMALL, LARGE], precision="fp16", tolerance=5e-3)


def test_a_raw_feature_keeps_its_tiny_weights(any_device):
    generator = np.random.default_rng(0)
    scales = np.float32([1e9, *[1] * 31])
    weights = (generator.standard_normal((32, 32)) / scales[:, None]).astype(np.float32)
    model = parse("(float[32,8] B, float[n,32] x) => (float[] y) { a = MatMul(x, W)  r = Relu(a)  y = MatMul(r, B) }")
    model.graph.initializer.append(numpy_helper.from_array(weights, "W"))
    compare(any_device, model, [{"x": generator.standard_normal((4, 32)) * scales}], precision="fp16", tolerance=5e-3)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_what_is_not_finite_does_not_hide_an_overflow_beside_it(any_device, special):
    model = parse(f"({WEIGHTS}, float[16,32] x) => (float[] y) {{ a = MatMul(x, A)  y = MatMul(a, B) }}")
    x = np.random.default_rng(0).uniform(-30000, 30000, (16, 32)).astype(np.float32)
    x[1:, 3] = special
    with Model(model, any_device, "fp16") as ingot:
        assert_close(ingot(x)[0][0], open_oracle(model).run(None, {"x": x})[0][0], 5e-3)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_what_is_not_finite_in_fp32_either_is_passed_on(any_device, special):
    model = parse(f"({WEIGHTS}, float[4,32] x) => (float[] y) {{ a = MatMul(x, A)  y = MatMul(a, B) }}")
    x = np.ones((4, 32), np.float32)
    x[1, 3] = special
    with Model(model, any_device, "fp16") as ingot:
        (before,) = ingot(np.ones_like(x))
        (found,) = ingot(x)
        assert not np.isfinite(found[1]).any()
        assert_close(found[[0, 2, 3]], open_oracle(model).run(None, {"x": x})[0][[0, 2, 3]], 5e-3)
        # The same bits show that nothing was widened.
        np.testing.assert_array_equal(ingot(np.ones_like(x))[0], before)


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_the_models_own_half_floats_overflow_as_it_asks(any_device, precision):
    model = parse("(float16[3] x) => (float16[] y) { y = Add(x, x) }")
    with Model(model, any_device, precision) as ingot:
        assert ingot(np.float16([1, 40000, -65504]))[0].tolist() == [2, np.inf, -np.inf]


@pytest.mark.parametrize("precision", ["model", "fp32", "fp16"])
def test_a_cast_to_half_floats_rounds(any_device, precision):
    graph = """(float[3] x) => (float[] back, bool[] endless, float[] brain) {
        h = Cast <to = 10> (x)  back = Cast <to = 1> (h)  endless = IsInf(h)
        b = Cast <to = 16> (x)  w = Cast <to = 1> (b)  brain = Neg(w) }"""
    with Model(parse(graph, 20), any_device, precision) as ingot:
        found = [each.tolist() for each in ingot(np.float32([100.99, 2049, 70000]))]
    assert found == [[101, 2048, np.inf], [False, False, True], [-101, -2048, -70144]]
