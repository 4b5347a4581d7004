"""Calibration, pins, `verify` and `inspect`."""

import numpy as np
import onnx
import pytest


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')


@pytest.fixture
def images(labelled_digits):
    return labelled_digits[1]


@pytest.fixture
def error_of(ingot, digits, images):
    def measure(**options):
        result = ingot.verify(digits, [images], device="reference", tolerance=1, **options)
        return result.outputs["probabilities"]

    return measure


def test_any_iterable_calibrates(ingot, digits, images, tmp_path):
    def calibrate(**options):
        return ingot.build(digits, precision="int8", device="reference", **options)

    batches = np.split(images, 4)
    engine = calibrate(samples=({"images": batch.copy()} for batch in batches))
    cache = engine.calibration_cache()
    assert cache.startswith(b"TRT-")
    assert calibrate(samples=batches).calibration_cache() == cache
    assert calibrate(samples=batches, calibration_method="minmax").calibration_cache() != cache
    (tmp_path / "cache").write_bytes(cache)
    for given in (cache, tmp_path / "cache"):
        found = calibrate(calibration_cache=given).run([images])["probabilities"]
        np.testing.assert_array_equal(found, engine.run([images])["probabilities"])
    assert ingot.verify(digits, [images], engine=engine)


def test_a_cache_wins_over_samples_only_for_its_own_weights(ingot):
    x = np.random.default_rng(0).random((64, 16), np.float32)

    def cache_of(gain, samples, cache=None):
        network = ingot.Network()
        hidden = network.add("MatMul", network.add_input("x", "float32", [64, 16]), np.eye(16, dtype="f") * gain)
        network.add_output("y", network.add("MatMul", network.add("Abs", hidden), np.eye(16, dtype="f")))
        options = {"precision": "int8", "device": "cpu", "samples": [samples], "calibration_cache": cache}
        return ingot.build(network, **options).calibration_cache()

    old = cache_of(1, x)
    assert cache_of(1, 2 * x, old) == old
    assert cache_of(20, x, old) == cache_of(20, x) != old
    assert old.splitlines()[-1] in cache_of(20, 2 * x, old + b"(weights any): 3f800000").splitlines()


def test_bad_samples_stop_the_build(ingot, digits, images):
    with pytest.raises(ZeroDivisionError):
        ingot.build(digits, precision="int8", samples=(images[: 1 // n] for n in (1, 0)))
    with pytest.raises(ingot.InvalidError, match=r"batch 1.*images"):
        ingot.build(digits, precision="int8", samples=[images, {"pixels": images}])
    with pytest.raises(ingot.InvalidError, match="in a list"):
        ingot.build(digits, precision="int8", samples=images)


def test_pins_and_a_limit_change_the_error(error_of, images):
    int8 = {"precision": "int8", "samples": [images]}
    calibrated = error_of(**int8)
    assert error_of(**int8, pins={"*": "fp32"}) < 1e-5 < calibrated
    assert error_of(**int8, max_error=calibrated / 3) <= calibrated / 3


def test_a_range_is_given_by_name(ingot):
    network = ingot.Network()
    x = network.add("Neg", network.add_input("x", np.float32, [64, 64]))
    network.name_value("negated", x)
    network.add_output("y", network.add("MatMul", x, np.eye(64, dtype=np.float32)))
    engine = ingot.build(network, precision="int8", device="reference", ranges={"negated": 2})
    np.testing.assert_allclose(engine.run([np.full((64, 64), -5, np.float32)])["y"], 2, rtol=1e-2)


def test_verify_lists_the_layers_past_the_tolerance(ingot, digits, images):
    result = ingot.verify(digits, [images], precision="fp16", device="reference", tolerance=1e-6)
    assert not result
    assert next(iter(result.layers)) == onnx.load(digits).graph.node[0].output[0]
    assert ingot.verify(digits, [images], precision="fp16", device="reference").tolerance == 5e-3


def test_inspect_lists_problems_and_builds_nothing(ingot, digits, tmp_path):
    model = parse("g (float[1] x) => (float[1] y) { a = Frobnicate(x) y = Twiddle(a) }")
    assert len(ingot.inspect(model)["problems"]) == 2
    assert ingot.inspect(digits)["problems"] == []
    ingot.build(digits, targets="cpu").save(tmp_path / "digits.engine")
    assert ingot.inspect(tmp_path / "digits.engine")["plans"][0]["target"] == "cpu"
    with pytest.raises(ingot.InvalidError):
        ingot.inspect(b"no model")
