"""Things that exporters write, and that inference engines are known to get wrong."""

import numpy as np
import onnx
import pytest
from oracle import assert_close, compare, open_oracle, parse
from runtime import IngotError, Model

LARGEST = 2**63 - 1


def test_backward_lstm_starts_at_each_samples_own_end(device):
    graph = """(float[t,n,3] x, int32[n] lengths, float[2,20,3] W, float[2,20,5] R, float[2,40] B)
        => (float[] y, float[] h, float[] c) {
        y, h, c = LSTM <hidden_size = 5, direction = "bidirectional"> (x, W, R, B, lengths) }"""
    compare(device, graph, [{"t": max(each), "n": len(each), "lengths": each} for each in ([2, 6, 1], [3], [9, 4])])


@pytest.mark.parametrize("direction", ["forward", "reverse"])
@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("GRU", 3, "linear_before_reset = 0"),
        ("GRU", 3, 'linear_before_reset = 1, activations = ["HardSigmoid", "Softsign"], activation_alpha = [0.3], '
         "activation_beta = [0.4]"),
        ("LSTM", 4, "input_forget = 1"),
        ("RNN", 1, 'activations = ["Relu"], clip = 0.7'),
    ],
)  # fmt: skip
def test_unusual_recurrent_layers(device, operator, gates, attributes, direction):
    graph = f"""(float[t,n,3] x, int32[n] lengths, float[1,n,4] first, float[1,{4 * gates},3] W,
        float[1,{4 * gates},4] R, float[1,{8 * gates}] B) => (float[] y, float[] h) {{
        y, h = {operator} <hidden_size = 4, direction = "{direction}", {attributes}> (x, W, R, B, lengths, first) }}"""
    compare(device, graph, [{"t": 5, "n": 2, "lengths": [5, 2]}, {"t": 1, "n": 1, "lengths": [1]}])


def test_a_long_stream_keeps_its_state(device):
    model = parse("""(float[2,1,3] x, float[1,1,8] h, float[1,1,8] c, float[1,32,3] W, float[1,32,8] R)
        => (float[] y, float[] next_h, float[] next_c) {
        y, next_h, next_c = LSTM <hidden_size = 8> (x, W, R, "", "", h, c) }""")
    oracle = open_oracle(model)
    h = c = np.zeros((1, 1, 8), np.float32)
    with Model(model, device) as ingot:
        ingot.link_state(1, 1)
        ingot.link_state(2, 2)
        found, expected = [], []
        for x in np.random.default_rng(0).normal(size=(10_000, 2, 1, 3)).astype(np.float32):
            y, h, c = oracle.run(None, {"x": x, "h": h, "c": c})
            expected.append(y)
            found += ingot(x, None, None)
    assert_close(np.array(found), np.array(expected), 2e-5)


def test_slopes_of_opset_6_lie_along_the_channels(device):
    graph = "(float[1,2,2] x) => (float[] y) <float[2] slopes = {2, 3}> { y = PRelu(x, slopes) }"
    with Model(parse(graph, opset=6), device) as ingot:
        assert ingot(np.full((1, 2, 2), -1, np.float32))[0].tolist() == [[[-2, -2], [-3, -3]]]


def test_int64_stays_exact_where_double_does_not(device):
    graph = """(int64[n] id, float[16,3] Table) => (int64[] rest, int64[] part, int64[] moved, float[] row)
        <int64 buckets = {16}, int64 ten = {10}, int64 far = {1099511627776}, int64 prime = {4294967311}> {
        rest = Mod(id, buckets)  part = Div(id, ten)  row = Gather(Table, rest)
        less = Sub(id, far)  moved = Mod(less, prime) }"""
    compare(
        device, graph, [{"id": [0, 2**24 + 1, 2**31, 2**32 + 9, 2**53 + 3, LARGEST]}, {"n": 41, "id": range(2**62)}]
    )


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(-1, -LARGEST, -1), (LARGEST, -LARGEST - 1, -2), (1, LARGEST, 2), (-2, 0, -3), (-9, 4, 1), (5, 2, 1), (7, -9, -1)],
)
def test_slice_clamps_its_bounds_on_a_dynamic_axis(device, start, end, step):
    graph = f"""(float[2,w] x) => (float[] y)
        <int64[1] start = {{{start}}}, int64[1] end = {{{end}}}, int64[1] axis = {{-1}}, int64[1] step = {{{step}}}> {{
        y = Slice(x, start, end, axis, step) }}"""
    compare(device, graph, [{"w": w} for w in (8, 1, 3, 13)])


@pytest.mark.parametrize(
    "operator",
    ["MaxPool <", "AveragePool <pads = [1,1,1,1],", "AveragePool <pads = [1,1,1,1], count_include_pad = 1,"],
)
def test_ceil_mode_keeps_a_partial_window(device, operator):
    graph = f"""(float[1,2,h,w] x) => (float[] y) {{
        y = {operator} kernel_shape = [3,3], strides = [2,2], ceil_mode = 1> (x) }}"""
    compare(device, graph, [{"h": h, "w": w, "x": range(-3, 0)} for h, w in ((8, 6), (7, 10), (3, 5))], opset=19)


def test_rows_chosen_by_a_mask_feed_a_dense_layer(device):
    graph = """(float[n,l,5] x, bool[n,l] mask, float[5,2] W) => (int64[] places, float[] y) {
        columns = NonZero(mask)  places = Transpose(columns)  rows = GatherND(x, places)
        product = MatMul(rows, W)  y = Relu(product) }"""
    compare(
        device, graph, [{"n": 3, "l": 7}, {"n": 2, "l": 4, "mask": range(1)}, {"n": 1, "l": 6, "mask": range(1, 2)}]
    )


def test_bytes_of_an_image_go_into_a_lopsided_convolution(device):
    graph = """(uint8[n,h,w,3] image, float[5,3,3,3] W, float[5] B) => (float[] y)
        <float scale = {0.0078}, float zero = {0}, float six = {6}> {
        planes = Transpose <perm = [0,3,1,2]> (image)  numbers = Cast <to = 1> (planes)  x = Mul(numbers, scale)
        features = Conv <strides = [2,2], pads = [0,0,1,1]> (x, W, B)  y = Clip(features, zero, six) }"""
    compare(device, graph, [{"n": 1, "h": 6, "w": 6}, {"n": 3, "h": 11, "w": 8}], opset=11)


def test_old_models_list_weights_as_inputs_and_pads_as_attributes(device):
    model = parse(
        """(float[1,2,7,6] x, float[3,2,3,3] W, float[3] Gain, float[3] Shift) => (float[] y) {
        framed = Pad <mode = "reflect", pads = [0,0,1,2,0,0,2,0]> (x)  features = Conv(framed, W)
        even = InstanceNormalization(features, Gain, Shift)
        larger = Upsample <scales = [1.0,1.0,2.0,1.5], mode = "linear"> (even)  soft = Softmax <axis = 2> (larger)
        y = Pad <mode = "edge", pads = [0,0,3,0,0,0,0,2]> (soft) }""",
        opset=8,
    )
    model.ir_version = 3
    for weight in model.graph.initializer:
        model.graph.input.insert(0, onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
    compare(device, model)


def test_any_text_is_a_name(device):
    graph = """(float[n,3] "a/b:0", float[n,3] "a/b:1", float[n,1] "onnx::x_1") => (float[] "größe", float[] "和*/") {
        "/p.q" = Sub("a/b:0", "a/b:1")  "_p_q" = Mul("a/b:0", "onnx::x_1")
        "größe" = Add("/p.q", "_p_q")  "和*/" = Mul("/p.q", "_p_q") }"""
    compare(device, graph, [{"n": 1}, {"n": 4}])


@pytest.mark.parametrize("one_file", [True, False])
def test_weights_in_files_beside_the_model(device, tmp_path, one_file):
    model = parse("""(float[n,9] x, float[7,9] W, float[7] B, float[2,7] V) => (float[] y) {
        hidden = Gemm <transB = 1> (x, W, B)  y = Gemm <transB = 1> (hidden, V) }""")
    x = np.linspace(-1, 1, 27, dtype=np.float32).reshape(3, 9)
    expected = open_oracle(model).run(None, {"x": x})[0]
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=one_file, size_threshold=0)
    with Model(path, device) as ingot:
        assert_close(ingot(x)[0], expected, 1e-5)
    with pytest.raises(IngotError, match="parse the model from its own file"):
        Model(onnx.load(path, load_external_data=False), device)


def test_weights_past_two_gigabytes(device, tmp_path):
    rows, width = 2_200_000, 256
    model = parse(f"(int64[n] ids, float[{width}] B) => (float[] y) {{ found = Gather(T, ids)  y = Add(found, B) }}")
    table = model.graph.initializer.add(name="T", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    # The file is sparse.
    stored = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, width))
    ids = np.array([rows - 1, 0, 2**31 // (4 * width)])
    stored[ids] = np.arange(3 * width).reshape(3, width)
    stored.flush()
    with Model(tmp_path / "model.onnx", device) as ingot:
        expected = stored[ids] + onnx.numpy_helper.to_array(model.graph.initializer[0])
        assert_close(ingot(ids)[0], np.asarray(expected), 0)


def test_quantized_convolution_with_zero_points_and_an_integer_bias(device):
    # Scales that are powers of two keep every sum exact.
    graph = """(float[n,2,6,6] x, int8[3,2,3,3] W, int32[3] B) => (float[] y)
        <float xs = {0.03125}, uint8 xz = {101}, float ys = {0.0625}, uint8 yz = {77},
         float[3] ws = {0.00390625, 0.0078125, 0.001953125},
         float[3] bs = {0.0001220703125, 0.000244140625, 0.00006103515625}> {
        xq = QuantizeLinear(x, xs, xz)  xd = DequantizeLinear(xq, xs, xz)
        w = DequantizeLinear <axis = 0> (W, ws)  b = DequantizeLinear <axis = 0> (B, bs)
        sums = Conv <pads = [1,1,1,1]> (xd, w, b)
        yq = QuantizeLinear(sums, ys, yz)  y = DequantizeLinear(yq, ys, yz) }"""
    compare(device, graph, [{"n": n, "x": range(-5, 5), "B": range(-8000, 8000)} for n in (1, 2)], 19, tolerance=0)


def test_spelled_out_layer_norm_whose_squares_overflow_fp16(device):
    graph = """(float[n,24] x, float[24,48] W, float[48] Gain, float[48,8] V) => (float[] y)
        <float two = {2}, float epsilon = {1e-12}> {
        wide = MatMul(x, W)  mean = ReduceMean <axes = [-1]> (wide)  centred = Sub(wide, mean)
        squares = Pow(centred, two)  variance = ReduceMean <axes = [-1]> (squares)  padded = Add(variance, epsilon)
        deviation = Sqrt(padded)  unit = Div(centred, deviation)  scaled = Mul(unit, Gain)  y = MatMul(scaled, V) }"""
    compare(device, graph, [{"n": 5, "W": range(-300, 300)}, {"n": 17}], 13, "fp16", 5e-3)


def test_functions_call_functions_and_pass_attributes_on(device):
    graph = """(float[n,3] x) => (float[] y, float[] z) { y = local.twice <slope = 0.25> (x)  z = local.leak(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        twice <slope> (a) => (c) { b = local.leak <alpha: float = @slope> (a)  c = local.leak(b) }
        <domain: "local", opset_import: ["": 18]>
        leak <alpha: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }"""
    with Model(parse(graph), device) as ingot:
        y, z = ingot(np.array([[-8, 0, 8]], np.float32))
    assert (y.tolist(), z.tolist()) == ([[-1, 0, 8]], [[-4, 0, 8]])
