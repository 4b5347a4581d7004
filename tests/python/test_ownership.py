"""Networks and engines own what they were given, so changing a file or a buffer afterwards changes nothing."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

INDEX = [np.array([90])]


def lookup(value, rows):
    """Gives `value` squared. The table is read in place on every run, and the product's weights are packed."""
    graph = "g (int64[n] i) => (float[n, 64] y) { e = Gather(table, i)  y = MatMul(e, weights) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    arrays = {"table": np.full((rows, 64), value, np.float32), "weights": np.eye(64, dtype=np.float32) * value}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def assert_answers(ingot, engine, expected, device):
    for each in (engine, pickle.loads(pickle.dumps(engine)), ingot.build(engine, device=device)):
        assert each.run(INDEX)["y"][0, 0] == expected


@pytest.fixture(params=[1000, 20000], ids=["small", "large"])
def rows(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def test_an_engine_file_may_be_overwritten(ingot, either_device, rows):
    for other_rows in (rows, 100):
        ingot.build(lookup(2, rows), device=either_device).save("model.engine")
        ingot.build(lookup(3, other_rows), device=either_device).save("other.engine")
        engine = ingot.load("model.engine", device=either_device)
        shutil.copy("other.engine", "model.engine")
        assert_answers(ingot, engine, 4, either_device)


@pytest.mark.parametrize("external", [False, True])
def test_a_model_and_its_external_data_may_be_overwritten(ingot, either_device, rows, tmp_path, external):
    onnx.save(lookup(2, rows), "model.onnx", save_as_external_data=external, location="weights")
    network = ingot.Network("model.onnx")
    engine = ingot.build("model.onnx", device=either_device)
    for file in tmp_path.iterdir():
        file.write_bytes(b"\x7f" * 100)
    assert_answers(ingot, engine, 4, either_device)
    assert_answers(ingot, ingot.build(network, device=either_device), 4, either_device)


def test_arrays_may_be_changed(ingot, either_device):
    table = np.full((2000, 64), 2, np.float32)
    network = ingot.Network()
    index = network.add_input("i", "int64", ["n"])
    attribute = network.add("Constant", value=table)
    network.add_output("y", network.add("Gather", network.add("Mul", table, attribute), index))
    table[:] = 3
    assert_answers(ingot, ingot.build(network, device=either_device), 4, either_device)
