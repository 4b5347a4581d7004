import numpy as np
import onnx
import pytest
from onnx import numpy_helper


@pytest.fixture
def overflowing(save_model):
    """Its second product is past the range of FP16 for inputs of ones, though its weights and its output are not."""
    graph = """g (float[n, 8] x) => (float[n, 8] y) {
        first = MatMul(x, w)  positive = Relu(first)  second = MatMul(positive, w)  y = MatMul(second, small) }"""
    model = onnx.load(save_model(graph))
    for name, value in {"w": 64, "small": 1 / 1024}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.full((8, 8), value, np.float32), name))
    onnx.save(model, "model.onnx")
    np.save("ones.npy", np.ones((2, 8), np.float32))
    return "model.onnx"


def error_of(text, name):
    return float(next(line.split()[1] for line in text.splitlines() if line.split()[:1] == [name]))


def test_reports_the_error_that_run_shows(ingot, digits, digit_samples):
    for precision in ("fp32", "fp16"):
        ingot("build", digits, "-o", f"{precision}.engine", "--precision", precision)
        ingot("run", f"{precision}.engine", "--input", digit_samples, "--output", precision)
    exact, half = np.load("fp32/output_0.npy"), np.load("fp16/output_0.npy")
    text = ingot("verify", "fp16.engine", "--source", digits, "--input", digit_samples).stdout
    expected = np.linalg.norm(half - exact) / np.linalg.norm(exact)
    assert error_of(text, "probabilities") == pytest.approx(expected, rel=0.05)
    assert error_of(ingot("verify", "fp32.engine").stdout, "probabilities") < 1e-4


def test_bf16_keeps_what_overflows_fp16(ingot, overflowing, digits, digit_samples):
    ingot("verify", overflowing, "--input", "ones.npy", "--precision", "bf16")
    text = ingot("verify", digits, "--input", digit_samples, "--precision", "bf16").stdout
    assert 1e-4 < error_of(text, "probabilities") < 4e-2


@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_a_device_without_such_tensor_cores_says_so(ingot, digits, precision):
    result = ingot("build", digits, "-o", "model.engine", "--device", "cpu", "--precision", precision)
    assert f"cpu has no {precision.upper()} tensor cores" in result.stderr
    assert f"Plans ({precision}," in ingot("inspect", "model.engine").stdout


def test_a_layer_that_overflows_is_widened_and_named(ingot, overflowing):
    result = ingot("verify", overflowing, "--input", "ones.npy", "--precision", "fp16", "--device", "reference")
    assert "second" in result.stderr
    assert "overflowed FP16" in result.stderr


def test_names_the_first_layer_that_is_off(ingot, save_model):
    graph = """g (float[n, 8] x) => (float[n, 8] y) <float big = {4096}> {
        first = MatMul(x, w)  moved = Add(first, big)  second = MatMul(moved, difference)  y = Relu(second) }"""
    model = onnx.load(save_model(graph))
    for name, value in {"w": np.eye(8), "difference": np.eye(8) - np.roll(np.eye(8), 1, 0)}.items():
        model.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.linspace(0, 1, 16, dtype=np.float32).reshape(2, 8))
    result = ingot.attempt("verify", "model.onnx", "--input", "x.npy", "--precision", "fp16", "--device", "reference")
    assert result.returncode == 1
    assert result.stdout.partition("first layers")[2].splitlines()[2].split()[0] == "second"


def test_the_tolerance_decides_the_status(ingot, digits):
    assert ingot.attempt("verify", digits, "--precision", "fp16", "--tolerance", "1e-9").returncode == 1
    assert ingot.attempt("verify", digits, "--precision", "fp16", "--tolerance", "0.1").returncode == 0


def test_an_fp16_engine_needs_its_own_source(ingot, digits, overflowing):
    ingot("build", digits, "-o", "digits.engine", "--precision", "fp16")
    assert "--source" in ingot.error("verify", "digits.engine")
    assert "was not built from" in ingot.error("verify", "digits.engine", "--source", overflowing)
