import ctypes
import gc
import os
from importlib import import_module

import numpy as np
import onnx
import pytest
from triton_server import Server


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


@pytest.fixture(scope="module")
def server(build_folder, tmp_path_factory):
    server = Server(os.environ["INGOT_TRITON_SERVER"], build_folder, tmp_path_factory.mktemp("triton"))
    yield server
    # The server waits for its clients to go.
    gc.collect()
    assert server.stop() == 0, server.log.read_text()


@pytest.fixture
def admin(server):
    with import_module("tritonclient.http").InferenceServerClient(server.http) as client:
        yield client


@pytest.fixture
def load(server, admin, request):
    """Adds a model to the repository under the test's name, and loads it."""

    def load(contents, config="", file="model.onnx"):
        name = "".join(filter(str.isalnum, request.node.name))[-80:]
        server.add(name, contents, config, file)
        admin.load_model(name)
        return name

    return load
