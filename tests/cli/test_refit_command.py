"""`ingot refit`, and the flags that go with it."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy


@pytest.fixture
def model(save_model):
    np.save("x.npy", np.float32([1, 2]))
    safetensors.numpy.save_file({"w": np.float32([10, 20])}, "new.safetensors")
    return save_model(
        "g (float[2] x) => (float[2] y) <float[2] w = {0, 0}, float two = {2}> { s = Add(x, w) y = Mul(s, two) }"
    )


def result(ingot, *words):
    ingot("run", *words, "--input", "x.npy", "--output", "out")
    return np.load("out/output_0.npy").tolist()


def test_an_engine_file_gets_other_weights(ingot, model):
    ingot("build", "--refittable", model, "-o", "e")
    assert result(ingot, "e", "--weights", "new.safetensors") == [22, 44]
    assert result(ingot, "e") == [2, 4]
    assert "1 of its 1 refittable weight" in ingot("refit", "e", "--weights", "new.safetensors", "-o", "e").stdout
    assert result(ingot, "e") == [22, 44]


def test_an_engine_without_weights_needs_them(ingot, model):
    ingot("build", model, "--refittable", "--refittable=two", "--without-weights", "-o", "e")
    assert 'lacks weights, such as "two"' in ingot.error("run", "e", "--weights", "new.safetensors", "-i", "x.npy")
    assert result(ingot, "e", "--weights", model, "--weights", "new.safetensors") == [22, 44]


def test_mistakes_lose_nothing(ingot, model):
    ingot("build", model, "-o", "plain")
    assert "build it as refittable" in ingot.error("refit", "plain", "--weights", "new.safetensors", "-o", "e")
    assert "needs the ONNX model" in ingot.error("build", "plain", "--refittable", "-o", "e")
    assert not Path("e").exists()
    assert "would overwrite" in ingot.error("refit", "plain", "--weights", "new.safetensors", "-o", "new.safetensors")
