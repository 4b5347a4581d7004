"""An index that ONNX calls an error is one, whatever the operator and the device."""

import numpy as np
import pytest
from oracle import compare, parse
from runtime import IngotError, Model

DATA = "float[4,3] T, float[2] U, float[2,3] V"
# Each with valid indices, indices that are not, and the bad index and the size that the error gives.
CASES = {
    "Gather(T, i)": ("int64[2]", [3, -4], [1, 99], 99, 4),
    "Gather <axis = 1> (T, i)": ("int32[2]", [2, -3], [-4, 0], -4, 3),
    "GatherElements <axis = 1> (T, i)": ("int64[2,1]", [[2], [-3]], [[3], [0]], 3, 3),
    "GatherND(T, i)": ("int64[2,2]", [[3, 2], [-4, -3]], [[0, 4], [0, 0]], 4, 3),
    "GatherND <batch_dims = 1> (V, i)": ("int64[2,1]", [[2], [0]], [[3], [0]], 3, 3),
    "ScatterND(T, i, U)": ("int64[2,2]", [[3, 2], [0, -1]], [[0, 0], [0, 4]], 4, 3),
    'ScatterND <reduction = "add"> (T, i, V)': ("int64[2,1]", [[3], [3]], [[0], [2**40]], 2**40, 4),
    "ScatterElements(T, i, V)": ("int64[2,3]", [[0, 1, 2], [3, -1, -4]], [[0, 0, 0], [0, -5, 0]], -5, 4),
    'NegativeLogLikelihoodLoss <ignore_index = -100, reduction = "none"> (V, i)': ("int64[2]", [2, -100], [0, 3], 3, 3),
    "ReverseSequence <batch_axis = 0, time_axis = 1> (V, i)": ("int64[2]", [3, 1], [5, 1], 4, 3),
}


@pytest.mark.parametrize("node", CASES)
def test_an_index_out_of_range_fails_the_run_and_only_that_run(any_device, node):
    declared, good, bad, index, size = CASES[node]
    model = parse(f"({DATA}, {declared} i) => (float[] y) {{ picked = {node}  y = Tanh(picked) }}")
    dtype = declared.partition("[")[0]
    compare(any_device, model, [{"i": good}])
    with Model(model, any_device) as ingot:
        (before,) = ingot(np.array(good, dtype))
        with pytest.raises(IngotError, match=f'"picked": the index {index} is out of range .* size {size}$'):
            ingot(np.array(bad, dtype))
        np.testing.assert_array_equal(ingot(np.array(good, dtype))[0], before)


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_the_error_names_the_lookup_among_those_of_one_kernel(any_device, precision):
    model = parse("""(float[600,16] Words, float[5,16] Places, float[16] Gain, int64[1,s] ids) => (float[] y)
        <int64 zero = {0}, int64 one = {1}> {
            count = Size(ids)  steps = Range(zero, count, one)
            word = Gather(Words, ids)  place = Gather(Places, steps)
            both = Add(word, place)  y = LayerNormalization(both, Gain) }""")
    with Model(model, any_device, precision) as ingot:
        assert ingot(np.full((1, 5), 599))[0].shape == (1, 5, 16)
        with pytest.raises(IngotError, match=r'"word": the index 600 .* size 600'):
            ingot(np.array([[1, 600]]))
        with pytest.raises(IngotError, match=r'"place": the index 5 .* size 5'):
            ingot(np.ones((1, 6), np.int64))


def test_the_error_names_the_lookup_among_independent_ones(any_device):
    model = parse("""(float[6,4] A, float[9,4] B, int64[2] i, int64[2] j) => (float[] first, float[] second) {
        first = Gather(A, i)  second = Gather(B, j) }""")
    compare(any_device, model, [{"i": [5, -6], "j": [8, 0]}])
    with Model(model, any_device) as ingot:
        with pytest.raises(IngotError, match=r'"first": the index 6 .* size 6'):
            ingot(np.array([0, 6]), np.array([6, 6]))
        with pytest.raises(IngotError, match=r'"second": the index 9 .* size 9'):
            ingot(np.array([0, 5]), np.array([9, 6]))


@pytest.mark.parametrize("repeat", ["Expand(column, widths)", "Tile(column, widths)"])
def test_indices_that_repeat_along_rows_take_whole_rows(any_device, repeat):
    model = parse(f"""(float[n,20,8] x, float[8,8] W, float[8] Gain, float[20,1] Valid, float[n,1,8] shift,
        int64[2,3] i) => (float[] y) <int64[1] last = {{2}}, int64[3] widths = {{1, 1, 8}}> {{
            normal = LayerNormalization(x, Gain)  product = MatMul(normal, W)  masked = Mul(product, Valid)
            shifted = Add(masked, shift)  all = Add(shifted, x)
            column = Unsqueeze(i, last)  places = {repeat}  y = GatherElements <axis = 1> (all, places) }}""")
    compare(any_device, model, [{"n": n, "i": [[19, -20, 3], [0, -1, 0]]} for n in (2, 3)])
    x, shift = np.ones((2, 20, 8), np.float32), np.ones((2, 1, 8), np.float32)
    with Model(model, any_device) as ingot, pytest.raises(IngotError, match=r'"y": the index 20 .* size 20'):
        ingot(x, shift, np.array([[0, 20, 0], [0, 0, 0]]))


@pytest.mark.parametrize("attributes", ["hidden_size = 2", "hidden_size = 2, clip = 1.0"])
@pytest.mark.parametrize(("layer", "gates"), [("RNN", 2), ("GRU", 6), ("LSTM", 8)])
def test_a_sequence_may_not_be_longer_than_its_input(any_device, layer, gates, attributes):
    model = parse(f"""(float[3,2,4] x, float[1,{gates},4] W, float[1,{gates},2] R, int32[2] lengths) => (float[] y) {{
        y = {layer} <{attributes}> (x, W, R, "", lengths) }}""")
    compare(any_device, model, [{"lengths": [3, 1]}])
    with Model(model, any_device) as ingot:
        for lengths in ([4, 1], [2, -1]):
            with pytest.raises(IngotError, match=r'"y": the index .* size 3'):
                ingot(np.ones((3, 2, 4), np.float32), np.int32(lengths))


def test_a_loop_that_reads_past_the_end_stops(any_device):
    model = parse("""(float[n] x, float limit) => (float y) <float zero = {0}, bool yes = {1}> {
        y = Loop("", yes, zero) <body = g (int64 i, bool go, float sum) => (bool on, float more) {
            item = Gather(x, i)  more = Add(sum, item)  on = Less(more, limit) }> }""")
    with Model(model, any_device) as ingot:
        assert ingot(np.float32([1, 2, 0]), np.array(3, np.float32)) == [3]
        with pytest.raises(IngotError, match=r'"item": the index 3 .* size 3'):
            ingot(np.float32([1, 2, 0]), np.array(4, np.float32))


def test_known_indices_and_empty_axes_are_refused_too(any_device):
    with pytest.raises(IngotError, match=r"the index 4 .* size 4"):
        Model(parse("(float[4] x) => (float[] y) <int64[2] i = {0, 4}> { y = Gather(x, i) }"), any_device)
    with Model(parse("(float[n] x) => (float[] y) <int64[2] i = {0, -3}> { y = Gather(x, i) }"), any_device) as ingot:
        assert ingot(np.float32([1, 2, 3]))[0].tolist() == [1, 1]
        with pytest.raises(IngotError, match="negative index"):
            ingot(np.float32([1, 2]))
    with Model(parse("(float[n] x, int64[k] i) => (float[] y) { y = Gather(x, i) }"), any_device) as ingot:
        assert ingot(np.float32([]), np.int64([]))[0].size == 0
        with pytest.raises(IngotError, match="empty axis"):
            ingot(np.float32([]), np.int64([0]))


@pytest.mark.parametrize("dtype", ["float", "float16", "int32", "int64", "uint8", "bool"])
@pytest.mark.parametrize(("mode", "first"), [("linear", [2, 0]), ("circular", [3, 9])])
def test_a_cache_of_any_type_is_written_along_any_axis(any_device, dtype, mode, first):
    graph = f"""({dtype}[2,4,4] cache, {dtype}[2,2,4] new, {dtype}[2,4,n] last, int64[2] at)
        => ({dtype}[] y, {dtype}[] z) {{
        y = TensorScatter <mode = "{mode}"> (cache, new, at)
        z = TensorScatter <mode = "{mode}", axis = 2> (y, last, at) }}"""
    compare(any_device, parse(graph, 24), [{"at": first, "n": 2}, {"at": first, "n": 0}])


def test_a_cache_cannot_be_written_past_its_end(any_device):
    graph = "(float[1,4,2] cache, float[1,2,2] new, int64[1] at) => (float[] y) { y = TensorScatter(cache, new, at) }"
    cache, new = np.zeros((1, 4, 2), np.float32), np.ones((1, 2, 2), np.float32)
    with Model(parse(graph, 24), any_device) as ingot:
        assert ingot(cache, new, np.array([2]))[0][0, :, 0].tolist() == [0, 0, 1, 1]
        with pytest.raises(IngotError, match=r"the index 4 .* size 4"):
            ingot(cache, new, np.array([3]))
