import ctypes
import importlib
from functools import partial

import numpy as np
import onnx
import pytest


@pytest.fixture
def trt(ingot):
    module = importlib.import_module("ingot.tensorrt")
    yield module
    module.use_release(10)


@pytest.fixture
def log(trt):
    class Log(trt.ILogger):
        errors = warnings = ""

        def log(self, severity, msg):
            self.errors += msg if severity <= trt.Logger.ERROR else ""
            self.warnings += msg if severity == trt.Logger.WARNING else ""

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
            # The emulator has no managed memory, but its kernels read page-locked memory too.
            allocate = getattr(self.driver, "cuMemAllocManaged", self.driver.cuMemHostAlloc)
            assert allocate(ctypes.byref(address), ctypes.c_size_t(array.nbytes + 1), 1) == 0
            array = np.ndarray(array.shape, dtype, (ctypes.c_char * array.nbytes).from_address(address.value))
            array[...] = values
        self.arrays.append(array)
        return array

    def wait(self):
        assert not self.driver or self.driver.cuCtxSynchronize() == 0


@pytest.fixture
def memory(ingot):
    has_gpu = importlib.import_module("ingot.backend").supports_device("CUDA")
    return Memory(ctypes.CDLL("libcuda.so.1") if has_gpu else None)


class Rig:
    """A builder, a configuration for plain FP32, and a network that is empty or holds a model."""

    def __init__(self, trt, log, memory, model=None, release=10):
        trt.use_release(release)
        self.trt, self.log, self.memory = trt, log, memory
        self.values = {}
        self.builder = trt.Builder(log)
        self.config = self.builder.create_builder_config()
        self.config.clear_flag(trt.BuilderFlag.TF32)
        self.network = self.builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        self.parser = trt.OnnxParser(self.network, log)
        if isinstance(model, str):
            self.model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20, "test" : 1]> {model}')
            assert self.parser.parse(self.model.SerializeToString()), log.errors
        elif model:
            assert self.parser.parse_from_file(model), log.errors

    def input(self, values, dtype="float32", shape=None):
        name = f"input{len(self.values)}"
        self.values[name] = np.array(values, dtype)
        return self.network.add_input(name, getattr(self.trt, dtype), shape or self.values[name].shape)

    def constant(self, values, dtype="float32"):
        return self.network.add_constant(np.shape(values), np.array(values, dtype)).get_output(0)

    def add_profile(self, name, *shapes, values=False):
        profile = self.builder.create_optimization_profile()
        set_bounds = profile.set_shape_input if values else profile.set_shape
        set_bounds(name, **dict(zip(["min", "opt", "max"], shapes, strict=True)))
        self.config.add_optimization_profile(profile)

    def build(self):
        plan = self.builder.build_serialized_network(self.network, self.config)
        assert plan, self.log.errors
        with plan as buffer, self.trt.Runtime(self.log) as runtime:
            return runtime.deserialize_cuda_engine(bytes(buffer))

    def refusal(self):
        assert self.builder.build_serialized_network(self.network, self.config) is None
        return self.log.errors

    def run(self, layer=None, **values):
        """The first output as a list, or None if the run fails."""
        if layer:
            self.network.mark_output(layer.get_output(0))
        engine = self.build()
        context = engine.create_execution_context()
        given = self.values | values
        for name, value in given.items():
            assert context.set_input_shape(name, np.shape(value)), self.log.errors
        arrays = [
            self.memory(
                given[name] if name in given else np.zeros(context.get_tensor_shape(name)),
                self.trt.nptype(engine.get_tensor_dtype(name)),
            )
            for name in engine
        ]
        return arrays[len(given)].tolist() if context.execute_v2([array.ctypes.data for array in arrays]) else None


@pytest.fixture
def make_rig(trt, log, memory):
    return partial(Rig, trt, log, memory)
