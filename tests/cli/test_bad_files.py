"""Models that are wrong in ways that could cost memory, time or other files, and files with random damage."""

import random
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

WEIGHTS = np.array([1, 2], np.float32)


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def attempt(ingot, *words):
    """Whatever the file, the command ends by itself within 5 s and 1 GB."""
    result = ingot.attempt(*words, preexec_fn=limit_resources)
    assert result.returncode in (0, 1), result.stderr
    assert "internal error" not in result.stderr
    return result


def refusal(ingot, model):
    result = attempt(ingot, "bench", model, "--device", "cpu", "--threads", 2, "--repeats", 1)
    assert result.returncode == 1
    return result.stderr


@pytest.fixture
def with_weights(save_model):
    def save(weights, path="model.onnx"):
        model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }"))
        model.graph.initializer.append(weights)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(model.SerializeToString())
        return path

    return save


def external(location):
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value=location)
    return weights


@pytest.mark.parametrize("location", ["../weights", "inner/../../weights", "{here}/weights"])
def test_external_data_stays_in_the_models_folder(location, ingot, with_weights):
    WEIGHTS.tofile("weights")
    Path("folder/inner").mkdir(parents=True)
    assert "folder" in refusal(ingot, with_weights(external(location.format(here=Path.cwd())), "folder/model.onnx"))


def test_a_model_in_hugging_faces_cache_loads_through_its_links(ingot, with_weights):
    with_weights(external("model.onnx_data"), "blobs/1a")
    WEIGHTS.tofile("blobs/2b")
    snapshot = Path("snapshots/3c/onnx")
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2b")
    np.save("x.npy", WEIGHTS)
    assert "[2, 4]" in ingot("run", snapshot / "model.onnx", "--input", "x.npy").stdout


@pytest.mark.parametrize("shape", [[3], [1], [1 << 38], [1 << 40, 1 << 40], [-2]])
def test_weights_that_disagree_with_their_shape(shape, ingot, with_weights):
    weights = numpy_helper.from_array(WEIGHTS, "w")
    weights.dims[:] = shape
    assert '"w"' in refusal(ingot, with_weights(weights))


def test_a_cycle(ingot, save_model):
    model = save_model("g (float[2] x) => (float[2] y) { a = Add(x, y) y = Neg(a) }")
    assert "the output of an earlier node" in refusal(ingot, model)


@pytest.mark.parametrize(
    "nodes",
    [
        "big = ConstantOfShape(sizes) y = Add(big, x)",
        "big = Expand(x, sizes) y = Softmax(big)",
        "big = ConstantOfShape(sizes) waves = Sin(big) y = MatMul(waves, waves)",
    ],
)
def test_a_small_model_that_asks_for_a_terabyte(nodes, ingot, save_model):
    model = save_model(f"g (float[1] x) => (float[?, ?] y) <int64[2] sizes = {{524288, 524288}}> {{ {nodes} }}")
    assert "memory" in refusal(ingot, model)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", ["0, 0, 0, 137438953472", "0, 0, 1000, 250000000", "0, 0, 500000, 500000"])
def test_a_pad_that_asks_for_a_terabyte(mode, pads, ingot, save_model):
    graph = f'g (float[2, 4] x) => (float[?, ?] y) <int64[4] pads = {{{pads}}}> {{ y = Pad<mode = "{mode}">(x, pads) }}'
    assert "memory" in refusal(ingot, save_model(graph, opsets='"" : 19'))


def test_thousands_of_nested_ifs(ingot, save_model):
    def field(number, payload):
        length, size = b"", len(payload)
        while size >= 128:
            length, size = length + bytes([size % 128 + 128]), size // 128
        return bytes([number * 8 + 2]) + length + bytes([size]) + payload

    # Protobuf's own library refuses to go this deep, so the messages are joined by hand.
    model = onnx.load(save_model("g (bool x) => (bool y) { y = Not(x) }"))
    leaf = helper.make_graph(model.graph.node, "leaf", [], model.graph.output)
    node = helper.make_node("If", ["x"], ["y"], else_branch=leaf).SerializeToString()
    attribute = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH).SerializeToString()
    graph = leaf.SerializeToString()
    for _ in range(3000):
        graph = field(1, node + field(5, attribute + field(6, graph))) + field(12, leaf.output[0].SerializeToString())
    graph += field(11, model.graph.input[0].SerializeToString())
    model.ClearField("graph")
    Path("model.onnx").write_bytes(model.SerializeToString() + field(7, graph))
    assert "64" in refusal(ingot, "model.onnx")


def survives_damage(ingot, path, *words, rounds=100, within=None):
    whole = Path(path).read_bytes()
    assert attempt(ingot, *words).returncode == 0
    draw = random.Random(0)
    statuses = set()
    for _ in range(rounds):
        damaged = bytearray(whole)
        for _ in range(draw.randint(1, 3)):
            place = draw.randrange(within or len(whole))
            damaged[place] = draw.choice([0, 127, 255, damaged[place] ^ 1 << draw.randrange(8)])
        Path(path).write_bytes(damaged)
        statuses.add(attempt(ingot, *words).returncode)
    assert 1 in statuses


def test_a_damaged_model(ingot, save_model):
    model = save_model("""g (float[n, 1, 4, 4] x) => (float[n, 2] y)
        <float[2, 1, 1, 1] w = {1, 2}, int64[2] sizes = {0, -1}, int64[2] picks = {0, 3}> {
        c = Conv<strides = [1, 1], pads = [0, 1, 0, 1]>(x, w)  p = MaxPool<kernel_shape = [2, 2]>(c)
        r = Reshape(p, sizes)  g = Gather<axis = 1>(r, picks)  y = Softmax<axis = -1>(g) }""")
    survives_damage(ingot, model, "bench", model, "--device", "cpu", "--threads", 2, "--repeats", 1, rounds=300)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pb"])
def test_a_damaged_array(name, ingot, with_weights):
    np.save("x.npy", WEIGHTS)
    np.savez_compressed("x.npz", x=WEIGHTS)
    onnx.save_tensor(numpy_helper.from_array(WEIGHTS), "x.pb")
    model = with_weights(numpy_helper.from_array(WEIGHTS, "w"))
    survives_damage(ingot, name, "run", model, "--input", name, "--device", "reference")


def test_a_damaged_library(ingot):
    source = "int puts(const char*); int greet(void) { return puts(0); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-w", "-xc", "-", "-o", "lib.so"], input=source, text=True, check=True)
    survives_damage(ingot, "lib.so", "doctor", "lib.so", within=1500)
