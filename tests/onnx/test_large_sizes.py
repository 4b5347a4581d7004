"""Operators that are computed in another way when they are large, so that time and memory stay in proportion."""

import numpy as np
import pytest
from oracle import assert_close, compare, parse
from runtime import Model


@pytest.mark.parametrize("attributes", ["sampling_ratio = 0", 'sampling_ratio = 2, mode = "max"'])
def test_roi_align_of_many_regions(device, attributes):
    graph = f"""(float[2,32,40,40] x, float[n,2] corner, float[n,2] extent, int64[n] image) => (float[] y) {{
        far = Add(corner, extent)  boxes = Concat <axis = 1> (corner, far)
        y = RoiAlign <output_height = 7, output_width = 7, {attributes}> (x, boxes, image) }}"""
    ranges = {"corner": range(15), "extent": range(1, 25), "image": range(2)}
    compare(device, graph, [ranges | {"n": n} for n in (200, 3)])


def test_roi_align_needs_little_more_memory_than_its_result(ingot, save_model):
    model = save_model("""g (float[1,64,64,64] x, float[n,4] boxes, int64[n] image) => (float[] y) {
        y = RoiAlign <output_height = 7, output_width = 7> (x, boxes, image) }""")
    boxes = np.tile(np.float32([5, 5, 35, 35]), (300, 1))
    np.savez("inputs.npz", x=np.ones((1, 64, 64, 64), np.float32), boxes=boxes, image=np.zeros(300, np.int64))
    assert ingot.peak_megabytes("run", model, "--input", "inputs.npz", "--device", "cpu") < 100


def test_a_large_sum_of_rows_that_are_broadcast_at_run_time(device):
    graph = """(int64[a,64] i, int64[b,64] j, float[100,128] E) => (float[] y) <int64[1] axis = {1}> {
        ids = Add(i, j)  e = Gather(E, ids)  y = ReduceSum(e, axis) }"""
    compare(device, graph, [{"a": a, "b": b, "i": range(50), "j": range(50)} for a, b in [(65, 65), (1, 200)]])


def test_a_loop_appends_to_what_it_also_reads(any_device):
    graph = """(int64 count, float[k,3] first, float[3] x) => (float[] rows, float[] twice, float[] items)
        <int64[1] zero = {0}, int64 last = {-1}, int64[1] one = {1}> {
        start = SequenceConstruct(x)
        rows, twice, sequence = Loop(count, "", first, first, start) <body = g (int64 i, bool go, float[] a, float[] b,
            seq(float[]) s) => (bool on, float[] longer, float[] doubled, seq(float[]) more) {
            on = Identity(go)  sum = ReduceSum(a, zero)  half = Tanh(sum)
            long = Concat <axis = 0> (a, half)  longer = Concat <axis = 0> (long, sum)
            doubled = Concat <axis = 0> (b, b)
            item = SequenceAt(s, last)  next = Sin(item)  more = SequenceInsert(s, next) }>
        items = ConcatFromSequence <axis = 1, new_axis = 1> (sequence) }"""
    compare(any_device, graph, [{"count": count, "k": k} for count, k in ((7, 2), (0, 1), (3, 5))])


@pytest.mark.parametrize("attributes", ["inverse = 0", "inverse = 1", "onesided = 1"])
@pytest.mark.parametrize("length", [4800, 2053, "n"])
def test_long_fourier_transforms(device, length, attributes):
    parts = 1 if "onesided" in attributes else 2
    transform = {"inverse = 0": np.fft.fft, "inverse = 1": np.fft.ifft, "onesided = 1": np.fft.rfft}[attributes]
    with Model(
        parse(f"(float[2,{length},{parts}] x) => (float[] y) {{ y = DFT <{attributes}> (x) }}"), device
    ) as ingot:
        for size in (300_007, 12) if length == "n" else (length,):
            x = np.random.default_rng(size).uniform(-1, 1, (2, size, parts)).astype(np.float32)
            spectrum = transform(x[..., 0] if parts == 1 else x[..., 0] + 1j * x[..., 1])
            assert_close(ingot(x)[0], np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32), 2e-5)


@pytest.mark.parametrize("otherwise", ["Identity(items)", "SequenceInsert(items, x)", "SequenceErase(items)"])
def test_a_loop_appends_inside_an_if(any_device, otherwise):
    graph = f"""(int64 trips, float[2] x) => (float[] y, int64 count) <int64 three = {{3}}, int64 last = {{2}}> {{
        first = SequenceConstruct(x)
        all = Loop(trips, "", first) <body = b (int64 i, bool on, seq(float[2]) items)
            => (bool go, seq(float[2]) next) {{
            go = Identity(on)  rest = Mod(i, three)  wanted = Less(rest, last)
            next = If(wanted) <
                then_branch = t () => (seq(float[2]) more) {{
                    f = Cast <to = 1> (i)  item = Mul(x, f)  more = SequenceInsert(items, item) }},
                else_branch = e () => (seq(float[2]) other) {{ other = {otherwise} }}> }}>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (all)  count = SequenceLength(all) }}"""
    compare(any_device, graph, [{"trips": trips} for trips in (0, 1, 3, 40)])


def test_suppression_stops_at_the_most_boxes_of_each_class(any_device):
    graph = """(float[2,300,4] boxes, float[2,3,300] scores) => (int64[] y)
        <int64[1] most = {7}, float[1] iou = {0.1}> { y = NonMaxSuppression(boxes, scores, most, iou) }"""
    compare(any_device, graph)


@pytest.mark.parametrize(
    "node",
    ["RoiAlign <output_height = 2, output_width = 3> (x, boxes, image)", "MaxRoiPool <pooled_shape = [2,3]> (x, rois)"],
)
def test_regions_of_very_different_sizes_are_pooled_in_groups(device, node):
    graph = f"""(float[1,4,60,60] x, float[n,4] boxes, int64[n] image) => (float[] y) <int64[4] front = {{0,1,0,0}}> {{
        rois = Pad(boxes, front)  y = {node} }}"""
    boxes = [[3, 4, 3 + side, 4 + side // 2] for side in (2, 55, 0, 9, 24, 3, 50)]
    compare(device, graph, [{"boxes": boxes, "image": [0] * 7}, {"boxes": boxes[:1], "image": [0]}])


@pytest.mark.parametrize(
    "graph",
    [
        """(float[1,4,128,128] x) => (float[] y, int64[] places) {
            y, places = MaxPool <kernel_shape = [21,21], pads = [10,10,10,10]> (x) }""",
        '(float[200,200] x) => (float[] y) { y = Einsum <equation = "ij,kl,jk->il"> (x, x, x) }',
    ],
    ids=["MaxPool", "Einsum"],
)
def test_a_composed_operator_stores_nothing_huge(ingot, save_model, graph):
    model = save_model(f"g {graph}")
    np.save("x.npy", np.ones((200, 200) if "Einsum" in graph else (1, 4, 128, 128), np.float32))
    assert ingot.peak_megabytes("run", model, "--input", "x.npy", "--device", "cpu") < 100
