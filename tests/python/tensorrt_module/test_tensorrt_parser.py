"""The layers that a parsed model has, and what changing them does."""

import numpy as np
import onnxruntime
import pytest

IMAGE = np.sin(np.arange(2 * 4 * 4, dtype=np.float32)).reshape(1, 2, 4, 4)
CONSTANTS = """<float two = {2}, float[1, 2, 1, 2] w = {1, 2, 3, 4}, float[2, 1, 1, 2] v = {1, 2, 3, 4},
    float[1] b = {5}, float[2] c = {1, 4}, float[4] r = {1, 2, 3, 4}, float[4] scales = {1, 1, 2, 1.5},
    int64[1] one = {1}, int64[1] last = {-1}, int64[1] three = {3}, int64[2] flat = {0, -1}>"""

# A node on that image, the type of its layer, and what the layer's getters give. Text stands for an enumerator.
NODES = [
    ("Pow(x, two)", "ELEMENTWISE", {"op": "POW", "num_inputs": 2}),
    ("Sum(x, x)", "ELEMENTWISE", {"op": "SUM"}),
    ("Div(x, r)", "ELEMENTWISE", {"op": "DIV"}),
    ("Erf(x)", "UNARY", {"op": "ERF"}),
    ("LeakyRelu(x)", "ACTIVATION", {"type": "LEAKY_RELU", "alpha": np.float32(0.01)}),
    ("Selu <gamma = 2.0> (x)", "ACTIVATION", {"type": "SELU", "beta": 2}),
    ("Clip(x, , two)", "ACTIVATION", {"type": "CLIP", "beta": 2}),
    ('Gelu <approximate = "tanh"> (x)', "ACTIVATION", {"type": "GELU_TANH"}),
    ("ReduceMean <keepdims = 0> (x, last)", "REDUCE", {"op": "AVG", "axes": 0b1000, "keep_dims": False}),
    ("GlobalMaxPool(x)", "REDUCE", {"op": "MAX", "axes": 0b1100, "keep_dims": True}),
    ("Softmax <axis = 1> (x)", "SOFTMAX", {"axes": 0b10}),
    (
        "Conv <strides = [2, 1], pads = [0, 1, 0, 0]> (x, w, b)",
        "CONVOLUTION",
        {
            "num_output_maps": 1,
            "kernel_size_nd": (1, 2),
            "stride_nd": (2, 1),
            "pre_padding": (0, 1),
            "post_padding": (0, 0),
        }
        | {"kernel": [1, 2, 3, 4], "bias": [5], "num_inputs": 1},
    ),
    ("ConvTranspose <strides = [2, 2], output_padding = [1, 0]> (x, v)", "DECONVOLUTION", {"post_padding": (-1, 0)}),
    (
        "AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x)",
        "POOLING",
        {"type": "AVERAGE", "stride_nd": (1, 1)},
    ),
    (
        "BatchNormalization <epsilon = 0.0> (x, c, c, c, c)",
        "SCALE",
        {"scale": [1, 2], "shift": [0, -4], "mode": "CHANNEL"},
    ),
    ("LayerNormalization <epsilon = 0.5> (x, r, r)", "NORMALIZATION", {"epsilon": 0.5, "axes": 0b1000}),
    ("MatMul(x, x)", "MATRIX_MULTIPLY", {"op0": "NONE", "op1": "NONE"}),
    ("Concat <axis = -1> (x, x)", "CONCATENATION", {"axis": 3, "num_inputs": 2}),
    ("Gather <axis = 2> (x, three)", "GATHER", {"axis": 2, "mode": "DEFAULT"}),
    ("Transpose <perm = [0, 2, 3, 1]> (x)", "SHUFFLE", {"first_transpose": (0, 2, 3, 1, 4, 5, 6, 7)}),
    ("Reshape(x, flat)", "SHUFFLE", {"reshape_dims": (0, -1), "zero_is_placeholder": True}),
    ("Flatten <axis = 2> (x)", "SHUFFLE", {"reshape_dims": (2, 16)}),
    ("Slice(x, one, three, last)", "SLICE", {"start": (0, 0, 0, 1), "shape": (1, 2, 4, 2), "stride": (1, 1, 1, 1)}),
    (
        'Resize <mode = "linear"> (x, , scales)',
        "RESIZE",
        {"coordinate_transformation": "HALF_PIXEL", "scales": [1, 1, 2, 1.5]},
    ),
]
CLASSES = {"ACTIVATION": "IActivationLayer", "POOLING": "IPoolingLayer"}


def plain(value):
    return value.tolist() if isinstance(value, np.ndarray) else getattr(value, "name", value)


def expected_of(rig, **inputs):
    for output in rig.model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnxruntime.InferenceSession(rig.model.SerializeToString()).run(None, inputs)[0]


@pytest.mark.parametrize(("node", "kind", "settings"), NODES, ids=[node.split("(")[0].split()[0] for node, *_ in NODES])
def test_a_layer_says_what_its_node_does(node, kind, settings, trt, make_rig):
    rig = make_rig(f"g (float[1, 2, 4, 4] x) => (float[] y) {CONSTANTS} {{ y = {node} }}")
    layer = rig.network[-1]
    assert layer.type.name == kind
    if kind in CLASSES:
        layer.__class__ = getattr(trt, CLASSES[kind])
    assert {name: plain(getattr(layer, name)) for name in settings} == settings

    # A layer that has been set is built from its settings.
    name = next(iter(settings))
    setattr(layer, name, getattr(layer, name))
    np.testing.assert_allclose(rig.run(x=IMAGE), expected_of(rig, x=IMAGE), atol=1e-5)


def test_changes_reach_the_engine_through_the_rest_of_the_model(trt, make_rig):
    rig = make_rig(
        """g (float[1, 1, 1, 4] x, bool negates) => (float[] y) {
            w = Constant <value = float[1, 1, 1, 1] {2}> ()
            doubled = Conv <strides = [1, 2]> (x, w)
            square = Mul(doubled, doubled)
            y = If (negates) <then_branch = a () => (float[] t) { t = Neg(square) },
                              else_branch = b () => (float[] e) { e = Mul(square, w) }>
        }"""
    )
    _, convolution, product, _ = rig.network
    x = [[[[1, 2, 3, 4]]]]
    assert rig.run(x=x, negates=True) == [[[[-4, -36]]]]
    convolution.stride_nd, convolution.kernel = (1, 1), np.array([3], np.float32)
    assert rig.network.get_output(0).shape == (1, 1, 1, 4)
    assert rig.run(x=x, negates=True) == [[[[-9, -36, -81, -144]]]]
    product.set_input(1, rig.network.get_input(0))
    assert rig.run(x=x, negates=False) == [[[[6, 24, 54, 96]]]]


def test_an_input_can_be_replaced_by_layers(trt, make_rig):
    rig = make_rig("g (float[2] x) => (float[2] y) { y = HardSwish(x) }")
    network = rig.network
    old = network.get_input(0)
    network[0].set_input(0, network.add_cast(rig.input([0, 200], "uint8"), trt.float32).get_output(0))
    network.remove_tensor(old)
    assert rig.run() == [0, 200]


def test_a_change_that_a_layer_cannot_hold_is_refused(trt, make_rig):
    rig = make_rig("g (float[2, 2] x) => (float[2, 2] y) { y = Gemm <transB = 1> (x, x, x) }")
    assert rig.network[0].op1 == trt.MatrixOperation.TRANSPOSE
    rig.network[0].op1 = trt.MatrixOperation.NONE
    assert "change it in the ONNX model" in rig.refusal()


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_renamed_layer_keeps_its_precision(is_edited, trt, make_rig):
    rig = make_rig("g (float[1, 1] x) => (float[1, 1] y) { y = MatMul(x, x) }")
    rig.config.flags = 1 << trt.BuilderFlag.FP16 | 1 << trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS
    layer = rig.network[0]
    layer.name, layer.precision = "square", trt.float32
    if is_edited:
        layer.set_input(0, layer.get_input(0))
    assert rig.run(x=[[30.01]]) == [[np.float32(30.01) ** 2]]


def test_initializers_can_be_given_apart_from_the_model(make_rig):
    model = make_rig("g (float[2] x) => (float[2] y) <float[2] w = {0, 0}> { y = Add(x, w) }").model
    rig = make_rig()
    weights = np.array([10, 20], np.float32)
    assert rig.parser.load_model_proto(model.SerializeToString())
    assert rig.parser.load_initializer("w", weights.ctypes.data, weights.nbytes)
    assert rig.parser.parse_model_proto()
    assert rig.run(x=[1, 2]) == [11, 22]


def test_the_parser_says_what_it_supports(make_rig):
    model = make_rig("g (float[2] x) => (float[2] y) { t = Neg(x) y = Exp(t) }").model
    parser = make_rig().parser
    assert [parser.supports_operator(name) for name in ("Conv", "Loop", "Unheard")] == [True, True, False]
    assert parser.supports_model(model.SerializeToString()) == (True, [([0, 1], True)])


DOUBLED = "g ({0}[2] x) => (float[2] y) {{ t = {1} u = Add(t, t) y = Cast <to = 1> (u) }}"


def test_parsed_layers_compute_in_the_types_that_they_are_given(trt, make_rig):
    rig = make_rig(DOUBLED.format("uint8", "Identity(x)"))
    rig.network.get_input(0).dtype = trt.float32
    assert rig.run(x=[1.25, 300]) == [2.5, 600]
    for number in 6, 10:
        rig = make_rig(DOUBLED.format("float", f"Cast <to = {number}> (x)"))
        rig.network[0].to_type = trt.float32
        assert rig.run(x=[1.25, 2049]) == [2.5, 4098]
    rig = make_rig(DOUBLED.format("float", "Identity(x)"))
    rig.network[0].set_output_type(0, trt.int32)
    assert rig.run(x=[1.25, 2.75]) == [2, 4]


def test_a_listed_activation_has_its_settings_and_a_fixed_type(trt, make_rig):
    rig = make_rig("g (float[2] x) => (float[2] y) { y = LeakyRelu(x) }")
    rig.network[0].alpha = 0.5
    assert rig.run(x=[-2, 2]) == [-1, 2]
    with pytest.raises(TypeError, match=r"expected .*ActivationType"):
        rig.network.add_activation(rig.network.get_input(0), trt.LayerType.UNARY)
    rig.network[0].type = trt.LayerType.UNARY
    assert "its type cannot be changed" in rig.refusal()


def test_a_constant_cannot_change_under_a_layer_that_was_set(make_rig):
    rig = make_rig(
        "g (float[1, 1, 1] x) => (float[] y) { w = Constant <value = float[1, 1, 1] {2}> () y = Conv(x, w) }"
    )
    rig.network[0].weights = np.float32([5])
    assert rig.run(x=[[[1]]]) == [[[5]]]
    rig.network[1].stride_nd = (1,)
    assert "change only one of the two" in rig.refusal()


def test_an_input_that_is_an_output_is_renamed(make_rig):
    assert make_rig("g (float[2] x) => (float[2] x) {}").run(__x=[1, 2]) == [1, 2]
