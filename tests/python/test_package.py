import importlib
import logging
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')


@pytest.fixture(scope="module")
def subtract(ingot):
    return ingot.build(parse("g (float[n, 3] a, float[n, 3] b) => (float[n, 3] c) { c = Sub(a, b) }"))


A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes(), onnx.load])
def test_build_run_save_and_load(form, ingot, digits, digit_samples, tmp_path):
    inputs = {"images": np.load(digit_samples)}
    engine = ingot.build(form(digits), precision="fp16", shapes=[{"images": (1, 1, 8, 8)}, {"images": [8, 1, 8, 8]}])
    found = engine.run(inputs)["probabilities"]
    np.testing.assert_allclose(found, onnxruntime.InferenceSession(digits).run(None, inputs)[0], atol=5e-3)
    plans = engine.describe()["plans"]
    between = [3] if plans[0]["target"].startswith("sm_") else []
    assert [plan["shapes"]["images"][0] for plan in plans] == [1, 8, *between]
    assert (engine.inputs[0].dtype, engine.inputs[0].shape) == ("float32", ("batch", 1, 8, 8))
    engine.save(tmp_path / "digits.engine")
    np.testing.assert_array_equal(ingot.load(tmp_path / "digits.engine").run(inputs)["probabilities"], found)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(A),
        A[::-1],
        A[:0],
        A.astype(">f4"),
        np.broadcast_to(A[0], (2, 3)),
        np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
)
def test_arrays_in_any_layout(array, subtract):
    np.testing.assert_array_equal(subtract.run([array, np.ones(array.shape, np.float32)])["c"], array - 1)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64", "bfloat16"])
def test_scalars_of_each_type(dtype, ingot):
    network = ingot.Network()
    network.add_output("y", network.add("Identity", network.add_input("x", dtype, [])))
    y = ingot.build(network).run([np.ones((), dtype)])["y"]
    assert (y.dtype.name, y.shape, y.item()) == (dtype, (), 1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": A, "b": A.astype(np.float64)}, '"b"'),
        ({"a": A, "b": A[:, :2]}, '"b"'),
        ({"a": A, "b": A[:1]}, '"b"'),
        ({"a": A, "b": "text"}, '"b"'),
        ({"a": A}, "b: float32"),
        ({"a": A, "b": A, "extra": A}, "extra"),
        ([A], "1 in a list"),
        (A, "one ndarray"),
    ],
)
def test_wrong_inputs_are_named(inputs, message, subtract):
    with pytest.raises(ValueError, match=message):
        subtract.run(inputs)


def test_errors_have_kinds(ingot, digits):
    with pytest.raises(OSError, match="absent"):
        ingot.load("absent.engine")
    with pytest.raises(ingot.UnsupportedError, match="Frobnicate"):
        ingot.build(parse("g (float[1] x) => (float[1] y) { y = Frobnicate(x) }"))
    with pytest.raises(ingot.DeviceError):
        ingot.build(digits, device="cuda:99")


def test_threads_share_an_engine_and_keep_their_results(subtract):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: subtract.run([np.tile(A, (n, 1)) * n, np.tile(A, (n, 1))]), range(200)))
    for n, result in enumerate(results):
        np.testing.assert_array_equal(result["c"], np.tile(A, (n, 1)) * (n - 1))


def test_a_pickled_engine_is_planned_for_where_it_arrives(ingot, digits, digit_samples, caplog):
    engine = ingot.build(digits, targets=["reference"])
    with caplog.at_level(logging.INFO, "ingot"):
        arrived = pickle.loads(pickle.dumps(engine))
    assert (engine.device, "has plans for reference" in caplog.text) == ("none", True)
    inputs = [np.load(digit_samples)]
    np.testing.assert_allclose(
        arrived.run(inputs)["probabilities"], ingot.build(digits).run(inputs)["probabilities"], atol=1e-5
    )


def test_a_pickled_engine_does_without_a_gpu_that_is_not_there(subtract, caplog):
    unpickle, (file, _, threads) = subtract.__reduce__()
    assert not unpickle(file, "cuda:99", threads).run([A, A])["c"].any()
    assert "takes another device" in caplog.text


def test_the_limit_on_memory(ingot, digits):
    with pytest.raises(MemoryError):
        ingot.build(digits, memory_limit=1)


def test_ctrl_c_stops_a_build(ingot, digits):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        ingot.build(digits, progress=lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, previous)


def test_the_network_api(ingot):
    network = ingot.Network()
    x = network.add_input("x", np.float32, ["batch", 3])
    left, right = network.add_many("Split", network.add("MatMul", x, A.T), results=2, axis=1, num_outputs=2)
    clipped = network.add("Clip", network.add("Sub", left, right), None, np.float32(-10))
    y = network.add("Transpose", network.add("LeakyRelu", clipped, alpha=0.5), perm=[1, 0])
    assert y.shape == (1, "batch")
    network.add_output("y", y)
    np.testing.assert_array_equal(ingot.build(network).run([A])["y"], [[-5, -18]])
    with pytest.raises(ingot.InvalidError, match="head"):
        network.add("MatMul", x, A, name="head")


def test_time_and_profile(subtract):
    assert len(subtract.time([A, A], repeats=3)) == 3
    (kernel,) = subtract.profile([A, A])
    assert (kernel["operation"], kernel["bytes"]) == ("sub", 3 * A.nbytes)


def test_the_onnx_backend_fixes_inputs_that_decide_axes(ingot):
    backend = importlib.import_module("ingot.backend")
    assert (backend.supports_device("CPU"), backend.supports_device("CUDA:99")) == (True, False)
    np.testing.assert_array_equal(
        backend.run_model(parse("g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"), A)[0], -A
    )
    model = backend.prepare(
        parse("g (float[2, 3] x, int64[1] axes) => (float[?] y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    )
    for axis in (0, 1):
        np.testing.assert_array_equal(model.run([A, np.array([axis])])["y"], A.sum(axis))


def test_the_package_holds_the_command(site, digits):
    command = [sys.executable, "-m", "ingot", "inspect", digits, "--device", "cpu"]
    assert "No problems" in subprocess.check_output(command, cwd=site, text=True)


def test_the_wheel_has_the_librarys_version(ingot, root):
    assert f'\nversion = "{ingot.__version__}"\n' in (root / "pyproject.toml").read_text()
