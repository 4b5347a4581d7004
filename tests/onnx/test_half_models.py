"""A model that is written in FP16 gives its own answer wherever that fits, whatever lies on the way to it."""

import numpy as np
import pytest
from oracle import compare


def halves(graph):
    return graph.replace("half", "float16")


def filled(**inputs):
    return {name: np.full(shape, number) for name, (number, *shape) in inputs.items()}


PRODUCT = "half[4,16] x, half[16,8] W, half[8] M, half[8] S"


@pytest.mark.parametrize(
    ("nodes", "x", "weight", "shift", "scale"),
    [
        ("c = Sub(p, M)  y = Mul(c, S)", 20.125, 1, 320, 255),
        ("y = Mul(p, S)", 2**-7, 100, 0, 1000),
        ("c = Div(p, S)  y = Div(c, S)", 20000, 2**-8, 0, 500),
    ],
)
def test_a_scale_is_not_folded_out_of_range(device, nodes, x, weight, shift, scale):
    run = filled(x=(x, 4, 16), W=(weight, 16, 8), M=(shift, 8), S=(scale, 8))
    compare(device, halves(f"({PRODUCT}) => (half[] y) {{ p = MatMul(x, W)  {nodes} }}"), [run], tolerance=2e-3)


@pytest.mark.parametrize("before", ["Conv(x, W)", "Abs(x)"])
def test_a_batch_norm_takes_a_large_mean_and_a_small_variance(device, before):
    graph = f"""(half[1,8,4,4] x, half[8,8,1,1] W, half[8] G, half[8] B, half[8] M, half[8] V) => (half[] y) {{
        c = {before}  y = BatchNormalization(c, G, B, M, V) }}"""
    run = filled(x=(512, 1, 8, 4, 4), W=(0.125, 8, 8, 1, 1), G=(2, 8), B=(1, 8), M=(500, 8), V=(1e-4, 8))
    compare(device, halves(graph), [run], tolerance=5e-3)


@pytest.mark.parametrize("precision", ["model", "fp16"])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = AveragePool <kernel_shape = [256,256]> (x)",
        """a = AveragePool <kernel_shape = [9,9], strides = [64,64], pads = [4,4,4,4]> (x)
           b = AveragePool <kernel_shape = [9,9], strides = [64,64], pads = [4,4,4,4], count_include_pad = 1> (x)
           y = Concat <axis = 1> (a, b)""",
        "y = LpPool <kernel_shape = [2,2], strides = [64,64]> (x)",
        "l = ReduceL2(x, last)  s = ReduceLogSum(x, last)  y = Concat <axis = 1> (l, s)",
        "y = LpNormalization(x)",
    ],
)
def test_a_sum_may_be_too_large_on_the_way(any_device, nodes, precision):
    graph = f"(half[1,2,256,256] x) => (half[] y) <int64[1] last = {{-1}}> {{ {nodes} }}"
    compare(any_device, halves(graph), [{"x": range(1000, 2000)}], precision=precision, tolerance=2e-3)


def test_sums_between_convolutions_keep_their_room_when_the_rest_is_narrowed(any_device):
    graph = """(half[1,8,16,16] x, half[8,8,1,1] W, half[8,16,1,1] V) => (half[] y) { c = Conv(x, W)
        a = AveragePool <kernel_shape = [7,7], pads = [3,3,3,3]> (c)
        b = AveragePool <kernel_shape = [7,7], pads = [3,3,3,3], count_include_pad = 1> (c)
        both = Concat <axis = 1> (a, b)  y = Conv(both, V) }"""
    run = filled(x=(1500, 1, 8, 16, 16), W=(1 / 8, 8, 8, 1, 1), V=(1 / 16, 8, 16, 1, 1))
    compare(any_device, halves(graph), [run], precision="fp16", tolerance=2e-3)


def test_large_weights_after_an_upsampling(device):
    graph = """(half[1,64,4,4] x, half[8,64,3,3] W) => (half[] y) <float[4] twice = {1, 1, 2, 2}> {
        u = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, "", twice)
        y = Conv(u, W) }"""
    compare(device, halves(graph), [filled(x=(2**-12, 1, 64, 4, 4), W=(2e4, 8, 64, 3, 3))], tolerance=2e-3)


def test_a_zero_point_keeps_its_fraction(device):
    graph = """(half[4,128] x, int8[128,64] Q, half[64] Z, half[64] S) => (half[] y) {
        n = Cast <to = 10> (Q)  c = Sub(n, Z)  w = Mul(c, S)  y = MatMul(x, w) }"""
    run = filled(x=(1, 4, 128), Q=(0, 128, 64), Z=(1 / 16, 64), S=(1, 64))
    compare(device, halves(graph), [run], tolerance=2e-3)


@pytest.mark.parametrize(
    "nodes",
    [
        """s = MatMul(q, t)  w = Cast <to = 1> (s)  a = Add(w, mask)  p = Softmax(a)
           u = Cast <to = 1> (v)  o = MatMul(p, u)  y = Cast <to = 10> (o)""",
        """r = Cast <to = 1> (q)  u = Cast <to = 1> (t)  s = MatMul(r, u)  a = Add(s, mask)  w = Softmax(a)
           p = Cast <to = 10> (w)  y = MatMul(p, v)""",
    ],
)
def test_attention_may_take_one_product_in_fp32(device, nodes):
    graph = f"""(half[1,2,9,16] q, half[1,2,9,16] k, half[1,2,9,16] v, float[1,1,9,9] mask) => (half[] y) {{
        t = Transpose <perm = [0,1,3,2]> (k)  {nodes} }}"""
    compare(device, halves(graph), tolerance=3e-3)
