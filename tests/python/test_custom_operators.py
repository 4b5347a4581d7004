import math
import pickle

import numpy as np
import onnx
import pytest

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def same_as_input(node):
    node.add_output(node.inputs[0].dtype, node.inputs[0].shape)


def network_of(ingot, operator, *constants, **attributes):
    network = ingot.Network()
    x = network.add("Neg", network.add_input("x", np.float32, ["rows", 4]))
    network.add_output("y", network.add("Neg", network.add(operator, x, *constants, name="mine", **attributes)))
    return network


def test_an_unknown_node_in_a_loop_is_looked_up(ingot):
    ingot.register_operator("test.Scale", same_as_input, host=lambda inputs, settings: inputs[0] * settings["by"])
    model = """<ir_version: 9, opset_import: ["" : 18, "test" : 1]> g (float[n, 4] x, int64 trips) => (float[n, 4] y) {
        y = Loop(trips, "", x) <body = step (int64 i, bool go, float[n, 4] a) => (bool on, float[n, 4] b) {
            on = Identity(go)
            b = test.Scale<by = 2.0>(a)
        }>
    }"""
    engine = pickle.loads(pickle.dumps(ingot.build(onnx.parser.parse_model(model))))
    np.testing.assert_array_equal(engine.run([X, np.array(3)])["y"], 8 * X)


def test_a_rule_sees_attributes_and_constants_and_computes_sizes(ingot):
    seen = {}

    def rule(node):
        seen.update(node.attributes, left_out=node.inputs[1].shape)
        rows, columns = node.inputs[0].shape
        node.add_output("float32", [node.min((rows + 1) // int(node.inputs[2].value), 5), columns])

    ingot.register_operator("test.Thin", rule, host=lambda inputs, _: inputs[0][:: inputs[2]][:5])
    engine = ingot.build(network_of(ingot, "test.Thin", None, np.int64(2), mode="é", names=["a", ""], axes=[1, 2]))
    assert (seen["mode"], seen["names"], list(seen["axes"]), seen["left_out"]) == ("é", ["a", ""], [1, 2], (0,))
    for x in (X, np.tile(X, (9, 1)), X[:0]):
        np.testing.assert_array_equal(engine.run([x])["y"], x[::2][:5])


@pytest.mark.parametrize(
    ("host", "message"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: X[:1], r"\[3, 4\].*\[1, 4\]"),
        (lambda *_: X.astype(float), "float32.*float64"),
    ],
)
def test_a_failure_names_the_node(ingot, host, message):
    ingot.register_operator("test.Broken", same_as_input, host=host)
    with pytest.raises(ingot.InvalidError, match=f'(?s)"mine".*{message}'):
        ingot.build(network_of(ingot, "test.Broken")).run([X])


def test_ctrl_c_passes_through(ingot):
    def interrupt(*_):
        raise KeyboardInterrupt

    ingot.register_operator("test.Interrupted", same_as_input, host=interrupt)
    with pytest.raises(KeyboardInterrupt):
        ingot.build(network_of(ingot, "test.Interrupted")).run([X])


def test_a_rule_ends_with_its_call(ingot):
    kept = []
    ingot.register_operator("test.Keep", lambda node: (same_as_input(node), kept.append(node.inputs[0].shape[0])))
    network_of(ingot, "test.Keep")
    with pytest.raises(ingot.InvalidError, match="until the shape rule returns"):
        kept[0] + 1


def test_an_engine_names_the_operator_that_it_misses(ingot):
    ingot.register_operator("test.Gone", same_as_input, host=lambda inputs, _: inputs)
    pickled = pickle.dumps(ingot.build(network_of(ingot, "test.Gone")))
    ingot.unregister_operator("test.Gone")
    with pytest.raises(ingot.UnsupportedError, match=r"test\.Gone"):
        pickle.loads(pickled)


def test_a_plugin(ingot, build_folder):
    ingot.load_plugin(build_folder / "lib/libsnake_plugin.so")
    network = ingot.Network()
    x = network.add_input("x", np.float32, [1, 3, "length"])
    network.add_output("y", network.add("com.example.Snake", x, np.ones(3, np.float32)))
    np.testing.assert_allclose(ingot.build(network).run([X[None]])["y"][0], X + np.sin(X) ** 2, atol=1e-5)


def register_kernel(ingot, statement):
    def rule(node):
        same_as_input(node)
        count = math.prod(node.inputs[0].shape)
        source = f"""__device__ void kernel(const float* x, float* y, long long count) {{
            const long long i = blockIdx.x * 32LL + threadIdx.x;
            if (i < count) {statement};
        }}"""
        node.set_kernel(source, (count + 31) // 32, 32, [count])

    ingot.register_operator("test.Kernel", rule)
    return network_of(ingot, "test.Kernel")


def test_cuda_source_that_does_not_compile(ingot):
    with pytest.raises(ingot.DeviceError, match=r'(?s)test\.Kernel.*\(3\).*"z" is undefined'):
        ingot.build(register_kernel(ingot, "z[i] = 1"), targets=["sm_86"])


def test_an_engine_with_cuda_source_needs_no_operator(ingot, gpu):
    pickled = pickle.dumps(ingot.build(register_kernel(ingot, "y[i] = x[i] - i"), device=gpu))
    ingot.unregister_operator("test.Kernel")
    engine = pickle.loads(pickled)
    for rows in (1, 50, 50, 50, 0):
        np.testing.assert_array_equal(
            engine.run([np.ones((rows, 4), np.float32)])["y"].ravel(), np.arange(4 * rows) + 1
        )


def test_a_launch_is_on_the_callers_stream(ingot, gpu):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    streams = set()

    def launch(inputs, outputs, attributes, stream):
        streams.add(stream)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            torch.cuda._sleep(1_000_000)
            torch.sub(torch.as_tensor(inputs[0]), attributes["step"], out=torch.as_tensor(outputs[0]))

    ingot.register_operator("test.Step", same_as_input, launch=launch)
    engine = ingot.build(network_of(ingot, "test.Step", step=2), device=gpu)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x = torch.zeros(1000, 4, device=gpu)
        for _ in range(10):
            x = engine.run([x])["y"]
        assert (x.unique().tolist(), streams) == ([20], {stream.cuda_stream})
