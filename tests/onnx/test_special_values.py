"""Rewrites and fast kernels keep a model's meaning for NaN, infinities, empty tensors and fully masked rows.

Each case runs on every device, against onnxruntime with its optimisations off.
"""

import numpy as np
import pytest
from oracle import assert_close, compare, draw, open_oracle, parse
from runtime import Model

LOWEST = float(np.finfo(np.float32).min)
SPECIALS = [np.nan, np.inf, -np.inf]


def assert_same(found, expected, tolerance, note):
    """NaN and infinities lie in the same places, and a huge element does not excuse an error in a small one."""
    assert found.shape == expected.shape, note
    is_usual = np.abs(expected) < 1e6
    for part in (is_usual, ~is_usual):
        assert_close(found[part], expected[part], tolerance, note)


def compare_spoiled(device, graph, specials=SPECIALS, opset=18, precision="model", tolerance=2e-5, spoiled="x", **run):
    """Puts each special value in turn into the first, the last and a random element of the `spoiled` inputs."""
    model = parse(graph, opset, run)
    oracle = open_oracle(model)
    generator = np.random.default_rng(3)
    with Model(model, device, precision) as ingot:
        for name in spoiled:
            for special in specials:
                inputs = {value.name: draw(value, run, generator) for value in model.graph.input}
                inputs[name].flat[[0, -1, generator.integers(inputs[name].size)]] = special
                for found, expected in zip(ingot(*inputs.values()), oracle.run(None, inputs), strict=True):
                    assert_same(found, expected, tolerance, f"{special} in {name}")


@pytest.mark.parametrize("side", [6, 13, 40])
@pytest.mark.parametrize("ending", ["Identity(c)", "Add(c, r)", "Softsign(c)"])
def test_a_3x3_convolution_spoils_only_the_windows_that_hold_a_value(device, side, ending):
    graph = f"""(float[2,20,{side},{side}] x, float[2,40,{side},{side}] r, float[40,20,3,3] W, float[40] B)
        => (float[] y) {{ c = Conv <pads = [1,1,1,1]> (x, W, B)  y = {ending} }}"""
    compare_spoiled(device, graph, [*SPECIALS, 1e20, -1e36], tolerance=1e-4)


@pytest.mark.parametrize("precision", ["fp16", "tf32"])
@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [
        ("float[1,3,21,21] x, float[16,3,7,7] W", "strides = [2,2], pads = [3,3,3,3]"),
        ("float[1,6,11,11] x, float[16,6,3,3] W", "strides = [2,2]"),
        ("float[1,1,90] x, float[16,1,10] W", "strides = [4]"),
        ("float[1,32,9,9] x, float[32,4,3,3] W", "group = 8"),
        ("float[1,16,9,9] x, float[16,2,3,3] W", "group = 8"),
        ("float[1,16,12,20] x, float[3,16,3,3] W", "pads = [1,1,1,1]"),
    ],
)
def test_a_thin_convolution_on_tensor_cores_spoils_only_what_depends_on_a_value(device, precision, inputs, attributes):
    graph = f"({inputs}) => (float[] y) {{ y = Conv <{attributes}> (x, W) }}"
    compare_spoiled(device, graph, precision=precision, tolerance=2e-3)


def test_a_stem_with_its_pool_spoils_only_what_depends_on_a_nan(device):
    graph = """(float[2,3,41,41] x, float[64,3,7,7] W) => (float[] y) {
        c = Conv <strides = [2,2], pads = [3,3,3,3]> (x, W)
        y = MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]> (c) }"""
    model = parse(graph, 18, {})
    x = np.ones((2, 3, 41, 41), np.float32)
    # Pixel 22 lies under the convolution's outputs 10 to 12, and those under the pool's 5 and 6.
    x[0, 0, 22, 22] = np.nan
    expected = np.zeros((2, 64, 11, 11), bool)
    expected[0, :, 5:7, 5:7] = True
    with Model(model, device, "fp16") as ingot:
        assert np.array_equal(np.isnan(ingot(x)[0]), expected)


def test_a_zero_weight_makes_nan_of_an_infinity(device):
    weights = np.random.default_rng(0).choice([-0.7, 0, 0.3, 1.1], (16, 16, 3, 3))
    graph = "(float[1,16,16,16] x, float[16,16,3,3] W) => (float[] y) { y = Conv(x, W) }"
    compare_spoiled(device, graph, W=weights)


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("float[1,3,21,21] x, float[8,3,7,7] W", "y = Conv <strides = [2,2], pads = [3,3,3,3]> (x, W)"),
        ("float[1,16,9,9] x, float[16,4,3,3] W", "y = Conv <group = 4> (x, W)"),
        ("float[1,8,9,9] x, float[8,1,3,3] W", "y = Conv <group = 8, pads = [1,1,1,1]> (x, W)"),
        ("float[1,8,9,9] x, float[8,8,1,1] W", "y = Conv <strides = [2,2]> (x, W)"),
        ("float[1,8,5,6] x, float[8,4,3,3] W, float[4] B", "y = ConvTranspose <strides = [2,2]> (x, W, B)"),
        ("float[1,8,5,6] x, float[8,4,1,5] W, float[4] B", "y = ConvTranspose <strides = [2,3]> (x, W, B)"),
        ("float[1,8,9] x, float[8,4,7] W", "y = ConvTranspose <strides = [4], pads = [2,1]> (x, W)"),
        ("float[1,8,7,7] x", "y = AveragePool <kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]> (x)"),
        ("float[5,16] x, float[16,8] W, float[8] B", "m = MatMul(x, W)  s = Mul(m, zero)  y = Add(s, B)"),
        ("float[5,16] x, float[16,8] W", "m = MatMul(x, W)  y = Relu(m)"),
        ("float[5,16] x, float[16,8] W", "m = MatMul(x, W)  y = Clip(m, zero, half)"),
        ("float[5,16] x, float[16,8] W, float[16,8] V", "a = MatMul(x, W)  b = MatMul(x, V)  y = Add(a, b)"),
        ("float[40] x", "y = Mul(x, zero)"),
        ("float[40] x", "y = Sub(x, x)"),
        ("float[40] x", "y = Div(x, x)"),
        ("float[40] x", "y = Max(zero, x)"),
        ("float[40] x", "y = Min(x, half)"),
        ("float[40] x", "y = Pow(x, half)"),
        ("float[40] x", "minus = Neg(half)  y = Pow(x, minus)"),
        ("float[40] x", "l = Less(x, zero)  n = Not(l)  y = Where(n, half, x)"),
        ("float[40] x", "y = Softplus(x)"),
        ("float[6,20] x", "y = Softmax(x)"),
        ("float[6,20] x", "y = CumSum(x, one)"),
        ("float[6,20] x", "y = Trilu(x)"),
        ("float[6,20] x, float[20] G", "y = LayerNormalization(x, G)"),
        ("float[1,2,4,4] x, float[1,5,5,2] g", "wide = Div(g, half)  y = GridSample(x, wide)"),
        ("float[1,1,12,12] x", 'y = Resize <mode = "linear", antialias = 1> (x, "", shrink)'),
    ],
)
def test_special_values_reach_what_depends_on_them(device, inputs, nodes):
    constants = "float zero = {0}, float half = {0.5}, int64 one = {1}, float[4] shrink = {1, 1, 0.4, 0.4}"
    compare_spoiled(device, f"({inputs}) => (float[] y) <{constants}> {{ {nodes} }}")


def test_nans_are_one_unique_value(device):
    with Model(parse("(float[4] x) => (float[] y) { y = Unique(x) }"), device) as ingot:
        np.testing.assert_array_equal(ingot(np.float32([np.nan, 2, np.nan, 2]))[0], [2, np.nan])


def test_added_filters_do_not_make_nan_of_an_infinity(device):
    graph = """(float[1,16,6,6] x, float[20,16,1,1] W, float[16,20,3,3] V) => (float[] y) {
        a = Conv(x, W)  b = Tanh(a)  y = Conv(b, V) }"""
    compare_spoiled(device, graph, [np.inf], precision="tf32", tolerance=5e-3)


def attention(masking, weights="p = Softmax(a)"):
    return f"""(float[2,2,n,16] q, float[2,2,n,16] k, float[2,2,n,16] v, bool[2,1,n,n] seen, float[2,1,1,n] pad)
        => (float[] y) <float mild = {{-1e4}}, float strong = {{-1e9}}, float lowest = {{{LOWEST}}}, float zero = {{0}}>
        {{ never = Log(zero)
        t = Transpose <perm = [0,1,3,2]> (k)  s = MatMul(q, t)  {masking}  {weights}  y = MatMul(p, v) }}"""


def left_padded(length, filler):
    """A causal mask, and padding that leaves the first queries of one sample no key at all."""
    pad = np.zeros((2, 1, 1, length))
    pad[0, ..., : length // 2] = filler
    return {"n": length, "seen": np.broadcast_to(np.tri(length), (2, 1, length, length)), "pad": pad}


@pytest.mark.parametrize(("precision", "tolerance"), [("model", 2e-3), ("fp16", 1e-2)])
@pytest.mark.parametrize(
    ("masking", "filler"),
    [
        ("c = Where(seen, s, mild)  a = Add(c, pad)", -1e4),
        ("c = Add(s, pad)  a = Where(seen, c, mild)", -1e4),
        ("c = Where(seen, s, lowest)  a = Add(c, pad)", LOWEST),
        ("real = Equal(pad, zero)  c = Where(seen, s, mild)  a = Where(real, c, strong)", 1),
        ("hidden = Not(seen)  c = Where(hidden, never, s)  a = Add(c, pad)", -np.inf),
        ("real = Equal(pad, zero)  both = And(seen, real)  a = Where(both, s, never)", 1),
        ("a = Add(s, pad)", -np.inf),
    ],
)
def test_a_query_that_sees_no_key_gives_what_the_model_says(device, masking, filler, precision, tolerance):
    """Next to -1e4, a score keeps only three decimals."""
    runs = [left_padded(length, filler) for length in (6, 70)]
    runs.append({**runs[0], "pad": np.full((2, 1, 1, 6), filler)})
    compare(device, attention(masking), runs, precision=precision, tolerance=tolerance)


@pytest.mark.parametrize("filler", [-1e4, LOWEST, -np.inf])
@pytest.mark.parametrize("masking", ["a = Add(s, pad)", "hidden = Where(seen, pad, lowest)  a = Add(s, hidden)"])
def test_long_masks_give_what_the_model_says(device, masking, filler):
    """A GPU skips the tiles of keys that these hide."""
    runs = [left_padded(300, filler) for _ in range(3)]
    runs[1] |= {"seen": np.broadcast_to(np.tri(300, k=20) - np.tri(300, k=-20), (2, 1, 300, 300))}
    runs[2] |= {"pad": runs[2]["pad"][..., ::-1].copy()}
    graph = attention(masking).replace(",n", ",300")
    compare(device, graph, runs, precision="fp16", tolerance=1e-2)


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_a_softmax_whose_nans_are_zeroed_gives_zeros(device, precision):
    graph = attention(
        "c = Where(seen, s, never)  a = Add(c, pad)", "w = Softmax(a)  bad = IsNaN(w)  p = Where(bad, zero, w)"
    )
    compare(device, graph, [left_padded(6, -np.inf)], precision=precision, tolerance=1e-2)


@pytest.mark.parametrize(("precision", "tolerance"), [("model", 2e-5), ("fp16", 1e-2)])
@pytest.mark.parametrize(("masking", "length"), [("a = Identity(s)", 9), ("a = Add(s, pad)", 150)])
def test_a_nan_score_gives_zero_weights_where_the_model_says_so(device, masking, length, precision, tolerance):
    graph = attention(masking, "w = Softmax(a)  bad = IsNaN(w)  p = Where(bad, zero, w)").replace(",n", f",{length}")
    pad = np.zeros((2, 1, 1, length))
    compare_spoiled(device, graph, precision=precision, tolerance=tolerance, spoiled="qkv", pad=pad)
    q, v = np.ones((2, 2, 2, length, 16))
    q[0, 1, 3, 0], v[0, 1, 5, 7] = np.nan, np.inf
    compare(device, graph, [{"q": q, "v": v, "pad": pad}], precision=precision, tolerance=tolerance)


@pytest.mark.parametrize("filler", [-1e4, -65504, -1e6])
@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_large_scores_overcome_a_mild_padding_mask(device, precision, filler):
    q, k = np.zeros((2, 2, 2, 300, 16))
    q[..., 0], k[:, :, 5, 0] = 2048, 2048
    graph = attention("a = Add(s, pad)").replace(",n", ",300")
    compare(device, graph, [left_padded(300, filler) | {"q": q, "k": k}], precision=precision, tolerance=1e-2)


@pytest.mark.parametrize("nodes", ["s = Add(x, zero)", "minus = Neg(zero)  s = Sub(x, minus)", "s = Sub(x, zero)"])
def test_adding_zero_gives_a_zero_its_right_sign(device, nodes):
    graph = f"(float[3] x) => (float[] y) <float zero = {{0}}> {{ {nodes}  y = Reciprocal(s) }}"
    compare(device, graph, [{"x": [-0.0, 0.0, 2]}])


@pytest.mark.parametrize(("precision", "tolerance"), [("model", 2e-5), ("tf32", 5e-3)])
def test_a_key_that_is_replaced_may_hold_anything(device, precision, tolerance):
    seen = np.random.default_rng(0).random((2, 1, 9, 9)) < 0.5
    graph = attention("a = Where(seen, s, lowest)")
    compare_spoiled(device, graph, [np.nan], precision=precision, tolerance=tolerance, spoiled="qk", n=9, seen=seen)


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("filler", [-1e4, LOWEST, -np.inf])
@pytest.mark.parametrize("mode", [1, 2])
def test_attention_caps_before_it_masks(device, opset, filler, mode):
    graph = f"""(float[1,2,6,8] q, float[1,2,6,8] k, float[1,2,6,8] v, float[6,6] mask) => (float[] y, float[] s) {{
        y, "", "", s = Attention <softcap = 0.5, qk_matmul_output_mode = {mode}> (q, k, v, mask) }}"""
    compare(device, graph, [{"mask": np.where(np.tri(6), 0, filler)}], opset)


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("float[n,16,12,12] x, float[16,16,3,3] W", "c = Conv(x, W)  y = Relu(c)"),
        ("float[n,8,5,5] x, float[8,4,3,3] W", "y = ConvTranspose <strides = [2,2]> (x, W)"),
        ("float[3,n] x, float[n,8] w, float[8] B", "m = MatMul(x, w)  y = Add(m, B)"),
        ("float[3,n] x", "y = ReduceSum(x, last)"),
        ("float[3,n] x", "y = ReduceMax(x, last)"),
        ("float[3,n] x", "y = ReduceProd(x, last)"),
        ("float[3,n] x", "y = Softmax(x)"),
        ("float[3,n] x, float[3,2] z", "y = Concat <axis = 1> (x, z, x)"),
        (
            "float[1,2,3,8] q, float[1,2,8,n] k, float[1,2,n,8] v",
            "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)",
        ),
    ],
)
@pytest.mark.parametrize("size", ["n", "0"])
def test_empty_tensors(device, inputs, nodes, size):
    inputs = inputs.replace("n,", f"{size},").replace("n]", f"{size}]")
    compare(device, f"({inputs}) => (float[] y) <int64[1] last = {{-1}}> {{ {nodes} }}", [{"n": 0}, {"n": 2}])


@pytest.mark.parametrize("item", ["Sub(r, s)", "Compress(r, positive)"])
def test_a_loop_of_no_trips_stacks_the_shape_of_its_items(device, item):
    graph = f"""(int64 trips, float[a] p, float[b] q) => (float[] u, float[] v, float[] y) <float zero = {{0}}> {{
        u, v, y = Loop(trips, "", p, q) <body = b (int64 i, bool c, float[3] r, float[3] s)
            => (bool d, float[3] e, float[3] f, float[3] g) {{
            d = Identity(c)  e = Identity(s)  f = Abs(r)  positive = Greater(r, zero)  g = {item} }}> }}"""
    compare(device, graph, [{"trips": trips, "a": 3, "b": 3, "p": range(1, 2), "q": range(1, 2)} for trips in (0, 2)])


def test_the_sizes_of_a_first_trip_serve_where_none_are_declared(device):
    graph = """(int64 trips, float[a] p, float[b] q) => (float[] u, float[] v, float[] y) {
        u, v, y = Loop(trips, "", p, q) <body = b (int64 i, bool c, float[] r, float[] s)
            => (bool d, float[] e, float[] f, float[] g) {
            d = Identity(c)  e = Identity(s)  f = Neg(r)  g = Sub(r, s) }> }"""
    with Model(parse(graph), device) as ingot:
        ones = np.ones(5, np.float32)
        assert [ingot(np.array(trips), ones, ones)[2].shape for trips in (0, 2)] == [(0, 5), (2, 5)]


@pytest.mark.parametrize("masking", ["a = Where(Seen, s, mild)", "m = Where(Seen, zero, mild)  a = Add(s, m)"])
def test_large_scores_overcome_a_mild_causal_mask(device, masking):
    graph = f"""(float[1,2,6,8] q, float[1,2,8,6] k, float[1,2,6,8] v, bool[6,6] Seen) => (float[] y)
        <float mild = {{-1e4}}, float zero = {{0}}> {{
        s = MatMul(q, k)  {masking}  p = Softmax(a)  y = MatMul(p, v) }}"""
    compare(device, graph, [{"Seen": np.tri(6), "q": range(-30000, 30000)}], tolerance=1e-3)
