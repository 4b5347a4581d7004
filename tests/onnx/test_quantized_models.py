"""Models as quantisers write them must match onnxruntime."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from oracle import assert_close, compare, open_oracle, parse
from runtime import Model

RESIDUAL_NETWORK = """(float[n, 3, 20, 20] x, float[32, 3, 3, 3] A, float[32] Ab, float[32, 32, 3, 3] B, float[32] Bb,
                       float[32, 32, 1, 1] C, float[16, 32, 3, 3] D, float[10, 16] E, float[10] Eb)
                      => (float[n, 10] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, A, Ab)
    ar = Relu(a)
    p = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(ar)
    b = Conv<pads = [1, 1, 1, 1]>(p, B, Bb)
    br = Relu(b)
    c = Conv(br, C)
    s = Add(c, p)
    d = Conv<pads = [1, 0, 1, 1], strides = [2, 2]>(s, D)
    m = GlobalAveragePool(d)
    f = Flatten(m)
    y = Gemm<transB = 1>(f, E, Eb)
}"""
PERCEPTRON = """(float[n, 7, 48] x, float[48, 96] A, float[96] Ab, float[96, 32] B) => (float[n, 7, 32] y) {
    a = MatMul(x, A)
    b = Add(a, Ab)
    c = Tanh(b)
    y = MatMul(c, B)
}"""
FP8 = """(float[n, 64] x, float[64, 32] W) => (float[n, 32] y) {
    step = Constant<value = float {0.01}>()
    xq = QuantizeLinear<output_dtype = 17>(x, step)
    xd = DequantizeLinear(xq, step)
    wq = QuantizeLinear<output_dtype = 17>(W, step)
    wd = DequantizeLinear(wq, step)
    y = MatMul(xd, wd)
}"""


def sample(model, batch, seed):
    shape = [batch, *(size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim[1:])]
    return np.random.default_rng(seed).uniform(-1, 2, shape).astype(np.float32)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.batches = iter([{"x": sample(model, 8, 0)}])

    def get_next(self):
        return next(self.batches, None)


def check(path, device):
    """A value that lies near the middle of two steps may round either way, so a few outputs are a step off."""
    model = onnx.load(path)
    x = sample(model, 200, 1)
    (expected,) = open_oracle(model).run(None, {"x": x})
    with Model(model, device) as ingot:
        (found,) = ingot(x)
    assert np.abs(found - expected).max() <= np.ptp(expected) / 100
    assert np.linalg.norm(found - expected) <= 2e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("graph", [RESIDUAL_NETWORK, PERCEPTRON], ids=["residual", "perceptron"])
@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel", "symmetric"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True, False),
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True, True),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8, False, False),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, True, False),
    ],
    ids=["int8", "symmetric", "uint8", "operators"],
)
def test_static_quantization(device, tmp_path, graph, form, activations, weights, per_channel, symmetric):
    model = parse(graph)
    quantization.quantize_static(
        model,
        tmp_path / "q.onnx",
        Samples(model),
        form,
        per_channel=per_channel,
        # Without VNNI, onnxruntime's integer kernels overflow on weights of the full range.
        reduce_range=form == QuantFormat.QOperator,
        activation_type=activations,
        weight_type=weights,
        extra_options={"ActivationSymmetric": symmetric},
    )
    check(tmp_path / "q.onnx", device)


@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
def test_dynamic_quantization(device, tmp_path, weights):
    quantization.quantize_dynamic(parse(PERCEPTRON), tmp_path / "q.onnx", weight_type=weights, reduce_range=True)
    check(tmp_path / "q.onnx", device)


def test_fp8(device, tmp_path):
    onnx.save(parse(FP8, 21), tmp_path / "q.onnx")
    check(tmp_path / "q.onnx", device)


def test_model_optimizers_own_fp8_operators(device):
    """They mean what the standard ones do."""
    own = FP8.replace("QuantizeLinear<output_dtype = 17>", "trt.TRT_FP8QuantizeLinear")
    model = parse(own.replace("DequantizeLinear", "trt.TRT_FP8DequantizeLinear"), 17)
    model.opset_import.append(onnx.helper.make_opsetid("trt", 1))
    x = 3 * sample(model, 5, 1)  # Some saturate.
    with Model(model, device) as ingot:
        assert_close(ingot(x)[0], open_oracle(parse(FP8, 21)).run(None, {"x": x})[0], 1e-3)


def test_pytorchs_training_clips_bytes_and_quantises_float_weights(device):
    # Scales that are powers of two keep every sum exact.
    graph = """(float[n,16,6,6] x, float[16,16,3,3] W, float[16] B) => (float[] y)
        <float step = {0.0078125}, uint8 zero = {60}, uint8 top = {127}, float coarse = {0.125}, int8 none = {0}> {
        xq = QuantizeLinear(x, step, zero)  xc = Clip(xq, , top)  xd = DequantizeLinear(xc, step, zero)
        wq = QuantizeLinear(W, step, none)  wd = DequantizeLinear(wq, step, none)
        sums = Conv <pads = [1,1,1,1]> (xd, wd, B)
        yq = QuantizeLinear(sums, coarse, zero)  yc = Clip(yq, , top)  y = DequantizeLinear(yc, coarse, zero) }"""
    compare(device, graph, [{"n": 2, "B": np.arange(16) / 4}], tolerance=0)


def test_weights_that_are_scaled_as_integers_wrap_round(device):
    graph = """(float[4,128] x, uint8[128,64] Q, int8[64] S) => (float[] y) {
        n = Cast <to = 3> (Q)  m = Mul(n, S)  w = Cast <to = 1> (m)  y = MatMul(x, w) }"""
    compare(device, graph)
