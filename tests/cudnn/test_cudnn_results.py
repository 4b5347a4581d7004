"""Random descriptors, against NumPy everywhere and against the real cuDNN on a GPU.

A case makes its calls and returns each output with the values that it should hold.
"""

import itertools
import os
from ctypes import byref, c_double, c_int, c_void_p

import ml_dtypes
import numpy as np
import pytest

SEEDS = range(int(os.environ.get("INGOT_TEST_SEEDS", 24)))
RELU, IDENTITY = 1, 5
ACTIVATIONS = [
    lambda x, _: 1 / (1 + np.exp(-x)),
    lambda x, _: np.maximum(x, 0),
    lambda x, _: np.tanh(x),
    lambda x, ceiling: np.clip(x, 0, ceiling),
    lambda x, scale: np.where(x > 0, x, scale * np.expm1(x)),
    lambda x, _: x,
    lambda x, beta: x / (1 + np.exp(-beta * x)),
]


class Draws:
    """One case's random choices. Most of its tensors share a type and a layout, as they do in real programs."""

    def __init__(self, cudnn, seed):
        self.cudnn = cudnn
        self.random = np.random.default_rng(seed)
        self.dtype = ml_dtypes.bfloat16 if seed % 10 == 9 else (np.float32, np.float16)[seed % 2]
        self.channels_last = bool(seed // 2 % 2)
        self.channels = 1, 3, 4, 8, 20, 32
        self.is_irregular = seed % 3 == 2

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def numbers(self, count, low, high):
        return [int(number) for number in self.random.integers(low, high + 1, count)]

    def shape(self):
        return [*self.numbers(1, 2, 4), self.pick(*self.channels), *self.numbers(self.pick(2, 2, 2, 3), 3, 9)]

    def blend(self):
        return self.pick((1.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.5, 0.0), (-1.25, 0.75), (0.0, 2.0))

    def layout(self):
        if not self.is_irregular:
            return {"channels_last": self.channels_last}
        return {"channels_last": self.pick(False, True), "gaps": self.pick(None, 1, 3), "shift": self.pick(0, 0, 1)}

    def tensor(self, shape, mean=0):
        return self.cudnn.tensor(self.random.normal(mean, 1, shape).astype(self.dtype), **self.layout())

    def output(self, shape, beta):
        """With a beta of 0 it holds NaN, which would show if it were read."""
        return self.tensor(shape, mean=0 if beta else np.nan)

    def parameter(self, shape, values=None):
        return self.cudnn.tensor(np.float32(self.random.uniform(0.5, 2, shape) if values is None else values))


def blended(result, output, alpha, beta):
    return output, alpha * result + (beta * output.values if beta else 0)


def taps(x, window, pads, strides, dilations, sizes, fill):
    """What each tap of a sliding window sees."""
    padded = np.pad(x, [(0, 0), (0, 0), *((pad, pad + 8) for pad in pads)], constant_values=fill)
    for tap in itertools.product(*map(range, window)):
        steps = zip(tap, dilations, strides, sizes, strict=True)
        yield tap, padded[(..., *(slice(t * d, t * d + s * (n - 1) + 1, s) for t, d, s, n in steps))]


class Convolution:
    def __init__(self, draws, mode):
        cudnn = draws.cudnn
        batch, depth, *space = draws.shape()
        axes, groups = len(space), draws.pick(1, 1, 1, 2, 8)
        pads, strides, dilations = (draws.numbers(axes, *limits) for limits in [(0, 2), (1, 2), (1, draws.pick(1, 2))])
        shape = [groups * draws.pick(1, 5, 8, 24), depth, *draws.numbers(axes, 1, 3)]
        weights = (draws.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(draws.dtype)
        self.x = draws.tensor([batch, groups * depth, *(size + 2 for size in space)])
        self.w = cudnn.tensor(weights, channels_last=draws.channels_last)
        self.filter = cudnn.describe("FilterNd", self.w.type, int(draws.channels_last), axes + 2, shape)
        self.descriptor = cudnn.describe("ConvolutionNd", axes, pads, strides, dilations, mode, 0)
        cudnn.SetConvolutionGroupCount(self.descriptor, groups)
        cudnn.SetConvolutionMathType(self.descriptor, 3 if draws.dtype == np.float32 else 1)
        sizes = (c_int * (axes + 2))()
        cudnn.GetConvolutionNdForwardOutputDim(self.descriptor, self.x.descriptor, self.filter, axes + 2, sizes)
        self.shape = list(sizes)

        weights = self.w.values if mode == 1 else np.flip(self.w.values, tuple(range(2, axes + 2)))
        self.result = np.zeros(self.shape)
        for tap, seen in taps(self.x.values, shape[2:], pads, strides, dilations, self.shape[2:], 0):
            grouped = seen.reshape(batch, groups, depth, -1), weights[(..., *tap)].reshape(groups, -1, depth)
            self.result += np.einsum("ngcp,gkc->ngkp", *grouped).reshape(self.shape)

    def arguments(self, cudnn, y, algorithm):
        descriptors = self.x.descriptor, self.filter, self.descriptor, y.descriptor
        self.memory, workspace = cudnn.space("GetConvolutionForwardWorkspaceSize", *descriptors, algorithm)
        return *self.x, self.filter, self.w.data, self.descriptor, algorithm, *workspace


def convolution(cudnn, draws):
    conv = Convolution(draws, mode=draws.pick(0, 1, 1))
    alpha, beta = draws.blend()
    y = draws.output(conv.shape, beta)
    cudnn.ConvolutionForward(cudnn.handle, alpha, *conv.arguments(cudnn, y, draws.pick(0, 1)), beta, *y)
    return [blended(conv.result, y, alpha, beta)], conv


def convolution_bias_activation(cudnn, draws):
    conv = Convolution(draws, mode=1)
    (alpha1, alpha2), mode = draws.blend(), draws.pick(RELU, IDENTITY)
    z = draws.tensor(conv.shape)
    y = draws.pick(z, draws.output(conv.shape, 0))
    bias = draws.tensor([1, conv.shape[1]] + [1] * (len(conv.shape) - 2))
    arguments = conv.arguments(cudnn, y, 1)
    cudnn.ConvolutionBiasActivationForward(
        cudnn.handle, alpha1, *arguments, alpha2, *z, *bias, cudnn.activation(mode), *y
    )
    return [(y, ACTIVATIONS[mode](alpha1 * conv.result + alpha2 * z.values + bias.values, None))], conv, z, bias


def add_tensor(cudnn, draws):
    shape, (alpha, beta) = draws.shape(), draws.blend()
    kept = draws.pick({1}, {1}, {1, 2, 3, 4}, {0, 1, 2, 3, 4}, set(), {2, 3, 4})
    a, c = draws.tensor([size if axis in kept else 1 for axis, size in enumerate(shape)]), draws.output(shape, beta)
    cudnn.AddTensor(cudnn.handle, alpha, *a, beta, *c)
    return [blended(np.broadcast_to(a.values, shape), c, alpha, beta)], a


def transform_tensor(cudnn, draws):
    x, (alpha, beta) = draws.tensor(draws.shape()), draws.blend()
    draws.channels_last = draws.pick(False, True)
    y = draws.output(x.shape, beta)
    cudnn.TransformTensor(cudnn.handle, alpha, *x, beta, *y)
    return [blended(x.values, y, alpha, beta)], x


def activation(cudnn, draws):
    x, (alpha, beta) = draws.tensor(draws.shape()), draws.blend()
    y = draws.pick(x, draws.output(x.shape, beta))
    mode, coefficient = draws.pick(0, 1, 2, 3, 4, 6), draws.pick(0.5, 1.5)
    descriptor = cudnn.activation(mode, draws.pick(0, 1), coefficient)
    cudnn.SetActivationDescriptorSwishBeta(descriptor, c_double(coefficient))
    cudnn.ActivationForward(cudnn.handle, descriptor, alpha, *x, beta, *y)
    return [blended(ACTIVATIONS[mode](x.values, coefficient), y, alpha, beta)], x


def softmax(cudnn, draws):
    x, (alpha, beta) = draws.tensor(draws.shape()), draws.blend()
    y, algorithm, mode = draws.output(x.shape, beta), draws.pick(0, 1, 2), draws.pick(0, 1)
    cudnn.SoftmaxForward(cudnn.handle, algorithm, mode, alpha, *x, beta, *y)
    result = np.exp(x.values) / np.exp(x.values).sum(1 if mode else tuple(range(1, len(x.shape))), keepdims=True)
    return [blended(np.log(result) if algorithm == 2 else result, y, alpha, beta)], x


def pooling(cudnn, draws):
    x, (alpha, beta), mode = draws.tensor(draws.shape()), draws.blend(), draws.pick(0, 1, 2, 3)
    axes = len(x.shape) - 2
    window, strides = draws.numbers(axes, 2, 3), draws.numbers(axes, 1, 2)
    pads = draws.numbers(axes, 0, 1)
    descriptor = cudnn.describe("PoolingNd", mode, draws.pick(0, 1), axes, window, pads, strides)
    shape = (c_int * (axes + 2))()
    cudnn.GetPoolingNdForwardOutputDim(descriptor, x.descriptor, axes + 2, shape)
    # Callers that round up, or crop, pass another size.
    may_grow = shape[-1] * strides[-1] - pads[-1] < x.shape[-1]
    shape[-1] = max(shape[-1] + draws.pick(0, 0, -1, int(may_grow)), 1)
    y = draws.output(list(shape), beta)
    cudnn.PoolingForward(cudnn.handle, descriptor, alpha, *x, beta, *y)
    seen = np.stack([each for _, each in taps(x.values, window, pads, strides, [1] * axes, shape[2:], np.nan)])
    result = {1: np.nansum(seen, 0) / len(seen), 2: np.nanmean(seen, 0)}.get(mode, np.nanmax(seen, 0))
    return [blended(result, y, alpha, beta)], x


class BatchNorm:
    def __init__(self, draws, mode=None):
        self.mode = draws.pick(0, 1, 1, 2) if mode is None else mode
        shape = draws.shape()
        shape[0] += 4
        self.x = draws.tensor(shape, mean=1)
        self.axes = (0,) if self.mode == 0 else (0, *range(2, len(shape)))
        self.shape = [1 if axis in self.axes else size for axis, size in enumerate(shape)]
        self.scale, self.bias = draws.parameter(self.shape), draws.parameter(self.shape)
        self.descriptor = draws.cudnn.make("CreateTensorDescriptor")
        draws.cudnn.DeriveBNTensorDescriptor(self.descriptor, self.x.descriptor, self.mode)
        self.parameters = self.descriptor, self.scale.data, self.bias.data
        self.epsilon = draws.pick(1e-5, 0.01)
        self.count = self.x.values.size / np.prod(self.shape)
        self.mean, self.variance = (f(self.x.values, self.axes, keepdims=True) for f in (np.mean, np.var))
        self.inverse = 1 / np.sqrt(self.variance + self.epsilon)

    def normalized(self, mean, variance):
        return (self.x.values - mean) / np.sqrt(variance + self.epsilon) * self.scale.values + self.bias.values

    def gradients(self, dy):
        """By the chain rule through the mean and the variance, where the library uses the closed form."""
        centered, total = self.x.values - self.mean, lambda terms: terms.sum(self.axes, keepdims=True)
        of_standard = dy * self.scale.values
        of_variance = total(of_standard * centered) * -0.5 * self.inverse**3
        of_mean = total(of_standard) * -self.inverse
        of_x = of_standard * self.inverse + (of_variance * 2 * centered + of_mean) / self.count
        return of_x, total(dy * centered * self.inverse), total(dy)


def batch_norm_inference(cudnn, draws):
    norm, (alpha, beta) = BatchNorm(draws), draws.blend()
    y, mean, variance = draws.output(norm.x.shape, beta), draws.parameter(norm.shape), draws.parameter(norm.shape)
    statistics = mean.data, variance.data, c_double(norm.epsilon)
    cudnn.BatchNormalizationForwardInference(
        cudnn.handle, norm.mode, alpha, beta, *norm.x, *y, *norm.parameters, *statistics
    )
    return [blended(norm.normalized(mean.values, variance.values), y, alpha, beta)], norm, mean, variance


def batch_norm_training(cudnn, draws):
    norm, (alpha, beta), factor = BatchNorm(draws), draws.blend(), draws.pick(0.1, 1.0, 0.0)
    y = draws.output(norm.x.shape, beta)
    mean, variance, saved_mean, saved_inverse = (draws.parameter(norm.shape) for _ in range(4))
    runs, saves = draws.pick(True, True, False), draws.pick(True, True, False)
    running = (mean.data, variance.data) if runs else (None, None)
    saved = (saved_mean.data, saved_inverse.data) if saves else (None, None)
    statistics = c_double(factor), *running, c_double(norm.epsilon), *saved
    cudnn.BatchNormalizationForwardTraining(
        cudnn.handle, norm.mode, alpha, beta, *norm.x, *y, *norm.parameters, *statistics
    )
    unbiased = norm.variance * norm.count / (norm.count - 1)
    checks = [blended(norm.normalized(norm.mean, norm.variance), y, alpha, beta)]
    checks += [blended(norm.mean, mean, factor, 1 - factor), blended(unbiased, variance, factor, 1 - factor)] * runs
    return checks + [(saved_mean, norm.mean), (saved_inverse, norm.inverse)] * saves, norm


def batch_norm_backward(cudnn, draws):
    norm, of_data, of_parameters = BatchNorm(draws), draws.blend(), draws.blend()
    dy, dx = draws.tensor(norm.x.shape), draws.output(norm.x.shape, of_data[1])
    of_scale, of_bias = draws.parameter(norm.shape), draws.parameter(norm.shape)
    mean, inverse = draws.parameter(norm.shape, norm.mean), draws.parameter(norm.shape, norm.inverse)
    saved = draws.pick((mean.data, inverse.data), (None, None))
    parameters = norm.descriptor, norm.scale.data, of_scale.data, of_bias.data, c_double(norm.epsilon)
    cudnn.BatchNormalizationBackward(
        cudnn.handle, norm.mode, *of_data, *of_parameters, *norm.x, *dy, *dx, *parameters, *saved
    )
    outputs = zip(
        norm.gradients(dy.values), (dx, of_scale, of_bias), (of_data, of_parameters, of_parameters), strict=True
    )
    return [blended(result, output, *blend) for result, output, blend in outputs], norm, dy, mean, inverse


def batch_norm_fused(cudnn, draws):
    """Forward and then backward, since cuDNN hands a mask from one to the other."""
    ops = draws.pick(0, 1, 2)
    if ops and not draws.is_irregular:  # cuDNN fuses nothing else.
        draws.dtype, draws.channels_last, draws.channels = np.float16, True, (4, 8, 20, 32)
    norm = BatchNorm(draws, mode=2)
    x, z, dy = norm.x, draws.tensor(norm.x.shape), draws.tensor(norm.x.shape)
    y, dz, dx = (draws.output(x.shape, 0) for _ in range(3))
    mean, inverse, of_scale, of_bias = (draws.parameter(norm.shape) for _ in range(4))
    relu = cudnn.activation(RELU) if ops else None
    head, statistics = (norm.mode, ops), (c_double(norm.epsilon), mean.data, inverse.data)
    added, of_added = (tuple(tensor) if ops == 2 else (None, None) for tensor in (z, dz))

    reserved, reserve = cudnn.space("GetBatchNormalizationTrainingExReserveSpaceSize", *head, relu, x.descriptor)
    described = x.descriptor, added[0], y.descriptor, norm.descriptor, relu
    first, workspace = cudnn.space("GetBatchNormalizationForwardTrainingExWorkspaceSize", *head, *described)
    operands = *x, *added, *y, *norm.parameters, c_double(1), None, None, *statistics
    cudnn.BatchNormalizationForwardTrainingEx(cudnn.handle, *head, 1.0, 0.0, *operands, relu, *workspace, *reserve)

    described = x.descriptor, y.descriptor, dy.descriptor, of_added[0], dx.descriptor, norm.descriptor, relu
    second, workspace = cudnn.space("GetBatchNormalizationBackwardExWorkspaceSize", *head, *described)
    operands = *x, *y, *dy, *of_added, *dx, *norm.parameters, of_scale.data, of_bias.data, *statistics
    cudnn.BatchNormalizationBackwardEx(cudnn.handle, *head, 1.0, 0.0, 1.0, 0.0, *operands, relu, *workspace, *reserve)

    before = norm.normalized(norm.mean, norm.variance) + (z.values if ops == 2 else 0)
    passed = dy.values * (before > 0) if ops else dy.values
    checks = [
        (y, np.maximum(before, 0) if ops else before),
        *zip((dx, of_scale, of_bias), norm.gradients(passed), strict=True),
    ]
    return checks + [(dz, passed)] * (ops == 2), norm, z, dy, mean, inverse, reserved, first, second


CASES = [
    convolution,
    convolution_bias_activation,
    add_tensor,
    transform_tensor,
    activation,
    softmax,
    pooling,
    batch_norm_inference,
    batch_norm_training,
    batch_norm_backward,
    batch_norm_fused,
]


def outputs_of(case, cudnn, seed):
    """The case's other tensors stay alive until its outputs have been read."""
    checks, *_alive = case(cudnn, Draws(cudnn, seed))
    return [(output.read(), expected) for output, expected in checks]


def assert_close(actual, expected, seed):
    tolerance = {"float32": 2e-5, "float16": 3e-3, "bfloat16": 2.4e-2}[actual.dtype.name]
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    floor = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor, equal_nan=False, err_msg=f"seed {seed}")


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_numpy(cudnn, case):
    for seed in SEEDS:
        for actual, expected in outputs_of(case, cudnn, seed):
            assert_close(actual, expected, seed)


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_cudnn(gpu, request, case):
    if not gpu:
        pytest.skip("there is no GPU")
    real, ours = request.getfixturevalue("real_cudnn"), request.getfixturevalue("cudnn")
    compared = 0
    # cuDNN refuses most irregular layouts, and faults on some.
    for seed in (seed for seed in SEEDS if not Draws(real, seed).is_irregular):
        try:
            theirs = outputs_of(case, real, seed)
        except real.Refusal:
            continue
        for (actual, _), (expected, _) in zip(outputs_of(case, ours, seed), theirs, strict=True):
            assert_close(actual, expected, seed)
        compared += 1
    print(f"{case.__name__}: compared {compared}")
    assert compared >= len(SEEDS) // 2


@pytest.mark.parametrize("library", ["cudnn", "real_cudnn"])
@pytest.mark.parametrize("propagates", [0, 1])
def test_nan_gets_through_only_if_asked(gpu, request, library, propagates):
    if library == "real_cudnn" and not gpu:
        pytest.skip("there is no GPU")
    cudnn = request.getfixturevalue(library)
    x = cudnn.tensor(np.float32([[[[np.nan, -3, 2, np.nan]]]]))
    y, pooled = cudnn.tensor(np.zeros(x.shape, np.float32)), cudnn.tensor(np.zeros((1, 1, 1, 2), np.float32))
    cudnn.ActivationForward(cudnn.handle, cudnn.activation(RELU, propagates), 1.0, *x, 0.0, *y)
    cudnn.PoolingForward(
        cudnn.handle, cudnn.describe("Pooling2d", 0, propagates, 1, 2, 0, 0, 1, 2), 1.0, *x, 0.0, *pooled
    )
    np.testing.assert_array_equal(y.read().ravel(), [np.nan, 0, 2, np.nan] if propagates else [0, 0, 2, 0])
    np.testing.assert_array_equal(pooled.read().ravel(), [np.nan, np.nan] if propagates else [-3, 2])


def test_a_captured_call_replays_after_its_handle_is_gone(cudnn, gpu):
    if not gpu:
        pytest.skip("there is no GPU")
    handle, stream = cudnn.make("Create"), gpu.make("cuStreamCreate", 1)
    cudnn.SetStream(handle, stream)
    a, c = (cudnn.tensor(np.ones(shape, np.float32)) for shape in [(1, 4, 1, 1), (2, 4, 3, 3)])
    cudnn.AddTensor(handle, 2.0, *a, 1.0, *c)
    gpu("cuStreamBeginCapture_v2", stream, 0)
    cudnn.AddTensor(handle, 10.0, *a, 1.0, *c)
    with pytest.raises(cudnn.Refusal, match="make it once beforehand"):
        cudnn.SoftmaxForward(handle, 1, 1, 1.0, *c, 0.0, *c)
    graph = c_void_p()
    gpu("cuStreamEndCapture", stream, byref(graph))
    cudnn.Destroy(handle)
    runnable = gpu.make("cuGraphInstantiateWithFlags", graph, c_void_p(0))
    for _ in range(3):
        gpu("cuGraphLaunch", runnable, stream)
    assert (c.read() == 33).all()
