"""ingot.tensorrt, called in the ways that Ultralytics, Polygraphy and older scripts call TensorRT."""

import ctypes
import importlib
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

SCALE = """g (float[N, 2] x) => (float[N, 2] y) <float two = {2}> {
    doubled = Mul(x, two)
    y = Relu(doubled)
}"""


@pytest.fixture
def trt(ingot):
    return importlib.import_module("ingot.tensorrt")


@pytest.fixture
def log(trt):
    class Log(trt.ILogger):
        errors = ""

        def log(self, severity, msg):
            self.errors += msg if severity <= trt.Logger.ERROR else ""

    return Log()


class Memory:
    """Arrays that the host and the engine's device can both use."""

    def __init__(self, driver):
        self.driver = driver
        self.arrays = []
        if driver:
            context = ctypes.c_void_p()
            assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == driver.cuCtxSetCurrent(context) == 0

    def __call__(self, values, dtype=np.float32):
        array = np.array(values, dtype)
        if self.driver:
            address = ctypes.c_void_p()
            assert self.driver.cuMemAllocManaged(ctypes.byref(address), ctypes.c_size_t(array.nbytes), 1) == 0
            array = np.ndarray(array.shape, dtype, (ctypes.c_char * array.nbytes).from_address(address.value))
            array[...] = values
        self.arrays.append(array)
        return array

    def wait(self):
        assert not self.driver or self.driver.cuCtxSynchronize() == 0


@pytest.fixture
def memory(trt):
    return Memory(trt._device.driver())


class Rig:
    def __init__(self, trt, log, model):
        self.trt, self.log = trt, log
        self.builder = trt.Builder(log)
        self.config = self.builder.create_builder_config()
        self.network = self.builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        parser = trt.OnnxParser(self.network, log)
        if isinstance(model, str):
            text = f'<ir_version: 9, opset_import: ["" : 18]> {model}'
            assert parser.parse(onnx.parser.parse_model(text).SerializeToString()), log.errors
        else:
            assert parser.parse_from_file(str(model)), log.errors

    def add_profile(self, name, *shapes):
        profile = self.builder.create_optimization_profile()
        profile.set_shape(name, **dict(zip(["min", "opt", "max"], shapes, strict=True)))
        self.config.add_optimization_profile(profile)

    def build(self):
        plan = self.builder.build_serialized_network(self.network, self.config)
        assert plan, self.log.errors
        with plan as buffer, self.trt.Runtime(self.log) as runtime:
            return runtime.deserialize_cuda_engine(bytes(buffer))


def addresses(*arrays):
    return [array.ctypes.data for array in arrays]


def test_named_tensors_within_a_profile(trt, log, memory):
    rig = Rig(trt, log, SCALE)
    assert (rig.network.get_input(0).shape, rig.network.get_output(0).dtype) == ((-1, 2), trt.float32)
    rig.add_profile("x", (1, 2), (2, 2), (4, 2))
    engine = rig.build()
    assert [engine.get_tensor_mode(engine.get_tensor_name(i)).name for i in range(2)] == ["INPUT", "OUTPUT"]
    assert engine.get_tensor_profile_shape("x", 0) == [(1, 2), (2, 2), (4, 2)]
    assert trt.nptype(engine.get_tensor_dtype("y")) == np.float32

    context = engine.create_execution_context()
    assert not context.execute_async_v3(0)
    assert not context.set_input_shape("x", (5, 2))
    assert "need shapes" in log.errors
    assert "from [1, 2] to [4, 2]" in log.errors
    assert context.set_input_shape("x", (1, 2))
    x, y = memory([[3, -1]]), memory(np.ones(context.get_tensor_shape("y")))
    assert context.set_tensor_address("x", x.ctypes.data)
    assert context.set_tensor_address("y", y.ctypes.data)
    assert context.execute_async_v3(0)
    memory.wait()
    assert y.tolist() == [[6, 0]]


def test_bindings_of_a_model_whose_ports_were_changed(trt, log, memory):
    rig = Rig(trt, log, SCALE)
    network = rig.network
    assert [layer.type for layer in network] == [trt.LayerType.ELEMENTWISE, trt.LayerType.ACTIVATION]
    given = network.get_input(0)
    given.name, given.shape, given.dtype = "half", [1, 2], trt.float16
    network.unmark_output(network.get_output(0))
    network.mark_output(network.get_layer(0).get_output(0))
    assert network.get_output(0).shape == (1, 2)

    engine = rig.builder.build_engine(network, rig.config)
    assert [(name, engine.get_binding_shape(name)) for name in engine] == [("half", (1, 2)), ("doubled", (1, 2))]
    times = {}
    context = engine.create_execution_context()
    context.profiler = trt.IProfiler()
    context.profiler.report_layer_time = times.__setitem__
    y = memory([[0, 0]])
    assert context.execute_v2(addresses(memory([[3, -1]], np.float16), y))
    assert y.tolist() == [[6, -2]]
    layers = json.loads(engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON))
    assert [layer["Name"] for layer in layers["Layers"]] == list(times) != []


def test_an_allocator_takes_an_output_sized_by_data(trt, log, memory):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, address, size, alignment):
            return memory(np.zeros(size // 8), np.int64).ctypes.data

        def notify_shape(self, tensor_name, shape):
            self.shape = shape

    context = Rig(trt, log, "g (float[3] x) => (int64[1, K] y) { y = NonZero(x) }").build().create_execution_context()
    assert not context.execute_v2(addresses(memory([1, 0, 1]), memory([0], np.int64)))
    assert "depends on data" in log.errors
    allocator = Allocator()
    assert context.set_output_allocator("y", allocator)
    assert context.execute_v2([memory([1, 0, 1]).ctypes.data, 0])
    assert (allocator.shape, memory.arrays[-1].tolist()) == ((1, 2), [0, 2])


def test_int8_is_calibrated_once_and_then_from_the_cache(trt, log, memory, digits, digit_samples):
    samples = np.load(digit_samples)[:10]

    class Calibrator(trt.IInt8MinMaxCalibrator):
        cache = None
        batches = iter(np.split(samples, 2))

        def get_batch(self, names):
            return next((addresses(memory(batch)) for batch in self.batches), None)

        def read_calibration_cache(self):
            return self.cache

        def write_calibration_cache(self, cache):
            self.cache = cache.tobytes()

    def scores():
        result = memory(np.zeros((5, 10)))
        assert rig.build().create_execution_context().execute_v2(addresses(memory(samples[:5]), result))
        return result

    rig = Rig(trt, log, digits)
    name = rig.network.get_input(0).name
    rig.add_profile(name, *[samples[:5].shape] * 3)
    exact = scores()
    rig.config.set_flag(trt.BuilderFlag.INT8)
    rig.config.int8_calibrator = calibrator = Calibrator()
    quantized = scores()
    assert f"\n{name}: ".encode() in calibrator.cache
    assert next(calibrator.batches, None) is None
    assert 0 < np.abs(quantized - exact).max() < 0.1
    np.testing.assert_allclose(scores(), quantized, atol=1e-2)


def test_failures_are_logged_and_give_none(trt, log):
    rig = Rig(trt, log, SCALE)
    parser = trt.OnnxParser(rig.builder.create_network(), log)
    assert not parser.parse_from_file("absent.onnx")
    assert "absent.onnx" in str(parser.get_error(0))
    assert trt.Runtime(log).deserialize_cuda_engine(b"something else") is None
    assert "not an Ingot engine" in log.errors
    rig.config.default_device_type = trt.DeviceType.DLA
    assert rig.builder.build_serialized_network(rig.network, rig.config) is None
    assert "GPU_FALLBACK" in log.errors
    with pytest.raises(AttributeError, match="export to ONNX"):
        rig.network.add_convolution_nd()


def test_the_name_tensorrt_is_opt_in(site):
    def prints(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], env=environment, text=True).strip()

    show = "import tensorrt; print(tensorrt.__name__)"
    assert prints("-c", "import ingot.tensorrt, sys; print('tensorrt' in sys.modules)") == "False"
    assert prints("-c", f"import ingot.tensorrt; ingot.tensorrt.register(); {show}") == "ingot.tensorrt"
    assert prints("-m", "ingot.tensorrt", sys.executable, "-c", show) == "ingot.tensorrt"
