import os

import numpy as np
import pytest

X = np.array([[0, 1, 2], [3, 0, 5]], np.float32)


@pytest.fixture
def engine(ingot, either_device):
    network = ingot.Network()
    x = network.add_input("x", np.float32, ["rows", "columns"])
    network.add_output("doubled", network.add("Add", x, x))
    network.add_output("places", network.add("NonZero", x))
    network.add_output("sum", network.add("ReduceSum", x, keepdims=0))
    return ingot.build(network, device=either_device)


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy", reason="CuPy is not installed")


@pytest.fixture
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax", reason="JAX is not installed")


def check(outputs, x, to_numpy):
    for name, expected in {"doubled": 2 * x, "places": np.array(x.nonzero()), "sum": x.sum()}.items():
        np.testing.assert_array_equal(to_numpy(outputs[name]), expected, strict=True)


def forbid_the_host(engine, monkeypatch):
    monkeypatch.setattr(engine._runner, "run_on_host", lambda _: pytest.fail("the arrays were copied"))


def test_cupy_arrays_come_back_as_such(engine, cupy, monkeypatch):
    if engine.device != "cpu":
        forbid_the_host(engine, monkeypatch)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[1:], lambda x: x[:0]):
        check(engine.run([view(cupy.asarray(X))]), view(X), cupy.ndarray.get)
    with pytest.raises(ValueError, match='"x"'):
        engine.run([cupy.zeros((1, 1))])


def test_cupy_runs_are_ordered_with_the_current_stream(engine, cupy):
    delay = cupy.RawKernel('extern "C" __global__ void delay() { __nanosleep(1000000); }', "delay")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros((64, 64), np.float32)
        for _ in range(20):
            delay((1,), (1,), ())
            x = engine.run([x + 1])["doubled"] / 2
        assert set(x.get().ravel()) == {20}


def test_jax_arrays_come_back_as_such(engine, jax, monkeypatch):
    homes = {jax.devices("cpu")[0], jax.devices()[0]}
    for home in homes:
        with monkeypatch.context() as patch:
            if (home.platform == "cpu") == (engine.device == "cpu"):
                forbid_the_host(engine, patch)
            inputs = [X, 3 * X, X.T, X[:0]]
            for x, outputs in zip(inputs, [engine.run([jax.device_put(x, home)]) for x in inputs], strict=True):
                assert all(array.devices() == {home} for array in outputs.values())
                check(outputs, x, np.asarray)
    assert jax.numpy.zeros(()) == 0
    with pytest.raises(ValueError, match='"x"'):
        engine.run([jax.numpy.zeros((1, 1), int)])


def test_jax_runs_wait_for_their_inputs(engine, jax):
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: y[::-1] + 1, x))
    x = jax.numpy.zeros((512, 512), np.float32)
    for _ in range(5):
        x = engine.run([slow(x)])["doubled"] / 2
    assert set(np.asarray(x).ravel()) == {1000}
