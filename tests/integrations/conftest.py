import ctypes
import os

import numpy as np
import onnx
import pytest


@pytest.fixture(autouse=True, scope="session")
def own_cache(build_folder):
    os.environ.setdefault("INGOT_CACHE_DIR", str(build_folder / "test-cache"))


@pytest.fixture(scope="session")
def make_model():
    """From a graph in ONNX's text syntax, and its weights by name."""

    def make(graph, functions="", **weights):
        opsets = '"" : 18, "ai.onnx.ml" : 3, "local" : 1'
        model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> g {graph} {functions}")
        model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
        return model.SerializeToString()

    return make


@pytest.fixture(scope="session")
def normal():
    return lambda *shape, seed=0: np.random.default_rng(seed).standard_normal(shape, np.float32)


class Cuda:
    """The driver, with the first GPU's primary context current."""

    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self("cuInit", 0)
        self("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))

    def __call__(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise OSError(f"{name} failed with {status}")

    def make(self, name, *arguments):
        handle = ctypes.c_void_p()
        self(name, ctypes.byref(handle), *arguments)
        return handle


@pytest.fixture(scope="session")
def cuda():
    try:
        return Cuda()
    except OSError:
        pytest.skip("there is no GPU")
