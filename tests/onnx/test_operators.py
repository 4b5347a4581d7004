"""What ONNX's node tests leave out: sizes that vary, other attributes, and other domains."""

import numpy as np
import pytest
from oracle import compare, parse
from runtime import IngotError, Model

IMAGES = [{"n": n, "h": h, "w": w} for n, h, w in ((1, 4, 5), (2, 7, 10), (1, 14, 3))]


@pytest.mark.parametrize("transformation", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("mode", ['"nearest"', '"nearest", nearest_mode = "floor"', '"linear"', '"cubic"'])
def test_resize_by_scales_and_by_computed_sizes(device, mode, transformation):
    resize = f'Resize <mode = {mode}, coordinate_transformation_mode = "{transformation}">'
    graph = f"""(float[n,2,h,w] x) => (float[] doubled, float[] scaled, float[] sized)
        <float[4] twice = {{1,1,2,2}}, float[4] odd = {{1,1,1.5,0.7}}, int64[2] area = {{11,6}}> {{
        doubled = {resize} (x, "", twice)  scaled = {resize} (x, "", odd)
        front = Shape <end = 2> (x)  sizes = Concat <axis = 0> (front, area)  sized = {resize} (x, "", "", sizes) }}"""
    compare(device, graph, IMAGES)


@pytest.mark.parametrize("transformation", ["half_pixel", "asymmetric"])
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_resize_by_whole_factors(device, rounding, transformation):
    resize = f'Resize <nearest_mode = "{rounding}", coordinate_transformation_mode = "{transformation}">'
    graph = f"""(float[n,2,h,w] x) => (float[] scaled, float[] sized)
        <float[4] scales = {{1,1,3,4}}, int64[4] factors = {{1,1,2,3}}> {{
        scaled = {resize} (x, "", scales)
        shape = Shape(x)  sizes = Mul(shape, factors)  sized = {resize} (x, "", "", sizes) }}"""
    compare(device, graph, IMAGES)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_follows_a_size_that_varies(device, mode):
    graph = f"""(float[n,2,h,w] x) => (float[] y) <int64[2] area = {{3,4}}> {{
        y = Resize <mode = "{mode}", antialias = 1, exclude_outside = 1, axes = [2,3]> (x, "", "", area) }}"""
    compare(device, graph, IMAGES)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_of_opset_10_with_scales_that_follow_from_sizes(device, mode):
    graph = f"""(float[n,2,h,w] x) => (float[] y)
        <float[2] ones = {{1,1}}, float[2] area = {{28,2}}, int64[2] axes = {{2,3}}> {{
        shape = Shape(x)  sizes = Gather(shape, axes)  numbers = Cast <to = 1> (sizes)  ratios = Div(area, numbers)
        scales = Concat <axis = 0> (ones, ratios)  y = Resize <mode = "{mode}"> (x, scales) }}"""
    compare(device, graph, IMAGES, opset=10)


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_far_outside_the_image(device, mode, padding, aligned):
    graph = f"""(float[n,2,h,w] x, float[n,5,6,2] grid) => (float[] y) {{
        y = GridSample <mode = "{mode}", padding_mode = "{padding}", align_corners = {aligned}> (x, grid) }}"""
    compare(device, graph, [image | {"grid": range(-3, 3)} for image in IMAGES], opset=20)


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("attributes", ["sampling_ratio = 0", "sampling_ratio = 2", 'mode = "max"'])
def test_roi_align(device, attributes, opset):
    graph = f"""(float[2,3,h,w] x, float[n,2] corner, float[n,2] extent, int64[n] image) => (float[] y) {{
        far = Add(corner, extent)  boxes = Concat <axis = 1> (corner, far)
        y = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5, {attributes}> (x, boxes, image) }}"""
    ranges = {"corner": range(-5, 15), "extent": range(1, 20), "image": range(2)}
    compare(device, graph, [ranges | {"n": n, "h": 9, "w": 12 - n} for n in (6, 1, 0)], opset)


def test_max_roi_pool(device):
    graph = """(float[2,3,9,8] x, float[3,5] boxes) => (float[] y) {
        y = MaxRoiPool <pooled_shape = [2,3], spatial_scale = 0.5> (x, boxes) }"""
    compare(device, graph, [{"boxes": [[0, 1, 1, 13, 9], [1, 4, 6, 5, 30], [1, 12, -3, 25, 7]]}])


def test_deformable_convolution_in_groups(device):
    graph = """(float[2,4,7,6] x, float[6,2,3,2] W, float[2,24,4,5] offsets, float[6] B, float[2,12,4,5] mask)
        => (float[] y) {
        y = DeformConv <group = 2, offset_group = 2, strides = [2,1], pads = [1,0,1,0]> (x, W, offsets, B, mask) }"""
    compare(device, graph, [{"offsets": range(-3, 3)}], opset=19)


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(device, centered):
    graph = f"""(float[2,n,4] boxes, float[2,3,n] scores) => (int64[] kept)
        <int64[1] most = {{9}}, float[1] overlap = {{0.3}}, float[1] least = {{0.1}}> {{
        kept = NonMaxSuppression <center_point_box = {centered}> (boxes, scores, most, overlap, least) }}"""
    compare(device, graph, [{"n": n, "boxes": range(5)} for n in (60, 1, 12)])


def test_efficient_nms_pads_its_results(device):
    graph = """(float[1,4,4] boxes, float[1,4,2] scores) => (int32[] n, float[] b, float[] s, int32[] c) {
        n, b, s, c = EfficientNMS_TRT <max_output_boxes = 5, iou_threshold = 0.5, score_threshold = 0.25,
            box_coding = 1, background_class = -1, score_activation = 0, plugin_version = "1"> (boxes, scores) }"""
    boxes = np.array([[[2, 2, 4, 4], [2, 2.5, 4, 4], [9, 9, 2, 2], [20, 20, 2, 2]]], np.float32)
    scores = np.array([[[0.75, 0], [0.875, 0.5], [0, 0.625], [0.125, 0]]], np.float32)
    with Model(parse(graph), device) as ingot:
        count, kept, best, classes = ingot(boxes, scores)
    assert count.tolist() == [[3]]
    assert kept.tolist() == [[[0, 0.5, 4, 4.5], [8, 8, 10, 10], [0, 0.5, 4, 4.5], [0] * 4, [0] * 4]]
    assert (best.tolist(), classes.tolist()) == ([[0.875, 0.625, 0.5, 0, 0]], [[0, 1, 1, 0, 0]])


@pytest.mark.parametrize("attributes", ["sorted = 0", "sorted = 1", "axis = 0", "axis = 1, sorted = 0"])
def test_unique(device, attributes):
    graph = f"""(int64[n,m] x) => (int64[] y, int64[] first, int64[] inverse, int64[] counts) {{
        y, first, inverse, counts = Unique <{attributes}> (x) }}"""
    compare(device, graph, [{"n": n, "m": m, "x": range(-1, 2)} for n, m in ((20, 2), (2, 20), (1, 1))])
    with Model(parse(graph), device) as ingot:
        assert [result.size for result in ingot(np.zeros((0, 0), np.int64))] == [0] * 4


def test_top_k_with_k_from_data(device):
    graph = "(float[n,3] x, int64[1] k) => (float[] y, int64[] i) { y, i = TopK <axis = 0> (x, k) }"
    compare(device, graph, [{"n": 5000, "k": [4500]}, {"n": 4, "k": [1]}, {"n": 2, "k": [0]}])


@pytest.mark.parametrize("depth", [7, 256, 1100])
def test_products_of_bytes_are_exact(device, depth):
    graph = f"""(uint8[2,n,{depth}] x, uint8 zero, uint8[{depth},40] W, uint8[40] Zeros) => (int32[] y) {{
        y = MatMulInteger(x, W, zero, Zeros) }}"""
    largest = {"x": range(250, 256), "zero": 0, "W": range(250, 256), "Zeros": range(2)}
    compare(device, graph, [largest | {"n": 5}, {"n": 1}])


@pytest.mark.parametrize(("group", "kernel"), [(1, "40,1,7"), (1, "40,3,3"), (40, "1,3,3"), (4, "10,1,5")])
def test_convolutions_of_bytes_are_exact(device, group, kernel):
    graph = f"""(uint8[n,40,5,9] x, uint8 zero, uint8[40,{kernel}] W, uint8 Zero, int32[40,1,1] bias)
        => (int32[] y, float[] real) {{
        y = ConvInteger <group = {group}, pads = [1,1,1,1]> (x, W, zero, Zero)
        sum = Add(y, bias)  real = Cast <to = 1> (sum) }}"""
    compare(device, graph, [{"n": n, "bias": range(-9999, 9999)} for n in (2, 1)])


def test_spectra_of_signals_of_any_length(device):
    graph = """(float[2,n,1] x, float[16] Window) => (float[] frames, float[] whole) <int64 hop = {5}> {
        frames = STFT(x, hop, Window)  whole = DFT <axis = 1> (x) }"""
    compare(device, graph, [{"n": 64}, {"n": 21}], tolerance=1e-4)


# Nodes without a seed draw anew in every process. With this many draws, each bound on their statistics lies eight
# standard deviations out or more, which chance never reaches.
DRAWS = 250_000


def test_random_numbers_have_the_distribution_asked_for(device):
    graph = f"""(float[n] p, float[1,3] odds) => (float[] a, float[] b, float[] u, float[] coin, int32[] die) {{
        a = RandomNormalLike <mean = 2.0, scale = 3.0> (p)  b = RandomNormalLike <mean = 2.0, scale = 3.0> (p)
        u = RandomUniform <shape = [{DRAWS}], low = -1.0, high = 3.0, seed = 7.0> ()
        coin = Bernoulli(p)  die = Multinomial <sample_size = {DRAWS}> (odds) }}"""
    with Model(parse(graph), device) as ingot:
        a, b, u, coin, die = ingot(np.full(DRAWS, 0.2, np.float32), np.log([[0.1, 0.3, 0.6]], dtype=np.float32))
    assert (a.mean(), a.std(), u.mean(), u.min(), u.max()) == pytest.approx((2, 3, 1, -1, 3), abs=0.05)
    assert np.abs([np.corrcoef(a, b)[0, 1], np.corrcoef(u[1:], u[:-1])[0, 1]]).max() < 0.02
    assert [coin.mean(), *np.bincount(die[0]) / DRAWS] == pytest.approx([0.2, 0.1, 0.3, 0.6], abs=0.01)


def test_random_numbers_are_new_on_every_run_and_trip_and_a_seed_repeats_them(device):
    model = parse("""(int64 trips) => (float[] once, float[] stacked) {
        once = RandomUniform <shape = [4], seed = 1.0> ()
        stacked = Loop(trips, "") <body = g (int64 i, bool go) => (bool on, float[] item) {
            on = Identity(go)  item = RandomNormal <shape = [4], seed = 2.0> () }> }""")
    with Model(model, device) as first, Model(model, device) as second:
        runs, again = ([np.vstack(each(np.array(trips))) for trips in (3, 5000, 3)] for each in (first, second))
    assert len(np.unique(np.vstack(runs), axis=0)) == 5009
    assert np.array_equal(np.vstack(runs), np.vstack(again))


def test_random_numbers_without_a_seed_differ_between_contexts(device):
    model = parse("(float[4] x) => (float[] y) { y = RandomUniformLike(x) }")
    with Model(model, device) as first, Model(model, device) as second:
        runs = [each(np.zeros(4, np.float32))[0] for each in (first, second) for _ in range(3)]
    assert len(np.unique(runs)) == 24


def test_dropout_drops_only_while_training(device):
    graph = (
        "(float[n] x, float ratio, bool training) => (float[] y, bool[] kept) { y, kept = Dropout(x, ratio, training) }"
    )
    x, ratio = np.ones(DRAWS, np.float32), np.array(0.75, np.float32)
    with Model(parse(graph), device) as ingot:
        (y, kept), (same, everything) = ingot(x, ratio, np.array(True)), ingot(x, ratio, np.array(False))
    assert kept.mean() == pytest.approx(0.25, abs=0.01)
    assert np.array_equal(y, kept * 4.0)
    assert np.array_equal(same, x)
    assert everything.all()


@pytest.mark.parametrize("largest", [0, 1])
def test_sorting_long_rows_with_ties(device, largest):
    graph = f"(int32[2,n] x, int64[1] k) => (int32[] y, int64[] i) {{ y, i = TopK <largest = {largest}> (x, k) }}"
    sizes = [(1024, 1024), (1025, 1025), (4097, 300), (70_001, 70_001), (1_200_000, 5), (1_200_000, 600_000)]
    compare(device, graph, [{"n": n, "k": [k], "x": range(-500, 500)} for n, k in sizes])


def test_negative_pads_crop_before_the_rest_is_copied(device):
    for mode in ("reflect", "edge", "wrap"):
        graph = f'(float[n] x) => (float[] y) <int64[2] pads = {{-2, 2}}> {{ y = Pad <mode = "{mode}"> (x, pads) }}'
        with Model(parse(graph, 19), device) as ingot:
            assert ingot(np.arange(6, dtype=np.float32))[0].tolist() == np.pad(range(2, 6), (0, 2), mode).tolist()


@pytest.mark.parametrize(
    "node", ["Gather(x, i)", "GatherElements(x, i)", "GatherND(x, i)", "ScatterElements(x, i, u)", "ScatterND(x, i, v)"]
)
def test_wild_indices_are_refused(device, node):
    graph = f"(float[3,2] x, int64[4,2] i, float[4,2] u, float[4] v) => (float[] y) {{ y = {node} }}"
    wild = np.array([[3, -4], [1 << 31, -(1 << 31)], [(1 << 63) - 1, -(1 << 63)], [1 << 40, 1 << 62]])
    with Model(parse(graph), device) as ingot, pytest.raises(IngotError, match="out of range"):
        ingot(np.ones((3, 2), np.float32), wild, np.ones((4, 2), np.float32), np.ones(4, np.float32))


@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape = [2,2], strides = [2,2]",
        "kernel_shape = [3,2], pads = [1,1,2,0], dilations = [2,1], storage_order = 1",
        "kernel_shape = [3,3], strides = [2,3], ceil_mode = 1",
    ],
)
def test_a_pool_gives_the_place_of_the_first_maximum(device, window):
    graph = f"""(float[2,3,h,w] x) => (float[] y, int64[] places) {{
        tied = Round(x)  y, places = MaxPool <{window}> (tied) }}"""
    compare(device, graph, [{"h": 7, "w": 8}, {"h": 4, "w": 3}])


def test_unpooling_restores_sizes_that_pooling_rounded_down(device):
    graph = """(float[2,3,h,w] x) => (float[] y) {
        pooled, places = MaxPool <kernel_shape = [2,2], strides = [2,2]> (x)  shape = Shape(x)
        y = MaxUnpool <kernel_shape = [2,2], strides = [2,2]> (pooled, places, shape) }"""
    compare(device, graph, [{"h": 5, "w": 7}, {"h": 4, "w": 4}])


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool", "LpPool"])
def test_a_pool_keeps_one_window_over_an_input_that_is_a_little_short(device, pool):
    compare(device, f"(float[1,2,2,7] x) => (float[] y) {{ y = {pool} <kernel_shape = [3,3], strides = [2,2]> (x) }}")


@pytest.mark.parametrize("node", ["MaxPool <kernel_shape = [3]> (x)", "Conv(x, W)"])
def test_an_input_that_is_too_small_for_a_window_is_an_error_and_not_nan(node):
    model = parse(f"(float[1,2,n] x, float[2,2,3] W) => (float[] y) {{ a = {node}  y = GlobalAveragePool(a) }}")
    with Model(model, "cpu") as ingot, pytest.raises(IngotError, match=r'"a".*large enough for the window'):
        ingot(np.ones((1, 2, 2), np.float32))


def test_scales_that_change_no_size_change_no_element(device):
    graph = """(float[1,2,h,w] x) => (float[] y) <float[4] scales = {1, 1, 1.125, 1.125}> {
        y = Resize <mode = "linear"> (x, "", scales) }"""
    compare(device, graph, [{"h": 5, "w": 7}, {"h": 5, "w": 9}])


def test_antialiased_bytes_are_rounded(device):
    graph = """(uint8[1,1,1,4] x) => (uint8[] y) <float[4] scales = {1, 1, 1, 0.5}> {
        y = Resize <mode = "linear", antialias = 1, exclude_outside = 1> (x, "", scales) }"""
    compare(device, graph, [{"x": [[[[0, 2, 6, 9]]]]}])


def test_the_largest_integer_ends_a_backward_slice_at_the_front(device):
    graph = """(float[n] x) => (float[] y) <int64[1] last = {-1}, int64[1] end = {9223372036854775807}> {
        y = Slice(x, last, end, last, last) }"""
    compare(device, graph, [{"n": 5}])


@pytest.mark.parametrize(("layer", "gates"), [("RNN", 2), ("GRU", 6), ("LSTM", 8)])
def test_a_sequence_of_no_steps_ends_in_zeros(device, layer, gates):
    graph = f"""(float[3,2,4] x, float[1,{gates},4] W, float[1,{gates},2] R, int32[2] lengths, float[1,2,2] first)
        => (float[] y, float[] last) {{ y, last = {layer} <hidden_size = 2> (x, W, R, "", lengths, first) }}"""
    compare(device, graph, [{"lengths": [0, 2]}])
