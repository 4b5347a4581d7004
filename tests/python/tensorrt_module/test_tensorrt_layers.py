"""The defaults and formulas of TensorRT's layers."""

import itertools
import math

import numpy as np
import pytest

X = np.array([-2, -0.5, 0.5, 2])
SELU_ALPHA, SELU_BETA = 1.67326319, 1.05070102

# By type: the formula, and the alpha and beta of a layer that sets neither.
ACTIVATIONS = {
    "RELU": (lambda a, b: np.maximum(X, 0), 0, 0),
    "SIGMOID": (lambda a, b: 1 / (1 + np.exp(-X)), 0, 0),
    "TANH": (lambda a, b: np.tanh(X), 0, 0),
    "LEAKY_RELU": (lambda a, b: np.where(X < 0, a * X, X), 0.01, 0),
    "ELU": (lambda a, b: np.where(X < 0, a * np.expm1(X), X), 1, 0),
    "SELU": (lambda a, b: b * np.where(X < 0, a * np.expm1(X), X), SELU_ALPHA, SELU_BETA),
    "SOFTSIGN": (lambda a, b: X / (1 + abs(X)), 0, 0),
    "SOFTPLUS": (lambda a, b: a * np.log1p(np.exp(b * X)), 1, 1),
    "CLIP": (lambda a, b: np.clip(X, a, b), -math.inf, math.inf),
    "HARD_SIGMOID": (lambda a, b: np.clip(a * X + b, 0, 1), 0.2, 0.5),
    "SCALED_TANH": (lambda a, b: a * np.tanh(b * X), 1, 1),
    "THRESHOLDED_RELU": (lambda a, b: np.where(a < X, X, 0), 1, 0),
    "GELU_ERF": (lambda a, b: X / 2 * (1 + np.vectorize(math.erf)(X / math.sqrt(2))), 0, 0),
    "GELU_TANH": (lambda a, b: X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))), 0, 0),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("given", [(), (0.3, 0.7)])
def test_activations(name, given, trt, make_rig):
    formula, *defaults = ACTIVATIONS[name]
    rig = make_rig()
    layer = rig.network.add_activation(rig.input(X), trt.ActivationType[name])
    if given:
        layer.alpha, layer.beta = given
    np.testing.assert_allclose(rig.run(layer), formula(*(given or defaults)), atol=1e-5)


# By layer: the arguments after an input of 2x3x4x5, and what its getters then give. Text stands for an enumerator.
ONES = np.ones(12, np.float32)
WINDOW = {"padding_nd": (0, 0), "pre_padding": (0, 0), "post_padding": (0, 0), "padding_mode": "EXPLICIT_ROUND_DOWN"}
WEIGHTED = WINDOW | {"stride_nd": (1, 1), "dilation_nd": (1, 1), "num_groups": 1}
IN_ORDER = tuple(range(8))
DEFAULTS = {
    "convolution_nd": ([1, (2, 2), ONES], WEIGHTED),
    "deconvolution_nd": ([1, (2, 2), ONES], WEIGHTED),
    "pooling_nd": (
        ["MAX", (2, 3)],
        WINDOW | {"stride_nd": (2, 3), "blend_factor": 0, "average_count_excludes_padding": 1},
    ),
    "scale": (["UNIFORM"], {"channel_axis": 1}),
    "softmax": ([], {"axes": 0b10}),
    "shuffle": ([], {"first_transpose": IN_ORDER, "second_transpose": IN_ORDER, "zero_is_placeholder": True}),
    "slice": ([(0,) * 4, (1,) * 4, (1,) * 4], {"mode": "STRICT_BOUNDS"}),
    "resize": (
        [],
        {"resize_mode": "NEAREST", "coordinate_transformation": "ASYMMETRIC", "selector_for_single_pixel": "FORMULA"}
        | {"nearest_rounding": "FLOOR", "cubic_coeff": -0.75, "exclude_outside": False, "align_corners": False},
    ),
    "grid_sample": ([...], {"interpolation_mode": "LINEAR", "align_corners": False, "sample_mode": "FILL"}),
    "gather_v2": ([..., "DEFAULT"], {"axis": 0, "num_elementwise_dims": 0}),
    "scatter": ([..., ..., "ELEMENT"], {"axis": 0}),
    "topk": (["MAX", 1, 1], {"indices_type": "INT32"}),
    "non_zero": ([], {"indices_type": "INT32"}),
    "nms": ([..., ...], {"bounding_box_format": "CORNER_PAIRS", "topk_box_limit": 5000, "indices_type": "INT32"}),
    "quantize": ([...], {"axis": -1, "to_type": "INT8", "block_shape": ()}),
    "dequantize": ([...], {"axis": -1, "to_type": "FLOAT", "block_shape": ()}),
    "reverse_sequence": ([...], {"batch_axis": 1, "sequence_axis": 0}),
    "normalization": ([..., ..., 8], {"epsilon": np.float32(1e-5), "num_groups": 1, "compute_precision": "FLOAT"}),
    "attention": ([..., ..., "SOFTMAX", False], {"causal_kind": "NONE", "query_form": "PADDED_BHND", "mask": None}),
    "identity": ([], {"precision_is_set": False, "metadata": "", "num_ranks": 1}),
}


@pytest.mark.parametrize("kind", DEFAULTS)
def test_defaults(kind, make_rig):
    arguments, wanted = DEFAULTS[kind]
    rig = make_rig()
    x = rig.input(np.zeros((2, 3, 4, 5)))
    layer = getattr(rig.network, f"add_{kind}")(x, *(x if argument is ... else argument for argument in arguments))
    assert {name: getattr(getattr(layer, name), "name", getattr(layer, name)) for name in wanted} == wanted


@pytest.mark.parametrize(("rank", "axis"), [(1, 0), (3, 0), (4, 1), (5, 2)])
def test_the_default_axis_is_the_third_from_the_end(rank, axis, make_rig):
    rig = make_rig()
    x = rig.input(np.zeros((1,) * rank))
    layer = rig.network.add_concatenation([x, x])
    assert (layer.axis, layer.get_output(0).shape[axis], rig.network.add_softmax(x).axes) == (axis, 2, 1 << axis)


MODES = ["EXPLICIT_ROUND_DOWN", "EXPLICIT_ROUND_UP", "SAME_UPPER", "SAME_LOWER", "CAFFE_ROUND_DOWN", "CAFFE_ROUND_UP"]
#: The input's size, the window, the stride, and the padding before and after.
WINDOWS = [(5, 2, 2, 1, 1), (6, 3, 2, 1, 0), (7, 3, 3, 0, 2), (4, 1, 2, 0, 0)]


def windows_of(mode, size, window, stride, before, after, is_pool):
    """The places that each window covers, and where the padded input ends."""
    if mode.startswith("SAME"):
        total = max((size - 1) // stride * stride + window - size, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        after = total - before
    elif mode.startswith("CAFFE"):
        after = before
    count = (math.ceil if mode.endswith("UP") else math.floor)((size + before + after - window) / stride) + 1
    count -= is_pool and mode.startswith("CAFFE") and (count - 1) * stride >= size + before
    return [range(place * stride - before, place * stride - before + window) for place in range(count)], size + after


def slide(trt, layer, mode, stride, before, after):
    layer.stride_nd, layer.pre_padding, layer.post_padding = (1, stride), (0, before), (0, after)
    layer.padding_mode = trt.PaddingMode[mode]
    return layer


@pytest.mark.parametrize(("mode", "sizes"), [*itertools.product(MODES, WINDOWS)])
@pytest.mark.parametrize("kind", ["convolution", "max", "mean", "mean with padding"])
def test_windows(kind, mode, sizes, trt, make_rig):
    size, window, *steps = sizes
    values, taps = np.arange(1.0, size + 1) ** 2, np.arange(1, window + 1, dtype=np.float32)
    windows, end = windows_of(mode, *sizes, is_pool=kind != "convolution")
    inside = [[values[place] for place in places if 0 <= place < size] for places in windows]
    rig = make_rig()
    x = rig.input(values.reshape(1, 1, 1, -1))
    if kind == "convolution":
        layer = rig.network.add_convolution_nd(x, 1, (1, window), taps)
        wanted = [
            sum(tap * values[p] for tap, p in zip(taps, places, strict=True) if 0 <= p < size) for places in windows
        ]
    elif kind == "max":
        layer = rig.network.add_pooling_nd(x, trt.PoolingType.MAX, (1, window))
        wanted = [max(part, default=-math.inf) for part in inside]
    else:
        layer = rig.network.add_pooling_nd(x, trt.PoolingType.AVERAGE, (1, window))
        layer.average_count_excludes_padding = kind == "mean"
        counts = map(len, inside) if kind == "mean" else (sum(place < end for place in places) for places in windows)
        wanted = [sum(part) / max(count, 1) for part, count in zip(inside, counts, strict=True)]
    np.testing.assert_allclose(rig.run(slide(trt, layer, mode, *steps))[0][0][0], wanted, rtol=1e-5)


@pytest.mark.parametrize(("mode", "sizes"), [*itertools.product(MODES[:4], WINDOWS)])
def test_deconvolutions(mode, sizes, trt, make_rig):
    size, window, stride, before, after = sizes
    values, taps = np.arange(1.0, size + 1), np.arange(1, window + 1, dtype=np.float32)
    spread = np.zeros((size - 1) * stride + 1)
    spread[::stride] = values
    whole = np.convolve(spread, taps)
    rig = make_rig()
    layer = rig.network.add_deconvolution_nd(rig.input(values.reshape(1, 1, 1, -1)), 1, (1, window), taps)
    found = rig.run(slide(trt, layer, mode, stride, before, after))[0][0][0]
    if mode.startswith("SAME"):
        total = max(window - stride, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        after = total - before
    np.testing.assert_allclose(found, whole[before : len(whole) - after], rtol=1e-5)


COORDINATES = {
    "ASYMMETRIC": lambda place: place * 5 / 7,
    "HALF_PIXEL": lambda place: (place + 0.5) * 5 / 7 - 0.5,
    "ALIGN_CORNERS": lambda place: place * 4 / 6,
}


@pytest.mark.parametrize("width", [5, -1])
@pytest.mark.parametrize(
    ("release", "asked", "used"),
    [(7, None, "HALF_PIXEL"), (8, None, "ASYMMETRIC"), *((10, name, name) for name in COORDINATES)],
)
def test_a_resize_finds_coordinates_from_sizes(release, asked, used, width, trt, make_rig):
    rig = make_rig(release=release)
    layer = rig.network.add_resize(rig.input([range(5)], shape=(1, width)))
    layer.scales, layer.resize_mode = (1, 1.5), trt.ResizeMode.LINEAR
    if asked:
        layer.coordinate_transformation = trt.ResizeCoordinateTransformation[asked]
    np.testing.assert_allclose(rig.run(layer)[0], np.clip(COORDINATES[used](np.arange(7)), 0, 4), atol=1e-5)


def test_a_resize_with_no_sizes_changes_nothing(make_rig):
    rig = make_rig()
    assert rig.run(rig.network.add_resize(rig.input([1, 2]))) == [1, 2]


def test_an_identity_casts_to_the_type_of_its_output(trt, make_rig):
    rig = make_rig(release=8)
    whole = rig.network.add_identity(rig.input([1.75, -2.5])).get_output(0)
    assert whole.dtype == trt.float32
    whole.dtype = trt.int32
    assert rig.run(rig.network.add_elementwise(whole, whole, trt.ElementWiseOperation.SUM)) == [2, -4]


def test_a_slice_past_a_dynamic_input_fails_the_run(log, make_rig):
    rig = make_rig()
    layer = rig.network.add_slice(rig.input([1, 2, 3], shape=(-1,)), (1,), (2,), (1,))
    assert rig.run(layer) == [2, 3]
    context = rig.build().create_execution_context()
    assert not (
        context.set_input_shape("input0", (2,)) and context.execute_v2([rig.memory([1, 2]).ctypes.data for _ in "xy"])
    )
    assert "Slice" in log.errors


def test_a_slice_takes_its_axes_from_a_constant(make_rig):
    rig = make_rig()
    layer = rig.network.add_slice(rig.input([[1, 2], [3, 4]]), (1,), (1,), (1,))
    layer.set_input(5, rig.constant([1], "int32"))
    assert rig.run(layer) == [[2], [4]]


@pytest.mark.parametrize(
    ("scales", "axis", "wanted"),
    [
        (2, None, [[2, 4, 6, 8], [10, 12, 14, 16]]),
        ([1, 2], 0, [[1, 2, 3, 4], [10, 12, 14, 16]]),
        ([[1, 2], [3, 4]], None, [[1, 2, 6, 8], [15, 18, 28, 32]]),
    ],
)
def test_scales_are_for_a_tensor_an_axis_or_blocks(scales, axis, wanted, make_rig):
    rig = make_rig()
    layer = rig.network.add_dequantize(rig.input([[1, 2, 3, 4], [5, 6, 7, 8]], "int8"), rig.constant(scales))
    if axis is not None:
        layer.axis = axis
    assert rig.run(layer) == wanted


@pytest.mark.parametrize(
    ("causal", "length", "seen"),
    [
        ("NONE", None, [4, 4]),
        ("UPPER_LEFT", None, [1, 2]),
        ("LOWER_RIGHT", None, [3, 4]),
        ("NONE", 3, [3, 3]),
        ("LOWER_RIGHT", 3, [2, 3]),
    ],
)
def test_attention_sees_the_keys_that_it_should(causal, length, seen, trt, make_rig):
    rig = make_rig(release=11)
    query, key = rig.input(np.zeros((1, 1, 2, 8))), rig.input(np.zeros((1, 1, 4, 8)))
    value = rig.input(np.eye(4, 8).reshape(1, 1, 4, 8))
    layer = rig.network.add_attention_v2(
        query, key, value, trt.AttentionNormalizationOp.SOFTMAX, trt.CausalMaskKind[causal]
    )
    if length:
        layer.key_value_lengths = rig.input([length], "int32")
    np.testing.assert_allclose(rig.run(layer)[0][0], [(np.arange(8) < count) / count for count in seen], atol=1e-5)


def test_a_cache_is_updated_in_place(trt, make_rig, memory):
    rig = make_rig(release=11)
    cache, update, start = memory(np.ones((1, 1, 4, 1))), memory([[[[7], [8]]]]), memory([1], np.int32)
    layer = rig.network.add_kv_cache_update(
        rig.input(cache), rig.input(update), rig.input(start, "int32"), trt.KVCacheMode.LINEAR
    )
    rig.network.mark_output(layer.get_output(0))
    engine = rig.build()
    assert engine.get_aliased_input_tensor(engine[3]) == "input0"
    assert engine.create_execution_context().execute_v2([array.ctypes.data for array in (cache, update, start, cache)])
    assert cache.ravel().tolist() == [1, 7, 8, 1]


@pytest.mark.parametrize("parsed", [False, True])
def test_a_gather_out_of_range_stores_zero(parsed, make_rig):
    if parsed:
        rig = make_rig("g (float[3] x, int32[3] i) => (float[3] y) { y = Gather(x, i) }")
        assert rig.run(x=[10, 20, 30], i=[-1, 3, 100]) == [30, 0, 0]
    else:
        rig = make_rig()
        assert rig.run(rig.network.add_gather(rig.input([10, 20, 30]), rig.input([1, 3, 100], "int32"), 0)) == [
            20,
            0,
            0,
        ]
