"""`--plugin`, with the library of examples/plugin."""

import json

import numpy as np
import pytest


@pytest.fixture
def snake(build_folder):
    return build_folder / "lib/libsnake_plugin.so"


@pytest.fixture
def model(save_model):
    graph = """g (float[b, c, n] x) => (float[b, c, n] y) <float[3] a = {0.5, 1, 2}> {
        doubled = Add(x, x)
        waved = com.example.Snake(doubled, a)
        y = Neg(waved)
    }"""
    return save_model(graph, opsets='"" : 18, "com.example" : 1')


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_a_plugin_computes_a_node(ingot, model, snake, device):
    x = np.random.default_rng(0).normal(size=(2, 3, 301)).astype(np.float32)
    np.save("x.npy", x)
    ingot("build", "--plugin", snake, model, "-o", "m.engine", "--device", device)
    ingot("run", "m.engine", "--plugin", snake, "--input", "x.npy", "--output", "out", "--device", device)
    a = np.array([[0.5], [1], [2]])
    np.testing.assert_allclose(np.load("out/output_0.npy"), -2 * x - np.sin(a * 2 * x) ** 2 / a, atol=1e-5)
    ingot("verify", model, "--plugin", snake, "--input", "x.npy", "--device", device)


def test_the_rules_conditions_are_checked_before_a_run(ingot, model, snake):
    np.save("x.npy", np.zeros((1, 4, 2), np.float32))
    assert "one frequency for each channel" in ingot.error("run", model, "--plugin", snake, "--input", "x.npy")


def test_a_missing_operator_is_named(ingot, model, snake):
    assert "com.example.Snake" in ingot.error("build", model, "-o", "m.engine")
    ingot("build", model, "-o", "m.engine", "--plugin", snake, "--device", "cpu")
    assert '"com.example.Snake" is missing' in ingot.error("bench", "m.engine", "--device", "cpu")


def test_cuda_source_is_compiled_into_the_engine(ingot, model, snake):
    ingot("build", model, "-o", "m.engine", "--plugin", snake, "--target", "sm_86")
    (plan,) = json.loads(ingot("inspect", "m.engine", "--json").stdout)["plans"]
    assert "its own source" in json.dumps(plan)


def test_what_is_no_plugin_is_refused(ingot, model, build_folder):
    assert "cannot load the plugin" in ingot.error("bench", model, "--plugin", "absent.so")
    assert "ingot_plugin_init" in ingot.error("bench", model, "--plugin", build_folder / "lib/libingot.so")
