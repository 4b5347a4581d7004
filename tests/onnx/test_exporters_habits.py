"""What exporters and converters write, though ONNX's specification does not allow it or no longer has it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from oracle import assert_close, compare, open_oracle, parse
from runtime import IngotError, Model, problems_of

ONNX_DATA = Path(onnx.__file__).parent / "backend/test/data"


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def test_a_squeeze_with_no_axes_follows_the_sizes_of_each_run(device):
    graph = """(float[n,t,6] x, float[n,1,t,6] memory) => (float[] y) {
        squeezed = Squeeze(memory)  again = Squeeze(memory)  both = Mul(squeezed, again)  y = Add(x, both) }"""
    compare(device, graph, [{"n": n, "t": t} for n, t in ((2, 5), (1, 9), (1, 1), (3, 1))])


def test_a_squeeze_with_no_axes_knows_a_size_that_an_earlier_node_fixed(device):
    graph = """(float[n,3] x, float[1,2] state) => (float[] y) {
        both = Concat <axis = 1> (x, state)  flat = Squeeze(both)  y = Softmax <axis = 0> (flat) }"""
    compare(device, graph, [{"n": 1}])


SQUEEZED_SCORE = "(float[n,1] x) => (float[] y) { flat = Squeeze(x)  y = Sigmoid(flat) }"


@pytest.mark.parametrize(
    "nodes",
    [
        "flat = Squeeze(x)  y = Sigmoid(flat)",
        "flat = Squeeze(x)  y = Unsqueeze(flat, zero)",
        "ones = Greater(x, half)  found = NonZero(ones)  row = Gather(found, zero)  at = Squeeze(row)"
        "  y = Cast <to = 1> (at)",
    ],
)
def test_a_squeezed_output_has_the_rank_of_each_run(device, nodes):
    graph = f"(float[n,1,t] x) => (float[] y) <int64[1] zero = {{0}}, float half = {{0.5}}> {{ {nodes} }}"
    inputs = [[[[1, 0]], [[1, 1]]], [[[0, 1]]], [[[1]], [[1]]], [[[1]]]]
    compare(device, graph, [{"x": x} for x in inputs])


def test_a_squeezed_output_has_the_rank_that_the_inputs_of_the_build_give():
    with Model(parse(SQUEEZED_SCORE), "cpu", fixed=[floats(1, 1)]) as ingot:
        assert ingot(floats(1, 1))[0].shape == ()
        with pytest.raises(IngotError, match=r'node "flat" \(Squeeze\): it names no axes'):
            ingot(floats(3, 1))


def test_a_squeezed_output_has_the_rank_that_the_model_declares(device):
    compare(device, SQUEEZED_SCORE.replace("float[] y", "float y"), [{"n": 1}])


def test_an_input_of_unknown_rank_takes_it_from_the_shapes_of_the_build(ingot, save_model):
    model = save_model("g (float[] x) => (float[] y) { y = Softmax(x) }")
    ingot("build", model, "-o", "model.engine", "--device", "cpu", "--shapes", "x:2x3")
    np.save("x.npy", np.ones((5, 4), np.float32))
    assert "[5, 4]" in ingot("run", "model.engine", "--input", "x.npy", "--device", "cpu").stdout


def test_an_engine_file_may_leave_the_rank_to_its_runs(ingot, save_model):
    ingot(
        "build", save_model("g (float[] x) => (float[] y) { y = Softmax(x) }"), "-o", "model.engine", "--device", "cpu"
    )
    assert "made when it runs" in ingot("inspect", "model.engine").stdout
    for shape in ([4], [5, 2, 4]):
        np.save("x.npy", np.ones(shape, np.float32))
        assert f"{shape}\n  [0.25, " in ingot("run", "model.engine", "--input", "x.npy", "--device", "cpu").stdout


def check_shapes(device, model, *runs):
    oracle = open_oracle(model)
    with Model(model, device) as ingot:
        for shapes in runs:
            inputs = {value.name: floats(*shape) for value, shape in zip(model.graph.input, shapes, strict=True)}
            for found, expected in zip(ingot(*inputs.values()), oracle.run(None, inputs), strict=True):
                assert_close(found, expected, 2e-5)


def test_new_tokens_and_a_cache_of_many_layers_may_share_a_name(device):
    layers = range(5)
    caches = ", ".join(f"float[n,length,4] cache{i}" for i in layers)
    nodes = " ".join(
        f"""keys{i} = Concat <axis = 1> (cache{i}, x{i})  turned{i} = Transpose <perm = [0,2,1]> (keys{i})
        scores{i} = MatMul(x{i}, turned{i})  x{i + 1} = MatMul(scores{i}, keys{i})"""
        for i in layers
    )
    model = parse(f"(float[n,length,4] x0, {caches}) => (float[] x5) {{ {nodes} }}")
    check_shapes(device, model, [(2, 3, 4)] * 6, [(1, 1, 4)] + [(1, 7, 4)] * 5)


def test_one_name_may_stand_for_every_free_size(device):
    model = parse("""(float[free,2,free,free] image, float[free,2] text) => (float[] y) {
        pooled = GlobalAveragePool(image)  flat = Flatten(pooled)  y = Gemm <transB = 1> (flat, text) }""")
    check_shapes(device, model, [(3, 2, 4, 5), (6, 2)])


def test_sizes_that_the_model_holds_equal_keep_their_one_name():
    model = parse("(float[n,t] x, float[n,t] mask) => (float[] y) { y = Mul(x, mask) }")
    with Model(model, "cpu") as ingot, pytest.raises(IngotError, match=r"t = 4 on axis 1.*they must agree"):
        ingot(floats(2, 3), floats(2, 4))


def test_nodes_may_be_out_of_order_in_any_graph(device):
    model = parse("""(float[n] x, bool flag) => (float[] y) {
        y = If(flag) <then_branch = a () => (float[] r) { r = Mul(inner, late)  inner = Neg(x) },
                      else_branch = b () => (float[] r) { r = local.twice(x) }>
        late = Exp(later)  later = Tanh(x) }
        <domain: "local", opset_import: ["": 18]> twice (a) => (c) { c = Add(b, b)  b = Abs(a) }""")
    x = floats(5)
    with Model(model, device) as ingot:
        assert_close(ingot(x, np.array(True))[0], -x * np.exp(np.tanh(x)), 1e-6)
        assert_close(ingot(x, np.array(False))[0], 2 * abs(x), 0)
    assert any("the output of an earlier node" in problem for problem in problems_of(model))


def test_a_cycle_is_refused():
    with pytest.raises(IngotError, match="is not an input, an initializer or the output of an earlier node"):
        Model(parse("(float[1] x) => (float[] y) { y = Add(x, z)  z = Neg(y) }"), "cpu")


@pytest.mark.parametrize("suite", ["pytorch-converted", "pytorch-operator"])
def test_the_opset_6_exports_that_come_with_onnx(suite):
    def tensors(folder, kind):
        return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"*_0/{kind}_*.pb"))]

    for folder in sorted((ONNX_DATA / suite).iterdir()):
        with Model(folder / "model.onnx", "cpu") as ingot:
            for found, expected in zip(ingot(*tensors(folder, "input")), tensors(folder, "output"), strict=True):
                np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6, err_msg=folder.name, strict=True)


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)


OLD_NODES = [
    ("Sub <broadcast = 1, axis = 1, consumed_inputs = [0, 0]> (x, v)", lambda x, v: x - v[:, None, None]),
    ('Cast <to = "DOUBLE"> (x)', lambda x, _: x.astype(np.float64)),
    ("Concat(x, x)", lambda x, _: np.concatenate([x, x], 1)),
    ("Pad <paddings = [0,0,1,0, 0,0,0,2]> (x)", lambda x, _: np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])),
    ("Reshape <shape = [0, -1]> (x)", lambda x, _: x.reshape(2, -1)),
    ("Tile(x, two, one)", lambda x, _: np.tile(x, (1, 2, 1, 1))),
    ("Dropout <is_test = 1, ratio = 0.5> (x)", lambda x, _: x),
    ("Upsample <height_scale = 2.0, width_scale = 3.0> (x)", lambda x, _: x.repeat(2, 2).repeat(3, 3)),
    ("Affine <alpha = 2.0, beta = 3.0> (x)", lambda x, _: 2 * x + 3),
    ("Scale <scale = 2.0> (x)", lambda x, _: 2 * x),
    ("ScaledTanh <alpha = 2.0, beta = 3.0> (x)", lambda x, _: 2 * np.tanh(3 * x)),
    ("ParametricSoftplus <alpha = 2.0, beta = 3.0> (x)", lambda x, _: 2 * np.log1p(np.exp(3 * x))),
    ("ImageScaler <scale = 2.0, bias = [1.0, 2.0, 3.0]> (x)", lambda x, _: 2 * x + np.float32([[[1]], [[2]], [[3]]])),
    ("Crop <border = [1, 2, 0, 1]> (x)", lambda x, _: x[:, :, 2:-1, 1:]),
    ("Crop <border = [1, 0, 0, 0], scale = [3, 2]> (x)", lambda x, _: x[:, :, :3, 1:3]),
    ("DynamicSlice(x, one, two, one)", lambda x, _: x[:, 1:2]),
    ("ConstantFill <value = 2.0, extra_shape = [2]> (v)", lambda *_: np.full((3, 2), 2, np.float32)),
    ("GivenTensorFill <values = [1.0, 2.0], shape = [2, 1]> ()", lambda *_: np.float32([[1], [2]])),
    ("MeanVarianceNormalization <across_channels = 1> (x)", lambda x, _: normalised(x, (0, 1, 2, 3))),
    ("MeanVarianceNormalization <normalize_variance = 0> (x)", lambda x, _: x - x.mean((0, 2, 3), keepdims=True)),
]


@pytest.mark.parametrize(("node", "expect"), OLD_NODES, ids=[node.split()[0] for node, _ in OLD_NODES])
def test_opset_1_and_its_experimental_operators(device, node, expect):
    model = parse(
        f"(float[n,3,h,5] x, float[3] v) => (float[] y) <int64[1] one = {{1}}, int64[1] two = {{2}}> {{ y = {node} }}",
        1,
    )
    model.graph.output[0].ClearField("type")
    inputs = floats(2, 3, 4, 5), floats(3)
    with Model(model, device) as ingot:
        assert_close(ingot(*inputs)[0], expect(*inputs), 1e-5)


def test_empty_inputs_may_follow_an_operators_last(device):
    with Model(parse('(float[3] x) => (float[] y) { y = Neg(x, "", "") }'), device) as ingot:
        assert_close(ingot(floats(3))[0], -floats(3), 0)


def test_an_attribute_of_another_opset_is_honoured():
    graph = """(float[1,1,3,4] x) => (float[] y) <float[4] scales = {1,1,2,2}> {
        y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, SCALES) }"""
    x = floats(1, 1, 3, 4)
    expected = open_oracle(parse(graph.replace("SCALES", '"", scales'), 13)).run(None, {"x": x})[0]
    with Model(parse(graph.replace("SCALES", "scales"), 10), "cpu") as ingot:
        assert_close(ingot(x)[0], expected, 1e-6)


def test_lists_of_sizes_whose_length_the_operator_implies(device):
    graph = """(float[2,6] x, int64[a] repeats, int64[b] parts, int64[d] pads, int64[e] starts,
        int64[f] ends) => (float[] tiled, float[] left, float[] right, float[] padded, float[] cut)
        <int64[1] axes = {1}> {
        tiled = Tile(x, repeats)  left, right = Split <axis = 1> (x, parts)
        padded = Pad(x, pads)  cut = Slice(x, starts, ends, axes) }"""
    lists = {"repeats": [2, 3], "parts": [2, 4], "pads": [0, 1, 2, 0], "starts": [1], "ends": [4]}
    compare(device, graph, [lists, lists | {"repeats": [1, 2], "parts": [5, 1]}])


def test_a_slice_with_no_axes_may_have_any_number_of_bounds(device):
    graph = "(float[5,6] x, int64[a] starts, int64[b] ends) => (float[] y) { y = Slice(x, starts, ends) }"
    compare(device, graph, [{"starts": [1], "ends": [-1]}, {"starts": [0, -4], "ends": [2, 99]}])


def test_a_shape_of_free_length_takes_it_from_the_inputs_of_the_build(device):
    model, x = parse("(float[12] x, int64[rank] shape) => (float[] y) { y = Reshape(x, shape) }"), floats(12)
    with pytest.raises(IngotError, match="decides a rank, so give the inputs when building"):
        Model(model, device)
    with Model(model, device, fixed=[x, np.array([3, 4])]) as ingot:
        assert_close(ingot(x, np.array([2, 6]))[0], x.reshape(2, 6), 0)
        with pytest.raises(IngotError, match="decides a rank, so it must be as it was when building"):
            ingot(x, np.array([2, 2, 3]))


@pytest.mark.parametrize(
    "attributes", ["group = 1", "strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]", 'auto_pad = "SAME_LOWER"']
)
def test_a_kernel_of_free_size(device, attributes):
    graph = f"""(float[n,4,h,w] x, float[3,4,p,q] kernel, float[3] B, float[4,2,p,q] halves)
        => (float[] y, float[] z) {{
        y = Conv <{attributes}> (x, kernel, B)  z = Conv <group = 2> (x, halves) }}"""
    compare(device, graph, [{"n": 2, "h": 9, "w": 8, "p": 3, "q": 3}, {"n": 1, "h": 6, "w": 7, "p": 4, "q": 2}])


def test_only_the_pads_that_come_from_data_wait_for_a_run(device):
    """As PyTorch writes them. The convolution needs its channels to stay known."""
    graph = """(float[n,2,t] x, int64[1] extra, float[2,2,3] W) => (float[] y) <int64[1] two = {2},
        int64[4] zeros = {0,0,0,0}, int64[2] pairs = {3,2}, int64[1] last = {-1}, int64[1] far = {-99},
        int64[1] zero = {0}> {
        all = Concat <axis = 0> (two, extra, zeros)  rows = Reshape(all, pairs)
        back = Slice(rows, last, far, zero, last)  columns = Transpose(back)  pads = Reshape(columns, last)
        padded = Pad <mode = "reflect"> (x, pads)  y = Conv(padded, W) }"""
    compare(device, graph, [{"n": 2, "t": 7, "extra": [extra]} for extra in (3, 0, -1)])
    with Model(parse(graph), "cpu") as ingot:
        assert ingot.json("engine_describe", ingot.engine)["outputs"][0]["shape"][0] == "n"


def test_a_deep_network_that_crops_a_free_length(device):
    layers = " ".join(
        f"c{i} = Conv(x{i}, W)  s{i} = Slice(x{i}, one, last, two)  x{i + 1} = Mean(c{i}, s{i})" for i in range(60)
    )
    graph = f"""(float[1,2,t] x0, float[2,2,3] W) => (float[] x60)
        <int64[1] one = {{1}}, int64[1] last = {{-1}}, int64[1] two = {{2}}> {{ {layers} }}"""
    compare(device, graph, [{"t": 121}, {"t": 200}])


def test_the_levels_of_a_pyramid_may_share_their_names(device):
    levels = ", ".join(f"float[1,2,h,w] x{i}" for i in range(5))
    nodes = " ".join(f"mean{i} = GlobalAveragePool(x{i})" for i in range(5))
    model = parse(f"({levels}) => (float[] y) {{ {nodes}  y = Sum(mean0, mean1, mean2, mean3, mean4) }}")
    check_shapes(device, model, [(1, 2, side, side + 1) for side in (16, 8, 4, 2, 1)])


def test_the_last_of_two_initializers_with_one_name_counts():
    model = parse("(float[3] x, float[3] W) => (float[] y) { y = Add(x, W) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([7, 8, 9]), "W"))
    compare("cpu", model)


def test_the_copies_in_a_file_that_onnxruntime_saved_for_a_gpu_change_nothing():
    compare("cpu", "(float[3] x) => (float[] y) { a = MemcpyFromHost(x)  b = Neg(a)  y = MemcpyToHost(b) }")
