"""ingot.tensorrt, called in the ways that Ultralytics, Polygraphy and older scripts call TensorRT."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

SCALE = """g (float[N, 2] x) => (float[N, 2] y) <float two = {2}> {
    doubled = Mul(x, two)
    y = Relu(doubled)
}"""


def addresses(*arrays):
    return [array.ctypes.data for array in arrays]


def test_named_tensors_within_a_profile(trt, log, make_rig, memory):
    rig = make_rig(SCALE)
    assert (rig.network.get_input(0).shape, rig.network.get_output(0).dtype) == ((-1, 2), trt.float32)
    rig.add_profile("x", (1, 2), (2, 2), (4, 2))
    engine = rig.build()
    assert [engine.get_tensor_mode(engine.get_tensor_name(i)).name for i in range(2)] == ["INPUT", "OUTPUT"]
    assert engine.get_tensor_profile_shape("x", 0) == [(1, 2), (2, 2), (4, 2)]
    assert trt.nptype(engine.get_tensor_dtype("y")) == np.float32

    context = engine.create_execution_context()
    assert not context.execute_async_v3(0)
    assert not context.set_input_shape("x", (5, 2))
    assert "needs a shape" in log.errors
    assert "from [1, 2] to [4, 2]" in log.errors
    assert context.set_input_shape("x", (1, 2))
    x, y = memory([[3, -1]]), memory(np.ones(context.get_tensor_shape("y")))
    assert context.set_tensor_address("x", x.ctypes.data)
    assert context.set_tensor_address("y", y.ctypes.data)
    assert context.execute_async_v3(0)
    memory.wait()
    assert y.tolist() == [[6, 0]]


def test_bindings_of_a_model_whose_ports_were_changed(trt, log, make_rig, memory):
    rig = make_rig(SCALE)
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


def test_int8_is_calibrated_once_and_then_from_the_cache(trt, log, make_rig, memory, digits, digit_samples):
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

    rig = make_rig(digits)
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


def test_failures_are_logged_and_give_none(trt, log, make_rig):
    rig = make_rig(SCALE)
    parser = trt.OnnxParser(rig.builder.create_network(), log)
    assert not parser.parse_from_file("absent.onnx")
    assert "absent.onnx" in str(parser.get_error(0))
    assert trt.Runtime(log).deserialize_cuda_engine(b"something else") is None
    assert "not an Ingot engine" in log.errors
    rig.config.default_device_type = trt.DeviceType.DLA
    assert rig.builder.build_serialized_network(rig.network, rig.config) is None
    assert "GPU_FALLBACK" in log.errors


def test_a_wrong_call_raises(trt, make_rig):
    rig = make_rig(SCALE)
    x = rig.network.get_input(0)
    with pytest.raises(AttributeError, match="strides"):
        rig.network.add_shuffle(x).strides = (1, 1)
    with pytest.raises(TypeError, match="needs the argument op"):
        rig.network.add_unary(x)
    with pytest.raises(TypeError, match="does not take"):
        rig.network.add_identity(x, axis=1)
    with pytest.raises(TypeError, match=r"expected \S*ITensor"):
        rig.network.add_identity(rig.config)
    with pytest.raises(TypeError, match="float64"):
        rig.network.add_constant((1,), np.zeros(1))
    layer = rig.network.add_identity(x)
    layer.__class__ = trt.IConvolutionLayer
    with pytest.raises(TypeError, match="has no kernel"):
        layer.kernel = np.zeros(1, np.float32)


def test_what_a_callback_raises_comes_out_of_the_call(trt, make_rig, digits):
    class Calibrator(trt.IInt8EntropyCalibrator2):
        def get_batch(self, names):
            raise KeyError("no more images")

    rig = make_rig(digits)
    rig.network.get_input(0).shape = (1, *rig.network.get_input(0).shape[1:])
    rig.config.set_flag(trt.BuilderFlag.INT8)
    rig.config.int8_calibrator = Calibrator()
    with pytest.raises(KeyError, match="no more images"):
        rig.build()


def test_objects_keep_what_they_need_alive(trt, log, make_rig):
    rig = make_rig()
    x = rig.input([1, 2])
    tensor = rig.network.add_constant((2,), np.array([10, 20], np.float32)).get_output(0)
    np.full(2, -1, np.float32)
    assert rig.run(rig.network.add_elementwise(x, tensor, trt.ElementWiseOperation.SUM)) == [11, 22]
    del rig, x
    assert tensor.shape == (2,)


def test_the_name_tensorrt_is_opt_in(site):
    def prints(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], env=environment, text=True).strip()

    show = "import tensorrt; print(tensorrt.__name__)"
    assert prints("-c", "import ingot.tensorrt, sys; print('tensorrt' in sys.modules)") == "False"
    assert prints("-c", f"import ingot.tensorrt; ingot.tensorrt.register(); {show}") == "ingot.tensorrt"
    assert prints("-m", "ingot.tensorrt", sys.executable, "-c", show) == "ingot.tensorrt"


def test_the_environment_picks_the_release(site):
    environment = os.environ | {"PYTHONPATH": str(site), "INGOT_TENSORRT_VERSION": "8"}
    show = "import ingot.tensorrt as trt; print(trt.__version__)"
    assert subprocess.check_output([sys.executable, "-c", show], env=environment, text=True) == "8.6.1\n"
